//! What a cubin says about its kernels.

use object::{Object, ObjectSection};

use crate::model::{Error, Result};

// The attributes in `.nv.info` sections, by the names that `cuobjdump -elf` prints.
const EIATTR_MAX_THREADS: u8 = 0x05;

pub fn parse(bytes: &[u8]) -> Result<object::File<'_>> {
    object::File::parse(bytes).map_err(|cause| Error::io("read a cubin", cause))
}

pub fn demangle(symbol: &str) -> String {
    let parsed = symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()).flatten();
    parsed.and_then(|parsed| parsed.demangle().ok()).unwrap_or_else(|| symbol.into())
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
