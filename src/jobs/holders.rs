//! The processes that hold a GPU. NVML lists only those with a context, so their open and mapped
//! device files are searched too.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::Metadata;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::signal::Signal;
use nix::unistd::{Pid, Uid, User};
use procfs::FromRead;
use procfs::process::{MMapPath, MemoryMaps, Process, all_processes};

use crate::child::Pinned;
use crate::device::{self, contexts};
use crate::model::{Error, Result};
use crate::os::interrupt;

/// Names another folder than /dev to look for `nvidia*` files in.
const DEVICE_DIR: &str = "MOONWARP_DEVICE_DIR";

pub struct Holder {
    pub pid: i32,
    pub user: String,
    pub is_own: bool,
    pub command: String,
    pub devices: BTreeSet<PathBuf>,
    /// The bytes of GPU memory that it holds, where NVML tells.
    pub memory: Option<u64>,
    /// Pinned when it was found, since the user may take long to confirm.
    process: Pinned,
}

#[derive(Default)]
struct Usage {
    devices: BTreeSet<PathBuf>,
    memory: Option<u64>,
}

/// What stays the same under each name of a device file.
#[derive(Debug, PartialEq, Eq, Hash)]
enum Identity {
    /// A container may have a file of its own for the same device.
    Device(u64),
    Inode(u64, u64),
}

impl Identity {
    fn of(file: &Metadata) -> Self {
        match file.file_type().is_char_device() {
            true => Self::Device(file.rdev()),
            false => Self::Inode(file.dev(), file.ino()),
        }
    }
}

type Files = HashMap<Identity, PathBuf>;

/// The holders in order of their ids, without this process.
pub fn find() -> Result<Vec<Holder>> {
    let folder = std::env::var_os(DEVICE_DIR).map_or("/dev".into(), PathBuf::from);
    let files = device_files(&folder)?;
    if files.is_empty() {
        return Ok(Vec::new());
    }
    let mut listed = listed_by_nvml(&files);
    let processes = all_processes().map_err(|cause| Error::io("list processes", cause))?;
    let others = processes.flatten().filter(|process| process.pid != Pid::this().as_raw());
    let holders = others.filter_map(|process| {
        let listed = listed.remove(&process.pid).unwrap_or_default();
        inspect(&process, &files, listed)
    });
    Ok(holders.collect())
}

/// Only likely names are looked up, since that can hang on a network file system.
fn is_likely(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"nvidia"))
}

fn device_files(folder: &Path) -> Result<Files> {
    let entries = std::fs::read_dir(folder)
        .map_err(|cause| Error::io(format!("list {}", folder.display()), cause).bad_input())?;
    let named = entries.flatten().map(|file| file.path()).filter(|path| is_likely(path));
    let identified = named.filter_map(|path| {
        let found = path.metadata().ok().filter(|found| !found.is_dir())?;
        Some((Identity::of(&found), path))
    });
    Ok(identified.collect())
}

fn listed_by_nvml(files: &Files) -> BTreeMap<i32, Usage> {
    let mut listed = BTreeMap::<_, Usage>::new();
    let Some(nvml) = device::nvml() else { return listed };
    for gpu in (0..nvml.device_count().unwrap_or(0)).filter_map(|i| nvml.device_by_index(i).ok()) {
        let name = gpu.minor_number().map(|minor| format!("nvidia{minor}")).unwrap_or_default();
        let file = files.values().find(|file| file.file_name() == Some(name.as_ref()));
        for context in contexts::on(&gpu) {
            let usage = listed.entry(context.pid).or_default();
            usage.devices.extend(file.cloned());
            if let Some(bytes) = context.memory {
                *usage.memory.get_or_insert(0) += bytes;
            }
        }
    }
    listed
}

fn inspect(process: &Process, files: &Files, listed: Usage) -> Option<Holder> {
    let pinned = Pinned::new(Pid::from_raw(process.pid))?;
    let owner = Uid::from_raw(process.status().ok()?.ruid);
    let is_own = owner == Uid::current();
    // In a container NVML gives the host's ids, which may be those of quite other processes here.
    // So its word counts only for another user's process whose files we cannot see.
    let devices = held_files(process, files).or((!is_own).then_some(listed.devices))?;
    if devices.is_empty() {
        return None;
    }
    let command = process.cmdline().ok().filter(|words| !words.is_empty());
    Some(Holder {
        pid: process.pid,
        user: User::from_uid(owner).ok().flatten().map_or(owner.to_string(), |user| user.name),
        is_own,
        command: command.map(|words| words.join(" ")).or(process.stat().ok().map(|s| s.comm))?,
        devices,
        memory: listed.memory,
        process: pinned,
    })
}

/// Those of `files` that the process has open or mapped, or `None` if we may not look.
fn held_files(process: &Process, files: &Files) -> Option<BTreeSet<PathBuf>> {
    // A process whose main thread has ended shows no files of its own, but its other threads do.
    let thread = match process.is_alive() {
        true => process.pid,
        false => {
            process.tasks().ok()?.flatten().map(|task| task.tid).find(|&tid| tid != process.pid)?
        }
    };
    let folder = PathBuf::from(format!("/proc/{}/task/{thread}", process.pid));
    let links = std::fs::read_dir(folder.join("fd")).ok()?.flatten();
    let links = links
        .map(|link| link.path())
        .filter(|link| link.read_link().is_ok_and(|to| is_likely(&to)));
    let maps = MemoryMaps::from_file(folder.join("maps"));
    let mapped = maps.into_iter().flatten().filter_map(|map| match map.pathname {
        MMapPath::Path(path) if is_likely(&path) => Some(path),
        _ => None,
    });
    let held = links.chain(mapped).filter_map(|path| path.metadata().ok());
    Some(held.filter_map(|file| files.get(&Identity::of(&file)).cloned()).collect())
}

impl Holder {
    /// A process that has already gone is no error.
    fn signal(&self, signal: Signal) -> Result<()> {
        match self.process.signal(signal) {
            Ok(()) | Err(Errno::ESRCH) => Ok(()),
            Err(errno) => Err(Error::io(format!("signal process {}", self.pid), errno)),
        }
    }

    fn ends_by(&self, deadline: Instant) -> Result<bool> {
        if let Some(ended) = self.process.ended() {
            return interrupt::wait_readable(&[ended], Some(deadline));
        }
        let runs = || Process::new(self.pid).is_ok_and(|process| process.is_alive());
        while runs() && Instant::now() < deadline {
            interrupt::sleep(Duration::from_millis(20))?;
        }
        Ok(!runs())
    }
}

/// Sends SIGTERM, and SIGKILL after `grace`. Returns the holders that are still there.
pub fn end(mut holders: Vec<&Holder>, grace: Duration) -> Result<Vec<&Holder>> {
    const RELEASE: Duration = Duration::from_secs(30);
    for (signal, wait) in [(Signal::SIGTERM, grace), (Signal::SIGKILL, RELEASE)] {
        for error in holders.iter().filter_map(|holder| holder.signal(signal).err()) {
            notice!("{error}");
        }
        let deadline = Instant::now() + wait;
        holders.retain(|holder| !holder.ends_by(deadline).unwrap_or(false));
        interrupt::check()?;
    }
    Ok(holders)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_files_for_one_device_are_the_same() {
        let identity = |path| Identity::of(&std::fs::metadata(path).unwrap());
        assert_eq!(identity("/dev/ptmx"), identity("/dev/pts/ptmx"));
        assert_ne!(identity("/dev/null"), identity("/dev/zero"));
    }
}
