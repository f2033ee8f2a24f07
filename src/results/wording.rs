//! Pieces of the sentences that tables, comparisons and pages share.

use std::fmt::Display;

use crate::model::space::Point;

const MAX_LISTED: usize = 8;

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Cuts text that would swamp what is around it.
pub fn clipped(text: &str, most: usize) -> String {
    text.char_indices().nth(most).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]))
}

/// `copy [N=8]`, or with no axes `copy`.
pub fn at_point(subject: &str, point: &Point) -> String {
    if point.0.is_empty() { subject.into() } else { format!("{subject} [{point}]") }
}

/// Whether a state's answer was checked, and how near it came to failing.
pub fn check_cell(is_checked: bool, max_error: Option<f64>) -> String {
    match max_error {
        _ if !is_checked => "unchecked".into(),
        None => "ok".into(),
        Some(0.0) => "exact".into(),
        Some(share) => format!("ok, {:.0}% of tol", (100.0 * share).ceil()),
    }
}

/// `a, b, c and 5 more`
pub fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(MAX_LISTED).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// For a phrase of our own, in ASCII.
pub fn capitalized(phrase: &str) -> String {
    phrase[..1].to_uppercase() + &phrase[1..]
}
