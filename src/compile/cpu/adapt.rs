//! Rewrites the CUDA syntax that no macro can turn into C++.

use regex::Regex;

/// Keeps every line at its number.
pub fn adapt(source: &str) -> String {
    let dynamic_shared =
        Regex::new(r"\bextern(\s[^;(){}]*?)__shared__([^;]*?)(\w+)(\s*\[\s*\][^;]*);")
            .expect("the pattern is valid");
    dynamic_shared.replace_all(source, "$1$2(&$3)$4 = moonwarp::DynamicShared{};").into_owned()
}
