//! The launches that are worth a trial. Every size is `N` at first, and the trial finds how large
//! the buffers must be for it.

use std::collections::HashSet;

use super::formula::Formula::{self, Block, Number, Size};
use super::geometry::{self, BLOCKS};
use super::instance::Instance;
use super::plan::{Argument, Buffer, Extent, Plan, Status};
use super::source::{Definition, Evaluator, LaunchSite, is_like};
use crate::compile::layout::{Layout, Shape};
use crate::compile::{self, Parameter, ParameterKind};
use crate::model::element::ElementType;

/// The bytes to allow for each element behind a pointer to a struct or to `void`.
const UNKNOWN_ELEMENT_BYTES: i64 = 64;
/// A constant in a launch that is at most this is a radius or a mode, and no problem's size.
const SMALL: i64 = 16;
/// Lua's keywords that C++ lacks, and the names that the spec and the script use.
const TAKEN: &str = "N Block state kernel gpu cdiv math geometry elseif end function global in local nil \
                     repeat then until";

const LEADING: &str = "^ld|stride|pitch";
const FROM_ZERO: &str = "offset|seed|pad|start|begin|first|shift|flag|mode";
const FROM_ONE: &str = "^inc|step|radius|iter|repeat|mask|filter|^(a|alpha|beta|value|val|scale)$";

/// At least one plan, the most likely first. The first is written if there is no trial.
pub fn guesses(instance: &Instance<'_>) -> Vec<Plan> {
    let blocks = geometry::blocks(instance);
    let plain = Guesser::new(instance).plan(blocks[0].clone());
    let own = instance.launches.iter().find_map(|launch| from_launch(instance, launch, &plain));
    let with_block = |block| Plan {
        geometry: geometry::around(instance, block, &plain.arguments),
        ..plain.clone()
    };
    let first = own.unwrap_or_else(|| plain.clone());

    let mut zeroed = first.clone();
    zeroed.buffers.iter_mut().for_each(|buffer| buffer.is_zeroed = !buffer.element.is_float());
    let mut all = vec![first.clone(), zeroed];
    if first.geometry.block.is_own {
        all.push(with_block(first.geometry.block.clone()));
        let others = [32, 512, 1024].map(|threads| Plan { blocks: vec![threads], ..first.clone() });
        all.extend(others.into_iter().filter(|_| first.uses(&Block)));
    }
    all.extend(blocks.into_iter().map(with_block));
    // One size may have to be far below another, as a count of heads is below their width.
    all.extend(first.with_one_size_at(1).into_iter().rev().filter(|plan| plan.passes(&Size)));
    let mut unshifted = first.clone();
    unshifted.integers().into_iter().filter(|it| **it == Number(1)).for_each(|it| *it = Number(0));
    all.push(unshifted);

    let mut distinct = Vec::new();
    for mut plan in all {
        plan.blocks.truncate(if plan.uses(&Block) { BLOCKS.len() } else { 1 });
        if !distinct.contains(&plan) {
            distinct.push(plan);
        }
    }
    distinct
}

/// A plan that follows `launch`, or `None` if its block, on which the rest depends, is not known.
fn from_launch(instance: &Instance<'_>, launch: &LaunchSite, plain: &Plan) -> Option<Plan> {
    let code = instance.definition.code;
    let block = geometry::own_block(instance, launch)?;
    let mut arguments = plain.arguments.clone();
    for (position, given) in launch.arguments.iter().enumerate().take(arguments.len()) {
        let Some(value) = Evaluator::new(code).value(given.clone()) else { continue };
        let sizes = arguments.iter().filter(|it| **it == Argument::Whole(Size)).count();
        let mut doubled = Evaluator::new(code);
        doubled.bind(code.words(given.clone()), Formula::product([Number(2), value.clone()]));
        // `None` where the grid or the block is not known.
        let [sets_grid, sets_block] = [0, 1].map(|nth| {
            let sides =
                |evaluator: &Evaluator<'_>| evaluator.sides(launch.configuration[nth].clone());
            Some(sides(&Evaluator::new(code))? != sides(&doubled)?)
        });
        let is_small = |least| value.constant().is_some_and(|it| (least..=SMALL).contains(&it));
        let is_taken = match &arguments[position] {
            Argument::Bool(_) => {
                arguments[position] = Argument::Bool(value != Number(0));
                false
            }
            // As `n` does in `reverse<<<1, n>>>(values, n)`.
            Argument::Whole(_) if sets_block == Some(true) => true,
            Argument::Whole(Size) => (sizes > 1 || sets_grid == Some(false)) && is_small(1),
            Argument::Whole(_) => is_small(0),
            _ => false,
        };
        if is_taken {
            arguments[position] = Argument::Whole(value);
        }
    }
    Some(Plan {
        geometry: geometry::own(instance, launch, block, &arguments),
        arguments,
        ..plain.clone()
    })
}

/// Guesses arguments from their parameters' types and names.
struct Guesser<'a> {
    instance: &'a Instance<'a>,
    rank: usize,
    buffers: Vec<Buffer>,
    notes: Vec<String>,
}

impl<'a> Guesser<'a> {
    fn new(instance: &'a Instance<'a>) -> Self {
        // The sizes and buffers in a struct count as the kernel's own.
        let flat = Vec::from_iter(instance.parameters.iter().flat_map(flattened));
        Self {
            instance,
            rank: rank(&flat, &instance.definition),
            buffers: Vec::new(),
            notes: Vec::new(),
        }
    }

    fn plan(mut self, block: Extent) -> Plan {
        let instance = self.instance;
        let arguments = Vec::from_iter(instance.parameters.iter().map(|each| self.argument(each)));
        Plan {
            name: instance.name.split(['<', '(']).next().unwrap_or_default().trim().into(),
            kernel: instance.name.clone(),
            is_call: false,
            has_guessed_template_arguments: instance.template_arguments.has_guess,
            signature: Vec::from_iter(instance.parameters.iter().map(Parameter::to_string))
                .join(", "),
            sizes: match self.rank {
                1 => vec![1 << 16, 1 << 20],
                2 => vec![256, 1024],
                3 => vec![64, 128],
                _ => vec![16, 32],
            },
            blocks: BLOCKS.into(),
            buffers: self.buffers,
            geometry: geometry::around(instance, block, &arguments),
            arguments,
            notes: self.notes,
            status: Status::Guessed,
        }
    }

    fn argument(&mut self, parameter: &Parameter) -> Argument {
        let name = name_of(parameter);
        let argument = match parameter.kind {
            ParameterKind::Bool => Argument::Bool(false),
            ParameterKind::Scalar(element) if element.is_float() => {
                Argument::Float(if is_like(name, "eps") { 1e-5 } else { 1.0 })
            }
            _ if is_size(parameter) => Argument::Whole(Size),
            ParameterKind::Scalar(element)
                if element.size() >= 4 && self.rank > 1 && is_like(name, LEADING) =>
            {
                Argument::Whole(Size)
            }
            ParameterKind::Scalar(_) if is_like(name, FROM_ZERO) => Argument::Whole(Number(0)),
            ParameterKind::Pointer { element, .. } => self.add_buffer(parameter, element),
            ParameterKind::Untyped { .. } if parameter.size == 8 => {
                self.add_buffer(parameter, None)
            }
            ParameterKind::Scalar(_) | ParameterKind::Untyped { .. } => Argument::Whole(Number(1)),
            ParameterKind::Vector { lanes, .. } => Argument::Lanes(lanes),
            ParameterKind::Struct => match members(parameter) {
                Some(members) => {
                    let guess = |member: Parameter| {
                        let value = match self.argument(&member) {
                            Argument::Zeros(_) => Argument::Whole(Number(0)),
                            value => value,
                        };
                        (member.name.unwrap_or_default(), value)
                    };
                    return Argument::Members(members.into_iter().map(guess).collect());
                }
                None => Argument::Zeros(parameter.size),
            },
        };
        if matches!(argument, Argument::Zeros(_)) || parameter.type_name.matches('*').count() > 1 {
            self.notes
                .push(format!("What '{name}' holds is not known, so it is all zeros: fill it in."));
        }
        argument
    }

    fn add_buffer(&mut self, to: &Parameter, element: Option<ElementType>) -> Argument {
        let position = self.buffers.len();
        let mut name = match name_of(to) {
            // C++ allows `$` and accents in a name, and Lua does not.
            name if !is_like(name, "^[a-z0-9_]+$") => format!("buffer{}", position + 1),
            name if TAKEN.split(' ').any(|taken| taken == name) => format!("{name}_"),
            name => name.into(),
        };
        while self.buffers.iter().any(|other| other.name == name) {
            name += &format!("_{}", position + 1);
        }
        let is_bytes = is_like(&to.type_name, r"^[^*]*\b(u?char|bool|u?int8_t)\b[^*]*\*[^*]*$");
        let is_opaque = element.is_none() && !is_bytes;
        let width = if is_opaque { UNKNOWN_ELEMENT_BYTES } else { lanes(&to.type_name) };
        self.buffers.push(Buffer {
            name,
            element: element.unwrap_or(ElementType::U8),
            count: Formula::power(width, self.rank),
            is_zeroed: is_opaque,
        });
        Argument::Buffer(position)
    }
}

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
    // Two members of one name, as when one hides a base class's, cannot both be given.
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

/// How many sizes are multiplied to give a buffer's count, for want of a trial.
fn rank(parameters: &[Parameter], definition: &Definition<'_>) -> usize {
    let sizes = Vec::from_iter(parameters.iter().filter(|each| is_size(each)).map(name_of));
    let is_matrix = sizes.iter().all(|name| is_like(name, "^[mnk]$|row|col|width|height"));
    let has_leading = parameters.iter().any(|each| is_like(name_of(each), "^ld|pitch"));
    let by_sizes = sizes.len().clamp(1 + usize::from(has_leading), if is_matrix { 2 } else { 4 });
    by_sizes.max(definition.dimensions())
}

/// The lanes of what a pointer such as `const float4*` points to.
fn lanes(type_name: &str) -> i64 {
    let mut words = type_name.split([' ', '*', '&']);
    words.find_map(compile::cuda_type).map_or(1, |(_, lanes)| lanes as i64)
}
