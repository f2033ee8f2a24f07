//! The host's stdout and stderr, shared by many workers without mixing their lines.

use std::io::{IsTerminal, stderr, stdout};
use std::os::fd::{AsFd, BorrowedFd};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::stat::fstat;
use nix::unistd::write;

use crate::model::text::for_terminal;
use crate::os::interrupt;

/// How long a stalled reader may hold up a plan that is being stopped.
const PATIENCE_MS: u16 = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

/// Who is writing, and what goes before each of their lines.
pub struct Speaker {
    pub id: u64,
    pub stream: Stream,
    pub prefix: Vec<u8>,
}

/// A line that has been begun and not ended.
#[derive(Clone, Copy)]
struct OpenLine {
    speaker: u64,
    /// After a `\r`, the speaker writes over the line from its start.
    rewound: bool,
}

#[derive(Default)]
struct Sink {
    unsent: Vec<u8>,
    is_terminal: bool,
    error: Option<Errno>,
}

#[derive(Default)]
pub struct Console {
    sinks: [Sink; 2],
    /// Each stream's open line. Both use the first if they lead to the same place.
    open: [Option<OpenLine>; 2],
    is_one_place: bool,
    /// Once this is set, output is dropped if nobody reads it.
    pub is_hurried: bool,
}

impl Console {
    pub fn new() -> Self {
        let place = |fd: BorrowedFd<'_>| fstat(fd).ok().map(|file| (file.st_dev, file.st_ino));
        let sink = |is_terminal| Sink { is_terminal, ..Sink::default() };
        Self {
            sinks: [stdout().is_terminal(), stderr().is_terminal()].map(sink),
            is_one_place: place(stdout().as_fd()) == place(stderr().as_fd()),
            ..Self::default()
        }
    }

    pub fn is_terminal(&self, stream: Stream) -> bool {
        self.sinks[stream as usize].is_terminal
    }

    /// Whether the stream is a pipe whose reader has gone.
    pub fn is_closed(&self, stream: Stream) -> bool {
        self.sinks[stream as usize].error == Some(Errno::EPIPE)
    }

    /// Writes `parts` in turn. If they do not end their last line, the speaker may go on with it.
    pub fn write(&mut self, speaker: &Speaker, parts: &[&[u8]]) {
        let open = &mut self.open[if self.is_one_place { 0 } else { speaker.stream as usize }];
        let unsent = &mut self.sinks[speaker.stream as usize].unsent;
        for mut text in parts.iter().copied().filter(|text| !text.is_empty()) {
            if open.take_if(|line| line.speaker != speaker.id).is_some() {
                unsent.push(b'\n');
            }
            while !text.is_empty() {
                let end = memchr::memchr2(b'\n', b'\r', text).map_or(text.len(), |at| at + 1);
                let piece;
                (piece, text) = text.split_at(end);
                let is_bare_end = matches!(piece, b"\n" | b"\r");
                if open.is_none_or(|line| line.rewound && !is_bare_end) {
                    unsent.extend_from_slice(&speaker.prefix);
                }
                unsent.extend_from_slice(piece);
                let line = OpenLine { speaker: speaker.id, rewound: piece.ends_with(b"\r") };
                *open = (!piece.ends_with(b"\n")).then_some(line);
            }
        }
        self.flush(speaker.stream);
    }

    /// Ends the speaker's line, if it is still open.
    pub fn end_line(&mut self, speaker: &Speaker) {
        if self.open.iter().flatten().any(|line| line.speaker == speaker.id) {
            self.write(speaker, &[b"\n"]);
        }
    }

    pub fn notice(&mut self, message: &str) {
        let host = Speaker { id: u64::MAX, stream: Stream::Err, prefix: Vec::new() };
        self.write(&host, &[b"moonwarp: ", for_terminal(message).as_bytes(), b"\n"]);
    }

    /// Waits for a slow reader, which slows the workers too. An interrupt leaves the rest unsent.
    pub fn flush(&mut self, stream: Stream) {
        let (out, err) = (stdout(), stderr());
        let fd = if stream == Stream::Out { out.as_fd() } else { err.as_fd() };
        let wait_for_room = || poll(&mut [PollFd::new(fd, PollFlags::POLLOUT)], PATIENCE_MS);
        let sink = &mut self.sinks[stream as usize];
        let mut sent = 0;
        while sent < sink.unsent.len() && sink.error.is_none() && interrupt::pending().is_none() {
            let rest = &sink.unsent[sent..];
            let written = match self.is_hurried {
                false => write(fd, rest),
                true => wait_for_room().and_then(|ready| match ready {
                    0 => Err(Errno::ETIMEDOUT),
                    // A pipe that has room takes this much without blocking.
                    _ => write(fd, &rest[..rest.len().min(libc::PIPE_BUF)]),
                }),
            };
            match written {
                Ok(count) => sent += count,
                Err(Errno::EINTR) => {}
                Err(Errno::EAGAIN) => _ = wait_for_room(),
                Err(errno) => sink.error = Some(errno),
            }
        }
        sink.unsent.drain(..if sink.error.is_some() { sink.unsent.len() } else { sent });
    }

    /// Why stdout lost output that somebody wanted, as on a full disk.
    pub fn fault(&self) -> Option<Errno> {
        let is_unwanted =
            |errno: &Errno| matches!(errno, Errno::EPIPE | Errno::EIO | Errno::ETIMEDOUT);
        self.sinks[Stream::Out as usize].error.filter(|errno| !is_unwanted(errno))
    }
}
