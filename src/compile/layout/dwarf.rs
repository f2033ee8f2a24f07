//! Layouts from DWARF, as g++, clang++ and NVIDIA's compilers write it. Whatever is not understood
//! makes the whole type unknown, so that no member is passed over.

use std::cell::Cell;
use std::sync::Arc;

use gimli::constants::*;
use gimli::{AttributeValue, Dwarf, EndianSlice, LittleEndian, Operation, UnitRef};

use super::{DebugSections, Layout, Member, Shape, textures};
use crate::compile::{cubin, signature};
use crate::model::element::ElementType;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;
type Entry<'a> = gimli::DebuggingInformationEntry<Bytes<'a>>;

const MAX_DEPTH: usize = 64;
/// Unions of unions can double the parts with each level, and stay small.
const MAX_PARTS: usize = 100_000;

/// The type of each member of the union called `holder`.
pub fn member_types(
    sections: &DebugSections,
    holder: &str,
    is_for_gpu: bool,
) -> Option<Vec<Option<Arc<Layout>>>> {
    // Line tables are not needed, and PTX leaves them to ptxas.
    let load = |id: gimli::SectionId| match id {
        gimli::SectionId::DebugLine => Ok::<_, ()>(EndianSlice::new(&[], LittleEndian)),
        _ => Ok(EndianSlice::new(sections.get(id.name()), LittleEndian)),
    };
    let dwarf = Dwarf::load(load).ok()?;
    let mut headers = dwarf.units();
    while let Some(header) = headers.next().ok()? {
        let unit = bare_unit(&dwarf, header)?;
        let types = Types { unit: unit.unit_ref(&dwarf), parts: Cell::new(0), is_for_gpu };
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs().ok()? {
            if entry.tag == DW_TAG_union_type && types.name(entry) == holder {
                let members = types.children(entry, &[DW_TAG_member])?;
                let layout = |member| {
                    types.parts.set(0);
                    types.layout(&types.type_of(member)?, 0).map(Arc::new)
                };
                return Some(members.iter().map(layout).collect());
            }
        }
    }
    None
}

/// `Unit::new` would insist on the line table. DWARF 4 and earlier use none of the bases.
fn bare_unit<'a>(
    dwarf: &Dwarf<Bytes<'a>>,
    header: gimli::UnitHeader<Bytes<'a>>,
) -> Option<gimli::Unit<Bytes<'a>>> {
    Some(gimli::Unit {
        abbreviations: dwarf.abbreviations(&header).ok()?,
        header,
        name: None,
        comp_dir: None,
        low_pc: 0,
        str_offsets_base: gimli::DebugStrOffsetsBase(0),
        addr_base: gimli::DebugAddrBase(0),
        loclists_base: gimli::DebugLocListsBase(0),
        rnglists_base: gimli::DebugRngListsBase(0),
        line_program: None,
        dwo_id: None,
    })
}

fn number(entry: &Entry<'_>, attribute: DwAt) -> Option<usize> {
    entry.attr(attribute)?.udata_value()?.try_into().ok()
}

fn integer(size: usize, is_signed: bool) -> Option<ElementType> {
    let fits = |each: &ElementType| {
        !each.is_float() && each.size() == size && each.is_signed_integer() == is_signed
    };
    ElementType::ALL.into_iter().find(fits)
}

struct Types<'a> {
    unit: UnitRef<'a, Bytes<'a>>,
    parts: Cell<usize>,
    is_for_gpu: bool,
}

impl<'a> Types<'a> {
    fn name(&self, entry: &Entry<'a>) -> String {
        let name = entry.attr_value(DW_AT_name).and_then(|name| self.unit.attr_string(name).ok());
        name.map(|name| name.to_string_lossy().into()).unwrap_or_default()
    }

    fn children(&self, entry: &Entry<'a>, tags: &[DwTag]) -> Option<Vec<Entry<'a>>> {
        let mut tree = self.unit.entries_tree(Some(entry.offset)).ok()?;
        let (mut children, mut found) = (tree.root().ok()?.children(), Vec::new());
        while let Some(child) = children.next().ok()? {
            found.extend(Some(child.entry()).filter(|it| tags.contains(&it.tag)).cloned());
        }
        Some(found)
    }

    /// The type of `entry`, the type that this one is made from, and so on.
    fn type_chain(&self, entry: &Entry<'a>) -> impl Iterator<Item = Entry<'a>> {
        let referred = |entry: &Entry<'a>| {
            let offset = match entry.attr_value(DW_AT_type)? {
                AttributeValue::UnitRef(offset) => offset,
                AttributeValue::DebugInfoRef(offset) => offset.to_unit_offset(&self.unit.header)?,
                _ => return None,
            };
            self.unit.entry(offset).ok()
        };
        std::iter::successors(referred(entry), referred).take(MAX_PARTS)
    }

    /// The layout of a member, or of an array's elements. Only a typedef tells a texture from an integer.
    fn layout_of_type(&self, entry: &Entry<'a>, depth: usize) -> Option<Layout> {
        let mut chain = self.type_chain(entry).take_while(|each| each.tag != DW_TAG_array_type);
        if self.is_for_gpu && chain.any(|each| textures::TYPES.contains(&&*self.name(&each))) {
            return Some(Layout::TEXTURE);
        }
        self.layout(&self.type_of(entry)?, depth + 1)
    }

    /// The type of `entry`, without its typedefs and qualifiers.
    fn type_of(&self, entry: &Entry<'a>) -> Option<Entry<'a>> {
        const ALIASES: [DwTag; 4] =
            [DW_TAG_typedef, DW_TAG_const_type, DW_TAG_volatile_type, DW_TAG_restrict_type];
        self.type_chain(entry).find(|each| !ALIASES.contains(&each.tag))
    }

    #[expect(non_upper_case_globals, reason = "DWARF's own names")]
    fn layout(&self, entry: &Entry<'a>, depth: usize) -> Option<Layout> {
        self.parts.update(|parts| parts + 1);
        if depth > MAX_DEPTH || self.parts.get() > MAX_PARTS {
            return None;
        }
        match entry.tag {
            DW_TAG_base_type => base_type(entry),
            DW_TAG_enumeration_type => self.enumeration(entry).map(Layout::number),
            DW_TAG_pointer_type | DW_TAG_reference_type => {
                let element = self.type_of(entry).and_then(|target| self.buffer_element(&target));
                Some(Layout { size: 8, shape: Shape::Pointer(element) })
            }
            DW_TAG_array_type => {
                let element = self.layout_of_type(entry, depth)?;
                let ranges = self.children(entry, &[DW_TAG_subrange_type])?;
                Some(ranges.iter().rev().fold(element, |element, range| {
                    let by_bound = || number(range, DW_AT_upper_bound)?.checked_add(1);
                    let count = number(range, DW_AT_count).or_else(by_bound).unwrap_or(0);
                    Layout::array(element.into(), count)
                }))
            }
            DW_TAG_structure_type | DW_TAG_class_type | DW_TAG_union_type => {
                self.record(entry, depth)
            }
            _ => None,
        }
    }

    /// NVIDIA's compilers do not give the underlying type, so there the enumerators tell its sign.
    fn enumeration(&self, entry: &Entry<'a>) -> Option<ElementType> {
        if let Some(Shape::Number(element)) =
            self.type_of(entry).and_then(|it| base_type(&it)).map(|layout| layout.shape)
        {
            return Some(element);
        }
        let is_negative = |enumerator: &Entry<'a>| {
            matches!(enumerator.attr_value(DW_AT_const_value), Some(AttributeValue::Sdata(..0)))
        };
        let is_signed = self.children(entry, &[DW_TAG_enumerator])?.iter().any(is_negative);
        integer(number(entry, DW_AT_byte_size)?, is_signed)
    }

    /// What a buffer must hold for a pointer to `target`, by the same rule as for a parameter.
    fn buffer_element(&self, target: &Entry<'a>) -> Option<ElementType> {
        let name = self.name(target);
        if target.tag != DW_TAG_base_type {
            let (element, lanes) = signature::cuda_type(&name)?;
            let size = number(target, DW_AT_byte_size).filter(|size| *size > 0);
            return size.is_none_or(|size| size == lanes * element.size()).then_some(element);
        }
        match base_type(target)?.shape {
            Shape::Number(element) if !signature::is_byte(&name) => Some(element),
            _ => None,
        }
    }

    fn record(&self, entry: &Entry<'a>, depth: usize) -> Option<Layout> {
        let size = number(entry, DW_AT_byte_size).filter(|size| *size > 0)?;
        let mut name = self.name(entry);
        match signature::cuda_type(&name) {
            Some((element, 1)) if name.starts_with("__") => return Some(Layout::number(element)),
            Some((element, lanes)) if element.is_float8() => {
                return Some(Layout::vector(&name, element, lanes));
            }
            // NVIDIA's compilers make up names for the types that have none.
            _ if name.starts_with("_Z") || name.starts_with("__C") => name.clear(),
            _ => {}
        }
        let mut members = Vec::new();
        for child in self.children(entry, &[DW_TAG_member, DW_TAG_inheritance])? {
            let is_static = child.has_attr(DW_AT_declaration) || child.has_attr(DW_AT_external);
            if !is_static {
                members.push(self.member(&child, depth)?);
            }
        }
        // libstdc++ declares a tuple's last element first, and a list of fields must start with
        // the first on every device.
        if members.iter().any(|member| member.name == "_Head_base") {
            members.reverse();
        }
        // A bit-field with no name is padding.
        members.retain(|it| !(it.layout.is_empty() || it.is_inline && it.layout.is_scalar()));
        let fits = |member: &Member| member.offset.saturating_add(member.layout.size) <= size;
        let is_union = entry.tag == DW_TAG_union_type;
        let all_fit = members.iter().all(fits);
        all_fit.then_some(Layout { size, shape: Shape::Record { name, is_union, members } })
    }

    fn member(&self, entry: &Entry<'a>, depth: usize) -> Option<Member> {
        let name = self.name(entry);
        if entry.has_attr(DW_AT_virtuality) || name.trim_start_matches('_').starts_with("vptr") {
            return None;
        }
        let of_type = self.type_of(entry)?;
        let (mut offset, mut layout) = (self.offset(entry)?, self.layout_of_type(entry, depth)?);
        if let Some(width) = number(entry, DW_AT_bit_size) {
            (offset, layout) = bit_field(entry, offset, &layout, width)?;
        }
        // For NVIDIA's compilers a base class is a member, with its mangled name after `__b_`.
        let base = match name.strip_prefix("__b_") {
            Some(mangled) => Some(cubin::demangle(&format!("_Z{mangled}"))),
            None => (entry.tag == DW_TAG_inheritance).then(|| self.name(&of_type)),
        };
        let base = base.as_deref().and_then(|it| it.split('<').next()?.rsplit("::").next());
        // A base that is one number, such as `__half`, has no members to stand for it.
        let is_inline = base.is_some() && !layout.is_scalar() || base.is_none() && name.is_empty();
        let name = base.map_or(name, String::from);
        Some(Member { name, is_inline, offset, layout: layout.into() })
    }

    fn offset(&self, member: &Entry<'a>) -> Option<usize> {
        let Some(location) = member.attr(DW_AT_data_member_location) else { return Some(0) };
        let Some(expression) = location.exprloc_value() else {
            return number(member, DW_AT_data_member_location);
        };
        let mut operations = expression.operations(self.unit.encoding());
        match (operations.next().ok()?, operations.next().ok()?) {
            (Some(Operation::PlusConstant { value }), None) => value.try_into().ok(),
            _ => None,
        }
    }
}

#[expect(non_upper_case_globals, reason = "DWARF's own names")]
fn base_type(entry: &Entry<'_>) -> Option<Layout> {
    let size = number(entry, DW_AT_byte_size)?;
    let AttributeValue::Encoding(encoding) = entry.attr_value(DW_AT_encoding)? else { return None };
    let pair = |element| Some(Layout::array(Layout::number(element).into(), 2));
    let element = match (encoding, size) {
        (DW_ATE_boolean, 1) => return Some(Layout { size, shape: Shape::Bool }),
        (DW_ATE_float, 4) => Some(ElementType::F32),
        (DW_ATE_float, 8) => Some(ElementType::F64),
        (DW_ATE_complex_float, 8) => return pair(ElementType::F32),
        (DW_ATE_complex_float, 16) => return pair(ElementType::F64),
        (DW_ATE_signed | DW_ATE_unsigned, 16) => return pair(ElementType::U64),
        (DW_ATE_signed | DW_ATE_signed_char, _) => integer(size, true),
        (DW_ATE_unsigned | DW_ATE_unsigned_char | DW_ATE_UTF, _) => integer(size, false),
        _ => None,
    };
    let bytes = || Layout::array(Layout::number(ElementType::U8).into(), size);
    Some(element.map_or_else(bytes, Layout::number))
}

/// A bit-field's offset and layout. Before DWARF 4, bits count down from the top of the word.
fn bit_field(
    entry: &Entry<'_>,
    offset: usize,
    declared: &Layout,
    width: usize,
) -> Option<(usize, Layout)> {
    let first = match number(entry, DW_AT_data_bit_offset) {
        Some(first) => first,
        None => {
            let word = number(entry, DW_AT_byte_size).unwrap_or(declared.size);
            // A packed struct's bit offset can be negative, and may come as an unsigned 64 bits.
            let above = entry.attr(DW_AT_bit_offset)?;
            let above = above.udata_value().map(|it| it as i64).or(above.sdata_value())?;
            let top = i64::try_from(offset.checked_add(word)?.checked_mul(8)?).ok()?;
            usize::try_from(top.checked_sub(above)?).ok()?.checked_sub(width)?
        }
    };
    let is_signed = matches!(declared.shape, Shape::Number(it) if it.is_signed_integer());
    let shape = Shape::BitField { first: first as u32 % 8, width: width as u32, is_signed };
    let size = (first % 8 + width).div_ceil(8);
    (1..=64).contains(&width).then_some((first / 8, Layout { size, shape }))
}
