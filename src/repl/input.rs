//! What the REPL reads at a time.

/// One whole piece of typed text, and the number of its first line.
pub struct Input {
    pub text: Vec<u8>,
    pub line: usize,
}
