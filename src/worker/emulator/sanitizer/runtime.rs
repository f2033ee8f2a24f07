//! A kernel's instrumented library. The `repr(C)` types mirror moonwarp/sanitizer/report.h.

use std::ops::Range;

use object::{Object, ObjectSymbol, SymbolKind};

use crate::compile::CompiledKernel;
use crate::model::{Error, Result};
use crate::worker::emulator::program::Program;

const SHARED_START: &str = "moonwarp_shared_start";
const DYNAMIC_SHARED: &str = "moonwarp_dynamic_shared";

#[repr(u8)]
#[derive(Clone, Copy, Default, PartialEq)]
#[allow(dead_code, reason = "the C++ side makes them")]
pub enum AccessKind {
    #[default]
    Read,
    Write,
    Rewrite,
    Atomic,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Access {
    pub address: usize,
    pub size: usize,
    pub site: usize,
    pub thread: u32,
    pub kind: AccessKind,
}

#[repr(u8)]
#[derive(Clone, Copy, Default, PartialEq)]
#[allow(dead_code, reason = "the C++ side makes them")]
pub enum Mistake {
    #[default]
    None,
    Race,
    OutsideShared,
    OutsideZone,
    Misaligned,
    Uninitialised,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Finding {
    pub mistake: Mistake,
    pub block: u64,
    pub access: Access,
    pub earlier: Access,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Report {
    pub error: Finding,
    pub uninitialised: Finding,
    pub digest: u64,
    pub steps_left: i64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Zone {
    pub reach_start: usize,
    pub reach_end: usize,
    pub start: usize,
    pub end: usize,
    pub origin: usize,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct SharedVariable {
    pub start: usize,
    pub size: usize,
    pub is_watched: bool,
}

#[repr(C)]
struct Setup {
    report: *mut Report,
    zones: *const Zone,
    zone_count: usize,
    variables: *const SharedVariable,
    variable_count: usize,
    shared_start: usize,
    shared_end: usize,
    fill: u8,
}

pub struct Runtime {
    pub program: Program,
    /// The library's file, and the address that it is loaded at.
    pub image: Vec<u8>,
    pub base: usize,
    pub variables: Vec<SharedVariable>,
    /// The symbol of each of `variables`, or `None` for the dynamic shared memory.
    pub symbols: Vec<Option<String>>,
    shared: Range<usize>,
    set_up: unsafe extern "C" fn(*const Setup),
    /// Takes the rank of the block that is about to run.
    pub start_block: unsafe extern "C" fn(u64),
}

impl Runtime {
    /// The addresses of shared memory are those of the calling thread.
    pub fn load(kernel: &CompiledKernel, dynamic_bytes: usize) -> Result<Self> {
        let failed = |cause: &dyn std::fmt::Display| -> Error {
            error!(Device, "cannot load the sanitizer's build of {}: {cause}", kernel.name)
        };
        let program = Program::load(kernel)?;
        let image = std::fs::read(&kernel.image).map_err(|cause| failed(&cause))?;
        let elf = object::File::parse(&image[..]).map_err(|cause| failed(&cause))?;
        let symbol = |name| elf.symbol_by_name(name).ok_or_else(|| failed(&name));
        // SAFETY: runtime.cpp defines these with these types, and they are kept beside the library.
        let (start, set_up, start_block) = unsafe {
            let library = &program.library;
            (
                *library.get::<*const u8>(SHARED_START).map_err(|cause| failed(&cause))? as usize,
                *library.get("moonwarp_sanitizer_set_up").map_err(|cause| failed(&cause))?,
                *library.get("moonwarp_sanitizer_start_block").map_err(|cause| failed(&cause))?,
            )
        };
        let thread_locals = start - symbol(SHARED_START)?.address() as usize;
        let (mut variables, mut shared) = (Vec::new(), thread_locals..thread_locals);
        for each in elf.symbols().filter(|each| each.kind() == SymbolKind::Tls && each.size() > 0) {
            let (start, size) = (thread_locals + each.address() as usize, each.size() as usize);
            shared.end = shared.end.max(start + size);
            let (size, name) = match each.name().unwrap_or_default() {
                SHARED_START => continue,
                DYNAMIC_SHARED => (dynamic_bytes, None),
                name => (size, Some(name.to_owned())),
            };
            // Guard variables only say whether a constructor has run.
            let is_guard = |name: &String| name.starts_with("_ZGV") || name == "__tls_guard";
            let is_watched = !name.as_ref().is_some_and(is_guard);
            variables.push((SharedVariable { start, size, is_watched }, name));
        }
        let base = program.entry as usize - symbol(&kernel.symbol)?.address() as usize;
        let (variables, symbols) = variables.into_iter().unzip();
        Ok(Self { program, image, base, variables, symbols, shared, set_up, start_block })
    }

    /// # Safety
    /// `zones` and `report` must be valid for as long as the library is used.
    pub unsafe fn watch(&self, zones: &[Zone], fill: u8, report: *mut Report) {
        let setup = Setup {
            report,
            zones: zones.as_ptr(),
            zone_count: zones.len(),
            variables: self.variables.as_ptr(),
            variable_count: self.variables.len(),
            shared_start: self.shared.start,
            shared_end: self.shared.end,
            fill,
        };
        // SAFETY: `variables` is kept beside the library, and the caller vouches for the rest.
        unsafe { (self.set_up)(&setup) };
    }
}
