//! The element types of buffers and of scalar arguments.

use std::cmp::Ordering;
use std::fmt::{self, Display};
use std::str::FromStr;
use std::sync::Once;

use half::{bf16, f16};
use serde::{Deserialize, Serialize};

use super::float8::{E4M3, E5M2};
use super::{Error, Result};

/// The discriminants are the type codes that the harness's kernels take.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ElementType {
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    Bf16,
    F32,
    F64,
    F8e4m3,
    F8e5m2,
}

/// A number that keeps all 64 bits of an integer, signed or not.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Number {
    Int(i128),
    Float(f64),
}

impl Number {
    /// From this size on, not every whole number is a float.
    pub const FLOATS_ROUND_FROM: u128 = 1 << 53;

    pub fn as_f64(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// The value, if it is whole: `2^20` is a float in Lua.
    pub fn as_whole(self) -> Option<i128> {
        match self {
            Self::Int(value) => Some(value),
            Self::Float(value) if value.fract() == 0.0 => Some(value as i128),
            Self::Float(_) => None,
        }
    }

    /// As `as_whole`, but none for a float that has likely been rounded: one so large that it
    /// cannot hold its last digits, and not as round as `2^63` or `1e18`.
    pub fn as_exact(self) -> Option<i128> {
        let is_round = |whole: i128| whole.trailing_zeros() >= 48 || whole % 10i128.pow(10) == 0;
        self.as_whole().filter(|whole| {
            !self.may_be_rounded() || is_round(*whole) && self.as_f64().abs() < 1e38
        })
    }

    fn may_be_rounded(self) -> bool {
        matches!(self, Self::Float(value) if value.abs() >= Self::FLOATS_ROUND_FROM as f64)
    }

    pub fn compare(self, other: Self) -> Option<Ordering> {
        match self.as_exact().zip(other.as_exact()) {
            Some((this, other)) => Some(this.cmp(&other)),
            None => self.as_f64().partial_cmp(&other.as_f64()),
        }
    }
}

impl Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

impl ElementType {
    pub const ALL: [Self; 14] = {
        use ElementType::*;
        [I8, I16, I32, I64, U8, U16, U32, U64, F16, Bf16, F32, F64, F8e4m3, F8e5m2]
    };

    pub fn name(self) -> &'static str {
        const NAMES: [&str; 14] = [
            "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32", "f64",
            "f8e4m3", "f8e5m2",
        ];
        NAMES[self as usize]
    }

    pub fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 | Self::F8e4m3 | Self::F8e5m2 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64) || self.is_float8()
    }

    pub fn is_float8(self) -> bool {
        matches!(self, Self::F8e4m3 | Self::F8e5m2)
    }

    /// Whether `given` may stand for this type's bits. 8-bit floats are often kept as integers.
    pub fn may_be_stored_as(self, given: Self) -> bool {
        self.is_float8() && !given.is_float()
    }

    pub fn is_signed_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Whether the types are the same, or are integers that differ only in sign.
    pub fn is_like(self, other: Self) -> bool {
        self == other || !self.is_float() && !other.is_float() && self.size() == other.size()
    }

    /// Appends `number` as one element. A value that would change beyond rounding is a `type` error.
    pub fn encode(self, number: Number, bytes: &mut Vec<u8>) -> Result<()> {
        let float = number.as_f64();
        let bits = match self {
            Self::F16 => f16::from_f64(float).to_bits().into(),
            Self::Bf16 => bf16::from_f64(float).to_bits().into(),
            Self::F32 => (float as f32).to_bits().into(),
            Self::F64 => float.to_bits(),
            Self::F8e4m3 => E4M3.encode(float).into(),
            Self::F8e5m2 => E5M2.encode(float).into(),
            _ => match number.as_whole() {
                Some(whole) => whole as u64,
                None => bail!(Type, "{number} is not a whole number, which {self} needs"),
            },
        };
        let element = &bits.to_le_bytes()[..self.size()];
        let fits = match self.decode(element) {
            Number::Int(stored) => Some(stored) == number.as_whole(),
            Number::Float(stored) => stored.is_finite() || stored == float || float.is_nan(),
        };
        if !fits {
            bail!(Type, "{number} does not fit in {self}");
        }
        if !self.is_float() && number.may_be_rounded() {
            self.check_last_digits(number)?;
        }
        bytes.extend_from_slice(element);
        Ok(())
    }

    /// `2^63 + 1` is the same float as `2^63`, so even a round one gets a warning.
    fn check_last_digits(self, float: Number) -> Result<()> {
        static WARNED: Once = Once::new();
        let advice = match self {
            Self::U64 => "write it in hexadecimal, with <<, or as a string of digits",
            _ => "write it as an integer, or with <<",
        };
        let Some(whole) = float.as_exact() else {
            bail!(
                Type,
                "{float} is a float, which has lost the last digits that {self} holds; {advice}"
            );
        };
        WARNED.call_once(|| {
            notice!("{float} is a float, so any last digits are lost and it is {whole}; {advice}")
        });
        Ok(())
    }

    /// `number` as an element holds it.
    pub fn round(self, number: Number) -> Result<Number> {
        let mut bytes = Vec::new();
        self.encode(number, &mut bytes)?;
        Ok(self.decode(&bytes))
    }

    /// Reads the element at the start of `bytes`.
    pub fn decode(self, bytes: &[u8]) -> Number {
        let mut word = [0; 8];
        word[..self.size()].copy_from_slice(&bytes[..self.size()]);
        let bits = u64::from_le_bytes(word);
        let unused_bits = 64 - 8 * self.size();
        match self {
            Self::F16 => Number::Float(f16::from_bits(bits as u16).to_f64()),
            Self::Bf16 => Number::Float(bf16::from_bits(bits as u16).to_f64()),
            Self::F32 => Number::Float(f32::from_bits(bits as u32).into()),
            Self::F64 => Number::Float(f64::from_bits(bits)),
            Self::F8e4m3 => Number::Float(E4M3.decode(bits as u8)),
            Self::F8e5m2 => Number::Float(E5M2.decode(bits as u8)),
            _ if self.is_signed_integer() => {
                Number::Int((((bits << unused_bits) as i64) >> unused_bits).into())
            }
            _ => Number::Int(bits.into()),
        }
    }
}

impl Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for ElementType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        // No nearest name is suggested: for a C or NumPy name it is often the wrong type.
        Self::ALL.into_iter().find(|element| element.name() == name).ok_or_else(|| {
            let names = Self::ALL.map(Self::name).join(", ");
            error!(Value, "unknown element type '{name}'; expected one of {names}")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::ElementType::*;
    use super::*;

    #[test]
    fn integers_keep_their_whole_range_and_no_more() {
        for (element, least, most) in [
            (I8, -128, 127),
            (U16, 0, 65535),
            (I64, i64::MIN.into(), i64::MAX.into()),
            (U64, 0, u64::MAX.into()),
        ] {
            for edge in [least, most].map(Number::Int) {
                assert_eq!(element.round(edge).unwrap(), edge);
            }
            for outside in [least - 1, most + 1].map(Number::Int) {
                assert!(element.round(outside).is_err());
            }
        }
        assert_eq!(I32.round(Number::Float(8.0)).unwrap(), Number::Int(8));
        assert!(I32.round(Number::Float(1.5)).is_err());
        assert!(I64.round(Number::Float(f64::INFINITY)).is_err());
    }

    #[test]
    fn floats_round_but_do_not_overflow() {
        assert_eq!(Bf16.round(Number::Int(257)).unwrap(), Number::Float(256.0));
        assert!(F16.round(Number::Float(1e5)).is_err());
        assert!(F16.round(Number::Float(f64::INFINITY)).is_ok());
    }
}
