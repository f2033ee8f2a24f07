//! The other version's files, and working in them as their own user would.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::export::Export;
use crate::compile;
use crate::device;
use crate::model::{Error, Result};
use crate::os::{output_file, reads};
use crate::results::Revision;
use crate::sweep::revision::{self, ask, git};

pub struct Tree {
    /// The revision or folder, as the user gave it.
    pub name: String,
    pub script: PathBuf,
    pub revision: Option<Revision>,
    /// The folder of the working tree that `root` stands for.
    working_root: PathBuf,
    root: PathBuf,
    export: Option<Export>,
}

impl Tree {
    pub fn open(name: &str, script: &Path) -> Result<Self> {
        // The cache may have a relative path, which must be settled before any change of directory.
        compile::cache::trees_folder()?;
        let unreadable = |cause| Error::io(format!("read {}", script.display()), cause);
        let folder =
            Path::new(".").join(script).with_file_name("").canonicalize().map_err(unreadable)?;
        let script = folder.join(script.file_name().unwrap_or_default());
        let repository = revision::root_of(&folder);
        let commit =
            repository.as_ref().map(|root| commit_named(root, name)).transpose()?.flatten();
        let (root, revision, export, working_roots) = match (
            repository,
            commit,
            Path::new(name).is_dir(),
        ) {
            (_, Some(_), true) => bail!(
                Usage,
                "it is both a folder and a revision; write ./{name} for the one, or {name}^0 for the other"
            ),
            (Some(repository), Some(commit), false) => {
                let export = Export::of(&repository, &commit)?;
                copy_databases(&script, &repository, &export.root)?;
                let revision = Some(Revision { commit, dirty: false });
                (export.root.clone(), revision, Some(export), vec![repository])
            }
            (repository, _, true) => {
                let root = output_file::target(name.as_ref());
                let above = folder.ancestors().take_while(|it| {
                    let outermost = repository.clone().or_else(|| env::current_dir().ok());
                    *it == folder || outermost.is_some_and(|outermost| it.starts_with(outermost))
                });
                (root.clone(), revision::of(&root), None, above.map(Into::into).collect())
            }
            (Some(repository), ..) => bail!(
                Value,
                "it is neither a folder nor a revision of {}; in a shallow clone, fetch it first",
                repository.display()
            ),
            _ => {
                bail!(Value, "it is not a folder, and {} is in no git repository", script.display())
            }
        };
        let inside =
            |working_root: &Path| root.join(script.strip_prefix(working_root).unwrap_or(&script));
        // A folder above the working tree holds the script itself too.
        let fitting = working_roots.iter().rev().filter(|it| inside(it).is_file());
        let Some(working_root) = fitting.min_by_key(|it| inside(it) == script).cloned() else {
            let outermost = working_roots.last().unwrap_or(&folder);
            let path = script.strip_prefix(outermost).unwrap_or(&script).display();
            bail!(NotFound, "it has no {path}; each side runs its own version of that file");
        };
        device::keep_python_versions_apart([
            &root.canonicalize().map_err(unreadable)?,
            &working_root,
        ]);
        Ok(Self {
            name: name.into(),
            script: inside(&working_root),
            revision,
            working_root,
            root,
            export,
        })
    }

    /// Runs `work` in this tree's counterpart of the current directory.
    pub fn enter<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let here =
            env::current_dir().map_err(|cause| Error::io("find the current directory", cause))?;
        let there = self.counterpart(&here).unwrap_or(here.clone());
        if self.export.is_some() {
            // A folder with no tracked file in it, such as a build's, is not in a commit.
            _ = fs::create_dir_all(&there);
        }
        change_directory(if there.is_dir() { &there } else { &self.root })?;
        let (outcome, files) = reads::files_read_by(work);
        change_directory(&here)?;
        let is_changed = |file: &&PathBuf| {
            let own = self.counterpart(file).and_then(|own| fs::read(own).ok());
            own.is_some_and(|own| fs::read(file).is_ok_and(|read| read != own))
        };
        if let Some(file) = files.iter().filter(|it| !it.starts_with(&self.root)).find(is_changed) {
            let (name, file) = (&self.name, file.display());
            let error = error!(
                Usage,
                "{name} read the working tree's {file} in place of its own; name it by a relative path"
            );
            return Err(error.bad_input());
        }
        outcome
    }

    fn counterpart(&self, path: &Path) -> Option<PathBuf> {
        Some(self.root.join(path.strip_prefix(&self.working_root).ok()?))
    }
}

/// A compilation in the background may hold a relative path, so it ends first.
fn change_directory(folder: &Path) -> Result<()> {
    let idle = compile::wait_until_idle();
    env::set_current_dir(folder)
        .map_err(|cause| Error::io(format!("enter {}", folder.display()), cause))?;
    idle
}

fn commit_named(repository: &Path, name: &str) -> Result<Option<String>> {
    let wanted = format!("{name}^{{commit}}");
    // This fails for a repository that git cannot use, which the next command would hide.
    let is_usable = ask(git(repository, &["rev-parse", "--git-dir"]));
    if is_usable.is_err() && !Path::new(name).is_dir() {
        return is_usable.map(|_| None);
    }
    let printed = ask(git(repository, &["rev-parse", "--verify", "--end-of-options", &wanted]));
    Ok(printed.ok().map(|printed| String::from_utf8_lossy(&printed).trim().into()))
}

/// No commit has a build's `compile_commands.json`, and both sides must get the same flags. Its
/// paths are turned to the other tree, but for the build's own folder, which has generated headers.
fn copy_databases(script: &Path, repository: &Path, root: &Path) -> Result<()> {
    // The newest is preferred, so it is written last.
    for database in compile::databases(script).into_iter().rev() {
        let Ok(copy) = database.strip_prefix(repository).map(|inside| root.join(inside)) else {
            continue;
        };
        let Some(text) = fs::read_to_string(&database).ok().filter(|_| !copy.exists()) else {
            continue;
        };
        let [old, new] = [repository, root].map(|it| it.to_string_lossy());
        let mut text = text.replace(&*old, &new);
        if let Some((build, copied)) =
            database.parent().zip(copy.parent()).filter(|it| !it.1.exists())
        {
            for flag in ["-I", "-isystem ", "-isystem="] {
                text = text.replace(
                    &format!("{flag}{}", copied.display()),
                    &format!("{flag}{}", build.display()),
                );
            }
        }
        let write = |out: &mut dyn std::io::Write| out.write_all(text.as_bytes());
        crate::os::Destination(&copy).write(write)?;
    }
    Ok(())
}
