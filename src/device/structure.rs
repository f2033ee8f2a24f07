//! Arguments that are passed by value as structs, laid out as a C compiler does.

use super::argument::Argument;
use super::buffer::{Buffer, encode_all};
use super::handle::Device;
use crate::model::Result;
use crate::model::element::{ElementType, Number};

/// Of `CUtensorMap`, in the headers of CUDA 12 and of CUDA 13.
const NARROW_MAP_ALIGNMENT: usize = 64;
const WIDE_MAP_ALIGNMENT: usize = 128;

pub enum StructField {
    /// One number, or an array.
    Numbers(ElementType, Vec<Number>),
    Bool(bool),
    Pointer(Option<Buffer>),
    /// An `Argument::Struct`.
    Nested(Argument),
}

/// A struct is made before its kernel is known, and so before its tensor maps' alignment is.
#[derive(Clone)]
pub struct Structure {
    narrow: Layout,
    /// The same as `narrow`, unless there is a tensor map.
    wide: Layout,
    /// Those that it points into.
    buffers: Vec<Buffer>,
}

#[derive(Clone)]
struct Layout {
    bytes: Vec<u8>,
    alignment: usize,
}

impl Layout {
    fn of_members<'a>(members: impl Iterator<Item = &'a Self>) -> Self {
        let (mut bytes, mut alignment) = (Vec::new(), 1);
        for member in members {
            bytes.resize(bytes.len().next_multiple_of(member.alignment), 0);
            bytes.extend(&member.bytes);
            alignment = member.alignment.max(alignment);
        }
        bytes.resize(bytes.len().max(1).next_multiple_of(alignment), 0);
        Self { bytes, alignment }
    }

    /// It may fall short of `size` by the tail padding that `alignas` adds.
    fn padded_to(&self, size: usize) -> Option<Vec<u8>> {
        let length = self.bytes.len();
        let reaches = |alignment| length.next_multiple_of(alignment) == size;
        let fits = length == size || length > 8 && [16, 32, 64, 128].into_iter().any(reaches);
        fits.then(|| self.bytes.iter().copied().chain(std::iter::repeat(0)).take(size).collect())
    }
}

pub fn pack_struct(fields: Vec<StructField>) -> Result<Argument> {
    let member = |(position, field)| {
        Structure::of_field(field).map_err(|error| error.context(format!("field {position}")))
    };
    let members = (1..).zip(fields).map(member).collect::<Result<Vec<_>>>()?;
    Ok(Argument::Struct(Structure {
        narrow: Layout::of_members(members.iter().map(|member| &member.narrow)),
        wide: Layout::of_members(members.iter().map(|member| &member.wide)),
        buffers: members.into_iter().flat_map(|member| member.buffers).collect(),
    }))
}

impl Structure {
    pub fn of_tensor_map(bytes: Vec<u8>, buffer: Buffer) -> Self {
        Self {
            narrow: Layout { bytes: bytes.clone(), alignment: NARROW_MAP_ALIGNMENT },
            wide: Layout { bytes, alignment: WIDE_MAP_ALIGNMENT },
            buffers: vec![buffer],
        }
    }

    fn of_field(field: StructField) -> Result<Self> {
        let (bytes, alignment, buffer) = match field {
            StructField::Numbers(element, values) => {
                (encode_all(element, &values)?, element.size(), None)
            }
            StructField::Bool(value) => (vec![value.into()], 1, None),
            StructField::Pointer(buffer) => {
                let address = buffer.as_ref().map_or(Ok(0), Buffer::address)?;
                (address.to_le_bytes().into(), 8, buffer)
            }
            StructField::Nested(Argument::Struct(nested)) => return Ok(nested),
            StructField::Nested(other) => {
                bail!(Type, "expected a struct, got {}", other.describe())
            }
        };
        let layout = Layout { bytes, alignment };
        Ok(Self { narrow: layout.clone(), wide: layout, buffers: Vec::from_iter(buffer) })
    }

    /// In bytes, with any tensor maps at their smaller alignment.
    pub fn size(&self) -> usize {
        self.narrow.bytes.len()
    }

    pub fn check_usable_on(&self, device: &Device) -> Result<()> {
        self.buffers.iter().try_for_each(|buffer| buffer.check_usable_on(device))
    }

    pub fn describe(&self) -> String {
        match (self.size(), self.wide.bytes.len()) {
            (narrow, wide) if narrow == wide => format!("a struct of {narrow} bytes"),
            (narrow, wide) => format!(
                "a struct of {narrow} bytes, or {wide} where tensor maps are aligned to \
                 {WIDE_MAP_ALIGNMENT}"
            ),
        }
    }

    /// The bytes for a parameter of `size`, or none if it has another size. `map_alignment` is that
    /// of the kernel's `CUtensorMap`, if the compiler told it.
    pub fn bytes_for(&self, size: usize, map_alignment: Option<usize>) -> Result<Option<Vec<u8>>> {
        // A map that was aligned further would have made the parameter larger.
        if self.size() == size {
            return Ok(Some(self.narrow.bytes.clone()));
        }
        let wide = self.wide.padded_to(size);
        if map_alignment == Some(WIDE_MAP_ALIGNMENT) {
            return Ok(wide);
        }
        // `alignas(128)` on a map moves it, and on the struct does not. The size is the same.
        if wide != self.narrow.padded_to(size) {
            bail!(
                Type,
                "its size does not tell whether its tensor maps are aligned to \
                 {NARROW_MAP_ALIGNMENT} or {WIDE_MAP_ALIGNMENT} bytes; write out all of the \
                 struct's padding as \"u8\" arrays, so that the fields make up its {size} bytes"
            );
        }
        Ok(wide)
    }
}
