//! The user's Python as a device's worker. It loads moonwarp's library, which runs the same loop as
//! any other worker.

use std::cell::RefCell;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::protocol::BUILD;
use crate::compile::cache;
use crate::device::discover::name::DeviceId;
use crate::model::Result;
use crate::os::python;

const LIBRARY: &str = "libmoonwarp.so";

macro_rules! sources {
    ($($name:literal),*) => {
        [$((concat!("moonwarp_worker/", $name), include_str!(concat!("../../worker/moonwarp_worker/", $name)))),*]
    };
}

const SOURCES: [(&str, &str); 9] = sources![
    "__init__.py",
    "arrays.py",
    "dlpack.py",
    "files.py",
    "heartbeat.py",
    "host.py",
    "native.py",
    "projects.py",
    "versions.py"
];
const START: (&str, &str) = ("start.py", "from moonwarp_worker.host import main\n\nmain()\n");

thread_local!(static WANTED: RefCell<Option<PathBuf>> = const { RefCell::new(None) });

/// The interpreter that new workers are, once a script has asked for a Python function.
pub fn wanted() -> Option<PathBuf> {
    WANTED.with_borrow(Clone::clone)
}

pub fn want(interpreter: &Path) {
    WANTED.set(Some(interpreter.into()));
}

pub fn default_interpreter() -> Result<PathBuf> {
    let missing =
        || error!(NotFound, "found no python3; activate an environment, or set MOONWARP_PYTHON");
    python::default_interpreter().ok_or_else(missing)
}

/// The worker's library: beside the binary in a checkout, or where the wheel put it.
pub fn library() -> Result<PathBuf> {
    thread_local!(static FOUND: RefCell<Option<PathBuf>> = const { RefCell::new(None) });
    if let Some(found) = FOUND.with_borrow(Clone::clone) {
        return Ok(found);
    }
    let binary = env::current_exe().unwrap_or_default();
    let beside = [binary.with_file_name(LIBRARY), binary.with_file_name("deps").join(LIBRARY)];
    let prefix = glob::Pattern::escape(&python::own_prefix().unwrap_or_default().to_string_lossy());
    let of_wheels = glob::glob(&format!("{prefix}/lib*/python3*/*-packages/moonwarp/{LIBRARY}"));
    let all = beside.into_iter().chain(of_wheels.into_iter().flatten().flatten());
    let all = Vec::from_iter(all.filter(|path| path.is_file()));
    let is_ours = |path: &&PathBuf| {
        std::fs::read(path).is_ok_and(|it| memchr::memmem::find(&it, BUILD.as_bytes()).is_some())
    };
    let Some(found) = all.iter().find(is_ours) else {
        let problem = all.first().map_or(format!("{LIBRARY} was not found"), |other| {
            format!("{} is of another build", other.display())
        });
        bail!(
            NotFound,
            "Python calls need the worker's library, and {problem}; use the wheel's moonwarp, or run \
             `cargo build --release` in its sources and copy target/release/moonwarp and \
             target/release/{LIBRARY} into {}",
            binary.parent().unwrap_or(&binary).display()
        );
    };
    FOUND.set(Some(found.clone()));
    Ok(found.clone())
}

pub fn command(interpreter: &Path, device: DeviceId) -> Result<Command> {
    let folder = cache::header_folder(&[&SOURCES[..], &[START]].concat())?;
    let mut command = Command::new(interpreter);
    // Bytecode would spoil the folder's checksum, and a killed worker would lose buffered output.
    command.args(["-B", "-u"]).arg(folder.join(START.0)).arg(library()?).arg(BUILD);
    command.arg(device.to_string());
    let defaults: &[_] = match device.is_gpu() {
        // JAX would take three quarters of the GPU's memory.
        true => &[("XLA_PYTHON_CLIENT_PREALLOCATE", "false")],
        false => &[("TRITON_INTERPRET", "1"), ("JAX_PLATFORMS", "cpu")],
    };
    command.envs(defaults.iter().copied().filter(|(name, _)| env::var_os(name).is_none()));
    Ok(command)
}

/// For `moonwarp doctor`.
pub fn describe_python() -> Result<String> {
    let (interpreter, library) = (default_interpreter()?, library()?);
    Ok(format!("{}, with {}", interpreter.display(), library.display()))
}
