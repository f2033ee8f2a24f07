//! Turns a finding into a sentence, with source lines and variables' names.

use addr2line::gimli::{Dwarf, EndianSlice, NativeEndian, SectionId};
use object::{Object, ObjectSection};

use super::runtime::{Access, AccessKind, Finding, Mistake, Runtime, SharedVariable};
use super::trial::Trial;
use crate::compile::cpu::HEADERS;
use crate::model::{Error, Overrun};

pub fn explain(trial: &Trial<'_>, finding: &Finding) -> Error {
    let Finding { access, earlier, .. } = finding;
    let block = format!("block {}", coordinates(finding.block, trial.launch.grid));
    let thread =
        |of: &Access| format!("thread {}", coordinates(of.thread.into(), trial.launch.block));
    let line =
        |of: &Access| source_line(&trial.runtime, of.site).unwrap_or("an unknown line".into());
    let culprit = format!("in {block}, {}, at {}", thread(access), line(access));
    let sentence = match finding.mistake {
        Mistake::Race => format!(
            "a race in shared memory ({} after {}): in {block}, {} {} {} at {}, and {} {} it at {}; \
             put {} between them, which in a loop may be at its end",
            noun(access.kind),
            noun(earlier.kind),
            thread(earlier),
            verb(earlier.kind),
            shared_byte(&trial.runtime, earlier.address),
            line(earlier),
            thread(access),
            verb(access.kind),
            line(access),
            match earlier.thread / 32 == access.thread / 32 {
                true => "__syncthreads() or, within one warp, __syncwarp()",
                false => "__syncthreads()",
            },
        ),
        Mistake::Uninitialised | Mistake::None => format!(
            "a read of uninitialised shared memory: {}, {culprit}; the kernel's output depends on \
             what shared memory held before, so write it first",
            shared_byte(&trial.runtime, access.address)
        ),
        Mistake::OutsideShared => {
            format!("illegal address: {}, {culprit}", outside_shared(&trial.runtime, access))
        }
        Mistake::OutsideZone => {
            format!("illegal address: {}, {culprit}", outside_zone(trial, access))
        }
        Mistake::Misaligned => format!(
            "misaligned address: an access that needs a multiple of {} bytes is at {}, {culprit}",
            access.size,
            match area_of(trial, access.address) {
                Some(area) => {
                    format!(
                        "byte {} of a buffer",
                        access.address.wrapping_sub(area.zone.origin) as isize
                    )
                }
                None => shared_byte(&trial.runtime, access.address) + " in shared memory",
            }
        ),
    };
    let overrun = overrun(trial, finding).map(Box::new);
    Error { overrun, ..error!(Device, "{}: {sentence}", trial.name) }
}

fn overrun(trial: &Trial<'_>, finding: &Finding) -> Option<Overrun> {
    let address = finding.access.address;
    let from = |start: usize| address.wrapping_sub(start) as i64;
    match finding.mistake {
        Mistake::OutsideZone => area_of(trial, address).map(|area| Overrun::Buffer {
            address: area.buffer as u64,
            offset: from(area.zone.origin),
        }),
        Mistake::OutsideShared => {
            let (variable, name) = nearest_variable(&trial.runtime, address)?;
            name.is_none().then(|| Overrun::DynamicShared { offset: from(variable.start) })
        }
        _ => None,
    }
}

fn noun(kind: AccessKind) -> &'static str {
    if kind == AccessKind::Read { "read" } else { "write" }
}

fn verb(kind: AccessKind) -> &'static str {
    match kind {
        AccessKind::Read => "reads",
        AccessKind::Write | AccessKind::Rewrite => "writes",
        AccessKind::Atomic => "atomically updates",
    }
}

fn coordinates(rank: u64, sides: [u32; 3]) -> String {
    let [width, height, _] = sides.map(u64::from);
    format!("({}, {}, {})", rank % width, rank / width % height, rank / width / height)
}

fn area_of<'a>(trial: &'a Trial<'_>, address: usize) -> Option<&'a super::layout::Area> {
    let mut areas = trial.layout.areas.iter();
    areas.find(|area| (area.zone.reach_start..area.zone.reach_end).contains(&address))
}

fn outside_zone(trial: &Trial<'_>, access: &Access) -> String {
    area_of(trial, access.address).map_or("outside every buffer".into(), |area| {
        let (start, size) = (area.zone.start, area.zone.end - area.zone.start);
        let what = if area.is_slice { "slice" } else { "buffer" };
        format!("{} of a {what} of {size} bytes", miss(access.address, start, size))
    })
}

fn outside_shared(runtime: &Runtime, access: &Access) -> String {
    match nearest_variable(runtime, access.address) {
        Some((SharedVariable { start, size, .. }, Some(name))) => format!(
            "{} of the __shared__ variable '{name}' of {size} bytes",
            miss(access.address, start, size)
        ),
        Some((SharedVariable { size, .. }, None)) => {
            format!("outside the launch's {size} bytes of dynamic shared memory")
        }
        None => "outside shared memory".into(),
    }
}

fn miss(address: usize, start: usize, size: usize) -> String {
    match address.checked_sub(start + size) {
        Some(0) => "just past the end".into(),
        Some(distance) => format!("{distance} bytes past the end"),
        None if address >= start => "across the end".into(),
        None => format!("{} bytes before the start", start - address),
    }
}

fn shared_byte(runtime: &Runtime, address: usize) -> String {
    nearest_variable(runtime, address).map_or("a byte".into(), |(variable, name)| {
        let name = name.map_or("the dynamic shared memory".into(), |name| format!("'{name}'"));
        format!("byte {} of {name}", address.wrapping_sub(variable.start) as isize)
    })
}

/// The shared variable that is nearest to `address`, with its name as the user wrote it.
fn nearest_variable(runtime: &Runtime, address: usize) -> Option<(SharedVariable, Option<String>)> {
    let watched =
        runtime.variables.iter().zip(&runtime.symbols).filter(|(variable, _)| variable.is_watched);
    let (variable, symbol) = watched.min_by_key(|(variable, _)| {
        address.abs_diff(address.clamp(variable.start, variable.start + variable.size))
    })?;
    let name = symbol.as_deref().map(|symbol| {
        // The optimiser adds endings such as ".0".
        let symbol = symbol.split('.').next().unwrap_or(symbol);
        let parsed = cpp_demangle::Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"));
        let full = parsed.and_then(|parsed| parsed.demangle().ok()).unwrap_or(symbol.into());
        full.rsplit("::").next().unwrap_or(&full).to_owned()
    });
    Some((*variable, name))
}

/// The innermost line of the user's own, where a header's function was inlined.
fn source_line(runtime: &Runtime, site: usize) -> Option<String> {
    let elf = object::File::parse(&runtime.image[..]).ok()?;
    let section = |id: SectionId| {
        let bytes = elf.section_by_name(id.name()).and_then(|section| section.data().ok());
        Ok::<_, ()>(EndianSlice::new(bytes.unwrap_or_default(), NativeEndian))
    };
    let context = addr2line::Context::from_dwarf(Dwarf::load(section).ok()?).ok()?;
    // A site is just after its call.
    let call = site.checked_sub(runtime.base + 1)? as u64;
    let mut frames = context.find_frames(call).skip_all_loads().ok()?;
    let frames = std::iter::from_fn(|| frames.next().ok()?);
    let lines = frames.filter_map(|frame| {
        let location = frame.location?;
        Some((location.file?, location.line?))
    });
    let is_ours = |file: &str| {
        file.starts_with("/usr/")
            || HEADERS.iter().any(|(path, _)| file.ends_with(&format!("/{path}")))
    };
    let (file, line) = lines.min_by_key(|(file, _)| is_ours(file))?;
    Some(format!("{}:{line}", file.trim_start_matches("./")))
}
