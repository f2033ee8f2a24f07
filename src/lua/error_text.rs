//! mlua's errors in moonwarp's words.

use mlua::Value;

use crate::model::{Error, Kind, Result};

/// The chunk name of Lua that ships in the binary. Errors never point into it.
pub const EMBEDDED: &str = "=[moonwarp]";

impl From<Error> for mlua::Error {
    fn from(error: Error) -> Self {
        Self::external(error)
    }
}

impl From<mlua::Error> for Error {
    fn from(error: mlua::Error) -> Self {
        unwrap(&error)
    }
}

pub fn unwrap(error: &mlua::Error) -> Error {
    use mlua::Error::*;
    match error {
        CallbackError { traceback, cause } => {
            let mut error = unwrap(cause);
            // Lua has already put the place into a script's own message.
            if error.location.is_none() && error.kind != Kind::Script {
                error.location = innermost_script_line(traceback);
            }
            error
        }
        BadArgument { to, pos, cause, .. } => {
            let to = to.as_deref().unwrap_or_default();
            let (is_method, function) = to.split_once('.').map_or((false, to), |(_, f)| (true, f));
            if is_method && *pos == 1 {
                return error!(Type, "'{function}' is a method; call it as object:{function}(...)");
            }
            let place = if is_method {
                format!("argument {} of {function}", pos - 1)
            } else {
                format!("argument {pos}")
            };
            unwrap(cause).context(place)
        }
        FromLuaConversionError { from: "string", to, .. } if plain_type_name(to) == "a string" => {
            error!(Value, "expected text in UTF-8, and this string is not")
        }
        FromLuaConversionError { from, to, .. } => {
            error!(Type, "expected {}, got {from}", plain_type_name(to))
        }
        UserDataTypeMismatch => error!(Type, "this is another kind of object than is needed here"),
        UserDataBorrowError | UserDataBorrowMutError | RecursiveMutCallback => {
            error!(Usage, "this object is in use by a call that has not returned")
        }
        SyntaxError { message, .. } => Error::new(Kind::Script, with_advice(message)),
        RuntimeError(message) | MemoryError(message) => {
            let message = message.split("\nstack traceback:").next().unwrap_or_default();
            Error::new(Kind::Script, message)
        }
        other => match other.downcast_ref::<Error>() {
            Some(error) => error.clone(),
            None => Error::new(Kind::Value, other.to_string()),
        },
    }
}

fn with_advice(syntax_error: &str) -> String {
    let near = syntax_error.rsplit_once(" near ").map_or("", |(_, near)| near);
    let byte = near.strip_prefix("'<\\").and_then(|rest| rest.strip_suffix(">'")?.parse().ok());
    let advice = match (near, byte) {
        ("'!'", _) => "; for '!=', Lua has '~=', and for '!', 'not'",
        (_, Some(128u8..)) => "; that is not ASCII: is it a curly quote, or a no-break space?",
        _ => "",
    };
    format!("{syntax_error}{advice}")
}

fn plain_type_name(rust_name: &str) -> &str {
    match rust_name {
        "f64" => "a number",
        "i32" | "i64" | "u32" | "u64" | "usize" => "an integer",
        "String" | "string" | "BorrowedStr" | "&str" | "PathBuf" => "a string",
        "function" => "a function",
        "table" => "a table",
        other => other,
    }
}

/// mlua's own argument errors tell the place only through the traceback, so all are read from it.
fn innermost_script_line(traceback: &str) -> Option<String> {
    let frames = traceback.lines().skip(1).filter_map(|frame| frame.trim().split_once(": in "));
    let ours = |place: &str| place.starts_with("[C]") || place.starts_with(&EMBEDDED[1..]);
    frames.map(|(place, _)| place).find(|place| !ours(place)).map(Into::into)
}

/// What a `__tostring` throws is unwrapped. Passed on whole, such errors could nest without end.
pub fn text_of(value: &Value) -> Result<String> {
    match value {
        Value::Error(error) => Ok(unwrap(error).to_string()),
        Value::String(text) => Ok(text.to_string_lossy()),
        other => Ok(other.to_string()?),
    }
}
