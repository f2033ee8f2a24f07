//! Values for a `__constant__` or `__device__` variable, held against its type.

use super::argument::Argument;
use super::packer::Packer;
use super::texture;
use crate::compile::layout::Shape;
use crate::compile::{CompiledKernel, Parameter, ParameterKind};
use crate::device::link::handle::Device;
use crate::device::memory::buffer::Buffer;
use crate::model::Result;
use crate::model::element::ElementType;

pub struct Variable<'a> {
    /// One of its elements, if the compiler told.
    element: Option<&'a Parameter>,
    /// In bytes, if it is loaded.
    size: Option<usize>,
}

impl<'a> Variable<'a> {
    pub fn of(kernel: &'a CompiledKernel, name: &str, size: Option<usize>) -> Self {
        Self { element: kernel.variable_types.get(name), size }
    }

    /// The bytes for its start. A list gives the first elements of an array.
    pub fn encode(&self, value: &Argument, device: &Device) -> Result<Vec<u8>> {
        let Some(element) = self.element else { return self.encode_unknown(value, device) };
        texture::check(element)?;
        let (Argument::List(items), Some(layout)) = (value, element.known_layout()) else {
            return value.encode(element, device);
        };
        let as_elements = || {
            let size = items.len().saturating_mul(layout.size);
            if let Some(room) = self.size.filter(|room| size > *room) {
                let count = room / layout.size;
                bail!(Value, "it has {count} elements, and the list has {}", items.len());
            }
            let mut packer = Packer::new(size, device);
            packer.put_items(items, &layout, 0).map(|()| packer.into_bytes())
        };
        let is_number = |item: &Argument| {
            matches!(item, Argument::Number(_) | Argument::LuaInteger(_) | Argument::Text(_))
        };
        if layout.is_scalar() || !items.iter().all(is_number) {
            return as_elements();
        }
        // These are the lanes of one vector, or else zeros that clear whole elements.
        value.encode(element, device).or_else(|error| as_elements().or(Err(error)))
    }

    fn encode_unknown(&self, value: &Argument, device: &Device) -> Result<Vec<u8>> {
        let Argument::Struct(fields) = value else {
            bail!(
                Type,
                "its type is not known, as in a .ptx or .cubin file; give a buffer, a type and a \
                 list, or a struct as a list of fields"
            );
        };
        let size = self.size.unwrap_or(fields.size());
        let type_name = format!("{size} bytes");
        let whole =
            Parameter { name: None, type_name, size, kind: ParameterKind::Struct, layout: None };
        value.encode(&whole, device)
    }

    /// Whether `count` numbers of type `given` may be copied to its start as they are.
    pub fn check_copy(&self, given: ElementType, count: u64) -> Result<()> {
        self.element.map_or(Ok(()), texture::check)?;
        let Some(layout) = self.element.and_then(Parameter::known_layout) else { return Ok(()) };
        let is_struct = self.element.is_some_and(|it| it.kind == ParameterKind::Struct);
        if is_struct && given == ElementType::U8 {
            return Ok(());
        }
        let bytes = (count as usize).saturating_mul(given.size());
        let (scalars, mut end) = (layout.scalars(), 0);
        let is_given = |shape: &Shape| match shape {
            Shape::Number(wanted) => given.is_like(*wanted) || wanted.may_be_stored_as(given),
            Shape::Bool => given.is_like(ElementType::U8),
            Shape::Pointer(_) => given == ElementType::U64,
            _ => false,
        };
        let in_unions = scalars.iter().filter(|it| is_given(&it.layout.shape));
        let in_unions = Vec::from_iter(in_unions.filter_map(|it| it.union));
        for scalar in scalars.iter().filter(|scalar| scalar.offset < bytes) {
            let has_alternative = scalar.union.is_some_and(|union| in_unions.contains(&union));
            let is_wrong = !is_given(&scalar.layout.shape) && !has_alternative;
            match is_wrong.then(|| layout.path_to(scalar)) {
                Some(_) if matches!(layout.shape, Shape::Pointer(_)) => bail!(
                    Type,
                    "it is a pointer, and a buffer's contents would be copied into it; to point \
                     it at the buffer, put the buffer in a list"
                ),
                Some(path) if path.is_empty() => {
                    bail!(Type, "it holds {layout}, and these values are {given}")
                }
                Some(path) => bail!(
                    Type,
                    "its member '{path}' is {}, and these values are {given}; give a struct by \
                     its members' names",
                    scalar.layout
                ),
                None => end += scalar.layout.size,
            }
        }
        // Whole elements may have their padding written out. Other values would have shifted.
        if end < bytes.min(layout.size) && !bytes.is_multiple_of(layout.size) {
            bail!(
                Type,
                "some of these values would fall in the padding of {layout}; give a struct by its \
                 members' names"
            );
        }
        Ok(())
    }

    /// As `check_copy`. Integers of the other sign are read too, since they must fit. A plain
    /// `char` has no agreed sign, and takes any byte.
    pub fn check_buffer(&self, values: &Buffer) -> Result<()> {
        self.check_copy(values.element(), values.count())?;
        match self.element.filter(|it| it.type_name != "char").map(|element| element.kind) {
            Some(ParameterKind::Scalar(element) | ParameterKind::Vector { element, .. })
                if element != values.element() && !element.is_float8() =>
            {
                values.read(|number| element.round(number).map(drop))
            }
            _ => Ok(()),
        }
    }
}
