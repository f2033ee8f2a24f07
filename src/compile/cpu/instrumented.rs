//! The sanitizer's build of a kernel, in which every access to memory first calls a hook.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::compile::digest::hash;
use crate::compile::{cache, diagnostics};
use crate::model::Result;

/// These follow the timed build's flags, and so override them.
const FLAGS: &[&str] = &[
    "-c",
    "-g1",
    // Messages then name a file as the user did, wherever the build was cached from.
    "-fdebug-prefix-map=/proc/self/cwd=.",
    "-DMOONWARP_SANITIZE",
    "-fsanitize=thread,alignment",
    // A copy that the compiler expands in place would call no hook.
    "-fno-builtin-memcpy",
    "-fno-builtin-memmove",
    "-fno-builtin-memset",
    "-U_FORTIFY_SOURCE",
    // Lets the linker drop unused code that only the timed build's optimiser would.
    "-ffunction-sections",
];

/// `-Og` moves no access, but inlines: GCC calls no hook for a struct that is passed or returned.
const GCC_FLAGS: &[&str] = &["-Og", "--param=tsan-instrument-func-entry-exit=0"];

const CLANG_FLAGS: &[&str] = &[
    "-O1",
    // The GNU assembler may not know the forms of clang's DWARF 5.
    "-gdwarf-4",
    "-fno-sanitize-thread-func-entry-exit",
    // Else `x += 1` counts as a store alone.
    "-mllvm",
    "-tsan-instrument-read-before-write",
];

/// With no builtins, the runtime never calls the functions that it wraps.
const RUNTIME_FLAGS: &[&str] =
    &["-c", "-O2", "-std=c++17", "-fPIC", "-fvisibility=hidden", "-fno-exceptions", "-fno-builtin"];

const LINK_FLAGS: &[&str] =
    &["-shared", "-Wl,-z,defs,--gc-sections,--wrap=memcpy,--wrap=memmove,--wrap=memset"];

pub struct Instrumented<'a> {
    pub compiler: &'a dyn Fn() -> Command,
    pub is_clang: bool,
    pub work: &'a Path,
}

impl Instrumented<'_> {
    /// The object file of the hooks, which is compiled once for all kernels.
    pub fn runtime(&self, compiler: &blake3::Hash, headers: &Path) -> Result<PathBuf> {
        let folder = cache::shared_folder(&hash(&(compiler, headers, RUNTIME_FLAGS)), |folder| {
            let mut command = (self.compiler)();
            command.args(RUNTIME_FLAGS).arg(headers.join("moonwarp/sanitizer/runtime.cpp"));
            command.arg("-o").arg(folder.join("runtime.o"));
            let outcome = diagnostics::run(command, self.work)?;
            outcome.map(drop).map_err(|log| error!(Compile, "its runtime does not compile: {log}"))
        })?;
        Ok(folder.join("runtime.o"))
    }

    /// Finishes the timed build's `command`. It links apart, or the compiler's runtime would come in.
    pub fn run(
        &self,
        command: &Command,
        runtime: &Path,
        image: &Path,
    ) -> Result<Result<String, String>> {
        let object = self.work.join("unit.o");
        let compile = |more: &[&str]| {
            let mut whole = Command::new(command.get_program());
            whole.args(command.get_args()).args(FLAGS);
            whole.args(if self.is_clang { CLANG_FLAGS } else { GCC_FLAGS }).args(more);
            whole.env("PWD", "/proc/self/cwd").arg("-o").arg(&object);
            diagnostics::run(whole, self.work)
        };
        // Some code needs trivial vector types, such as code that copies a union of them.
        let is_built = self.is_clang && compile(&["-DMOONWARP_CHECKED_COPIES"])?.is_ok();
        if !is_built && let Err(log) = compile(&[])? {
            return Ok(Err(log));
        }
        let mut link = (self.compiler)();
        link.args(LINK_FLAGS).arg(object).arg(runtime).arg("-o").arg(image);
        diagnostics::run(link, self.work)
    }
}
