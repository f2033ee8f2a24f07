//! What an output held before this run. It stays on disk until the run is known to be whole, so
//! that one which is cut short, or only verifies, does not cost finished times.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use crate::os::{hidden, output_file};

/// Where `--jsonbin` puts samples, after the output's name.
const SAMPLE_FOLDERS: [&str; 2] = ["-bin", "-freqs-bin"];

/// The copy, and then the folders and files of its samples.
pub struct Earlier(Vec<PathBuf>);

impl Earlier {
    /// Keeps `output` under a second name.
    pub fn set_aside(output: &Path, has_samples: bool) -> io::Result<Option<Self>> {
        let target = output_file::target(output);
        let copy = target.with_added_extension("moonwarp-earlier");
        // If there is a copy, no run has been whole since it was made, and it is the better file.
        let is_new = !copy.exists();
        if is_new && !target.metadata().is_ok_and(|found| found.len() > 0) {
            return Ok(None);
        } else if is_new {
            fs::hard_link(&target, &copy).or_else(|_| fs::copy(&target, &copy).map(drop))?;
        }
        let mut paths = vec![copy.clone()];
        for ending in SAMPLE_FOLDERS.iter().filter(|_| has_samples) {
            let [from, to]: [PathBuf; 2] = [output, &copy]
                .map(|it| [it.as_os_str(), ending.as_ref()].join("".as_ref()).into());
            for sample in samples_in(&from).filter(|_| is_new) {
                fs::create_dir_all(&to)?;
                fs::rename(&sample, to.join(sample.file_name().unwrap_or_default()))?;
            }
            paths.extend(samples_in(&to).chain([to.clone()]));
        }
        Ok(Some(Self(paths)))
    }

    /// Whether it is left on disk, should the process exit now.
    pub fn stays(&self, stays: bool) {
        let set = if stays { hidden::keep_at_exit } else { hidden::remove_at_exit };
        self.0.iter().for_each(|path| set(path));
    }

    pub fn keep(self) {
        self.stays(true);
        notice!("the earlier results are kept in {} until a run finishes", self.0[0].display());
    }
}

fn samples_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_sample = |path: &PathBuf| {
        let stem = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".bin"));
        stem.is_some_and(|stem| stem.parse::<usize>().is_ok())
    };
    fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).filter(is_sample)
}
