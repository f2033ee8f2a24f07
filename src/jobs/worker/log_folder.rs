//! The folder of a job's logs, which belongs to one sweep.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::model::Result;
use crate::os::output_file;

/// The file that names the folder's sweep. All nodes and shards of a sweep can so share the folder.
const MARK: &str = ".sweep";

#[derive(Default)]
pub struct LogFolders(HashMap<(PathBuf, String), PathBuf>);

impl LogFolders {
    /// `log_dir/name`, or the first of `name.2` and so on that no other sweep has. Also says whether
    /// that is news to the user.
    pub fn of(&mut self, log_dir: &Path, name: &str, sweep: &str) -> Result<(PathBuf, bool)> {
        let key = (log_dir.join(name), sweep.to_owned());
        if let Some(known) = self.0.get(&key) {
            return Ok((known.clone(), false));
        }
        for number in 1.. {
            let folder =
                if number == 1 { key.0.clone() } else { log_dir.join(format!("{name}.{number}")) };
            let is_ours = take(log_dir, &folder, sweep);
            if is_ours.map_err(|cause| output_file::unwritable(&folder, cause).bad_input())? {
                self.0.insert(key, folder.clone());
                return Ok((folder, number > 1));
            }
        }
        unreachable!("the numbers do not end")
    }
}

fn take(log_dir: &Path, folder: &Path, sweep: &str) -> io::Result<bool> {
    // A program's name is the default for its job's, so the program itself may be in the way.
    if folder.is_file() {
        return Ok(false);
    }
    std::fs::create_dir_all(folder)?;
    if std::fs::read_dir(folder)?.next().is_none() {
        let mut mark = tempfile::NamedTempFile::new_in(log_dir)?;
        mark.write_all(sweep.as_bytes())?;
        // If another was quicker, its mark stands.
        _ = mark.persist_noclobber(folder.join(MARK));
    }
    Ok(std::fs::read(folder.join(MARK)).is_ok_and(|mark| mark == sweep.as_bytes()))
}

/// Different texts give different names, and none leads out of its folder.
pub fn file_name(text: &str) -> String {
    let name = text.replace('%', "%25").replace('/', "%2F");
    name.strip_prefix('.').map_or(name.clone(), |rest| format!("%2E{rest}"))
}
