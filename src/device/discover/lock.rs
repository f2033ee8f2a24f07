//! A lock for each GPU, so that two runs do not measure on it at once.
//!
//! It is a POSIX lock on an empty file that is never written: the kernel releases it when its
//! holder dies, and says who that is. A run holds one at a time, so runs cannot deadlock.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::unistd::{Uid, User, geteuid};
use procfs::process::Process;

use super::properties::Properties;
use crate::model::Result;
use crate::model::text::printable;
use crate::os::arguments;
use crate::os::interrupt;

const FOLDER_VARIABLE: &str = "MOONWARP_LOCK_DIR";
/// Not TMPDIR, which differs between users, and no folder of our own, whose owner could swap files.
const DEFAULT_FOLDER: &str = "/tmp";
/// A blocking `fcntl` could miss a Ctrl-C that comes just before it.
const RETRY: Duration = Duration::from_millis(25);

/// Dropping it releases the GPU.
pub struct GpuLock {
    _file: File,
}

enum Attempt {
    Taken(GpuLock),
    /// By this process id, or by 0 if the holder is in another container.
    Held(i32),
}

impl GpuLock {
    /// Waits for its turn. There is no lock for a `cpu` device, or where no file can be locked.
    pub fn acquire(device: &Properties) -> Result<Option<Self>> {
        if !device.id().is_gpu() {
            return Ok(None);
        }
        let folder = folder();
        let files = [
            (String::new(), "only your own runs will wait for"),
            (format!("-{}", geteuid()), "no other run will wait for"),
        ];
        for (owner, consequence) in files {
            let path = folder.join(format!("moonwarp-{}{owner}.lock", device.uuid));
            match wait_for(&path, device)? {
                Ok(lock) => return Ok(lock),
                Err(cause) => notice!(
                    "cannot lock {}: {cause}; {consequence} {}; {FOLDER_VARIABLE} names another folder",
                    path.display(),
                    device.id()
                ),
            }
        }
        Ok(None)
    }
}

fn folder() -> PathBuf {
    let folder = std::env::var_os(FOLDER_VARIABLE).filter(|folder| !folder.is_empty());
    let folder = folder.map_or(DEFAULT_FOLDER.into(), PathBuf::from);
    // If this fails, so does opening the file, with the same cause.
    let _ = std::fs::create_dir_all(&folder);
    folder
}

/// A job's claim on `parts` of the `whole` of a GPU, or `None` if others have too much of it. It
/// lasts while any process has the file open.
pub fn claim_gpu(name: &str, parts: u32, whole: u32) -> io::Result<Option<File>> {
    let file = open(&folder().join(format!("moonwarp-{name}.claim")))?;
    for start in (0..=whole - parts).step_by(parts as usize) {
        match fcntl(&file, FcntlArg::F_OFD_SETLK(&region(start, parts))) {
            Ok(_) => return Ok(Some(file)),
            Err(Errno::EAGAIN | Errno::EACCES) => {}
            Err(errno) => return Err(errno.into()),
        }
    }
    Ok(None)
}

/// A length of 0 reaches to the end.
fn region(start: u32, length: u32) -> libc::flock {
    let (l_type, l_whence) = (libc::F_WRLCK as i16, libc::SEEK_SET as i16);
    libc::flock { l_type, l_whence, l_start: start.into(), l_len: length.into(), l_pid: 0 }
}

/// The outer error is Ctrl-C, and the inner one a file that cannot be used.
fn wait_for(path: &Path, device: &Properties) -> Result<io::Result<Option<GpuLock>>> {
    let mut announced = None;
    loop {
        let holder = match try_lock(path) {
            Ok(Attempt::Taken(lock)) => return Ok(Ok(Some(lock))),
            Ok(Attempt::Held(holder)) => holder,
            Err(cause) => return Ok(Err(cause)),
        };
        if announced.replace(holder) != Some(holder) {
            // A run that started this one from inside a benchmark is waiting for it.
            if is_ancestor(holder) {
                return Ok(Ok(None));
            }
            let holder = describe(holder).unwrap_or("another moonwarp".into());
            notice!("waiting for {}, on which {holder} is measuring", device.id());
        }
        interrupt::sleep(RETRY)?;
    }
}

fn try_lock(path: &Path) -> io::Result<Attempt> {
    let file = open(path)?;
    loop {
        let mut whole_file = region(0, 0);
        match fcntl(&file, FcntlArg::F_SETLK(&whole_file)) {
            Ok(_) => return Ok(Attempt::Taken(GpuLock { _file: file })),
            Err(Errno::EAGAIN | Errno::EACCES) => {}
            Err(errno) => return Err(errno.into()),
        }
        fcntl(&file, FcntlArg::F_GETLK(&mut whole_file))?;
        if whole_file.l_type != libc::F_UNLCK as i16 {
            return Ok(Attempt::Held(whole_file.l_pid));
        }
    }
}

/// Any user may have put anything at `path`, so no link is followed and no pipe waited for.
fn open(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.write(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_NOCTTY);
    // In a sticky folder, the kernel refuses a plain O_CREAT on another user's file.
    let file = match options.clone().create_new(true).open(path) {
        Ok(file) => file.set_permissions(Permissions::from_mode(0o666)).map(|()| file)?,
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => options.open(path)?,
        Err(cause) => return Err(cause),
    };
    let found = file.metadata()?;
    if !found.is_file() || found.nlink() > 1 {
        return Err(io::Error::other("it is not a plain file"));
    }
    Ok(file)
}

fn is_ancestor(pid: i32) -> bool {
    let parent = |child: &i32| Some(Process::new(*child).ok()?.stat().ok()?.ppid);
    pid > 0
        && std::iter::successors(Some(nix::unistd::getppid().as_raw()), parent).any(|it| it == pid)
}

fn describe(pid: i32) -> Option<String> {
    let process = Process::new(pid).ok()?;
    let uid = process.uid().ok()?;
    let user = User::from_uid(Uid::from_raw(uid)).ok().flatten();
    let user = user.map_or_else(|| format!("user {uid}"), |user| user.name);
    let command = printable(&arguments::concealed(process.cmdline().unwrap_or_default()).join(" "));
    Some(format!("pid {pid} of {user} ({command:.200})"))
}
