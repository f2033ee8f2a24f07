//! Compiled kernels on disk. Everything arrives by a rename, so runs may race or be killed.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use nix::unistd::{AccessFlags, access, geteuid};
use tempfile::TempDir;

use super::digest::hash;
use crate::model::{Error, Result};
use crate::os::output_file;

/// Holds the checksum of a shared folder.
const SEAL: &str = ".seal";
const DEFAULT_MEGABYTES: u64 = 1024;
/// Entries are spread over folders, so that keeping to the limit reads a small part of the cache.
const SHARDS: u8 = 32;
/// No compilation takes this long, so an older work folder belongs to a run that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(6 * 3600);

struct Cache {
    root: PathBuf,
    /// A name for `root` that any compiler can take, and the descriptor that it may go through.
    plain_root: (PathBuf, Option<File>),
    limit_bytes: u64,
    /// When this run opened the cache. An entry used since may be about to be loaded, so it stays.
    opened: SystemTime,
}

fn cache() -> Result<&'static Cache> {
    static CACHE: LazyLock<Result<Cache>> = LazyLock::new(open);
    CACHE.as_ref().map_err(Clone::clone)
}

fn open() -> Result<Cache> {
    let variable =
        |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let explicit = variable("MOONWARP_CACHE_DIR");
    let user_cache = variable("XDG_CACHE_HOME").filter(|path| path.is_absolute());
    let user_cache = user_cache.or_else(|| Some(variable("HOME")?.join(".cache")));
    let preferred = explicit.clone().or_else(|| Some(user_cache?.join("moonwarp")));
    let root = preferred.map(|folder| private_folder(&folder.join("kernels")));
    if let (Some(folder), Some(Err(cause))) = (&explicit, &root) {
        notice!(
            "cannot use MOONWARP_CACHE_DIR={}: {cause}; using the temporary folder",
            folder.display()
        );
    }
    let temporary = std::env::temp_dir().join(format!("moonwarp-kernels-{}", geteuid()));
    let root = root.and_then(Result::ok).map_or_else(|| private_folder(&temporary), Ok);
    let root = root.map_err(|cause| {
        let advice = "set MOONWARP_CACHE_DIR to a folder that you can write";
        error!(Io, "cannot keep compiled kernels in {}: {cause}; {advice}", temporary.display())
    })?;
    let megabytes = match std::env::var("MOONWARP_CACHE_MB") {
        Ok(text) => text.trim().parse().map_err(|_| {
            error!(Value, "MOONWARP_CACHE_MB must be a whole number of megabytes, not '{text}'")
        })?,
        Err(_) => DEFAULT_MEGABYTES,
    };
    // File times lag the clock a little.
    let opened = SystemTime::now() - Duration::from_millis(20);
    let plain_root = match File::open(&root)
        .ok()
        .filter(|_| !is_plain(&root) || !root.canonicalize().is_ok_and(|real| is_plain(&real)))
    {
        Some(open) => {
            (format!("/proc/{}/fd/{}", std::process::id(), open.as_raw_fd()).into(), Some(open))
        }
        None => (root.clone(), None),
    };
    Ok(Cache { root, plain_root, limit_bytes: megabytes.saturating_mul(1 << 20), opened })
}

/// nvcc passes paths through a shell, and splits them at commas.
fn is_plain(path: &Path) -> bool {
    let is_safe = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-+ ".contains(byte);
    path.as_os_str().as_encoded_bytes().iter().all(is_safe)
}

/// `folder` if any compiler can take its name, or else a new `link` to it.
pub fn plainly_named(folder: &Path, link: &Path) -> Result<PathBuf> {
    if !is_plain(folder) && !link.is_symlink() {
        let made = std::path::absolute(folder).and_then(|it| std::os::unix::fs::symlink(it, link));
        made.map_err(|cause| output_file::unwritable(link, cause))?;
    }
    Ok(if is_plain(folder) { folder } else { link }.into())
}

/// Whether `path` is one of the cache's own files, and not a link that leads out of it.
pub fn holds(path: &Path) -> bool {
    let Ok(cache) = cache() else { return false };
    let real = |path: &Path| path.canonicalize().unwrap_or_default();
    (path.starts_with(&cache.root) || path.starts_with(&cache.plain_root.0))
        && real(path).starts_with(real(&cache.root))
}

/// The `cpu` device runs what it finds here, so nobody else may be able to write it.
fn private_folder(path: &Path) -> io::Result<PathBuf> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    let (link, folder) = (fs::symlink_metadata(path)?, fs::metadata(path)?);
    let user = geteuid().as_raw();
    if link.uid() != user || folder.uid() != user || folder.mode() & 0o022 != 0 {
        return Err(io::Error::other(format!("other users can write {}", path.display())));
    }
    access(path, AccessFlags::W_OK)?;
    std::path::absolute(path)
}

pub fn describe() -> Result<String> {
    let cache = cache()?;
    let (used, limit) = (size(&cache.root) >> 20, cache.limit_bytes >> 20);
    Ok(format!("{} ({used} of {limit} MB used)", cache.root.display()))
}

/// The folder of the kernel with this digest.
pub fn entry(digest: &blake3::Hash) -> Result<PathBuf> {
    let shard = format!("{:02}", digest.as_bytes()[0] % SHARDS);
    Ok(cache()?.root.join(shard).join(&digest.to_hex()[..32]))
}

/// Trims the part of the cache that `entry` is in, and removes abandoned work folders.
pub fn make_room_beside(entry: &Path) -> Result<()> {
    let cache = cache()?;
    cache.trim(entry.parent().unwrap_or(entry), cache.limit_bytes / 2 / u64::from(SHARDS));
    for (time, path) in listing(&cache.root.join("work")) {
        if time.elapsed().is_ok_and(|age| age > ABANDONED_AFTER) {
            let _ = fs::remove_dir_all(path);
        }
    }
    Ok(())
}

impl Cache {
    /// Removes the least recently used entries of `folder` until it is within `limit`.
    fn trim(&self, folder: &Path, limit: u64) {
        let mut entries: Vec<_> =
            listing(folder).map(|(time, path)| (time, size(&path), path)).collect();
        entries.sort();
        let mut total: u64 = entries.iter().map(|(_, size, _)| size).sum();
        for (used, size, path) in entries {
            if total <= limit || used >= self.opened {
                break;
            }
            discard(&path);
            total -= size;
        }
    }
}

/// Takes a folder out of sight in one step, then deletes it.
pub(super) fn discard(path: &Path) {
    if let Ok(bin) = work_folder() {
        let _ = fs::rename(path, bin.path().join("discarded"));
    }
}

fn listing(folder: &Path) -> impl Iterator<Item = (SystemTime, PathBuf)> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path())))
}

fn size(path: &Path) -> u64 {
    let Ok(meta) = fs::symlink_metadata(path) else { return 0 };
    let inside = meta.is_dir().then(|| listing(path).map(|(_, path)| size(&path)).sum());
    meta.blocks() * 512 + inside.unwrap_or(0)
}

pub(super) fn mark_used(folder: &Path) -> io::Result<()> {
    File::open(folder)?.set_modified(SystemTime::now())
}

/// A folder to compile in. nvcc gives a shell the real path of its source, so that must be plain.
pub fn compile_folder() -> Result<TempDir> {
    match cache()?.plain_root.1 {
        None => work_folder(),
        Some(_) => tempfile::tempdir_in("/tmp").map_err(|cause| Error::io("write in /tmp", cause)),
    }
}

/// Where other versions of a project are written out. Only this user can read it.
pub fn trees_folder() -> Result<PathBuf> {
    let folder = cache()?.root.join("trees");
    private_folder(&folder)
        .map_err(|cause| Error::io(format!("write in {}", folder.display()), cause))
}

/// A temporary folder on the cache's file system, so that a rename can publish it.
pub(super) fn work_folder() -> Result<TempDir> {
    let parent = cache()?.plain_root.0.join("work");
    let created = DirBuilder::new().recursive(true).mode(0o700).create(&parent);
    let folder = created.and_then(|()| tempfile::tempdir_in(&parent));
    folder.map_err(|cause| Error::io(format!("write in {}", parent.display()), cause))
}

pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let written =
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, content));
    written.map_err(|cause| output_file::unwritable(path, cause))
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|cause| Error::io(format!("read {}", path.display()), cause))
}

pub(super) fn publish(staging: &Path, entry: &Path) -> Result<()> {
    let moved =
        entry.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::rename(staging, entry));
    moved.map_err(|cause| output_file::unwritable(entry, cause))
}

/// A folder that many compilations share, such as headers. `fill` makes it if it is not whole.
pub fn shared_folder(
    key: &blake3::Hash,
    fill: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let cache = cache()?;
    let parent = cache.plain_root.0.join("shared");
    let folder = parent.join(&key.to_hex()[..32]);
    let is_whole = || {
        let sealed = fs::read(folder.join(SEAL));
        sealed.is_ok_and(|it| seal(&folder) == *it) && mark_used(&folder).is_ok()
    };
    if !is_whole() {
        let staging = work_folder()?;
        fill(staging.path())?;
        write(&staging.path().join(SEAL), seal(staging.path()).as_bytes())?;
        // Another run may have made the folder meanwhile, and be using it.
        if publish(staging.path(), &folder).is_err() && !is_whole() {
            discard(&folder);
            publish(staging.path(), &folder)
                .or_else(|error| is_whole().then_some(()).ok_or(error))?;
        }
        cache.trim(&parent, cache.limit_bytes / 2);
    }
    Ok(folder)
}

/// A checksum of all that is in `path`.
fn seal(path: &Path) -> blake3::Hash {
    let inside = listing(path).map(|(_, path)| path).filter(|path| !path.ends_with(SEAL));
    let mut hasher = blake3::Hasher::new();
    for path in BTreeSet::from_iter(inside) {
        hasher.update(path.file_name().unwrap_or_default().as_encoded_bytes());
        hasher.update(seal(&path).as_bytes());
    }
    hasher.update(&fs::read(path).unwrap_or_default()).finalize()
}

/// A folder that holds `headers`, each a relative path and its text.
pub fn header_folder(headers: &[(&str, &str)]) -> Result<PathBuf> {
    shared_folder(&hash(&headers), |folder| {
        headers.iter().try_for_each(|(path, text)| write(&folder.join(path), text))
    })
}
