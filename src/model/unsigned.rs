//! The upper half of `u64` in Lua, whose integers are signed.

use super::Result;
use super::element::Number;

/// The `u64` that Lua's own hexadecimal literals and bit operators mean by `bits`.
pub fn from_bits(bits: i64) -> Number {
    Number::Int(bits.cast_unsigned().into())
}

/// Advice, if `bits` is more likely a size that went below zero than a seed, a hash or a mask.
pub fn doubt(bits: i64) -> Option<String> {
    let is_small = (-(1 << 32)..0).contains(&bits);
    is_small.then(|| format!("if you mean {bits:#X}, write it as the string \"{bits:#X}\""))
}

/// Decimal digits, or hexadecimal ones after `0x`.
pub fn parse(text: &str) -> Result<Number> {
    let hexadecimal = text.strip_prefix("0x").or(text.strip_prefix("0X"));
    match u64::from_str_radix(hexadecimal.unwrap_or(text), hexadecimal.map_or(10, |_| 16)) {
        Ok(value) => Ok(Number::Int(value.into())),
        Err(_) => {
            bail!(Type, "the string \"{text}\" is not a u64, which is from 0 to {}", u64::MAX)
        }
    }
}
