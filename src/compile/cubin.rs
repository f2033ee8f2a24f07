//! What a cubin says about its kernels.

use std::collections::BTreeMap;
use std::fmt;

use object::{FileFlags, Object, ObjectSection, ObjectSymbol, SymbolKind};

use super::Resources;
use super::arch::Arch;
use crate::model::{Error, Result};

// The attributes in `.nv.info` sections, by the names that `cuobjdump -elf` prints.
const EIATTR_MAX_THREADS: u8 = 0x05;
const EIATTR_MIN_STACK_SIZE: u8 = 0x12;
const EIATTR_KPARAM_INFO: u8 = 0x17;
const EIATTR_REGCOUNT: u8 = 0x2f;

pub fn parse(bytes: &[u8]) -> Result<object::File<'_>> {
    object::File::parse(bytes).map_err(|cause| Error::io("read a cubin", cause))
}

/// Demangled text of a limited length, since each back-reference in a symbol can double it.
#[derive(Default)]
struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        const LONGEST_NAME: usize = 1 << 20;
        self.0 += text;
        if self.0.len() > LONGEST_NAME { Err(fmt::Error) } else { Ok(()) }
    }
}

pub fn demangle(symbol: &str) -> String {
    let parsed = symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()).flatten();
    let mut text = Bounded::default();
    if parsed.is_none_or(|it| it.structured_demangle(&mut text, &Default::default()).is_err()) {
        return symbol.into();
    }
    // NVIDIA's compilers put what is `static` in a namespace of their own making.
    let parts = text.0.trim_start_matches("void ").split_inclusive("::");
    parts
        .filter(|part| !part.starts_with("_INTERNAL_") && *part != "(anonymous namespace)::")
        .collect()
}

pub fn by_source_name<'a>(symbols: impl IntoIterator<Item = &'a str>) -> BTreeMap<String, String> {
    let users =
        symbols.into_iter().filter(|symbol| !symbol.contains("moonwarp_") && !symbol.contains('$'));
    users.map(|symbol| (demangle(symbol), symbol.into())).collect()
}

/// The GPU that a cubin is for, or `None` if this is not a GPU's ELF file.
pub fn architecture(elf: &object::File<'_>, bytes: &[u8]) -> Option<Arch> {
    const EM_CUDA: [u8; 2] = [190, 0];
    /// The first record of `.nv.compat`, by which CUDA 13 marks an `a` target. CUDA 12 sets a flag.
    const SPECIFIC: [u8; 3] = [2, 9, 1];
    let FileFlags::Elf { abi_version, e_flags, .. } = elf.flags() else { return None };
    let (shift, specific_flag) = if abi_version >= 8 { (8, 0x8) } else { (0, 0x800) };
    let compat = elf.section_by_name(".nv.compat").and_then(|section| section.data().ok());
    let is_specific =
        e_flags.0 & specific_flag != 0 || compat.is_some_and(|it| it.starts_with(&SPECIFIC));
    let number = (e_flags.0 >> shift) & 0xff;
    let arch = Arch { number, suffix: is_specific.then_some('a'), as_ptx: false };
    (bytes.get(18..20)? == EM_CUDA).then_some(arch)
}

/// Only a kernel has a constant bank 0, which holds its parameters.
pub fn kernels<'a>(elf: &object::File<'a>) -> Vec<&'a str> {
    elf.sections()
        .filter_map(|section| section.name().ok()?.strip_prefix(".nv.constant0."))
        .collect()
}

pub fn variables<'a>(elf: &object::File<'a>) -> Vec<&'a str> {
    let name = |symbol: object::Symbol<'a, '_>| {
        let section = elf.section_by_index(symbol.section_index()?).ok()?;
        let is_users =
            matches!(section.name().ok()?, ".nv.constant3" | ".nv.global" | ".nv.global.init");
        symbol.name().ok().filter(|_| is_users && symbol.kind() != SymbolKind::Section)
    };
    elf.symbols().filter_map(name).collect()
}

/// The values, as 32-bit words, of each `attribute` in the section called `section`.
fn attributes(elf: &object::File<'_>, section: &str, attribute: u8) -> Vec<Vec<u32>> {
    const SIZED: u8 = 4;
    let mut rest =
        elf.section_by_name(section).and_then(|section| section.data().ok()).unwrap_or_default();
    let mut found = Vec::new();
    while let [format, kind, low, high, after @ ..] = rest {
        let size = if *format == SIZED { u16::from_le_bytes([*low, *high]).into() } else { 0 };
        let Some((value, after)) = after.split_at_checked(size) else { break };
        if *kind == attribute {
            found.push(value.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect());
        }
        rest = after;
    }
    found
}

pub fn max_threads(elf: &object::File<'_>, symbol: &str) -> Option<u32> {
    let bounds = attributes(elf, &format!(".nv.info.{symbol}"), EIATTR_MAX_THREADS);
    bounds.first()?.iter().try_fold(1u32, |product, side| product.checked_mul(*side))
}

pub fn parameter_sizes(elf: &object::File<'_>, symbol: &str) -> Vec<usize> {
    let records = attributes(elf, &format!(".nv.info.{symbol}"), EIATTR_KPARAM_INFO);
    let by_ordinal =
        records.iter().filter_map(|words| Some((words.get(1)? & 0xffff, words.get(2)? >> 18)));
    by_ordinal.collect::<BTreeMap<_, _>>().into_values().map(|size| size as usize).collect()
}

/// The resources of a kernel with no stack. A cubin does not say how much of a stack is spills.
pub fn resources(elf: &object::File<'_>, symbol: &str, architecture: u32) -> Option<Resources> {
    /// What the driver keeps for itself is counted in the section from sm_90 on.
    const RESERVED_SHARED_BYTES: u64 = 1024;
    let index = elf.symbol_by_name(symbol)?.index().0 as u32;
    let value = |attribute| {
        let records = attributes(elf, ".nv.info", attribute);
        records.iter().find(|words| words.first() == Some(&index))?.get(1).copied()
    };
    let shared =
        elf.section_by_name(&format!(".nv.shared.{symbol}")).map_or(0, |section| section.size());
    let reserved = if architecture >= 90 { RESERVED_SHARED_BYTES } else { 0 };
    (value(EIATTR_MIN_STACK_SIZE)? == 0).then_some(Resources {
        registers: value(EIATTR_REGCOUNT)?,
        static_shared_bytes: shared.saturating_sub(reserved).try_into().ok()?,
        ..Resources::default()
    })
}
