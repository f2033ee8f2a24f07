//! Exact whole numbers for a spec's expressions, where Lua's own wrap at 64 bits or round at 53.
//!
//! Lua has no hook for arithmetic on numbers, so `a * b` is rewritten as `a * _EXACT * b`. That
//! keeps each operator's precedence, and hands both operands to a metamethod.

use mlua::{Function, IntoLua, Lua, MetaMethod, MultiValue, UserData, UserDataMethods, Value};

use super::convert::{expected, object};
use super::tokens::{self, Kind};
use crate::model::element::Number;
use crate::model::{Error, Result};

/// What rewritten text calls an [`Infix`].
pub const INFIX: &str = "_EXACT";

const OPERATORS: [(&str, MetaMethod); 12] = [
    ("//", MetaMethod::IDiv),
    ("<<", MetaMethod::Shl),
    (">>", MetaMethod::Shr),
    ("+", MetaMethod::Add),
    ("-", MetaMethod::Sub),
    ("*", MetaMethod::Mul),
    ("/", MetaMethod::Div),
    ("%", MetaMethod::Mod),
    ("^", MetaMethod::Pow),
    ("&", MetaMethod::BAnd),
    ("|", MetaMethod::BOr),
    ("~", MetaMethod::BXor),
];

/// Rewrites `text`, which is valid Lua, so that its arithmetic is exact.
pub fn rewrite(text: &str) -> Result<String> {
    let (mut rewritten, mut done, mut after_value) = (String::new(), 0, false);
    for token in tokens::code(text.as_bytes()) {
        if token.start < done {
            continue;
        }
        let rest = &text[token.start..];
        let operator = OPERATORS.iter().map(|(it, _)| *it).find(|it| rest.starts_with(it));
        let is_number = token.kind == Kind::Number
            || token.text == "." && rest[1..].starts_with(|next: char| next.is_ascii_digit());
        let (length, replacement) = match operator {
            _ if is_number => {
                let numeral = numeral(rest);
                (numeral.len(), literal(numeral)?)
            }
            Some(operator) if after_value && !rest.starts_with("~=") => {
                (operator.len(), format!("{operator} {INFIX} {operator} "))
            }
            _ => (token.end - token.start, token.text.into()),
        };
        rewritten += &text[done..token.start];
        rewritten += &replacement;
        done = token.start + length;
        after_value = is_number || token.ends_a_value();
    }
    Ok(rewritten)
}

/// The number that `text` starts with, with the sign of its exponent.
fn numeral(text: &str) -> &str {
    let exponent = if text.to_lowercase().starts_with("0x") { ['p', 'P'] } else { ['e', 'E'] };
    let ends = |(at, next): &(usize, char)| {
        let is_sign = matches!(next, '+' | '-') && text[..*at].ends_with(exponent);
        !(next.is_ascii_alphanumeric() || *next == '.' || is_sign)
    };
    text.char_indices().find(ends).map_or(text, |(at, _)| &text[..at])
}

/// Lua would wrap a long hexadecimal literal, and round a long decimal one.
fn literal(numeral: &str) -> Result<String> {
    let lowercase = numeral.to_lowercase();
    let (digits, radix) = lowercase.strip_prefix("0x").map_or((&*lowercase, 10), |rest| (rest, 16));
    let is_whole = digits.chars().all(|digit| digit.is_digit(radix));
    match i128::from_str_radix(digits, radix) {
        Ok(whole) if i64::try_from(whole).is_err() => Ok(format!("{INFIX}('{whole}')")),
        Err(_) if is_whole || numeral.parse().is_ok_and(f64::is_infinite) => {
            Err(too_large(numeral))
        }
        _ => Ok(numeral.into()),
    }
}

fn too_large(what: impl std::fmt::Display) -> Error {
    error!(Value, "{what} overflows: it is too large to work out")
}

/// A whole number that Lua's integers cannot hold, or cannot negate.
#[derive(Clone, Copy)]
struct Wide(i128);

pub fn to_lua(lua: &Lua, number: Number) -> mlua::Result<Value> {
    match number {
        Number::Int(whole) if whole.unsigned_abs() >= 1 << 63 => Wide(whole).into_lua(lua),
        ordinary => ordinary.into_lua(lua),
    }
}

pub fn number(value: &Value) -> Option<Number> {
    match value {
        Value::Integer(whole) => Some(Number::Int((*whole).into())),
        Value::Number(float) => Some(Number::Float(*float)),
        _ => Some(Number::Int(value.as_userdata()?.borrow::<Wide>().ok()?.0)),
    }
}

pub fn operand(value: &Value) -> mlua::Result<Number> {
    number(value).ok_or_else(|| match value {
        Value::UserData(_) => {
            error!(Type, "arithmetic needs numbers; # before a buffer's name gives its count")
                .into()
        }
        _ => expected("a number for arithmetic", value),
    })
}

impl UserData for Wide {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_meta_method(MetaMethod::Unm, |lua, Self(whole), ()| {
            to_lua(lua, calculate("-", Number::Int(0), Number::Int(*whole))?)
        });
        methods.add_meta_method(MetaMethod::BNot, |lua, Self(whole), ()| {
            to_lua(lua, Number::Int(!whole))
        });
        for (name, holds) in [
            (MetaMethod::Eq, std::cmp::Ordering::is_eq as fn(_) -> bool),
            (MetaMethod::Lt, std::cmp::Ordering::is_lt),
            (MetaMethod::Le, std::cmp::Ordering::is_le),
        ] {
            methods.add_meta_function(name, move |_, (a, b): (Value, Value)| {
                Ok(operand(&a)?.compare(operand(&b)?).is_some_and(holds))
            });
        }
        // Lua asks the left operand first.
        add_operators(methods);
    }
}

/// Stands between two operands. It holds the one that it has met, if any.
#[derive(Clone, Copy, Default)]
pub struct Infix(Option<Number>);

impl UserData for Infix {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_meta_method(MetaMethod::Call, |_, _, digits: String| {
            Ok(Wide(digits.parse().map_err(|_| too_large(&digits))?))
        });
        add_operators(methods);
    }
}

fn add_operators<T, M: UserDataMethods<T>>(methods: &mut M) {
    for (operator, name) in OPERATORS {
        methods.add_meta_function(name, move |lua, (left, right): (Value, Value)| {
            let side = |value: &Value| match value.as_userdata().is_some_and(|it| it.is::<Infix>())
            {
                true => object::<Infix>("", value).map(|infix| infix.0),
                false => operand(value).map(Some),
            };
            match (side(&left)?, side(&right)?) {
                (Some(left), Some(right)) => to_lua(lua, calculate(operator, left, right)?),
                (left, right) => Infix(left.or(right)).into_lua(lua),
            }
        });
    }
}

/// As Lua does it, but that no whole result wraps or rounds, and no float overflows.
fn calculate(operator: &str, a: Number, b: Number) -> Result<Number> {
    let overflow = || too_large(format!("{a} {operator} {b}"));
    if matches!(operator, "<<" | ">>" | "&" | "|" | "~") {
        let Some((x, y)) = a.as_exact().zip(b.as_exact()) else {
            bail!(Value, "{a} {operator} {b} needs whole numbers");
        };
        if operator == ">>" && x < 0 {
            bail!(Value, "{a} >> {b} would make a negative number huge; divide with //");
        }
        return on_integers(operator, x, y).map(Number::Int).ok_or_else(overflow);
    }
    let exact = a.as_exact().zip(b.as_exact()).and_then(|(x, y)| on_integers(operator, x, y));
    if matches!((a, b), (Number::Int(_), Number::Int(_))) && !matches!(operator, "/" | "^") {
        return exact.map(Number::Int).ok_or_else(|| match b {
            Number::Int(0) => error!(Value, "{a} {operator} 0 would divide by zero"),
            _ => overflow(),
        });
    }
    let (x, y) = (a.as_f64(), b.as_f64());
    match (exact, on_floats(operator, x, y)) {
        (Some(whole), _) if whole.unsigned_abs() >= Number::FLOATS_ROUND_FROM => {
            Ok(Number::Int(whole))
        }
        (Some(whole), _) => Ok(Number::Float(whole as f64)),
        // `1 / 0` is how Lua's users write infinity.
        (None, float) if float.is_infinite() && x.is_finite() && y.is_finite() && y != 0.0 => {
            Err(overflow())
        }
        (None, float) => Ok(Number::Float(float)),
    }
}

/// The exact result, or `None` if it is not whole or is too large.
fn on_integers(operator: &str, x: i128, y: i128) -> Option<i128> {
    let shifted = |left: i128| match u32::try_from(left.unsigned_abs().min(127)).ok()? {
        _ if x == 0 => Some(0),
        bits if left < 0 => Some(x >> bits),
        bits => x.checked_mul(2i128.checked_pow(bits)?),
    };
    let floor = || Some(x.checked_div(y)? - i128::from(x % y != 0 && (x < 0) != (y < 0)));
    match operator {
        "+" => x.checked_add(y),
        "-" => x.checked_sub(y),
        "*" => x.checked_mul(y),
        "/" => x.checked_div(y).filter(|_| x % y == 0),
        "//" => floor(),
        "%" => x.checked_sub(floor()?.checked_mul(y)?),
        "^" => x.checked_pow(y.try_into().ok()?),
        "<<" => shifted(y),
        ">>" => shifted(y.checked_neg()?),
        "&" => Some(x & y),
        "|" => Some(x | y),
        _ => Some(x ^ y),
    }
}

fn on_floats(operator: &str, x: f64, y: f64) -> f64 {
    match operator {
        "+" => x + y,
        "-" => x - y,
        "*" => x * y,
        "/" => x / y,
        "//" => (x / y).floor(),
        "%" if x % y != 0.0 && (x % y < 0.0) != (y < 0.0) => x % y + y,
        "%" => x % y,
        _ => x.powf(y),
    }
}

/// A field of Lua's `math`, fit to use with wide numbers.
pub fn of_math(lua: &Lua, name: &str, field: Value) -> mlua::Result<Value> {
    let Value::Function(function) = field else { return to_lua(lua, operand(&field)?) };
    let name = name.to_owned();
    let call = move |lua: &Lua, arguments: MultiValue| call_math(lua, &name, &function, arguments);
    lua.create_function(call).map(Value::Function)
}

fn call_math(
    lua: &Lua,
    name: &str,
    function: &Function,
    arguments: MultiValue,
) -> mlua::Result<MultiValue> {
    let Some(numbers) = arguments.iter().map(number).collect::<Option<Vec<_>>>() else {
        return function.call(arguments);
    };
    let order = |a: &&Number, b: &&Number| a.compare(**b).unwrap_or(std::cmp::Ordering::Equal);
    let exact = match (name, &numbers[..]) {
        ("floor" | "ceil" | "tointeger", [whole @ Number::Int(_)]) => Some(*whole),
        ("abs", [Number::Int(whole)]) => whole.checked_abs().map(Number::Int),
        ("fmod", [Number::Int(x), Number::Int(y)]) => x.checked_rem(*y).map(Number::Int),
        ("max", _) => numbers.iter().rev().max_by(order).copied(),
        ("min", _) => numbers.iter().min_by(order).copied(),
        _ => None,
    };
    if let Some(exact) = exact {
        return lua.pack_multi(to_lua(lua, exact)?);
    }
    let results: MultiValue = function.call(mlua::Variadic::from_iter(numbers.iter().copied()))?;
    let is_infinite = |number: &Number| number.as_f64().is_infinite();
    let overflows = results.front().and_then(number).is_some_and(|it| is_infinite(&it));
    if overflows && name != "log" && !numbers.iter().any(is_infinite) {
        return Err(too_large(format!("math.{name}")).into());
    }
    Ok(results)
}
