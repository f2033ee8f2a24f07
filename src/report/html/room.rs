//! Keeping a page small enough to open, whatever the sweep.

use crate::results::wording::clipped;

/// What one section may draw, so that the page stays small enough to open whatever the sweep.
#[derive(Clone, Copy)]
pub struct Room {
    pub rows: usize,
    pub marks: usize,
}

const MAX_LABEL_CHARACTERS: usize = 200;

pub fn label(text: &str) -> String {
    clipped(text, MAX_LABEL_CHARACTERS)
}

/// At most `most` of `items`, evenly spaced from the first to the last.
pub fn spread<T>(items: Vec<T>, most: usize) -> Vec<T> {
    let (last, steps) = (items.len().saturating_sub(1), most.saturating_sub(1));
    let is_kept = |at: usize| at == 0 || at * steps / last != (at - 1) * steps / last;
    items.into_iter().enumerate().filter(|(at, _)| is_kept(*at)).map(|(_, item)| item).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spreading_keeps_both_ends() {
        assert_eq!(spread((0..=100).collect(), 5), [0, 25, 50, 75, 100]);
        assert_eq!(spread(vec![1, 2, 3], 5), [1, 2, 3]);
        assert_eq!(spread(vec![1, 2, 3], 1), [1]);
    }
}
