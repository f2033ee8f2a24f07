//! Text that comes from users, or from other programs.

/// With spaces for its control characters, so that it cannot end a line or drive a terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
