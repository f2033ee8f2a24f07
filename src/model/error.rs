//! The one error type: data for scripts, a sentence for people.

use std::any::Any;
use std::fmt::{self, Display};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::exit;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Type,
    Value,
    Index,
    NotFound,
    Usage,
    Compile,
    Device,
    Timeout,
    Io,
    /// Raised by the user's own code.
    Script,
    Interrupted,
}

impl Kind {
    /// The `kind` field that scripts see.
    pub fn name(self) -> &'static str {
        match self {
            Self::Type => "type",
            Self::Value => "value",
            Self::Index => "index",
            Self::NotFound => "not_found",
            Self::Usage => "usage",
            Self::Compile => "compile",
            Self::Device => "device",
            Self::Timeout => "timeout",
            Self::Io => "io",
            Self::Script => "script",
            Self::Interrupted => "interrupted",
        }
    }
}

/// An access that the `cpu` device caught, `offset` bytes from the start of the memory it missed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Overrun {
    Buffer { address: u64, offset: i64 },
    DynamicShared { offset: i64 },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Error {
    pub kind: Kind,
    pub message: String,
    /// `file:line` in the user's script or spec.
    pub location: Option<String>,
    pub exit_code: u8,
    /// The device cannot take this configuration, so a sweep skips the state and does not fail.
    pub unsupported: bool,
    /// The cause of a lost worker may lie outside the program: it was killed, or timed out.
    pub may_pass: bool,
    pub overrun: Option<Box<Overrun>>,
    /// For a wrong answer, which of its state's expectations it missed, from 0.
    pub expectation: Option<u32>,
    /// For the layer that raised it: the very value that a script threw, or the driver's code.
    #[serde(skip)]
    pub cause: Option<Arc<dyn Any + Send + Sync>>,
}

impl Error {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            location: None,
            exit_code: exit::FAILURE,
            unsupported: false,
            may_pass: false,
            overrun: None,
            expectation: None,
            cause: None,
        }
    }

    /// Reads "cannot `action`: `cause`".
    pub fn io(action: impl Display, cause: impl Display) -> Self {
        Self::new(Kind::Io, format!("cannot {action}: {cause}"))
    }

    /// Puts `what` before the message.
    pub fn context(mut self, what: impl Display) -> Self {
        self.message = format!("{what}: {}", self.message);
        self
    }

    pub fn exit_with(mut self, code: u8) -> Self {
        self.exit_code = code;
        self
    }

    pub fn bad_input(self) -> Self {
        self.exit_with(exit::BAD_INPUT)
    }

    pub fn unsupported(mut self) -> Self {
        self.unsupported = true;
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.location {
            Some(location) => write!(f, "{location}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {}

/// `error!(Value, "...", args)` builds an [`Error`] of that kind.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::model::Error::new($crate::model::Kind::$kind, format!($($message)+))
    };
}

/// Returns an [`error!`] from the enclosing function.
macro_rules! bail {
    ($($error:tt)+) => {
        return Err(error!($($error)+).into())
    };
}

/// A line on stderr. Unlike `eprintln!`, it does not panic when the pipe is closed.
macro_rules! notice {
    ($($message:tt)+) => {{
        let line = format!("moonwarp: {}\n", format_args!($($message)+));
        let line = $crate::model::text::for_terminal(&line);
        let _ = std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes());
    }};
}
