//! Following files that processes elsewhere append to.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

const PIECE: u64 = 1 << 20;

pub struct Tail {
    path: PathBuf,
    offset: u64,
}

impl Tail {
    /// The file need not exist yet.
    pub fn new(path: PathBuf) -> Self {
        Self { path, offset: 0 }
    }

    /// Gives `take` the whole lines that are new, several at a time, and at the end all the rest.
    pub fn read(&mut self, is_end: bool, mut take: impl FnMut(&[u8])) {
        // Opened anew each time, which is when a network file system shows what others wrote.
        let Ok(mut file) = File::open(&self.path) else { return };
        let end = file.metadata().map_or(0, |found| found.len());
        let mut piece = Vec::new();
        while self.offset < end && file.seek(SeekFrom::Start(self.offset)).is_ok() {
            piece.clear();
            let _ = (&file).take(PIECE).read_to_end(&mut piece);
            let whole = match memchr::memrchr2(b'\n', b'\r', &piece) {
                Some(at) => at + 1,
                None if is_end || piece.len() as u64 == PIECE => piece.len(),
                None => 0,
            };
            if whole == 0 {
                return;
            }
            self.offset += whole as u64;
            take(&piece[..whole]);
        }
    }
}

/// The files `STEM.out` and `STEM.err`, passed on to our own streams.
pub struct Relay {
    tails: [Tail; 2],
    prefix: String,
}

impl Relay {
    pub fn paths(stem: &Path) -> [PathBuf; 2] {
        ["out", "err"].map(|ending| stem.with_added_extension(ending))
    }

    pub fn new(stem: &Path, prefix: String) -> Self {
        Self { tails: Self::paths(stem).map(Tail::new), prefix }
    }

    pub fn pass_on(&mut self, is_end: bool) {
        let streams: [&mut dyn Write; 2] = [&mut std::io::stdout(), &mut std::io::stderr()];
        for (tail, stream) in self.tails.iter_mut().zip(streams) {
            tail.read(is_end, |lines| {
                let mut text = Vec::new();
                for line in lines.split_inclusive(|&byte| byte == b'\n') {
                    text.extend([self.prefix.as_bytes(), line].concat());
                }
                text.extend((!matches!(text.last(), Some(b'\n' | b'\r'))).then_some(b'\n'));
                // The file keeps all of it, so a reader that has gone loses nothing.
                let _ = stream.write_all(&text).and_then(|()| stream.flush());
            });
        }
    }
}
