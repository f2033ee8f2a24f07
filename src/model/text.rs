//! Text that comes from users, or from other programs.

/// With spaces for its control characters, so that it cannot end a line or drive a terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// With its lines and tabs, and with other control characters spelt out.
pub fn for_terminal(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        match character.is_control() && !matches!(character, '\n' | '\t') {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown
}
