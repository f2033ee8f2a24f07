//! Structs that are given as a list of typed fields, and how those meet the real members.

use super::argument::{Argument, BothWays, Item, Structure, Value};
use crate::compile::layout::{Layout, MAX_STRUCT_BYTES, Scalar, Shape, TENSOR_MAP_BYTES};
use crate::device::memory::buffer::{Buffer, encode_all};
use crate::model::element::{ElementType, Number};
use crate::model::{Error, Result};

/// What the hardware needs, and CUDA 12's header asks for. CUDA 13's asks for twice as much.
pub const MAP_ALIGNMENT: usize = 64;

pub enum StructField {
    /// One number, or an array.
    Numbers(ElementType, Vec<Number>),
    Bool(bool),
    /// A buffer or null.
    Pointer(Argument),
    /// An `Argument::Struct`.
    Nested(Argument),
}

pub fn pack_struct(fields: Vec<StructField>) -> Result<Argument> {
    let (mut items, mut sizes, mut alignments) = (Vec::new(), [0usize; 2], [1; 2]);
    for (position, field) in (1..).zip(fields) {
        let field = Structure::of_field(field)
            .map_err(|error| error.context(format!("field {position}")))?;
        let starts = [0, 1].map(|way| sizes[way].next_multiple_of(field.alignments[way]));
        sizes = [0, 1].map(|way| starts[way] + field.sizes[way]);
        alignments = [0, 1].map(|way| alignments[way].max(field.alignments[way]));
        if sizes[0] > MAX_STRUCT_BYTES {
            bail!(Value, "a struct has at most 1 MiB; pass so much in a buffer");
        }
        items.extend(field.items.iter().map(|item| {
            let offsets = [0, 1].map(|way| starts[way] + item.offsets[way]);
            Item { value: item.value.clone(), position, offsets }
        }));
    }
    let sizes = [0, 1].map(|way| sizes[way].max(1).next_multiple_of(alignments[way]));
    Ok(Argument::Struct(Structure { items: items.into(), sizes, alignments }))
}

impl Value {
    fn size(&self) -> usize {
        match self {
            Self::Number(element, _) => element.size(),
            Self::Bool(_) => 1,
            Self::Pointer(_) => 8,
            Self::TensorMap(..) => TENSOR_MAP_BYTES,
        }
    }

    fn type_name(&self) -> &'static str {
        match self {
            Self::Number(element, _) => element.name(),
            Self::Bool(_) => "bool",
            Self::Pointer(_) => "ptr",
            Self::TensorMap(..) => "a tensor map",
        }
    }

    fn is_byte(&self) -> bool {
        matches!(self, Self::Number(ElementType::U8, _))
    }

    fn is_zero(&self) -> bool {
        matches!(self, Self::Number(_, number) if number.as_whole() == Some(0))
    }

    /// Whether it is of the type of `member`. An integer's sign may differ, if the value fits.
    fn suits(&self, member: &Layout) -> bool {
        match (self, &member.shape) {
            (Self::Number(given, _), Shape::Number(wanted)) => given.is_like(*wanted),
            (Self::Number(given, _), Shape::Bool) => given.is_like(ElementType::U8),
            (Self::Number(given, _), Shape::BitField { .. }) => !given.is_float(),
            (Self::Number(given, number), Shape::Pointer(_)) => {
                given.is_like(ElementType::U64) && number.as_whole() == Some(0)
            }
            (Self::Bool(_), Shape::Number(wanted)) => wanted.is_like(ElementType::U8),
            (Self::Bool(_), Shape::Bool | Shape::BitField { .. }) => true,
            // The second is a `CUdeviceptr` or a `uintptr_t`.
            (Self::Pointer(_), Shape::Pointer(_) | Shape::Number(ElementType::U64)) => true,
            _ => false,
        }
    }
}

/// How many of these scalars a tensor map takes up. A descriptor of any type is plain integers.
fn descriptor_length(scalars: &[Scalar<'_>]) -> Option<usize> {
    let (start, mut size) = (scalars.first()?.offset, 0);
    for (count, scalar) in (1..).zip(scalars) {
        let is_integer = matches!(scalar.layout.shape, Shape::Number(it) if !it.is_float());
        if !is_integer || scalar.offset != start + size {
            break;
        }
        size += scalar.layout.size;
        if size == TENSOR_MAP_BYTES {
            return Some(count);
        }
    }
    None
}

/// How many of these scalars are 8-bit floats whose bits `value`, an unsigned integer, gives.
fn float8_length(value: &Value, scalars: &[Scalar<'_>]) -> Option<usize> {
    let Value::Number(given, _) = value else { return None };
    let covered = scalars.get(..given.size()).filter(|_| !given.is_signed_integer())?;
    let is_bits = |(index, scalar): (usize, &Scalar<'_>)| {
        matches!(scalar.layout.shape, Shape::Number(it) if it.may_be_stored_as(*given))
            && scalar.offset == covered[0].offset + index
    };
    covered.iter().enumerate().all(is_bits).then_some(covered.len())
}

/// Where each item goes, and the member that it is given to, if it is no raw byte or tensor map.
type Places<'a> = Vec<(usize, Option<Scalar<'a>>)>;

impl Structure {
    pub fn of_tensor_map(bytes: Vec<u8>, buffer: Buffer) -> Self {
        let map = Value::TensorMap(bytes.into(), buffer);
        Self::of_values(vec![map], [MAP_ALIGNMENT, 2 * MAP_ALIGNMENT])
    }

    fn of_values(values: Vec<Value>, alignments: BothWays) -> Self {
        let size = values.iter().map(Value::size).sum();
        let item = |(index, value): (usize, Value)| Item {
            position: 1,
            offsets: [index * value.size(); 2],
            value,
        };
        let items = values.into_iter().enumerate().map(item).collect();
        Self { items, sizes: [size; 2], alignments }
    }

    fn of_field(field: StructField) -> Result<Self> {
        Ok(match field {
            StructField::Numbers(element, numbers) => {
                let size = encode_all(element, &numbers)?.len();
                let as_vector = if matches!(numbers.len(), 2 | 4) { size.min(16) } else { 1 };
                let values = numbers.into_iter().map(|number| Value::Number(element, number));
                Self::of_values(values.collect(), [element.size(), element.size().max(as_vector)])
            }
            StructField::Bool(value) => Self::of_values(vec![Value::Bool(value)], [1; 2]),
            StructField::Pointer(to) => Self::of_values(vec![Value::Pointer(to)], [8; 2]),
            StructField::Nested(Argument::Struct(nested)) => nested,
            StructField::Nested(Argument::Members(_)) => {
                bail!(
                    Type,
                    "a struct by name cannot be a field in a list; name the outer one's too"
                )
            }
            StructField::Nested(other) => {
                bail!(Type, "expected a struct, got {}", other.describe())
            }
        })
    }

    pub fn is_raw(&self) -> bool {
        self.items.iter().all(|item| item.value.is_byte())
    }

    pub fn places<'a>(&self, layout: &Layout, scalars: &[Scalar<'a>]) -> Result<Places<'a>> {
        self.in_order(layout, scalars).or_else(|error| {
            (0..2).find_map(|way| self.as_written(way, layout, scalars)).ok_or(error)
        })
    }

    /// The first value goes to the first member, and so on.
    fn in_order<'a>(&self, layout: &Layout, mut scalars: &[Scalar<'a>]) -> Result<Places<'a>> {
        let refuse = |fault: String| -> Error {
            match layout.shape {
                Shape::Record { .. } => {
                    error!(Type, "{fault}; the members of {layout} are {}", layout.listing())
                }
                _ => error!(Type, "{fault}; it takes {layout}"),
            }
        };
        let mut places = Vec::new();
        for Item { value, position, .. } in &*self.items {
            let Some(next) = scalars.first() else {
                return Err(refuse(format!("field {position} has no member left to go to")));
            };
            let path = || layout.path_to(next);
            let (length, member) = match value {
                _ if next.union.is_some() => {
                    return Err(refuse(format!(
                        "'{}' is in a union, so give members by name",
                        path()
                    )));
                }
                Value::TensorMap(..) => (descriptor_length(scalars), None),
                _ if value.suits(next.layout) => (Some(1), Some(*next)),
                _ => (float8_length(value, scalars), None),
            };
            let Some(length) = length else {
                let (given, wanted) = (value.type_name(), next.layout);
                return Err(refuse(format!(
                    "field {position} is {given}, but '{}' is {wanted}",
                    path()
                )));
            };
            places.push((next.offset, member));
            scalars = &scalars[length..];
        }
        match scalars.first() {
            Some(next) => Err(refuse(format!("the fields end before '{}'", layout.path_to(next)))),
            None => Ok(places),
        }
    }

    /// For fields with their padding written out: a `u8` may stand for any byte and a 0 for
    /// padding, and every other value must lie on a member of its type.
    fn as_written<'a>(
        &self,
        way: usize,
        layout: &Layout,
        scalars: &[Scalar<'a>],
    ) -> Option<Places<'a>> {
        let bytes_of = |scalar: &Scalar<'_>| scalar.offset..scalar.offset + scalar.layout.size;
        let mut by_offset = scalars.to_vec();
        by_offset.sort_by_key(|scalar| scalar.offset);
        let (mut is_data, mut is_given) = (vec![false; layout.size], vec![false; layout.size]);
        scalars.iter().for_each(|scalar| is_data[bytes_of(scalar)].fill(true));
        let (is_raw, mut places) = (self.is_raw(), Vec::new());
        for Item { value, offsets, .. } in &*self.items {
            let offset = offsets[way];
            let bytes = offset..offset + value.size();
            is_given.get_mut(bytes.clone())?.fill(true);
            let is_padding = !is_data[bytes].contains(&true);
            let from = &by_offset[by_offset.partition_point(|scalar| scalar.offset < offset)..];
            let mut here = from.iter().take_while(|scalar| scalar.offset == offset);
            let member = match (value, value.is_byte()) {
                // Anything but 0 in the padding is a value that has missed its member.
                _ if is_padding => (is_raw || value.is_zero()).then_some(None)?,
                (_, true) => None,
                (Value::TensorMap(..), _) => {
                    here.next().and(descriptor_length(from)).map(|_| None)?
                }
                _ if here.clone().next().and(float8_length(value, from)).is_some() => None,
                _ => Some(*here.find(|scalar| {
                    !matches!(scalar.layout.shape, Shape::BitField { .. })
                        && value.suits(scalar.layout)
                })?),
            };
            places.push((offset, member));
        }
        let has_value = |scalar: &Scalar<'_>| match scalar.union {
            Some(start) => is_given[start],
            None => !is_given[bytes_of(scalar)].contains(&false),
        };
        scalars.iter().all(has_value).then_some(places)
    }

    pub fn size(&self) -> usize {
        self.sizes[0]
    }
}
