//! Pieces of the sentences that tables, comparisons and pages share.

use crate::model::space::Point;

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
