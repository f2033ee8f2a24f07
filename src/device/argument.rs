//! Turning what a script passes into the bytes that a kernel's parameter takes.

use super::buffer::{Buffer, encode_all};
use super::handle::Device;
use crate::compile::{Parameter, ParameterKind};
use crate::model::Result;
use crate::model::element::{ElementType, Number};

#[derive(Clone)]
pub enum Argument {
    Null,
    Bool(bool),
    Number(Number),
    Buffer(Buffer),
    /// The lanes of a vector such as `float4`.
    List(Vec<Number>),
    /// `buffers` are those that `bytes` points into.
    Struct {
        bytes: Vec<u8>,
        alignment: usize,
        buffers: Vec<Buffer>,
    },
    /// A value of this type, which no parameter takes. The launch refuses it, by the parameter's name.
    Other(&'static str),
}

pub enum StructField {
    /// One number, or an array.
    Numbers(ElementType, Vec<Number>),
    Bool(bool),
    Pointer(Option<Buffer>),
    /// An `Argument::Struct`.
    Nested(Argument),
}

/// Lays the fields out as a C compiler does.
pub fn pack_struct(fields: Vec<StructField>) -> Result<Argument> {
    let (mut bytes, mut alignment, mut buffers) = (Vec::new(), 1, Vec::new());
    for (position, field) in (1..).zip(fields) {
        let (field_bytes, field_alignment, field_buffers) =
            field.laid_out().map_err(|error| error.context(format!("field {position}")))?;
        bytes.resize(bytes.len().next_multiple_of(field_alignment), 0);
        bytes.extend(field_bytes);
        alignment = field_alignment.max(alignment);
        buffers.extend(field_buffers);
    }
    bytes.resize(bytes.len().max(1).next_multiple_of(alignment), 0);
    Ok(Argument::Struct { bytes, alignment, buffers })
}

impl StructField {
    fn laid_out(self) -> Result<(Vec<u8>, usize, Vec<Buffer>)> {
        Ok(match self {
            Self::Numbers(element, values) => {
                (encode_all(element, &values)?, element.size(), vec![])
            }
            Self::Bool(value) => (vec![value.into()], 1, vec![]),
            Self::Pointer(None) => (vec![0; 8], 8, vec![]),
            Self::Pointer(Some(buffer)) => {
                (buffer.address()?.to_le_bytes().into(), 8, vec![buffer])
            }
            Self::Nested(Argument::Struct { bytes, alignment, buffers }) => {
                (bytes, alignment, buffers)
            }
            Self::Nested(other) => bail!(Type, "expected a struct, got {}", other.describe()),
        })
    }
}

impl Argument {
    pub fn encode(&self, parameter: &Parameter, device: &Device) -> Result<Vec<u8>> {
        use ParameterKind as Wanted;
        let size = parameter.size;
        let scalar = |element: ElementType, number| {
            let mut bytes = Vec::new();
            element.encode(number, &mut bytes).map(|()| bytes)
        };
        match (parameter.kind, self) {
            (Wanted::Bool, Self::Bool(value)) => Ok(vec![(*value).into()]),
            (Wanted::Bool, Self::Number(number)) if matches!(number.as_whole(), Some(0 | 1)) => {
                scalar(ElementType::U8, *number)
            }
            (Wanted::Scalar(element), Self::Number(number)) => scalar(element, *number),
            (Wanted::Pointer { element: Some(element), .. }, Self::Buffer(buffer))
                if element != buffer.element() =>
            {
                bail!(
                    Type,
                    "it takes a buffer of {element}, and this one holds {}",
                    buffer.element()
                )
            }
            (Wanted::Pointer { .. } | Wanted::Untyped { .. }, Self::Buffer(buffer))
                if size == 8 =>
            {
                Ok(buffer.address_on(device)?.to_le_bytes().into())
            }
            (Wanted::Pointer { .. } | Wanted::Untyped { .. }, Self::Null) if size == 8 => {
                Ok(vec![0; 8])
            }
            (Wanted::Vector { element, lanes }, Self::List(values)) if values.len() == lanes => {
                encode_all(element, values)
            }
            (Wanted::Untyped { .. }, Self::Bool(value)) if size == 1 => Ok(vec![(*value).into()]),
            (Wanted::Untyped { may_be_float }, Self::Number(number)) => {
                scalar(guess_type(*number, size, may_be_float)?, *number)
            }
            (_, Self::Struct { bytes, buffers, .. }) if self.fills(parameter) => {
                buffers.iter().try_for_each(|buffer| buffer.check_usable_on(device))?;
                Ok(bytes.iter().copied().chain(std::iter::repeat(0)).take(size).collect())
            }
            _ => bail!(Type, "it takes {}, not {}", describe(parameter), self.describe()),
        }
    }

    /// A struct may fall short of the parameter by the tail padding that `alignas` adds.
    fn fills(&self, parameter: &Parameter) -> bool {
        let Self::Struct { bytes, .. } = self else { return false };
        match parameter.kind {
            ParameterKind::Struct => {
                let is_padded_to =
                    |alignment| bytes.len().next_multiple_of(alignment) == parameter.size;
                is_padded_to(1)
                    || (bytes.len() > 8 && [16, 32, 64, 128].into_iter().any(is_padded_to))
            }
            ParameterKind::Vector { .. } | ParameterKind::Untyped { .. } => {
                bytes.len() == parameter.size
            }
            _ => false,
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Null => "nil".into(),
            Self::Bool(value) => value.to_string(),
            Self::Number(number) => format!("the number {number}"),
            Self::Buffer(buffer) => format!("a buffer of {}", buffer.element()),
            Self::List(values) => format!("a list of {}", values.len()),
            Self::Struct { bytes, .. } => format!("a struct of {} bytes", bytes.len()),
            Self::Other(type_name) => format!("a {type_name}"),
        }
    }
}

/// Where the file does not tell a parameter's type, the number's own does: `2.0` is a float.
fn guess_type(number: Number, size: usize, may_be_float: bool) -> Result<ElementType> {
    let letter = match number {
        Number::Float(_) if may_be_float => 'f',
        _ if number.as_f64() < 0.0 => 'i',
        _ => 'u',
    };
    let guess = format!("{letter}{}", 8 * size).parse();
    guess.map_err(|_| error!(Type, "it takes {size} bytes; pass them with gpu.struct"))
}

fn describe(parameter: &Parameter) -> String {
    match parameter.kind {
        ParameterKind::Bool => "true or false".into(),
        ParameterKind::Scalar(_) => "a number".into(),
        ParameterKind::Pointer { .. } => "a buffer, or nil for a null pointer".into(),
        ParameterKind::Vector { lanes, .. } => format!("a list of {lanes} numbers"),
        ParameterKind::Struct => format!("a gpu.struct of {} bytes", parameter.size),
        ParameterKind::Untyped { .. } => format!("a value of {} bytes", parameter.size),
    }
}
