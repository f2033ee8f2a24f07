//! A second compilation, whose debugging information describes the structs that a kernel takes.
//! C++ has no other way to list a type's members, and the kernel itself must be built without it.

use std::sync::Arc;

use super::{DebugSections, Layout, MAX_STRUCT_BYTES, TENSOR_MAP_BYTES, dwarf, textures};
use crate::compile::signature::{self, Signature};
use crate::compile::unit::Unit;
use crate::compile::{Parameter, ParameterKind, Target};
use crate::model::Result;
use crate::model::element::ElementType;

/// A union with a member for each type that is asked about.
const HOLDER: &str = "moonwarp_holder";

/// Gives the structs in `signature` their layouts. If there are any, `compile` gets the text to
/// put after the user's, and returns nothing if that does not compile.
pub fn complete(
    mut signature: Signature,
    unit: &Unit<'_>,
    compile: impl FnOnce(&str) -> Result<Option<DebugSections>>,
) -> Result<Signature> {
    // On `cpu` a kernel that reads a texture does not compile, and no other minds the handle.
    let is_for_gpu = unit.job.target != Target::Cpu;
    if is_for_gpu {
        textures::mark(&mut signature, unit);
    }
    let address = &unit.choice.address;
    let parameters = (signature.parameters.iter_mut().enumerate())
        .map(|(index, parameter)| (signature::parameter_type(address, index), parameter));
    let variables = (signature.variables.iter_mut())
        .map(|(name, element)| (signature::element_type(name), element));
    let mut structs: Vec<(String, &mut Parameter)> = Vec::new();
    for (spelling, each) in parameters.chain(variables) {
        if each.type_name == "CUtensorMap_st" {
            let word = Layout::number(ElementType::U64).into();
            each.layout = Some(Layout::array(word, TENSOR_MAP_BYTES / 8).into());
        } else if each.kind == ParameterKind::Struct && each.size <= MAX_STRUCT_BYTES {
            structs.push((spelling, each));
        }
    }
    if structs.is_empty() {
        return Ok(signature);
    }
    let sections = compile(&holder(structs.iter().map(|(spelling, _)| spelling.as_str())))?;
    let layouts = sections.and_then(|sections| dwarf::member_types(&sections, HOLDER, is_for_gpu));
    let layouts = layouts.filter(|layouts| layouts.len() == structs.len()).unwrap_or_default();
    for ((_, each), layout) in structs.into_iter().zip(layouts) {
        // A header may declare other members when it is compiled for a debugger.
        each.layout = layout.filter(|layout: &Arc<Layout>| layout.size == each.size);
    }
    Ok(signature)
}

/// The types are held by value, since NVIDIA's compilers may not describe what is only pointed to.
/// A union constructs none of them.
fn holder<'a>(types: impl Iterator<Item = &'a str>) -> String {
    let members = types.enumerate().map(|(index, name)| format!("{name} moonwarp_{index};\n"));
    format!(
        "union {HOLDER} {{\n{}__device__ {HOLDER}() {{}}\n__device__ ~{HOLDER}() {{}}\n}};\n\
         #ifdef MOONWARP_CPU\nMOONWARP_EXPORT\n#else\n__global__\n#endif\n\
         void moonwarp_layouts() {{ {HOLDER} moonwarp_held; }}\n",
        String::from_iter(members)
    )
}

/// Whether a flag of NVIDIA's compilers clashes with `--device-debug`, or repeats it.
pub fn hides_types(flag: &str) -> bool {
    let name = flag.split('=').next().unwrap_or(flag).trim_start_matches('-');
    matches!(name, "G" | "device-debug" | "lineinfo" | "generate-line-info" | "dopt")
}
