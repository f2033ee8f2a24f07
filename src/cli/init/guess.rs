//! A launch that is likely to be safe: every size is N, and every buffer holds N to the power of
//! the problem's dimensions. The expressions here read the same in a spec and in a script.

use std::collections::HashSet;

use super::definition::{Definition, is_like};
use crate::compile::layout::{Layout, Shape};
use crate::compile::{CompiledKernel, Parameter, ParameterKind};
use crate::model::element::ElementType;

/// For each element behind a pointer to a struct or to `void`, whose size is not known.
const UNKNOWN_ELEMENT_BYTES: u64 = 64;
/// Room for a stencil that reads its neighbours unguarded.
const HALO: u64 = 256;
/// Lua's keywords that C++ lacks, and the names that the spec and the script use.
const TAKEN: &str = "N Block state kernel gpu cdiv elseif end function global in local nil repeat \
                     then until";

pub struct Guess {
    pub name: String,
    pub kernel: String,
    pub signature: String,
    /// N takes these powers of two.
    pub exponents: [u32; 2],
    /// Whether `Block` is an axis.
    pub sweeps_block: bool,
    pub elements: String,
    pub buffers: Vec<Buffer>,
    pub grid: Vec<String>,
    pub block: Vec<String>,
    pub shared: Option<String>,
    pub arguments: Vec<Argument>,
}

pub struct Buffer {
    pub name: String,
    pub element: ElementType,
    pub count: String,
    /// For what may be an index, which a random value could send out of bounds.
    pub is_zeroed: bool,
}

pub enum Argument {
    Expression(String),
    Lanes(usize),
    /// A struct, by its members' names.
    Members(Vec<(String, Argument)>),
    /// A struct of this many bytes, whose members are not known.
    Zeros(usize),
}

impl Guess {
    pub fn new(kernel: &CompiledKernel, definition: &Definition, earlier: &[Self]) -> Self {
        // The sizes and buffers in a struct count as the kernel's own.
        let flat = Vec::from_iter(kernel.parameters.iter().flat_map(flattened));
        let rank = rank(&flat, definition);
        let base = kernel.name.split(['<', '(']).next().unwrap_or_default();
        let is_taken = earlier.iter().any(|other| other.name == base);
        let mut guess = Self {
            name: if is_taken { format!("{base}{}", earlier.len() + 1) } else { base.into() },
            kernel: definition.instance.clone(),
            signature: kernel.signature(),
            exponents: exponents(&flat, definition, rank),
            sweeps_block: false,
            elements: power(rank),
            buffers: Vec::new(),
            grid: Vec::new(),
            block: Vec::new(),
            shared: None,
            arguments: Vec::new(),
        };
        guess.shape(definition, rank, kernel.max_threads.map(u64::from));
        let arguments = kernel.parameters.iter().map(|each| guess.argument(each, definition, rank));
        guess.arguments = arguments.collect();
        guess
    }

    fn shape(&mut self, definition: &Definition, rank: usize, max_threads: Option<u64>) {
        let (limit, dimensions) = (max_threads.unwrap_or(1024), definition.dimensions());
        if dimensions == 1 {
            let fixed = max_threads.or(definition.block_side().filter(|&side| side <= limit));
            self.sweeps_block = fixed.is_none();
            let block = fixed.map_or("Block".into(), |threads| threads.to_string());
            self.grid = vec![blocks_in_a_line(definition, rank, &block)];
            self.block = vec![block];
        } else {
            let mut side = definition.block_side().unwrap_or([16, 8][dimensions - 2]).min(32);
            while side > 1 && side.pow(dimensions as u32) > limit {
                side /= 2;
            }
            self.grid = vec![format!("cdiv(N, {side})"); definition.dimensions_of("blockIdx")];
            self.block = match definition.dimensions_of("threadIdx") {
                // It finds its place in a square tile by dividing.
                1 if definition.has(r"threadIdx\.x\s*[/%]") => vec![(side * side).to_string()],
                2 => {
                    let rows = definition.constant_like("rows").filter(|&rows| rows < side);
                    vec![side.to_string(), rows.unwrap_or(side).to_string()]
                }
                used => vec![side.to_string(); used],
            };
        }
        self.shared = (definition.has(r"extern\s+__shared__"))
            .then(|| format!("16 * {}", self.block.join(" * ")));
    }

    fn argument(
        &mut self,
        parameter: &Parameter,
        definition: &Definition,
        rank: usize,
    ) -> Argument {
        let plain = |text: &str| Argument::Expression(text.into());
        let name = name_of(parameter);
        let argument = match parameter.kind {
            ParameterKind::Bool => plain("false"),
            ParameterKind::Scalar(element) if element.is_float() => {
                plain(if is_like(name, "eps") { "1e-5" } else { "1.0" })
            }
            _ if is_size(parameter) => plain("N"),
            ParameterKind::Scalar(_) if rank > 1 && is_like(name, LEADING) => plain("N"),
            ParameterKind::Scalar(_) if is_like(name, FROM_ZERO) => plain("0"),
            ParameterKind::Pointer { .. } => self.add_buffer(parameter, definition, rank),
            ParameterKind::Untyped { .. } if parameter.size == 8 => {
                self.add_buffer(parameter, definition, rank)
            }
            ParameterKind::Scalar(_) | ParameterKind::Untyped { .. } => plain("1"),
            ParameterKind::Vector { lanes, .. } => Argument::Lanes(lanes),
            ParameterKind::Struct => match members(parameter) {
                Some(members) => {
                    let mut guess = |member: Parameter| {
                        let value = match self.argument(&member, definition, rank) {
                            Argument::Zeros(_) => plain("0"),
                            value => value,
                        };
                        (member.name.unwrap_or_default(), value)
                    };
                    return Argument::Members(members.into_iter().map(&mut guess).collect());
                }
                None => Argument::Zeros(parameter.size),
            },
        };
        if matches!(argument, Argument::Zeros(_)) || parameter.type_name.matches('*').count() > 1 {
            notice!(
                "{}: cannot guess what '{name}' holds, so it is all zeros; fill it in",
                self.name
            );
        }
        argument
    }

    fn add_buffer(&mut self, to: &Parameter, definition: &Definition, rank: usize) -> Argument {
        let element =
            if let ParameterKind::Pointer { element, .. } = to.kind { element } else { None };
        let name = match name_of(to) {
            // C++ allows `$` and accents in a name, and Lua does not.
            name if !is_like(name, "^[a-z0-9_]+$") => format!("buffer{}", self.buffers.len() + 1),
            name if TAKEN.split(' ').any(|taken| taken == name) => format!("{name}_"),
            name => name.into(),
        };
        let is_taken = |name: &String| self.buffers.iter().any(|other| other.name == *name);
        let name =
            if is_taken(&name) { format!("{name}_{}", self.buffers.len() + 1) } else { name };
        let is_bytes = is_like(&to.type_name, r"^[^*]*\b(char|bool|u?int8_t)\b[^*]*\*[^*]*$");
        let width = match element {
            None if !is_bytes => UNKNOWN_ELEMENT_BYTES,
            // A member's type does not tell a `float*` from a `float4*`.
            _ if to.layout.is_some() => 4,
            _ => (2..=4)
                .find(|lanes| is_like(&to.type_name, &format!(r"([a-z]|bfloat16){lanes}\b")))
                .unwrap_or(1),
        };
        let mut count = match width * definition.largest_factor() {
            1 => power(rank),
            factor => format!("{factor} * {}", power(rank)),
        };
        if rank == 1 && definition.has(r"\[\s*\w+\s*\+\s*\w+\s*\]") {
            count += &format!(" + {HALO}");
        }
        self.buffers.push(Buffer {
            name: name.clone(),
            element: element.unwrap_or(ElementType::U8),
            count,
            // Random integers go up to 100, which is an index as long as N is larger.
            is_zeroed: element.map_or(!is_bytes, |element| !element.is_float() && rank > 2),
        });
        Argument::Expression(name)
    }
}

const LEADING: &str = "^ld|stride|pitch";
const FROM_ZERO: &str = "offset|seed|pad|start|begin|first|shift|flag|mode";
const FROM_ONE: &str =
    "^inc|step|radius|iter|repeat|mask|filter|^(a|alpha|beta|value|val|scale|ksize)$";

fn name_of(parameter: &Parameter) -> &str {
    parameter.name.as_deref().unwrap_or_default()
}

/// A struct's members, as if they were parameters. Of a union there is only the first.
fn members(parameter: &Parameter) -> Option<Vec<Parameter>> {
    fn add(record: &Layout, all: &mut Vec<Parameter>) {
        let Shape::Record { members, is_union, .. } = &record.shape else { return };
        for member in members.iter().take(if *is_union { 1 } else { usize::MAX }) {
            let kind = match member.layout.shape {
                _ if member.is_inline => {
                    add(&member.layout, all);
                    continue;
                }
                Shape::Bool => ParameterKind::Bool,
                Shape::Number(element) => ParameterKind::Scalar(element),
                Shape::Pointer(element) => ParameterKind::Pointer { element, is_const: false },
                _ => ParameterKind::Struct,
            };
            all.push(Parameter {
                name: Some(member.name.clone()),
                type_name: member.layout.to_string(),
                size: member.layout.size,
                kind,
                layout: Some(member.layout.clone()),
            });
        }
    }
    let mut all = Vec::new();
    add(parameter.layout.as_ref()?, &mut all);
    // One that hides another cannot be given beside it.
    let are_distinct = all.iter().map(name_of).collect::<HashSet<_>>().len() == all.len();
    (!all.is_empty() && are_distinct).then_some(all)
}

fn flattened(parameter: &Parameter) -> Vec<Parameter> {
    match members(parameter) {
        Some(members) => members.iter().flat_map(flattened).collect(),
        None => vec![parameter.clone()],
    }
}

fn is_size(parameter: &Parameter) -> bool {
    let is_wide_integer =
        matches!(parameter.kind, ParameterKind::Scalar(it) if !it.is_float() && it.size() >= 4);
    is_wide_integer
        && ![LEADING, FROM_ZERO, FROM_ONE].iter().any(|other| is_like(name_of(parameter), other))
}

fn power(rank: usize) -> String {
    vec!["N"; rank].join(" * ")
}

/// Sizes that take a moment even on the `cpu` device.
fn exponents(parameters: &[Parameter], definition: &Definition, rank: usize) -> [u32; 2] {
    let is_looped_over = |size: &Parameter| {
        let size = regex::escape(name_of(size));
        definition.has(&format!(r"<\s*(\w+\.)*{size}\s*;\s*(\w+\s*\+\+|\+\+)"))
    };
    match rank {
        1 if parameters.iter().filter(|each| is_size(each)).any(is_looped_over) => [10, 12],
        1 => [16, 20],
        2 => [8, 9],
        3 => [5, 6],
        4 => [4, 5],
        _ => [2, 3],
    }
}

/// How many sizes are multiplied to give the largest buffer's.
fn rank(parameters: &[Parameter], definition: &Definition) -> usize {
    let sizes = parameters.iter().filter(|parameter| is_size(parameter));
    let sizes: Vec<_> = sizes.map(name_of).collect();
    let is_factor = |name: &&str| {
        let name = regex::escape(name);
        !name.is_empty() && definition.has(&format!(r"[\w)]\s*\*\s*(\w+\.)*{name}\b|\b{name}\s*\*"))
    };
    let is_matrix =
        |name: &&str| is_like(name, "^[mnk]$|row|col|^[wh][ab]$|^[ab]_?(width|height)$");
    let has_leading = parameters.iter().any(|each| is_like(name_of(each), "^ld|pitch"));
    let by_sizes = match sizes.len() {
        _ if !sizes.iter().any(is_factor) && !has_leading && definition.has(".") => 1,
        _ if sizes.len() > 1 && sizes.iter().all(is_matrix) && definition.dimensions() < 3 => 2,
        count if !definition.has(".") => count.max(1),
        count => count.max(2),
    };
    by_sizes.max(definition.dimensions())
}

/// A thread for each element or each row, or else a block for each row.
fn blocks_in_a_line(definition: &Definition, rank: usize, block: &str) -> String {
    let numbers_threads = definition
        .has(r"blockIdx\.x\)?\s*\*\s*blockDim|blockDim\.x\s*\*\s*blockIdx")
        || definition.has(&format!(r"blockIdx\.x\s*\*\s*{block}\b|gridDim"));
    match rank {
        1 => format!("cdiv(N, {block})"),
        _ if !numbers_threads => power(rank - 1),
        _ if definition.has(r"[<>]=?\s*\(?\w+\s*\*\s*\w+") => {
            format!("cdiv({}, {block})", power(rank))
        }
        _ => format!("cdiv({}, {block})", power(rank - 1)),
    }
}
