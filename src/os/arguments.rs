//! This process's command line. A script's arguments may be secrets, so they are kept apart.

use std::ffi::OsString;

use super::reads;

/// Starts the word that stands for a script's arguments.
const DIGEST: &str = "digest:";

/// The words up to `--`, and the script's arguments after it.
pub fn split() -> (Vec<OsString>, Vec<OsString>) {
    let mut words = std::env::args_os();
    (words.by_ref().take_while(|word| word != "--").collect(), words.collect())
}

/// A command line as it may be stored or shown: with a digest in place of the script's arguments.
pub fn concealed(mut words: Vec<String>) -> Vec<String> {
    let start = words.iter().position(|word| word == "--").map_or(words.len(), |at| at + 1);
    match &words[start..] {
        [] => {}
        [only] if only.starts_with(DIGEST) => {}
        arguments => {
            let digest = reads::digest(arguments.join("\0").as_bytes());
            words.splice(start.., [format!("{DIGEST}{digest}")]);
        }
    }
    words
}
