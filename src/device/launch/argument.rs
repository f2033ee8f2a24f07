//! What a script can pass to a kernel.

use std::rc::Rc;

use crate::device::memory::buffer::Buffer;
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

/// One value among the fields. An array is as many as it has elements.
#[derive(Clone)]
pub enum Value {
    Number(ElementType, Number),
    Bool(bool),
    Pointer(Argument),
    TensorMap(Rc<[u8]>, Buffer),
}

/// A quantity as C has it if every field is aligned as little as it can be, and as much as it
/// commonly is: an array of two or four numbers as a vector, and a tensor map to 128 bytes.
pub type BothWays = [usize; 2];

#[derive(Clone)]
pub struct Item {
    pub value: Value,
    /// The position of its field in the outermost list, from 1.
    pub position: usize,
    pub offsets: BothWays,
}

/// A struct is made before its kernel is known.
#[derive(Clone)]
pub struct Structure {
    pub items: Rc<[Item]>,
    pub sizes: BothWays,
    pub alignments: BothWays,
}

impl Argument {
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
    pub fn element(&self) -> Option<ElementType> {
        match self {
            Self::Buffer(buffer) => Some(buffer.element()),
            Self::PlannedBuffer(element) => *element,
            _ => None,
        }
    }

    /// The buffers in it, at any depth.
    pub fn buffers(&self) -> Vec<&Buffer> {
        match self {
            Self::Buffer(buffer) => vec![buffer],
            Self::List(items) => items.iter().flat_map(Self::buffers).collect(),
            Self::Members(members) => members.iter().flat_map(|(_, it)| it.buffers()).collect(),
            Self::Struct(fields) => (fields.items.iter())
                .flat_map(|item| match &item.value {
                    Value::Pointer(to) => to.buffers(),
                    Value::TensorMap(_, buffer) => vec![buffer],
                    Value::Number(..) | Value::Bool(_) => Vec::new(),
                })
                .collect(),
            _ => Vec::new(),
        }
    }

    pub fn is_zero(&self) -> bool {
        matches!(self, Self::LuaInteger(0) | Self::Number(Number::Int(0)))
    }

    pub fn mismatch(&self, wanted: impl std::fmt::Display) -> Error {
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
            Self::Struct(fields) => match *fields.items {
                [Item { value: Value::TensorMap(..), .. }] => "a tensor map".into(),
                _ => format!("a struct of {} bytes", fields.sizes[0]),
            },
            Self::Other(type_name) => format!("a {type_name}"),
        }
    }
}
