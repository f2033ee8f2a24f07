//! The files that a run depends on, as they were when it started.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::mentions::{Mentions, Surroundings, is_code, is_json, is_settings, paths_in};
use crate::jobs::job::{Job, Variables};
use crate::model::Result;
use crate::os::Stamp;
use crate::os::reads::{Read, Source, is_of_the_machine};
use crate::store::run_journal::FileSet;

#[derive(Default)]
pub struct Inputs {
    /// One set for each script or file of settings that the command names. Runs share them.
    pub sources: Vec<Rc<FileSet>>,
    /// Files that the run may turn out to write.
    pub data: Vec<(Read, Option<Stamp>)>,
}

impl Inputs {
    /// For a run that has ended. Data that was written meanwhile is its output.
    pub fn into_sets(mut self) -> Vec<Rc<FileSet>> {
        let is_untouched =
            |(read, stamp): &(Read, _)| Stamp::of(path_of(read)) == *stamp && read.is_current();
        let data = Vec::from_iter(self.data.into_iter().filter(is_untouched).map(|it| it.0));
        self.sources.extend((!data.is_empty()).then(|| FileSet::new(data, false).into()));
        self.sources
    }
}

/// Reads a script again only when one of the files that it led to has changed.
#[derive(Default)]
pub struct Watcher(HashMap<(PathBuf, Surroundings), (Rc<FileSet>, BTreeSet<PathBuf>)>);

impl Watcher {
    pub fn inputs_of(&mut self, job: &Job, worker: &Variables<'_>) -> Result<Inputs> {
        let cwd = job.cwd.as_ref().map(|cwd| cwd.render(worker)).transpose()?.unwrap_or(".".into());
        let own = job.env.iter().rfind(|(name, _)| name == "PYTHONPATH");
        let python_path = own.map(|(_, value)| value.render(worker)).transpose()?;
        let python_path = python_path.or_else(|| std::env::var_os("PYTHONPATH"));
        let python_path = python_path.iter().flat_map(std::env::split_paths);
        let around =
            Surroundings { python_path: python_path.map(|it| cwd.join(it)).collect(), cwd };
        Ok(self.of_command(&job.command.render(worker)?, &around))
    }

    pub fn of_command(&mut self, command: &[OsString], around: &Surroundings) -> Inputs {
        // One word may be a whole line for a shell, or `--config=a.yaml`.
        let line = command.join(" ".as_ref()).to_string_lossy().into_owned();
        let values =
            command.iter().filter_map(|word| Some(word.to_str()?.split_once('=')?.1.as_ref()));
        let whole = command.iter().map(Path::new).chain(values).map(|word| around.cwd.join(word));
        let mut named =
            BTreeSet::from_iter(paths_in(&line, &mut vec![around.cwd.clone()], |_| true));
        named.extend(whole);

        let program = command.first().map(|program| around.cwd.join(program));
        let (mut sources, mut data) = (Vec::new(), BTreeSet::new());
        for path in named.into_iter().filter(|path| !is_of_the_machine(path)) {
            // Programs often write JSON, and seldom the other kinds of settings.
            let is_config = is_settings(&path) && !is_json(&path);
            let is_source = is_code(&path) || is_config;
            if path.is_file() && (is_source || program.as_ref() == Some(&path)) {
                let (code, settings) = self.closure(path, around);
                sources.push(code.clone());
                data.extend(settings.iter().cloned());
            } else if path.is_file() || is_config {
                data.insert(path);
            }
        }
        Inputs { sources, data: data.iter().map(|path| (read(path), Stamp::of(path))).collect() }
    }

    fn closure(
        &mut self,
        script: PathBuf,
        around: &Surroundings,
    ) -> &(Rc<FileSet>, BTreeSet<PathBuf>) {
        let key = (script.clone(), around.clone());
        if self.0.get(&key).is_some_and(|(code, _)| !code.files.iter().all(Read::is_current)) {
            self.0.remove(&key);
        }
        self.0.entry(key).or_insert_with(|| {
            let Mentions { mut code, mut settings } = Mentions::of(&script, around);
            code.extend(settings.take(&script));
            let is_text = is_code(&script) || is_settings(&script);
            (FileSet::new(code.iter().map(|path| read(path)).collect(), is_text).into(), settings)
        })
    }
}

/// Paths are kept relative where they can be, so that a project may be moved.
fn read(path: &Path) -> Read {
    let here = std::env::current_dir().unwrap_or_default();
    let path = path.strip_prefix(here).or(path.strip_prefix(".")).unwrap_or(path);
    Read::now(Source::File(path.into()))
}

fn path_of(read: &Read) -> &Path {
    if let Source::File(path) = &read.source { path } else { Path::new("") }
}

/// The first file that now holds something else. One that is gone was cleaned up, not edited.
pub fn changed_file(set: &FileSet) -> Option<PathBuf> {
    let has_changed = |read: &&Read| path_of(read).exists() && !read.is_current();
    set.files.iter().find(has_changed).map(|read| path_of(read).into())
}
