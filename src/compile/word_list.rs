//! Lists of names, written as one string.

/// Whether `word` is among the words of `list`, where one that ends in `*` is a prefix.
pub fn lists(list: &str, word: &str) -> bool {
    let matches =
        |each: &str| each.strip_suffix('*').map_or(each == word, |start| word.starts_with(start));
    list.split_whitespace().any(matches)
}
