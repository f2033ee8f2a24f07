//! Compiling the untouched file with nvcc.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::time::SystemTime;

use regex::Regex;

use super::arch::Arch;
use super::choice::Choice;
use super::dependencies::Dependencies;
use super::layout::{self, DebugSections};
use super::request::CompileRequest;
use super::signature::Signature;
use super::toolkit::{self, Nvcc};
use super::unit::{Treatment, Unit};
use super::{CompiledKernel, cache, cubin, diagnostics, shim_headers, signature};
use crate::child;
use crate::model::Result;

/// An empty kernel whose own symbol spells out the chosen one's. Keeping that kernel's address in
/// a device variable would tell as much, but would change the code of the whole module.
const NAMER: &str = "moonwarp_name";

/// The architectures that `nvcc` knows, such as 90 for sm_90.
pub fn architectures(nvcc: &Nvcc) -> Result<Vec<u32>> {
    let mut command = Command::new(&nvcc.path);
    command.arg("--list-gpu-code");
    let output = child::output(command)?;
    let listed = String::from_utf8_lossy(&output.stdout);
    let known = Vec::from_iter(
        listed.split_whitespace().filter_map(|it| Some(Arch::parse(it).ok()?.number)),
    );
    if known.is_empty() {
        let said = String::from_utf8_lossy(&output.stderr);
        bail!(Compile, "{} did not list its architectures: {}", nvcc.path.display(), said.trim());
    }
    Ok(known)
}

pub fn compile(job: &CompileRequest, work: &Path) -> Result<CompiledKernel> {
    let need = job.need()?;
    let mut unit = Unit::new(job, work, Treatment::Untouched)?;
    let nvcc = toolkit::nvcc(need)?;
    let arch = job.arch_among(&architectures(&nvcc)?, &nvcc.name(), nvcc.version)?;
    let (began, rule) = (SystemTime::now(), work.join("read.d"));
    let mut make = |format: &str| -> Result<_> {
        let image = work.join("image").with_extension(format);
        let log = unit.build(|unit| {
            let mut command = command(unit, &nvcc.path, &job.options.flags, "", &probes(unit))?;
            command.arg(format!("-arch={arch}"));
            command.arg(format!("--{format}")).arg("-o").arg(&image);
            command.args(["-MD", "-MT", "image", "-MF"]).arg(&rule);
            diagnostics::run(command, work)
        })?;
        Ok((image, log))
    };
    let (cubin_path, log) =
        make("cubin").map_err(|error| job.blame_old_compiler(error, &nvcc.name(), arch))?;
    let image = if arch.as_ptx { make("ptx")?.0 } else { cubin_path.clone() };
    let bytes = cache::read(&cubin_path)?;
    let elf = cubin::parse(&bytes)?;
    let symbols = unit.choices().enumerate().map(|(index, choice)| {
        chosen(&cubin::kernels(&elf), index, &choice.base).ok_or_else(|| {
            let (name, file) = (&choice.name, job.sources.name());
            error!(NotFound, "{name} in {file} is not a __global__ function")
        })
    });
    let mut companions = symbols.collect::<Result<Vec<_>>>()?;
    let symbol = companions.remove(0);
    // The compiler spells a template's arguments in its own way, and the user in another.
    let mut variables = cubin::by_source_name(cubin::variables(&elf));
    for instance in &job.instances {
        let known =
            variables.keys().find(|name| name.replace(' ', "") == instance.replace(' ', ""));
        let symbol = known.cloned().and_then(|name| variables.remove(&name));
        variables.extend(symbol.map(|symbol| (instance.clone(), symbol)));
    }
    let signature = with_layouts(signature::read(&elf, &unit)?, &unit, arch, |flags, after| {
        command(&unit, &nvcc.path, flags, "", after)
    })?;
    Ok(CompiledKernel {
        compiler: nvcc.name(),
        arch: arch.to_string(),
        compiler_predates_gpu: arch != job.arch()?,
        variables,
        companions,
        dependencies: Dependencies::of_rule(&rule, began),
        max_threads: cubin::max_threads(&elf, &symbol),
        resources: diagnostics::resources(&log, &symbol),
        symbol,
        ..unit.kernel(signature, image)
    })
}

fn probes(unit: &Unit<'_>) -> String {
    let namers = unit.choices().enumerate().map(|(index, Choice { address, .. })| {
        format!(
            "auto moonwarp_instance_{index} = {address};\n\
             template <auto> __global__ void {NAMER}_{index}_() {{}}\n\
             template __global__ void {NAMER}_{index}_<{address}>();\n"
        )
    });
    signature::probe(unit, "__device__") + &String::from_iter(namers)
}

/// Gives the structs in `signature` their layouts. `command` takes the flags, and the text to add.
pub fn with_layouts(
    signature: Signature,
    unit: &Unit<'_>,
    arch: Arch,
    command: impl Fn(&[String], &str) -> Result<Command>,
) -> Result<Signature> {
    layout::complete(signature, unit, |after| {
        let flags = unit.job.options.flags.iter().filter(|flag| !layout::hides_types(flag));
        let mut command = command(&Vec::from_iter(flags.cloned()), after)?;
        let ptx = unit.work.join("layouts.ptx");
        command
            .arg(format!("-arch={arch}"))
            .args(["--device-debug", "-w", "--ptx", "-o"])
            .arg(&ptx);
        let text =
            diagnostics::run(command, unit.work)?.ok().map(|_| cache::read(&ptx)).transpose()?;
        Ok(text.map(|text| DebugSections::of_ptx(&String::from_utf8_lossy(&text))))
    })
}

/// Compiles the user's files with `before` and `after` around them, for an architecture yet to be named.
pub fn command(
    unit: &Unit<'_>,
    nvcc: &Path,
    flags: &[String],
    before: &str,
    after: &str,
) -> Result<Command> {
    let options = &unit.job.options;
    let mut command = Command::new(nvcc);
    command.arg(format!("-std=c++{}", options.standard));
    command.args(["-Xptxas=-v", "--expt-relaxed-constexpr"]).args(flags);
    command.arg("-I").arg(cache::header_folder(&shim_headers::SHARED_HEADERS)?);
    for folder in unit.include_folders()? {
        command.arg("-I").arg(folder);
    }
    command.arg(unit.write(
        "unit.cu",
        &unit.head(&format!("#include <moonwarp_signature.h>\n{before}")),
        after,
    )?);
    Ok(command)
}

/// The kernel that the namer's symbol holds. There its back-references have other numbers, and an
/// `extern "C"` kernel is spelt as if it were C++.
fn chosen(kernels: &[&str], index: usize, base: &str) -> Option<String> {
    static BACK_REFERENCE: LazyLock<Regex> = LazyLock::new(|| Regex::new("S[0-9A-Z]*_").unwrap());
    let plain = |symbol| BACK_REFERENCE.replace_all(symbol, "S_");
    let namer = plain(kernels.iter().find(|symbol| symbol.contains(&format!("{NAMER}_{index}_")))?);
    let mangled =
        kernels.iter().find(|symbol| namer.ends_with(&format!("L{}EEEvv", plain(symbol))));
    let unmangled = || kernels.iter().find(|symbol| base.rsplit("::").next() == Some(**symbol));
    mangled.or_else(unmangled).map(|symbol| (*symbol).into())
}
