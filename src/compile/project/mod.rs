//! What the project around a kernel's file says of how to compile it.

mod database;
mod repository;

use std::collections::HashSet;
use std::sync::{LazyLock, Mutex};

pub use database::build_settings;
pub use database::databases;
pub use repository::Repository;

/// Tells the user of a setting that moonwarp found by itself, once and not for each state.
pub fn say_once(text: String) {
    static SAID: LazyLock<Mutex<HashSet<String>>> = LazyLock::new(Mutex::default);
    if SAID.lock().unwrap().insert(text.clone()) {
        notice!("{text}");
    }
}

/// `path` relative to the working directory, if it is in there.
pub fn shown(path: &std::path::Path) -> std::path::PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path).into()
}
