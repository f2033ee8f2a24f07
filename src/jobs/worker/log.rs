//! One stream of one worker, on its way to the console and to its file.

use std::fs::{File, OpenOptions};
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::pty::{Winsize, openpty};
use nix::sys::termios::{SetArg, cfmakeraw, tcgetattr, tcsetattr};

use super::console::{Console, Speaker, Stream};
use crate::child;
use crate::model::{Error, Result};
use crate::os::output_file;

/// A longer line is passed on in pieces, so another worker's may come between them.
const LONGEST_WHOLE_LINE: usize = 1 << 20;
/// A longer line is not searched for metrics.
const LONGEST_SCANNED_LINE: usize = 1 << 16;
/// How long a line that may be a prompt waits for its end.
const PROMPT_DELAY: Duration = Duration::from_millis(50);
/// How Python, Rust and C++ begin to tell of an error that nothing caught.
const COMPLAINTS: [&str; 3] =
    ["Traceback (most recent call last)", "panicked at", "terminate called"];
/// Errors that come within this time of the first are one chain.
const CHAIN: Duration = Duration::from_secs(2);
const TAIL_BYTES: usize = 4096;
const TAIL_LINES: usize = 20;
/// The most that a pipe can hold, unless root has raised the limit.
pub const FULL_PIPE: usize = 1 << 20;

/// A pipe whose reading end never blocks.
pub fn pipe() -> Result<(PipeReader, OwnedFd)> {
    let open = || -> io::Result<_> {
        let (reader, writer) = io::pipe()?;
        fcntl(&reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok((reader, writer.into()))
    };
    open().map_err(|cause| Error::io("make a pipe for a child's output", cause))
}

/// As `pipe`, but the writer sees a terminal, which passes its bytes unchanged.
fn terminal() -> Result<(PipeReader, OwnedFd)> {
    let open = || -> nix::Result<_> {
        let pty = openpty(None, None)?;
        let mut mode = tcgetattr(&pty.slave)?;
        cfmakeraw(&mut mode);
        tcsetattr(&pty.slave, SetArg::TCSANOW, &mode)?;
        fcntl(&pty.master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        for end in [&pty.master, &pty.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        }
        Ok((pty.master.into(), pty.slave))
    };
    open().map_err(|cause| Error::io("make a terminal for a worker", cause))
}

fn copy_size(from: Stream, to: BorrowedFd<'_>) {
    let mut size = Winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: both calls take a pointer to a `Winsize`, which outlives them.
    unsafe {
        if libc::ioctl(1 + from as i32, libc::TIOCGWINSZ, &mut size) == 0 {
            libc::ioctl(to.as_raw_fd(), libc::TIOCSWINSZ, &size);
        }
    }
}

pub struct Log {
    /// The worker's output, or `None` once that has ended.
    pipe: Option<PipeReader>,
    speaker: Speaker,
    pub is_shown: bool,
    /// The worker reads the terminal, so its prompts must appear though they end no line.
    pub is_prompting: bool,
    is_terminal: bool,
    /// The start of a line has been shown, so its rest is not held back.
    is_line_begun: bool,
    is_redrawing: bool,
    unfinished: Vec<u8>,
    file: Option<(PathBuf, File)>,
    /// The start of the line that is being scanned, if lines are wanted.
    pub scanned: Option<Vec<u8>>,
    /// By `child::awake_time`.
    pub last_heard: Option<Duration>,
    /// When it last began to tell of an error, by `child::monotonic`.
    pub complained_at: Option<Duration>,
    tail: Vec<u8>,
    awaited: Option<String>,
    pub has_printed_awaited: bool,
}

impl Log {
    /// Returns the end that the worker writes to. `awaited` is a text to look out for.
    pub fn open(
        speaker: Speaker,
        file: Option<PathBuf>,
        awaited: Option<String>,
        is_terminal: bool,
    ) -> Result<(Self, OwnedFd)> {
        let (reader, writer) = if is_terminal { terminal() } else { pipe() }?;
        if is_terminal {
            copy_size(speaker.stream, reader.as_fd());
        }
        let log = Self {
            pipe: Some(reader),
            speaker,
            is_shown: true,
            is_prompting: false,
            is_terminal,
            is_line_begun: false,
            scanned: None,
            last_heard: None,
            complained_at: None,
            is_redrawing: false,
            unfinished: Vec::new(),
            file: file.map(|path| append_to(&path).map(|file| (path, file))).transpose()?,
            tail: Vec::new(),
            awaited,
            has_printed_awaited: false,
        };
        Ok((log, writer))
    }

    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        self.pipe.as_ref().map(AsFd::as_fd)
    }

    /// Passes on one read's worth, and returns its length. `scan` gets each line, if lines are wanted.
    pub fn pump(
        &mut self,
        console: &mut Console,
        buffer: &mut [u8],
        scan: &mut dyn FnMut(&[u8]),
    ) -> usize {
        let count = match self.pipe.as_mut().map(|pipe| pipe.read(buffer)) {
            Some(Ok(count @ 1..)) => count,
            Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => return 0,
            _ => {
                self.close(console);
                return 0;
            }
        };
        let bytes = &buffer[..count];
        self.save(bytes, console);
        self.remember(bytes);
        self.scan(bytes, scan);
        if let Some(pipe) = self.pipe.as_ref().filter(|_| self.is_terminal) {
            copy_size(self.speaker.stream, pipe.as_fd());
        }
        if self.is_shown {
            self.show(bytes, console);
            // With no file to fill, the worker gets the SIGPIPE that it would get without us.
            // But Ctrl-C ends a `tee` too, and that must not cut the worker's grace period short.
            let is_unread = console.is_closed(self.speaker.stream) && self.file.is_none();
            if is_unread && !console.is_hurried {
                self.pipe = None;
            }
        }
        count
    }

    /// Passes on what is left, once the worker has gone.
    pub fn finish(
        &mut self,
        console: &mut Console,
        buffer: &mut [u8],
        scan: &mut dyn FnMut(&[u8]),
    ) {
        // The limit is for a pipe that was handed to a process that is not ours.
        let mut drained = 0;
        while let (..=FULL_PIPE, count @ 1..) = (drained, self.pump(console, buffer, scan)) {
            drained += count;
        }
        self.scan(b"\n", scan);
        self.close(console);
    }

    fn close(&mut self, console: &mut Console) {
        self.pipe = None;
        console.write(&self.speaker, &[&std::mem::take(&mut self.unfinished)]);
        console.end_line(&self.speaker);
    }

    fn save(&mut self, bytes: &[u8], console: &mut Console) {
        if let Some((path, file)) = &mut self.file
            && let Err(cause) = file.write_all(bytes)
        {
            console.notice(&format!("cannot write {}, so it ends here: {cause}", path.display()));
            self.file = None;
        }
    }

    fn scan(&mut self, bytes: &[u8], scan: &mut dyn FnMut(&[u8])) {
        let Some(line) = &mut self.scanned else { return };
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            line.extend(piece.iter().take(LONGEST_SCANNED_LINE - line.len()));
            if matches!(piece.last(), Some(b'\n' | b'\r')) {
                if let [text @ .., b'\n' | b'\r'] = &line[..] {
                    scan(text);
                }
                line.clear();
            }
        }
    }

    fn remember(&mut self, bytes: &[u8]) {
        self.last_heard = Some(child::awake_time());
        let has = |words: &&str| memchr::memmem::find(bytes, words.as_bytes()).is_some();
        if self.speaker.stream == Stream::Err && COMPLAINTS.iter().any(has) {
            let now = child::monotonic();
            self.complained_at = self.complained_at.filter(|at| now - *at < CHAIN).or(Some(now));
        }
        if let Some(text) = &self.awaited {
            // The text may have begun in an earlier read.
            self.tail.extend_from_slice(bytes);
            self.has_printed_awaited = memchr::memmem::find(&self.tail, text.as_bytes()).is_some();
        } else {
            self.tail.extend_from_slice(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        }
        let kept = TAIL_BYTES.max(self.awaited.as_ref().map_or(0, String::len));
        self.tail.drain(..self.tail.len().saturating_sub(kept));
        self.awaited.take_if(|_| self.has_printed_awaited);
    }

    fn show(&mut self, bytes: &[u8], console: &mut Console) {
        let last_end = memchr::memrchr2(b'\n', b'\r', bytes);
        self.is_redrawing = last_end.map_or(self.is_redrawing, |at| bytes[at] == b'\r');
        let is_watched = self.is_redrawing && console.is_terminal(self.speaker.stream);
        let is_too_long =
            last_end.is_none() && self.unfinished.len() + bytes.len() > LONGEST_WHOLE_LINE;
        let shown = match last_end {
            _ if self.is_terminal || is_watched || is_too_long => bytes.len(),
            None if self.is_line_begun => bytes.len(),
            Some(at) => at + 1,
            None => return self.unfinished.extend_from_slice(bytes),
        };
        console.write(&self.speaker, &[&self.unfinished, &bytes[..shown]]);
        self.unfinished.clear();
        self.unfinished.extend_from_slice(&bytes[shown..]);
        self.is_line_begun &= last_end.is_none();
    }

    /// When what is held back is to be shown as a prompt.
    pub fn prompt_due(&self) -> Option<Duration> {
        let since = self.last_heard.filter(|_| self.is_prompting && !self.unfinished.is_empty());
        since.map(|since| since + PROMPT_DELAY)
    }

    pub fn show_prompt(&mut self, console: &mut Console) {
        console.write(&self.speaker, &[&std::mem::take(&mut self.unfinished)]);
        self.is_line_begun = true;
    }

    /// The last lines, each as a terminal would have left it.
    pub fn last_lines(&self) -> Vec<String> {
        last_lines(&String::from_utf8_lossy(&self.tail))
    }
}

pub fn last_lines(text: &str) -> Vec<String> {
    let lines = text.lines().filter_map(|line| line.rsplit('\r').find(|part| !part.is_empty()));
    let mut lines: Vec<_> = lines.rev().take(TAIL_LINES).map(String::from).collect();
    lines.reverse();
    lines
}

/// Appends, so that resuming a sweep loses no log.
pub fn append_to(path: &Path) -> Result<File> {
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    folder
        .and_then(|()| OpenOptions::new().create(true).append(true).open(path))
        .map_err(|cause| output_file::unwritable(path, cause).bad_input())
}
