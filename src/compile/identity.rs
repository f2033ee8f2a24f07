//! What tells one outside compiler from another, as far as its output goes.

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

use regex::Regex;

use super::digest::{hash, unique_number};
use crate::child;
use crate::os::{Stamp, interrupt};

const FOLDER_LISTS: [&str; 2] = ["CPATH", "CPLUS_INCLUDE_PATH"];
/// What else GCC and clang read.
const HOST_VARIABLES: [&str; 4] =
    ["GCC_EXEC_PREFIX", "COMPILER_PATH", "LIBRARY_PATH", "CCC_OVERRIDE_OPTIONS"];
/// What nvcc reads: the first three by its manual, and the others through `nvcc.profile`.
const NVCC_VARIABLES: [&str; 7] = [
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "NVCC_CCBIN",
    "INCLUDES",
    "SYSTEM_INCLUDES",
    "CUDAFE_FLAGS",
    "PTXAS_FLAGS",
];

/// The folders that the environment adds to the search for headers.
pub fn added_folders() -> Vec<PathBuf> {
    let lists = FOLDER_LISTS.into_iter().filter_map(std::env::var_os);
    let folders = lists.flat_map(|list| Vec::from_iter(std::env::split_paths(&list)));
    // An empty entry is the working directory.
    folders.filter_map(|folder| std::path::absolute(Path::new(".").join(folder)).ok()).collect()
}

fn environment(variables: &[&str]) -> blake3::Hash {
    let values: Vec<Option<OsString>> = variables.iter().map(std::env::var_os).collect();
    // A flag may hold a relative path.
    let directory = values.iter().any(Option::is_some).then(|| std::env::current_dir().ok());
    // A new header in an added folder can hide the one that was read.
    let changed = |folder: PathBuf| (folder.metadata().and_then(|it| it.modified()).ok(), folder);
    hash(&(values, directory, Vec::from_iter(added_folders().into_iter().map(changed))))
}

/// The identity of the C++ compiler that is run as `program` with `arguments`.
pub fn of_host(program: &Path, arguments: &[String]) -> blake3::Hash {
    let behind = (!arguments.is_empty() || !is_a_compiler(program)).then(|| {
        let mut command = Command::new(program);
        command.args(arguments).args(["-###", "-E", "-x", "c++", "/dev/null"]);
        // `-###` names the real compiler, with its version and all the flags that it would get.
        let said = stderr_of(command).unwrap_or_else(|| unique_number().to_string());
        let files = said.split([' ', '\n', '"', '=']).filter(|word| word.starts_with('/'));
        let files = files.filter(|file| *file != "/dev/null");
        (Vec::from_iter(files.map(|file| Stamp::of(Path::new(file)))), said)
    });
    hash(&(program, Stamp::of(program), arguments, behind, environment(&HOST_VARIABLES)))
}

/// What `command` prints to stderr, or `None` if it cannot run. Ctrl-C ends the wait if it hangs.
fn stderr_of(command: Command) -> Option<String> {
    let running = thread::Builder::new().spawn(|| child::output(command)).ok()?;
    while !running.is_finished() {
        interrupt::sleep(Duration::from_millis(1)).ok()?;
    }
    Some(String::from_utf8_lossy(&running.join().ok()?.ok()?.stderr).into())
}

/// Tells a compiler from a wrapper such as ccache. Only a wrapper is worth the time to run `-###`.
fn is_a_compiler(program: &Path) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(^|[-/])(g\+\+|gcc|c\+\+|clang|clang\+\+)(-[0-9.]+)?$").unwrap()
    });
    let mut magic = [0; 4];
    let read = std::fs::File::open(program).and_then(|mut file| file.read_exact(&mut magic));
    let is_named = |real: PathBuf| NAME.is_match(&real.to_string_lossy());
    read.is_ok() && magic == *b"\x7fELF" && program.canonicalize().is_ok_and(is_named)
}

/// The identity of the nvcc at `path`, whose host compiler preprocesses the device code too.
pub fn of_nvcc(path: &Path) -> blake3::Hash {
    static HOST: LazyLock<Option<blake3::Hash>> = LazyLock::new(|| {
        let name = std::env::var_os("NVCC_CCBIN").unwrap_or("gcc".into());
        which::which(name).ok().map(|program| of_host(&program, &[]))
    });
    let stages = ["nvcc", "ptxas", "nvcc.profile", "../nvvm/bin/cicc"];
    let stamps = stages.map(|stage| Stamp::of(&path.with_file_name(stage)));
    hash(&(path, Stamp::of(path), stamps, *HOST, environment(&NVCC_VARIABLES)))
}
