//! Writing values into the bytes of a type whose layout is known.

use super::argument::{Argument, Structure, Value};
use super::structure::MAP_ALIGNMENT;
use super::texture;
use crate::compile::layout::{Layout, Member, Shape};
use crate::device::link::handle::Device;
use crate::model::element::{ElementType, Number};
use crate::model::{Error, Result, suggest};

pub struct Packer<'a> {
    /// Zeros, until something is put there.
    bytes: Vec<u8>,
    /// Where the buffers must be.
    device: &'a Device,
}

/// The values of a struct that no member has taken yet.
type Unused<'a> = Vec<&'a (String, Argument)>;

impl<'a> Packer<'a> {
    pub fn new(size: usize, device: &'a Device) -> Self {
        Self { bytes: vec![0; size], device }
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    pub fn put(&mut self, value: &Argument, layout: &Layout, at: usize) -> Result<()> {
        if holds_float8(layout)
            && let Some(bits) = raw_bits(value)
        {
            let storage = format!("u{}", 8 * layout.size).parse()?;
            return self.put_number(bits.number(storage)?, storage, at);
        }
        match (&layout.shape, value) {
            (Shape::Texture, _) => Err(texture::refusal("it")),
            (Shape::Number(element), Argument::Struct(fields)) if element.is_float8() => {
                fields.put_checked(layout, self, at)
            }
            (Shape::Array { .. } | Shape::Record { .. }, Argument::Struct(fields)) => {
                fields.put_checked(layout, self, at)
            }
            (Shape::Bool, _) => {
                let bit = bit_of(value).ok_or_else(|| value.mismatch("true or false"))?;
                self.put_bytes(&[bit], at)
            }
            (Shape::Number(element), _) => self.put_number(value.number(*element)?, *element, at),
            (&Shape::BitField { first, width, is_signed }, _) => {
                let bits = bit_field(value, width, is_signed)? << first;
                self.put_bytes(&bits.to_le_bytes()[..layout.size], at)
            }
            (Shape::Pointer(element), _) => self.put_pointer(value, *element, at),
            (Shape::Array { element, count }, Argument::List(items)) if items.len() == *count => {
                self.put_items(items, element, at)
            }
            (Shape::Array { count, .. }, _) => Err(value.mismatch(format!("a list of {count}"))),
            (Shape::Record { .. }, Argument::Members(given)) => self.put_members(given, layout, at),
            // An empty table is a list too.
            (Shape::Record { .. }, Argument::List(items)) if items.is_empty() => {
                self.put_members(&[], layout, at)
            }
            (Shape::Record { members, is_union: false, .. }, Argument::List(items)) => {
                match &members[..] {
                    // `std::array` and its like only wrap an array.
                    [only] if !only.layout.is_scalar() => {
                        self.put(value, &only.layout, at + only.offset)
                    }
                    _ if lanes(layout) == Some(items.len()) => (items.iter().zip(members))
                        .try_for_each(|(item, lane)| self.put_member(item, lane, at)),
                    _ => Err(wrong_record(value, layout)),
                }
            }
            (Shape::Record { .. }, _) => Err(wrong_record(value, layout)),
        }
    }

    /// As `put`, for a part of something larger, which 0 clears whatever its type.
    fn put_part(&mut self, value: &Argument, layout: &Layout, at: usize) -> Result<()> {
        match (value, &layout.shape) {
            // A Lua table cannot hold nil.
            (Argument::Bool(false), Shape::Pointer(_)) => Ok(()),
            _ if value.is_zero() => Ok(()),
            _ => self.put(value, layout, at),
        }
    }

    pub fn put_items(&mut self, items: &[Argument], element: &Layout, at: usize) -> Result<()> {
        items.iter().enumerate().try_for_each(|(index, item)| {
            let put = self.put_part(item, element, at + index * element.size);
            put.map_err(|error| error.context(format!("item {}", index + 1)))
        })
    }

    fn put_member(&mut self, value: &Argument, member: &Member, at: usize) -> Result<()> {
        let put = self.put_part(value, &member.layout, at + member.offset);
        put.map_err(|error| error.context(format!("member '{}'", member.name)))
    }

    fn put_members(
        &mut self,
        given: &[(String, Argument)],
        record: &Layout,
        at: usize,
    ) -> Result<()> {
        let (mut unused, mut missing) = (Vec::from_iter(given), Vec::new());
        self.take_members(&mut unused, &mut missing, record, at)?;
        if let Some((name, _)) = unused.first() {
            let members = record.named_members();
            let unknown = suggest::unknown("member", name, members.iter().map(|it| &*it.name));
            bail!(Type, "{}", unknown.message);
        }
        if !missing.is_empty() {
            bail!(
                Type,
                "no value is given for {}; give every member of {record}, and 0 for one that is \
                 null or unused",
                missing.join(", ")
            );
        }
        Ok(())
    }

    fn take_members(
        &mut self,
        unused: &mut Unused<'_>,
        missing: &mut Vec<String>,
        record: &Layout,
        at: usize,
    ) -> Result<()> {
        let Shape::Record { members, is_union, .. } = &record.shape else { return Ok(()) };
        let mut wanted = Vec::from_iter(members);
        if *is_union {
            wanted.retain(|member| is_given(member, unused));
            let names = || Vec::from_iter(record.named_members().iter().map(|it| &*it.name));
            match wanted.len() {
                0 => missing.push(format!("one of '{}'", names().join("' and '"))),
                1 => {}
                _ => bail!(Type, "'{}' share a union; give only one", names().join("' and '")),
            }
        }
        // A member hides one of the same name in a base.
        wanted.sort_by_key(|member| member.is_inline);
        for member in wanted {
            match unused.iter().position(|(name, _)| *name == member.name) {
                Some(position) => self.put_member(&unused.remove(position).1, member, at)?,
                None if member.is_inline => {
                    let before = missing.len();
                    self.take_members(unused, missing, &member.layout, at + member.offset)?;
                    for name in missing[before..].iter_mut().filter(|_| !member.name.is_empty()) {
                        *name += &format!(" of the base {}", member.name);
                    }
                }
                None => missing.push(format!("'{}'", member.name)),
            }
        }
        Ok(())
    }

    pub fn put_number(&mut self, number: Number, element: ElementType, at: usize) -> Result<()> {
        let mut bytes = Vec::new();
        element.encode(number, &mut bytes)?;
        self.put_bytes(&bytes, at)
    }

    pub fn put_pointer(
        &mut self,
        value: &Argument,
        wanted: Option<ElementType>,
        at: usize,
    ) -> Result<()> {
        let address = match value {
            Argument::Null | Argument::PlannedBuffer(_) => Ok(0),
            Argument::Buffer(buffer) => buffer.address_on(self.device),
            _ => return Err(value.mismatch("a buffer, or nil for a null pointer")),
        };
        match wanted.zip(value.element()) {
            Some((wanted, held)) if wanted != held && !wanted.may_be_stored_as(held) => {
                bail!(Type, "it takes a buffer of {wanted}, and this one holds {held}")
            }
            _ => self.put_bytes(&address?.to_le_bytes(), at),
        }
    }

    /// Adds to what is there, since bit-fields share bytes.
    pub fn put_bytes(&mut self, bytes: &[u8], at: usize) -> Result<()> {
        let size = self.bytes.len();
        let Some(place) = self.bytes.get_mut(at..at + bytes.len()) else {
            bail!(Type, "it has {size} bytes, and these values take more");
        };
        place.iter_mut().zip(bytes).for_each(|(place, byte)| *place |= byte);
        Ok(())
    }
}

impl Structure {
    /// Gives each field to its member, wherever the compiler put that.
    fn put_checked(&self, layout: &Layout, packer: &mut Packer<'_>, at: usize) -> Result<()> {
        let scalars = layout.scalars();
        let places = self.places(layout, &scalars)?;
        let is_raw = self.is_raw();
        self.items.iter().zip(places).try_for_each(|(item, (offset, member))| {
            // Raw bytes have no sign.
            let member =
                member.filter(|it| !(is_raw && matches!(it.layout.shape, Shape::Number(_))));
            let put = item.value.put(member.map(|it| it.layout), packer, at + offset);
            put.map_err(|error| match member {
                Some(member) => error.context(format!("member '{}'", layout.path_to(&member))),
                None => error,
            })
        })
    }
}

impl Value {
    /// As a member that it `suits`, or else as it is.
    pub fn put(&self, member: Option<&Layout>, packer: &mut Packer<'_>, at: usize) -> Result<()> {
        match (self, member.map(|layout| (layout, &layout.shape))) {
            (Self::Pointer(to), Some((_, Shape::Pointer(element)))) => {
                let is_other = |wanted: &_| !to.element().is_some_and(|it| it.is_like(*wanted));
                packer.put_pointer(to, element.filter(is_other), at)
            }
            (Self::Pointer(to), _) => packer.put_pointer(to, None, at),
            (Self::Number(element, number), None | Some((_, Shape::Pointer(_)))) => {
                packer.put_number(*number, *element, at)
            }
            (Self::Number(_, number), Some((layout, _))) => {
                packer.put(&Argument::Number(*number), layout, at)
            }
            (Self::Bool(value), Some((layout, Shape::BitField { .. }))) => {
                packer.put(&Argument::Bool(*value), layout, at)
            }
            (Self::Bool(value), _) => packer.put_bytes(&[(*value).into()], at),
            (Self::TensorMap(bytes, buffer), _) => {
                buffer.check_usable_on(packer.device)?;
                if !at.is_multiple_of(MAP_ALIGNMENT) {
                    bail!(
                        Type,
                        "a tensor map must be aligned to {MAP_ALIGNMENT} bytes, and this one would \
                         lie at offset {at}; declare it as a CUtensorMap"
                    );
                }
                packer.put_bytes(bytes, at)
            }
        }
    }
}

/// Whether it is `__nv_fp8_e4m3`, `__nv_fp8x4_e5m2` or their like.
fn holds_float8(layout: &Layout) -> bool {
    match &layout.shape {
        Shape::Number(element) => element.is_float8(),
        Shape::Record { name, .. } => {
            name.starts_with("__nv_fp8x") && lanes(layout).is_some_and(|count| count > 1)
        }
        _ => false,
    }
}

/// In C++ such a type is a struct whose one member, `__x`, holds its bits.
fn raw_bits(value: &Argument) -> Option<&Argument> {
    match value {
        Argument::Members(members) if members.len() == 1 && members[0].0 == "__x" => {
            Some(&members[0].1)
        }
        Argument::List(items) if items.len() == 1 => items.first(),
        _ => None,
    }
}

fn is_given(member: &Member, unused: &Unused<'_>) -> bool {
    let has = |member: &Member| unused.iter().any(|(name, _)| *name == member.name);
    has(member) || member.is_inline && member.layout.named_members().into_iter().any(has)
}

/// A struct of like numbers, such as `float4` or a complex number, may be given as a plain list.
fn lanes(record: &Layout) -> Option<usize> {
    let Shape::Record { members, is_union: false, .. } = &record.shape else { return None };
    let first = &members.first()?.layout;
    let is_vector = matches!(first.shape, Shape::Number(_))
        && members.iter().all(|member| member.layout == *first);
    is_vector.then_some(members.len())
}

fn wrong_record(value: &Argument, record: &Layout) -> Error {
    let by_name = format!("a struct with the members {}", record.listing());
    match lanes(record) {
        Some(lanes) => value.mismatch(format!("a list of {lanes} numbers, or {by_name}")),
        None => value.mismatch(by_name),
    }
}

fn bit_of(value: &Argument) -> Option<u8> {
    match value {
        Argument::Bool(value) => Some((*value).into()),
        _ => value.number(ElementType::U8).ok()?.as_whole()?.try_into().ok().filter(|bit| *bit < 2),
    }
}

fn bit_field(value: &Argument, width: u32, is_signed: bool) -> Result<u128> {
    let widest = if is_signed { ElementType::I64 } else { ElementType::U64 };
    let number = match value {
        Argument::Bool(value) => Number::Int((*value).into()),
        _ => widest.round(value.number(widest)?)?,
    };
    let least = if is_signed { -1i128 << (width - 1) } else { 0 };
    match number.as_whole().filter(|whole| (least..least + (1 << width)).contains(whole)) {
        Some(whole) => Ok(whole as u128 & ((1 << width) - 1)),
        None => {
            let most = least + (1 << width) - 1;
            bail!(Type, "{number} does not fit in its {width} bits, which hold {least} to {most}")
        }
    }
}
