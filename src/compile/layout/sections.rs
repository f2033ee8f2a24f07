//! The DWARF sections in a compiler's output.

use std::collections::HashMap;

use object::{Object, ObjectSection};

/// Each section's bytes by its name, such as `.debug_info`.
pub struct DebugSections(HashMap<String, Vec<u8>>);

impl DebugSections {
    /// The sections of a linked file, whose references between sections are resolved.
    pub fn of_elf(bytes: &[u8]) -> Option<Self> {
        let elf = object::File::parse(bytes).ok()?;
        let sections = elf.sections().filter_map(|section| {
            let name = section.name().ok().filter(|name| name.starts_with(".debug_"))?;
            Some((name.into(), section.data().ok()?.into()))
        });
        Some(Self(sections.collect()))
    }

    /// Reads lines such as `.b8 95,90`. Stopping at PTX saves the time of ptxas, which may also
    /// refuse a kernel that is not optimised.
    pub fn of_ptx(text: &str) -> Self {
        let sections = text.split(".section").skip(1).filter_map(|section| {
            let (name, rest) = section.split_once('{')?;
            let mut bytes = Vec::new();
            for line in rest.split('}').next()?.lines() {
                let line = line.split("//").next()?.trim();
                let Some(data) = line.strip_prefix(".b") else { continue };
                let (bits, values) = data.split_once(char::is_whitespace)?;
                let size = bits.parse::<usize>().ok()? / 8;
                for value in values.split(',') {
                    // A label is an address or another section's place, and no type needs those.
                    let value: i128 = value.trim().parse().unwrap_or(0);
                    bytes.extend(value.to_le_bytes().get(..size)?);
                }
            }
            Some((name.trim().into(), bytes))
        });
        Self(sections.collect())
    }

    pub(super) fn get(&self, name: &str) -> &[u8] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }
}
