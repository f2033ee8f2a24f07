//! Turning what a script passes into the bytes that a kernel's parameter takes.

use super::buffer::{Buffer, encode_all};
use super::handle::Device;
use super::structure::Structure;
use crate::compile::{CompiledKernel, Parameter, ParameterKind};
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
    Struct(Structure),
    /// A value of this type, which no parameter takes. The launch refuses it, by the parameter's name.
    Other(&'static str),
}

impl Argument {
    pub fn encode(
        &self,
        parameter: &Parameter,
        kernel: &CompiledKernel,
        device: &Device,
    ) -> Result<Vec<u8>> {
        use ParameterKind as Wanted;
        let size = parameter.size;
        let scalar = |element: ElementType, number| {
            let mut bytes = Vec::new();
            element.encode(number, &mut bytes).map(|()| bytes)
        };
        let mismatch = || error!(Type, "it takes {}, not {}", describe(parameter), self.describe());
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
            (Wanted::Struct, Self::Struct(fields)) => {
                let bytes = fields.bytes_for(size, kernel.tensor_map_alignment)?;
                fields.check_usable_on(device)?;
                bytes.ok_or_else(mismatch)
            }
            (Wanted::Vector { .. } | Wanted::Untyped { .. }, Self::Struct(fields))
                if fields.size() == size =>
            {
                fields.check_usable_on(device)?;
                fields.bytes_for(size, None)?.ok_or_else(mismatch)
            }
            _ => Err(mismatch()),
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Null => "nil".into(),
            Self::Bool(value) => value.to_string(),
            Self::Number(number) => format!("the number {number}"),
            Self::Buffer(buffer) => format!("a buffer of {}", buffer.element()),
            Self::List(values) => format!("a list of {}", values.len()),
            Self::Struct(fields) => fields.describe(),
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
