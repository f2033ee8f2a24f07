//! Compiling a prepared file for the `cpu` device, with the system's C++ compiler.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::SystemTime;

use object::{Object, ObjectSymbol};

use super::instrumented::Instrumented;
use crate::child;
use crate::compile::dependencies::Dependencies;
use crate::compile::digest::hash;
use crate::compile::layout::{self, DebugSections};
use crate::compile::request::CompileRequest;
use crate::compile::signature::Signature;
use crate::compile::unit::{Treatment, Unit};
use crate::compile::{CompiledKernel, cache, cpu, diagnostics, identity, shim_headers, signature};
use crate::model::{Error, Result};

const BEFORE: &str =
    "#include \"moonwarp_cpu.h\"\n#include <moonwarp_signature.h>\n#include <moonwarp_bounds.h>\n";

pub struct Compiler {
    program: PathBuf,
    /// What follows the program in CXX, as in `ccache g++`.
    arguments: Vec<String>,
    pub identity: blake3::Hash,
}

pub fn find() -> Result<&'static Compiler> {
    static FOUND: LazyLock<Result<Compiler>> = LazyLock::new(|| {
        let setting = std::env::var("CXX").unwrap_or_default();
        let mut arguments = shlex::split(&setting).unwrap_or_else(|| vec![setting.clone()]);
        let program = match arguments.is_empty() {
            false => which::which(arguments.remove(0)).map_err(|_| {
                error!(Compile, "CXX={setting} names no program; unset it, or name a C++ compiler")
            })?,
            true => ["c++", "g++", "clang++"].iter().find_map(|name| which::which(name).ok()).ok_or_else(|| {
                error!(Compile, "the cpu device needs a C++ compiler; install one with: sudo apt install g++")
            })?,
        };
        let identity = hash(&(identity::of_host(&program, &arguments), processor()));
        Ok(Compiler { program, arguments, identity })
    });
    FOUND.as_ref().map_err(Clone::clone)
}

/// Identifies the processor. Code is built for it alone, and a whole cluster may share the cache.
fn processor() -> Vec<String> {
    const KEYS: [&str; 5] = ["model", "flags", "Features", "CPU part", "cpu family"];
    let lines =
        File::open("/proc/cpuinfo").into_iter().flat_map(|file| BufReader::new(file).lines());
    let first = lines.map_while(Result::ok).take_while(|line| !line.is_empty());
    first.filter(|line| KEYS.iter().any(|key| line.starts_with(key))).collect()
}

impl Compiler {
    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments);
        command
    }

    /// Such as "g++ 12.2.0".
    fn name(&self) -> Result<String> {
        let folder = cache::shared_folder(&self.identity, |folder| {
            let mut command = self.command();
            command.arg("--version");
            cache::write(&folder.join("version"), child::output(command)?.stdout)
        })?;
        let text = String::from_utf8_lossy(&cache::read(&folder.join("version"))?).into_owned();
        let family = if text.contains("clang") { "clang++" } else { "g++" };
        let words = text.lines().next().unwrap_or_default().split_whitespace();
        let mut versions = words
            .filter(|word| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.'));
        let version = versions.next().and_then(|word| word.split(['-', ')']).next());
        Ok(format!("{family} {}", version.unwrap_or("of an unknown version")))
    }
}

pub fn describe() -> Result<String> {
    let compiler = find()?;
    Ok(format!("{} ({})", compiler.name()?, compiler.program.display()))
}

/// The system's compiler, set up for CUDA C++.
pub struct HostBuild {
    compiler: &'static Compiler,
    headers: PathBuf,
    /// Such as "g++ 12.2.0".
    pub name: String,
}

impl HostBuild {
    pub fn new() -> Result<Self> {
        let compiler = find()?;
        let bounds = [("moonwarp_bounds.h", include_str!("../headers/bounds.h"))];
        let headers =
            cache::header_folder(&[cpu::HEADERS, &shim_headers::SHARED_HEADERS, &bounds].concat())?;
        Ok(Self { compiler, headers, name: compiler.name()? })
    }

    fn is_clang(&self) -> bool {
        self.name.starts_with("clang")
    }

    /// Compiles the user's files with `before` and `after` around them.
    pub fn command(
        &self,
        unit: &Unit<'_>,
        file: &str,
        before: &str,
        after: &str,
    ) -> Result<Command> {
        let source = unit.write(file, &unit.head(before), after)?;
        let mut command = self.compiler.command();
        command.args(cpu::FLAGS).args(if self.is_clang() {
            cpu::CLANG_FLAGS
        } else {
            cpu::GCC_FLAGS
        });
        command
            .arg(format!("-std=c++{}", unit.job.options.standard))
            .args(["-w", "-I"])
            .arg(&self.headers);
        for folder in unit.include_folders()? {
            command.arg("-idirafter").arg(folder);
        }
        command.arg(source);
        Ok(command)
    }

    /// Gives the structs in `signature` their layouts. `command` takes a file's name, and the text to add.
    pub fn with_layouts(
        &self,
        signature: Signature,
        unit: &Unit<'_>,
        command: impl Fn(&str, &str) -> Result<Command>,
    ) -> Result<Signature> {
        layout::complete(signature, unit, |after| {
            let (mut command, library) =
                (command("layouts.cpp", after)?, unit.work.join("layouts.so"));
            // By default clang leaves out the members of a class that nothing here constructs.
            command.args(self.is_clang().then_some("-fstandalone-debug"));
            command.args(["-gdwarf-4", "-gz=none", "-nostdlib", "-o"]).arg(&library);
            let bytes = diagnostics::run(command, unit.work)?.ok().map(|_| cache::read(&library));
            Ok(bytes.transpose()?.and_then(|bytes| DebugSections::of_elf(&bytes)))
        })
    }
}

pub fn compile(job: &CompileRequest, work: &Path) -> Result<CompiledKernel> {
    let mut unit = Unit::new(job, work, Treatment::ForCpu)?;
    let (host, image) = (HostBuild::new()?, work.join("image.so"));
    let (began, rule) = (SystemTime::now(), work.join("read.d"));
    unit.build(|unit| {
        let storage = "__attribute__((used, visibility(\"default\")))";
        let addresses = unit.choices().map(|choice| &*choice.address);
        let after = signature::probe(unit, storage) + &cpu::exports(addresses, &unit.variables);
        let mut command = host.command(unit, "unit.cpp", BEFORE, &after)?;
        command.args(["-MD", "-MT", "image", "-MF"]).arg(&rule);
        if job.is_instrumented {
            let build = Instrumented {
                compiler: &|| host.compiler.command(),
                is_clang: host.is_clang(),
                work,
            };
            return build.run(
                &command,
                &build.runtime(&host.compiler.identity, &host.headers)?,
                &image,
            );
        }
        command.args(["-Wl,-z,defs", "-o"]).arg(&image);
        diagnostics::run(command, work)
    })?;
    let bytes = cache::read(&image)?;
    let elf = object::File::parse(&bytes[..])
        .map_err(|cause| Error::io("read the compiler's output", cause))?;
    let signature = host.with_layouts(signature::read(&elf, &unit)?, &unit, |file, after| {
        host.command(&unit, file, BEFORE, after)
    })?;
    let mut definitions = unit.outline.kernels().filter(|(each, _)| unit.choice.is(each));
    let all_have_bounds = definitions.all(|(_, kernel)| kernel.launch_bounds.is_some());
    let variables = unit.variables.iter().map(|name| (name.clone(), cpu::variable_symbol(name)));
    Ok(CompiledKernel {
        symbol: cpu::entry_symbol(0),
        companions: (1..=unit.companions.len()).map(cpu::entry_symbol).collect(),
        dependencies: Dependencies::of_rule(&rule, began),
        compiler: host.name,
        arch: "cpu".into(),
        variables: variables.collect(),
        max_threads: max_threads(&elf).filter(|_| all_have_bounds),
        ..unit.kernel(signature, image)
    })
}

/// The launch bound, from the symbol that `headers/bounds.h` makes. Of overloads, the largest.
fn max_threads(elf: &object::File<'_>) -> Option<u32> {
    let bound =
        |name: &str| name.strip_prefix("_ZN15moonwarp_boundsILi")?.split('E').next()?.parse().ok();
    elf.symbols().filter_map(|symbol| bound(symbol.name().ok()?)).max()
}
