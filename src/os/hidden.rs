//! The hidden files beside an output: its lock, and versions of it that are being written.
//!
//! Each is locked by the process that made it, and removed when that ends. So one that is not locked
//! was left by a process that was killed, and the next to write in that folder removes it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, Once};
use std::time::Duration;

use super::host_name::host_name;
use super::reads::digest;

const PREFIX: &str = ".moonwarp-";
/// On some network file systems another machine's locks cannot be seen, so its files get this long.
const FOREIGN_GRACE: Duration = Duration::from_secs(24 * 3600);

/// Ends the name of each file that this machine writes.
static HOST_TAG: LazyLock<String> =
    LazyLock::new(|| format!("@{}", &digest(host_name().as_bytes())[..8]));
static TO_REMOVE: Mutex<BTreeMap<PathBuf, Removal>> = Mutex::new(BTreeMap::new());

type Removal = fn(&Path) -> io::Result<()>;

/// It is removed when dropped, or at exit.
pub struct Hidden {
    pub path: PathBuf,
    pub file: File,
}

impl Hidden {
    /// `make` creates the file and opens it for writing, under a name that may be taken.
    pub fn beside(target: &Path, make: impl Fn(&Path) -> io::Result<File>) -> io::Result<Self> {
        let folder = target.parent().unwrap_or(target);
        sweep(folder);
        // Another process's sweep may come between making and locking. Another name is then tried.
        let locked = |path: &Path| hold(make(path)?, path)?.ok_or(ErrorKind::AlreadyExists.into());
        let (file, path) = tempfile::Builder::new()
            .prefix(PREFIX)
            .suffix(&*HOST_TAG)
            .make_in(folder, locked)?
            .keep()?;
        Ok(Self::new(path, file))
    }

    fn new(path: PathBuf, file: File) -> Self {
        remove_at_exit(&path);
        Self { path, file }
    }
}

impl Drop for Hidden {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
        keep_at_exit(&self.path);
    }
}

/// Locks `file`. `None` if another process holds it, or has taken its name away.
fn hold(file: File, path: &Path) -> io::Result<Option<File>> {
    // Some network file systems have no locks, which is no reason not to measure.
    let is_taken = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
    let inode = file.metadata()?.ino();
    Ok((!is_taken && fs::metadata(path).is_ok_and(|named| named.ino() == inode)).then_some(file))
}

/// Keeps other runs off `target` until this process ends. False if one of them has it.
pub fn lock(target: &Path) -> io::Result<bool> {
    static HELD: Mutex<BTreeMap<PathBuf, Hidden>> = Mutex::new(BTreeMap::new());
    let name = digest(target.file_name().unwrap_or_default().as_encoded_bytes());
    let path = target.with_file_name(format!("{PREFIX}{name}.lock"));
    let mut held = HELD.lock().unwrap();
    // A sweep holds a free lock for a moment, before it removes it.
    for attempt in 0..4 {
        if held.contains_key(&path) {
            break;
        }
        std::thread::sleep(Duration::from_millis(10 * attempt));
        let file = File::options().append(true).create(true).open(&path);
        let file = hold(file.or_else(|cause| File::open(&path).or(Err(cause)))?, &path)?;
        held.extend(file.map(|file| (path.clone(), Hidden::new(path.clone(), file))));
    }
    Ok(held.contains_key(&path))
}

/// Removes what killed runs left in `folder`, the first time that this process writes there.
fn sweep(folder: &Path) {
    static SWEPT: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    if !SWEPT.lock().unwrap().insert(folder.into()) {
        return;
    }
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if !name.starts_with(PREFIX) || !entry.file_type().is_ok_and(|kind| kind.is_file()) {
            continue;
        }
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        let is_foreign = name.contains('@') && !name.ends_with(&*HOST_TAG);
        if (!is_foreign || age() > Some(FOREIGN_GRACE))
            && let Ok(file) = File::options().append(true).open(entry.path())
            && file.try_lock().is_ok()
            && let Ok(Some(_held)) = hold(file, &entry.path())
        {
            _ = fs::remove_file(entry.path());
        }
    }
}

/// Works also after Lua's `os.exit`, which drops nothing. A folder goes only if it is empty by then.
pub fn remove_at_exit(path: &Path) {
    at_exit(path, |path| fs::remove_file(path).or_else(|_| fs::remove_dir(path)));
}

pub fn remove_folder_at_exit(path: &Path) {
    at_exit(path, |path| fs::remove_dir_all(path));
}

fn at_exit(path: &Path, removal: Removal) {
    extern "C" fn remove_all() {
        if let Ok(all) = TO_REMOVE.try_lock() {
            // In reverse, so that a folder comes after its files.
            all.iter().rev().for_each(|(path, remove)| _ = remove(path));
        }
    }
    static REGISTERED: Once = Once::new();
    // SAFETY: `remove_all` lives as long as the process, and does not unwind.
    REGISTERED.call_once(|| _ = unsafe { libc::atexit(remove_all) });
    _ = TO_REMOVE.lock().map(|mut all| all.insert(path.into(), removal));
}

pub fn keep_at_exit(path: &Path) {
    _ = TO_REMOVE.lock().map(|mut all| all.remove(path));
}
