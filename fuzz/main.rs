//! Coverage-guided fuzzing of moonwarp's own parsers; see `fuzz/run`.

#![no_main]
#![cfg_attr(not(feature = "libfuzzer-sys"), allow(dead_code, reason = "only libFuzzer calls it"))]

mod axis;
mod compiled;
mod journal;
mod launch;
mod name;
mod reports;
mod runs;
mod source;

use std::path::PathBuf;
use std::sync::LazyLock;

#[cfg(feature = "libfuzzer-sys")]
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| check(bytes));

/// Panics if `bytes` break a property of the chosen target.
fn check(bytes: &[u8]) {
    static TARGET: LazyLock<String> = LazyLock::new(|| std::env::var("FUZZ_TARGET").unwrap());
    match TARGET.as_str() {
        "name" => name::check(String::from_utf8_lossy(bytes).trim_end_matches('\n')),
        "axis" => axis::check(&String::from_utf8_lossy(bytes)),
        "source" => source::check(bytes),
        "journal" => journal::check(bytes),
        "compiled" => compiled::check(bytes),
        "runs" => runs::check(bytes),
        "reports" => reports::check(bytes),
        "launch" => launch::check(&String::from_utf8_lossy(bytes)),
        other => panic!("no target is called {other}"),
    }
}

/// A path in a folder of this process's own, which `fuzz/run` removes.
fn scratch(name: &str) -> PathBuf {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| tempfile::tempdir().unwrap().keep());
    FOLDER.join(name)
}

fn written(name: &str, bytes: &[u8]) -> PathBuf {
    let path = scratch(name);
    std::fs::write(&path, bytes).unwrap();
    path
}
