//! The two 8-bit floats. The `float8` crate saturates, and moonwarp must tell what does not fit.

#[derive(Clone, Copy)]
pub struct Format {
    fraction_bits: i32,
    bias: i32,
    /// The bits of the largest finite value. What follows it is infinity, or in E4M3 NaN.
    largest: u8,
}

pub const E4M3: Format = Format { fraction_bits: 3, bias: 7, largest: 0x7e };
pub const E5M2: Format = Format { fraction_bits: 2, bias: 15, largest: 0x7b };

const SIGN: u8 = 0x80;
const NAN: u8 = 0x7f;

impl Format {
    pub fn decode(self, bits: u8) -> f64 {
        let size = match bits & !SIGN {
            NAN => f64::NAN,
            size if size > self.largest + 1 => f64::NAN,
            size if size > self.largest => f64::INFINITY,
            size => {
                let exponent = (i32::from(size) >> self.fraction_bits).max(1);
                let steps = i32::from(size) - ((exponent - 1) << self.fraction_bits);
                f64::from(steps) * 2f64.powi(exponent - self.bias - self.fraction_bits)
            }
        };
        if bits & SIGN == 0 { size } else { -size }
    }

    /// Rounds to nearest, and to even on a tie. What is too large is no longer finite.
    pub fn encode(self, value: f64) -> u8 {
        if value.is_nan() {
            return NAN;
        }
        let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).max(1 - self.bias);
        let steps = (value.abs() * 2f64.powi(self.fraction_bits - exponent)).round_ties_even();
        let size = f64::from((exponent + self.bias - 1) << self.fraction_bits) + steps;
        let sign = if value.is_sign_negative() { SIGN } else { 0 };
        sign | size.min((self.largest + 1).into()) as u8
    }
}
