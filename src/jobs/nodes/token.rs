//! The secret by which a job's nodes know each other.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::PathBuf;

use crate::model::{Error, Result};
use crate::os::hidden;

/// Its name gets it past Slurm's `--export=NONE`.
pub const FOR_SLURM: &str = "SLURM_MOONWARP_TOKEN";
pub const VARIABLE: &str = "MOONWARP_TOKEN";

pub fn random() -> Result<String> {
    let uuid = std::fs::read_to_string("/proc/sys/kernel/random/uuid");
    uuid.map(|uuid| uuid.trim().into()).map_err(|cause| Error::io("make a random token", cause))
}

pub fn given() -> Option<String> {
    [FOR_SLURM, VARIABLE]
        .iter()
        .find_map(|name| std::env::var(name).ok().filter(|it| !it.is_empty()))
}

/// Under a user's own srun, no variable can bring a secret to all nodes, so files do.
pub fn needs_files(nodes: usize) -> bool {
    let number = |name| std::env::var(name).ok()?.parse::<usize>().ok();
    given().is_none()
        && number("SLURM_STEP_ID").is_some()
        && number("SLURM_JOB_NUM_NODES").or(number("SLURM_STEP_NUM_NODES")) >= Some(nodes)
}

/// The nodes share at least one of these folders.
fn paths(label: u128) -> impl Iterator<Item = PathBuf> {
    let folders = std::env::current_dir().into_iter().chain(std::env::home_dir());
    folders.map(move |folder| folder.join(format!(".moonwarp_token_{label:032x}")))
}

/// Files that only their owner can read. Dropping this removes them.
pub struct TokenFiles(Vec<PathBuf>);

impl TokenFiles {
    pub fn write(label: u128, token: &str) -> Result<Self> {
        let write = |path: &PathBuf| {
            let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
            hidden::remove_at_exit(path);
            file.write_all(token.as_bytes()).and_then(|()| file.sync_all())
        };
        match Vec::from_iter(paths(label).filter(|path| write(path).is_ok())) {
            none if none.is_empty() => bail!(
                Io,
                "cannot leave a token for the other nodes in this folder or at home; {ADVICE}"
            ),
            written => Ok(Self(written)),
        }
    }
}

impl Drop for TokenFiles {
    fn drop(&mut self) {
        self.0.iter().for_each(|path| _ = std::fs::remove_file(path));
    }
}

const ADVICE: &str = "before srun, run `export SLURM_MOONWARP_TOKEN=$(uuidgen)`";

pub fn read(label: u128) -> io::Result<String> {
    let read = |path| {
        let mut options = File::options();
        let file =
            options.read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path).ok()?;
        let mut token = String::new();
        let is_own = file.metadata().ok()?.uid() == nix::unistd::geteuid().as_raw();
        file.take(100).read_to_string(&mut token).ok().filter(|_| is_own).map(|_| token)
    };
    paths(label).find_map(read).ok_or_else(|| {
        io::Error::other(format!("its token is neither in this folder nor at home; {ADVICE}"))
    })
}
