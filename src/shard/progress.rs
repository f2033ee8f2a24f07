//! What a leader shows while its followers measure: their output, and one bar for all of them.

use indicatif::{ProgressBar, ProgressStyle};

use super::delegation::Delegation;
use super::folder::Folder;
use crate::jobs::{Relay, Tail};
use crate::store::journal::Journal;

pub struct ShardProgress {
    bar: ProgressBar,
    /// Each shard's output and journal.
    shards: Vec<(Relay, Tail)>,
}

impl ShardProgress {
    pub fn new(folder: &Folder, call: &Delegation<'_>) -> Self {
        let style = ProgressStyle::with_template("{bar:24} {pos}/{len}, {eta} left  {wide_msg}");
        let bar = if call.config.outputs.quiet {
            ProgressBar::hidden()
        } else {
            ProgressBar::new(call.visits)
        };
        let shards = (0..folder.count).map(|index| folder.stem(index)).map(|stem| {
            let journal = Journal::path_beside(&stem.with_extension("json"));
            (Relay::new(&stem, String::new()), Tail::new(journal))
        });
        Self {
            bar: bar.with_style(style.expect("the template is valid")),
            shards: shards.collect(),
        }
    }

    pub fn has_bar(&self) -> bool {
        !self.bar.is_hidden()
    }

    pub fn set_message(&self, message: String) {
        self.bar.set_message(message);
    }

    /// Reads what is new of these shards, each with whether it has ended.
    pub fn update(&mut self, shards: &[(usize, bool)]) {
        let Self { bar, shards: all } = self;
        bar.suspend(|| shards.iter().for_each(|&(index, is_end)| all[index].0.pass_on(is_end)));
        for &(index, _) in shards.iter().filter(|_| !bar.is_hidden()) {
            all[index].1.read(false, |lines| {
                bar.inc(memchr::memmem::find_iter(lines, b"{\"measurement\":").count() as u64);
            });
        }
        bar.set_length(bar.length().unwrap_or(0).max(bar.position()));
    }
}

impl Drop for ShardProgress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
