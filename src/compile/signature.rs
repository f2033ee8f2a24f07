//! A kernel's parameters and variables, as the compiler describes them through `headers/signature.h`.

use std::collections::BTreeMap;

use object::{Object, ObjectSection, ObjectSymbol};

use super::unit::{GENERATED, Unit};
use super::{Parameter, ParameterKind};
use crate::model::Result;
use crate::model::element::ElementType;

pub const SYMBOL: &str = "moonwarp_parameters";
/// In the file name of a variable's trial, the text between [`GENERATED`] and its number.
pub const VARIABLE: &str = " variable ";
const RECORD_BYTES: usize = 256;

/// The text that defines [`SYMBOL`], with `storage` before it.
pub fn probe(unit: &Unit<'_>, storage: &str) -> String {
    let address = &unit.choice.address;
    let variables = unit.variables.iter().map(|name| format!(",\n{}", element_type(name)));
    let variables = String::from_iter(variables);
    // The place of an error tells which variable the compiler does not know.
    let trials = unit.variables.iter().enumerate().map(|(index, name)| {
        format!("#line 1 \"{GENERATED}{VARIABLE}{index} \"\ntypedef decltype(&{name}) moonwarp_trial{index};\n")
    });
    let trials = String::from_iter(trials) + &format!("#line 1 \"{GENERATED}\"\n");
    // The user's macros are in force here, so every name is one that they will not have defined.
    format!(
        "{trials}typedef moonwarp_signature::moonwarp_of<decltype({address}){variables}> moonwarp_kernel;\n\
         extern \"C\" {{ {storage} moonwarp_kernel::moonwarp_type {SYMBOL} = \
         moonwarp_kernel::moonwarp_list(); }}\n"
    )
}

/// In C++, the type of one parameter of the kernel at `address`.
pub fn parameter_type(address: &str, index: usize) -> String {
    format!("moonwarp_signature::moonwarp_parameter<{index}, decltype({address})>::moonwarp_type")
}

/// In C++, the type of a variable's elements.
pub fn element_type(variable: &str) -> String {
    format!("moonwarp_signature::moonwarp_element<decltype(&{variable})>::moonwarp_type")
}

pub struct Signature {
    pub parameters: Vec<Parameter>,
    /// One element of each variable.
    pub variables: BTreeMap<String, Parameter>,
}

pub fn read(elf: &object::File<'_>, unit: &Unit<'_>) -> Result<Signature> {
    let records = || {
        let symbol = elf.symbol_by_name(SYMBOL)?;
        let section = elf.section_by_index(symbol.section_index()?).ok()?;
        let data = section.data_range(symbol.address(), symbol.size()).ok()??;
        let (_, records) = data.as_chunks::<RECORD_BYTES>().0.split_last()?;
        records.split_at_checked(records.len().checked_sub(unit.variables.len())?)
    };
    let (parameters, variables) =
        records().ok_or_else(|| error!(Compile, "the compiler left out the kernel's signature"))?;
    Ok(Signature {
        parameters: parameters.iter().map(parameter).collect(),
        variables: unit.variables.iter().cloned().zip(variables.iter().map(parameter)).collect(),
    })
}

fn parameter(record: &[u8; RECORD_BYTES]) -> Parameter {
    use ElementType::*;
    let [a, b, c, d, code, number_size, indirection, _, ref function_name @ ..] = *record;
    let type_name = type_name(&String::from_utf8_lossy(function_name));
    let number = match (code, number_size) {
        (2, size) => [I8, I16, I32, I64].into_iter().find(|each| each.size() == usize::from(size)),
        (3, size) => [U8, U16, U32, U64].into_iter().find(|each| each.size() == usize::from(size)),
        (4, size) => [F32, F64].into_iter().find(|each| each.size() == usize::from(size)),
        _ => None,
    };
    let kind = match (code, indirection) {
        (1, 0) => ParameterKind::Bool,
        _ => kind(&type_name, number, (indirection > 0).then_some(indirection == 2)),
    };
    let size = u32::from_le_bytes([a, b, c, d]) as usize;
    Parameter { name: None, type_name, size, kind, layout: None }
}

/// The kind of a type as a demangled symbol spells it, such as `float const*`.
pub fn kind_by_name(type_name: &str) -> ParameterKind {
    use ElementType::*;
    let bare = bare_name(type_name);
    let numbers = [
        ("char", I8, U8),
        ("signed char", I8, U8),
        ("short", I16, U16),
        ("int", I32, U32),
        ("long", I64, U64),
        ("long long", I64, U64),
        ("float", F32, F32),
        ("double", F64, F64),
    ];
    let number =
        numbers.into_iter().find(|(name, ..)| *name == bare.trim_start_matches("unsigned "));
    let number =
        number.map(|(name, signed, unsigned)| if name == bare { signed } else { unsigned });
    match type_name.strip_suffix('*') {
        Some(target) => {
            kind(type_name, number, Some(target.trim_end_matches(" volatile").ends_with(" const")))
        }
        None if bare == "bool" => ParameterKind::Bool,
        None => kind(type_name, number, None),
    }
}

/// `pointer` says, for a pointer, whether what it points to is const.
fn kind(type_name: &str, number: Option<ElementType>, pointer: Option<bool>) -> ParameterKind {
    let bare = bare_name(type_name);
    match (pointer, number.map(|element| (element, 1)).or_else(|| cuda_type(&bare))) {
        (Some(is_const), lanes) => {
            let element = lanes.map(|(element, _)| element).filter(|_| !is_byte(&bare));
            ParameterKind::Pointer { element, is_const }
        }
        (None, Some((element, 1))) => ParameterKind::Scalar(element),
        (None, Some((element, lanes))) => ParameterKind::Vector { element, lanes },
        (None, None) => ParameterKind::Struct,
    }
}

/// Whether this is a type of plain bytes, a pointer to which may point to anything.
pub fn is_byte(type_name: &str) -> bool {
    matches!(type_name, "char" | "unsigned char")
}

/// A type's name without its qualifiers and one level of pointer.
fn bare_name(type_name: &str) -> String {
    let words = type_name.strip_suffix('*').unwrap_or(type_name).split_whitespace();
    words.filter(|word| !matches!(*word, "const" | "volatile")).collect::<Vec<_>>().join(" ")
}

/// The element and lanes of CUDA's own classes, such as `__half` and `float4`.
pub fn cuda_type(name: &str) -> Option<(ElementType, usize)> {
    use ElementType::*;
    const VECTORS: [(&str, ElementType); 12] = [
        ("char", I8),
        ("uchar", U8),
        ("short", I16),
        ("ushort", U16),
        ("int", I32),
        ("uint", U32),
        ("long", I64),
        ("ulong", U64),
        ("longlong", I64),
        ("ulonglong", U64),
        ("float", F32),
        ("double", F64),
    ];
    match name {
        "__half" => Some((F16, 1)),
        "__half2" => Some((F16, 2)),
        "__nv_bfloat16" => Some((Bf16, 1)),
        "__nv_bfloat162" => Some((Bf16, 2)),
        "__nv_fp8_e4m3" => Some((F8e4m3, 1)),
        "__nv_fp8x2_e4m3" => Some((F8e4m3, 2)),
        "__nv_fp8x4_e4m3" => Some((F8e4m3, 4)),
        "__nv_fp8_e5m2" => Some((F8e5m2, 1)),
        "__nv_fp8x2_e5m2" => Some((F8e5m2, 2)),
        "__nv_fp8x4_e5m2" => Some((F8e5m2, 4)),
        "dim3" => Some((U32, 3)),
        _ => {
            let name = name.trim_end_matches("_16a").trim_end_matches("_32a");
            let stem = name.strip_suffix(['1', '2', '3', '4'])?;
            let (_, element) = VECTORS.iter().find(|(known, _)| *known == stem)?;
            Some((*element, name[stem.len()..].parse().ok()?))
        }
    }
}

/// The type in `… [with MoonwarpType = const float *]`, spelt the same for every compiler.
fn type_name(function_name: &str) -> String {
    const GCC_SPELLINGS: [(&str, &str); 6] = [
        ("long long unsigned int", "unsigned long long"),
        ("long unsigned int", "unsigned long"),
        ("short unsigned int", "unsigned short"),
        ("long int", "long"),
        ("short int", "short"),
        (" *", "*"),
    ];
    let text = function_name.trim_end_matches('\0');
    let text = text.split_once("MoonwarpType = ").map_or(text, |(_, name)| name);
    let name = text.strip_suffix(']').unwrap_or(text).to_owned();
    GCC_SPELLINGS.iter().fold(name, |name, (theirs, ours)| name.replace(theirs, ours))
}
