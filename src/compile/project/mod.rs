//! What the project around a kernel's file says of how to compile it.

mod database;
mod repository;

use std::collections::HashSet;
use std::sync::{LazyLock, Mutex};

pub use database::build_settings;
pub use repository::Repository;

/// What moonwarp took that the user did not name is said, but a sweep would say it for each state.
pub fn say_once(text: String) {
    static SAID: LazyLock<Mutex<HashSet<String>>> = LazyLock::new(Mutex::default);
    if SAID.lock().unwrap().insert(text.clone()) {
        notice!("{text}");
    }
}

/// From the working directory, if it is in there.
pub fn shown(path: &std::path::Path) -> std::path::PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path).into()
}
