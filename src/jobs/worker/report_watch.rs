//! Learning at once that a worker has written to its report, so that the timer gets the right time.

use std::collections::HashMap;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};

pub struct ReportWatch {
    inotify: Inotify,
    runs: HashMap<WatchDescriptor, usize>,
}

impl ReportWatch {
    pub fn new() -> nix::Result<Self> {
        let inotify = Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK)?;
        Ok(Self { inotify, runs: HashMap::new() })
    }

    pub fn fd(&self) -> BorrowedFd<'_> {
        self.inotify.as_fd()
    }

    /// The watch ends when the folder is removed.
    pub fn add(&mut self, folder: &Path, run: usize) -> nix::Result<()> {
        self.inotify
            .add_watch(folder, AddWatchFlags::IN_MODIFY)
            .map(|it| _ = self.runs.insert(it, run))
    }

    /// The run and the rank of each report that has grown.
    pub fn take_news(&mut self) -> Vec<(usize, usize)> {
        let mut news = Vec::new();
        for event in self.inotify.read_events().unwrap_or_default() {
            if event.mask.contains(AddWatchFlags::IN_IGNORED) {
                self.runs.remove(&event.wd);
            }
            let rank = event.name.and_then(|name| name.to_str()?.parse::<usize>().ok());
            news.extend(self.runs.get(&event.wd).copied().zip(rank));
        }
        news
    }
}
