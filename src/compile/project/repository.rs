//! Finding a header in the repository that a kernel's file belongs to.

use std::collections::{HashMap, VecDeque};
use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};

/// A home folder can be a repository, and a search of all of it would not end soon.
const MAX_ENTRIES: usize = 300_000;
/// Folders that hold other projects' files, as hidden folders do.
const FOREIGN: [&str; 3] = ["node_modules", "site-packages", "conda-meta"];

/// A repository's files, by their names.
#[derive(Default)]
pub struct Repository(HashMap<OsString, Vec<PathBuf>>);

/// The top of the checkout that `folder` is in, or of the unpacked archive, which has a licence.
pub fn root(folder: &Path) -> Option<PathBuf> {
    const CHECKOUT: [&str; 2] = [".git", ".hg"];
    const ARCHIVE: [&str; 4] = ["LICENSE", "LICENSE.txt", "LICENSE.md", "COPYING"];
    let folder = Path::new(".").join(folder).canonicalize().ok()?;
    let with = |marks: &[&str]| {
        folder.ancestors().find(|above| marks.iter().any(|mark| above.join(mark).exists()))
    };
    with(&CHECKOUT).or_else(|| with(&ARCHIVE)).filter(|it| it.parent().is_some()).map(Into::into)
}

impl Repository {
    /// Lists the repository around `folder`. One that is too large to search whole counts as empty.
    pub fn around(folder: &Path) -> Self {
        let (mut files, mut entries) = (HashMap::<_, Vec<_>>::new(), 0);
        let mut pending = VecDeque::from_iter(root(folder));
        while let Some(folder) = pending.pop_front() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                entries += 1;
                let name = entry.file_name();
                if entries > MAX_ENTRIES {
                    return Self::default();
                } else if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    files.entry(name).or_default().push(entry.path());
                } else if !name.as_encoded_bytes().starts_with(b".")
                    && !FOREIGN.iter().any(|foreign| name == *foreign)
                {
                    pending.push_back(entry.path());
                }
            }
        }
        Self(files)
    }

    /// The headers that `name` may mean, in order. Of copies of one text there is only the first.
    pub fn find(&self, name: &str) -> Vec<PathBuf> {
        let is_step =
            |part: &Component<'_>| matches!(part, Component::CurDir | Component::ParentDir);
        let tail: PathBuf = Path::new(name).components().skip_while(is_step).collect();
        let named = tail.file_name().and_then(|name| self.0.get(name)).into_iter().flatten();
        let mut found =
            Vec::from_iter(named.filter(|it| it.ends_with(&tail) && it.is_file()).cloned());
        found.sort();
        if found.len() > 1 && found.windows(2).all(|pair| are_copies(&pair[0], &pair[1])) {
            found.truncate(1);
        }
        found
    }
}

fn are_copies(a: &Path, b: &Path) -> bool {
    let size = |path: &Path| path.metadata().map(|it| it.len()).ok();
    size(a) == size(b) && fs::read(a).ok() == fs::read(b).ok()
}
