//! "Did you mean" for misspelt names.

use super::Error;

const MAX_LISTED: usize = 24;

/// The known name that `name` is most likely a misspelling of.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // The distance takes quadratic time and memory, and no name is this long.
    let name = format!("{name:.200}").to_lowercase();
    let likeness = |other: &str| {
        let other = other.to_lowercase();
        strsim::normalized_damerau_levenshtein(&name, &other)
            .max(strsim::jaro_winkler(&name, &other) - 0.3)
    };
    known
        .into_iter()
        .map(|other| (likeness(other), other))
        .filter(|(likeness, _)| *likeness >= 0.5)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, other)| other)
}

/// A `value` error for a `what` (a key, an axis, …) called `name` that is not among `known`.
pub fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
    let known: Vec<&str> = known.into_iter().collect();
    let advice = match nearest(name, known.iter().copied()) {
        Some(other) => format!("did you mean '{other}'?"),
        None if known.is_empty() => "there are none".into(),
        None if known.len() > MAX_LISTED => {
            format!("expected one of {}, …", known[..MAX_LISTED].join(", "))
        }
        None => format!("expected one of {}", known.join(", ")),
    };
    error!(Value, "unknown {what} '{name}'; {advice}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_only_near_names() {
        let known = ["grid", "block", "shared", "defines"];
        assert_eq!(nearest("gird", known), Some("grid"));
        assert_eq!(nearest("Blocks", known), Some("block"));
        assert_eq!(nearest("shared_memory", known), Some("shared"));
        assert_eq!(nearest("zebra", known), None);
    }
}
