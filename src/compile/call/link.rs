//! Telling a compiler what to link.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::compile::cache;
use crate::compile::libraries::Library;
use crate::compile::request::CompileRequest;
use crate::model::{Error, Result};

/// Flags for the linker. Without what nothing reaches, `main` may call into files that are not here.
pub const FLAGS: [&str; 4] =
    ["--gc-sections", "--enable-new-dtags", "--as-needed", "--no-undefined"];

fn files(job: &CompileRequest) -> impl Iterator<Item = &PathBuf> {
    job.libraries.iter().flatten().filter_map(|library| match library {
        Library::File(path, _) => Some(path),
        Library::Named(_) => None,
    })
}

/// The folders go through the environment, since nvcc would give them to a shell.
pub fn add_libraries(command: &mut Command, job: &CompileRequest) -> Result<()> {
    for library in job.libraries.iter().flatten() {
        let name = match library {
            Library::File(path, _) => {
                path.metadata()
                    .map_err(|cause| Error::io(format!("link {}", path.display()), cause))?;
                format!(":{}", path.file_name().unwrap_or_default().display())
            }
            Library::Named(name) => name.clone(),
        };
        if !name.chars().all(|letter| letter.is_ascii_alphanumeric() || ":._+-".contains(letter)) {
            bail!(
                Value,
                "cannot link '{name}': a library's name has letters, digits and ._+- only"
            );
        }
        command.arg(format!("-l{name}"));
    }
    let folders =
        BTreeSet::from_iter(files(job).filter_map(|path| path.parent()).map(PathBuf::from));
    for variable in ["LIBRARY_PATH", "LD_RUN_PATH"] {
        let inherited = std::env::var_os(variable);
        let all = folders.iter().cloned().chain(inherited.iter().flat_map(std::env::split_paths));
        command.env(
            variable,
            std::env::join_paths(all)
                .map_err(|cause| Error::io("name the libraries' folders", cause))?,
        );
    }
    Ok(())
}

/// The headers of libraries that are installed apart from the toolkit, as cuDNN's wheel is.
pub fn include_folders(job: &CompileRequest, work: &Path) -> Result<Vec<PathBuf>> {
    let beside = files(job).filter_map(|path| Some(path.parent()?.with_file_name("include")));
    let folders =
        BTreeSet::from_iter(beside.filter(|it| it.is_dir() && !it.starts_with("/usr/include")));
    let plain = |(index, folder): (usize, &PathBuf)| {
        cache::plainly_named(folder, &work.join(format!("library{index}")))
    };
    folders.iter().enumerate().map(plain).collect()
}
