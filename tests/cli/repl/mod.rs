//! The REPL.

mod piped;
mod terminal;
