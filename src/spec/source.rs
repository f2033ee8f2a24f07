//! A spec's text, and places in it.

use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use encoding_rs_io::DecodeReaderBytes;

use crate::model::{Error, Kind, Result};

const MAX_BYTES: u64 = 16 << 20;

pub struct Source {
    path: PathBuf,
    pub text: String,
    line_starts: Vec<usize>,
}

impl Source {
    pub fn new(path: &Path, text: &str) -> Rc<Self> {
        let text = text.trim_start_matches('\u{feff}').to_owned();
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1));
        Rc::new(Self { path: path.into(), line_starts: line_starts.collect(), text })
    }

    pub fn read(path: &Path) -> Result<Rc<Self>> {
        let (name, mut bytes) = (path.display(), Vec::new());
        std::fs::File::open(path)
            .and_then(|file| {
                DecodeReaderBytes::new(file).take(MAX_BYTES + 1).read_to_end(&mut bytes)
            })
            .map_err(|cause| Error::io(format!("read {name}"), cause))?;
        if bytes.len() as u64 > MAX_BYTES {
            bail!(Value, "{name} is above 16 MiB, the limit for a spec; put data in .npy files");
        }
        let text = str::from_utf8(&bytes).map_err(|cause| {
            let line = bytes[..cause.valid_up_to()].split(|&byte| byte == b'\n').count();
            error!(Value, "{name}:{line}: this is not UTF-8, which TOML needs; save it as UTF-8")
        })?;
        Ok(Self::new(path, text))
    }

    /// The number of the line that holds `offset`, from 1.
    fn line_at(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset)
    }

    /// Adds the line that the error blames, with its span marked.
    pub fn quote(&self, mut error: Error) -> Error {
        let cause = error.cause.take();
        let Some(span) = cause.as_ref().and_then(|cause| cause.downcast_ref::<Range<usize>>())
        else {
            return Error { cause, ..error };
        };
        let number = self.line_at(span.start);
        let start = self.line_starts[number - 1];
        let line = self.text[start..].lines().next().unwrap_or_default();
        let marked =
            line.floor_char_boundary(span.start - start)..line.ceil_char_boundary(span.end - start);
        let snippet = Snippet::source(line).line_start(number);
        let snippet = snippet.annotation(AnnotationKind::Primary.span(marked));
        let drawn = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]);
        error.message += &format!("\n{drawn}");
        error
    }
}

#[derive(Clone)]
pub struct Location {
    pub source: Rc<Source>,
    pub span: Range<usize>,
}

impl Location {
    /// Gives the error this place, unless it has a nearer one.
    pub fn blame(&self, mut error: Error) -> Error {
        if error.location.is_none() && error.kind != Kind::Interrupted {
            let (file, line) = (self.source.path.display(), self.source.line_at(self.span.start));
            error.location = Some(format!("{file}:{line}"));
            error.cause.get_or_insert_with(|| Arc::new(self.span.clone()));
        }
        error
    }

    pub fn blaming<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        work().map_err(|error| self.blame(error))
    }

    /// Finds `path` relative to the spec.
    pub fn beside(&self, path: impl AsRef<Path>) -> PathBuf {
        self.source.path.parent().unwrap_or(Path::new("")).join(path)
    }
}
