//! Turning what a script passes into the bytes that a kernel's parameter takes.

use std::rc::Rc;

use super::buffer::Buffer;
use super::handle::Device;
use super::packer::Packer;
use super::structure::Structure;
use crate::compile::{Parameter, ParameterKind};
use crate::model::element::{ElementType, Number};
use crate::model::{Error, Result, unsigned};

#[derive(Clone)]
pub enum Argument {
    Null,
    Bool(bool),
    Number(Number),
    /// An integer from Lua, which has no unsigned ones: for a `u64` it is the 64 bits.
    LuaInteger(i64),
    /// The digits of a `u64`.
    Text(Rc<str>),
    Buffer(Buffer),
    /// A buffer that is not made yet, for a check that launches nothing.
    PlannedBuffer(Option<ElementType>),
    /// The lanes of a vector such as `float4`, or the elements of an array.
    List(Rc<[Argument]>),
    /// A struct by its members' names.
    Members(Rc<[(String, Argument)]>),
    /// A struct as a list of typed fields, or a tensor map.
    Struct(Structure),
    /// A value of this type, which no parameter takes. The launch refuses it, by the parameter's name.
    Other(&'static str),
}

impl Argument {
    pub fn encode(&self, parameter: &Parameter, device: &Device) -> Result<Vec<u8>> {
        let mut packer = Packer::new(parameter.size, device);
        match (parameter.known_layout(), parameter.kind, self) {
            (Some(layout), ..) => packer.put(self, &layout, 0)?,
            (None, _, Self::Struct(fields)) => fields.put_unchecked(parameter, &mut packer)?,
            (None, _, Self::Members(_)) => bail!(
                Type,
                "its members' names are not known, as in a .ptx or .cubin file or a class with virtual \
                 functions; list its fields in order, as in gpu.struct {{ {{ \"f32\", 1.5 }}, {{ \"ptr\", buffer }} }}"
            ),
            (None, ParameterKind::Untyped { may_be_float }, _) => {
                self.put_untyped(parameter.size, may_be_float, &mut packer)?
            }
            (None, ..) => {
                return Err(self.mismatch(format!("a gpu.struct of {} bytes", parameter.size)));
            }
        }
        Ok(packer.into_bytes())
    }

    /// Where the file does not tell a parameter's type, the value's own does: `2.0` is a float.
    fn put_untyped(&self, size: usize, may_be_float: bool, packer: &mut Packer<'_>) -> Result<()> {
        let letter = match self {
            Self::Buffer(_) | Self::PlannedBuffer(_) | Self::Null if size == 8 => {
                return packer.put_pointer(self, None, 0);
            }
            Self::Bool(value) if size == 1 => return packer.put_bytes(&[(*value).into()], 0),
            Self::Number(Number::Float(_)) if may_be_float => 'f',
            Self::Number(number) if number.as_f64() < 0.0 => 'i',
            Self::LuaInteger(..0) => 'i',
            Self::Number(_) | Self::LuaInteger(_) => 'u',
            Self::Text(_) if size == 8 => 'u',
            _ => return Err(self.mismatch(format!("a value of {size} bytes"))),
        };
        let guess = format!("{letter}{}", 8 * size).parse();
        let guess =
            guess.map_err(|_| error!(Type, "it takes {size} bytes; pass them with gpu.struct"))?;
        packer.put_number(self.number(guess)?, guess, 0)
    }

    /// Its value, where an `element` is wanted.
    pub fn number(&self, element: ElementType) -> Result<Number> {
        match (self, element) {
            (Self::Number(number), _) => Ok(*number),
            (Self::LuaInteger(bits), ElementType::U64) => match unsigned::doubt(*bits) {
                Some(doubt) => bail!(Type, "{bits} does not fit in u64; {doubt}"),
                None => Ok(unsigned::from_bits(*bits)),
            },
            (Self::LuaInteger(value), _) => Ok(Number::Int((*value).into())),
            (Self::Text(digits), ElementType::U64) => unsigned::parse(digits),
            _ => Err(self.mismatch("a number")),
        }
    }

    /// What it holds, if it is a buffer.
    pub(super) fn element(&self) -> Option<ElementType> {
        match self {
            Self::Buffer(buffer) => Some(buffer.element()),
            Self::PlannedBuffer(element) => *element,
            _ => None,
        }
    }

    pub(super) fn is_zero(&self) -> bool {
        matches!(self, Self::LuaInteger(0) | Self::Number(Number::Int(0)))
    }

    pub(super) fn mismatch(&self, wanted: impl std::fmt::Display) -> Error {
        error!(Type, "it takes {wanted}, not {}", self.describe())
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Null => "nil".into(),
            Self::Bool(value) => value.to_string(),
            Self::Number(number) => format!("the number {number}"),
            Self::LuaInteger(number) => format!("the number {number}"),
            Self::Text(_) => "a string".into(),
            Self::Buffer(buffer) => format!("a buffer of {}", buffer.element()),
            Self::PlannedBuffer(_) => "a buffer".into(),
            Self::List(values) => format!("a list of {}", values.len()),
            Self::Members(members) => {
                let names = Vec::from_iter(members.iter().map(|(name, _)| name.as_str()));
                format!("a struct with {}", names.join(", "))
            }
            Self::Struct(fields) => fields.describe(),
            Self::Other(type_name) => format!("a {type_name}"),
        }
    }
}
