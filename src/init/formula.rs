//! Whole numbers that depend on the axes. Their text reads the same in a spec and in a script.

use std::fmt::{self, Display};

/// The values of the axes in one state.
#[derive(Debug, Clone, Copy)]
pub struct Point {
    pub size: i64,
    pub block: i64,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Formula {
    Number(i64),
    /// The axis `N`.
    Size,
    /// The axis `Block`.
    Block,
    Binary(Box<Formula>, Operator, Box<Formula>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    DivideUp,
    Min,
    Max,
}

use Formula::{Binary, Number};
use Operator::*;

impl Operator {
    fn apply(self, left: i64, right: i64) -> Option<i64> {
        match self {
            Add => left.checked_add(right),
            Subtract => left.checked_sub(right),
            Multiply => left.checked_mul(right),
            Divide => (right > 0).then(|| left.div_euclid(right)),
            DivideUp => Divide.apply(left.checked_add(right.checked_sub(1)?)?, right),
            Min => Some(left.min(right)),
            Max => Some(left.max(right)),
        }
    }

    /// An operator with a higher precedence binds tighter.
    fn precedence(self) -> u8 {
        match self {
            Add | Subtract => 1,
            Multiply | Divide => 2,
            DivideUp | Min | Max => 3,
        }
    }
}

impl Formula {
    /// Folds constants, and knows `(a + b - 1) / b` for a division that rounds up.
    pub fn with(self, operator: Operator, right: Self) -> Self {
        let folded = self.constant().zip(right.constant()).and_then(|(a, b)| operator.apply(a, b));
        if let Some(value) = folded {
            return Number(value);
        }
        match (self, operator, right) {
            (only, Multiply | Divide | DivideUp, Number(1)) | (Number(1), Multiply, only) => only,
            (left, Divide, right) => match left.without_rounding_for(&right) {
                Some(dividend) => dividend.with(DivideUp, right),
                None => Binary(left.into(), Divide, right.into()),
            },
            (Binary(first, Multiply, rest), Multiply, right @ Number(_))
                if first.constant().is_some() =>
            {
                right.with(Multiply, *first).with(Multiply, *rest)
            }
            (left, operator, right) => Binary(left.into(), operator, right.into()),
        }
    }

    /// `a`, if this is `a + divisor - 1`.
    fn without_rounding_for(&self, divisor: &Self) -> Option<Self> {
        let (sum, added) = match self {
            Binary(sum, Subtract, one) if **one == Number(1) => (&**sum, divisor.clone()),
            _ => (self, divisor.clone().with(Subtract, Number(1))),
        };
        match sum {
            Binary(dividend, Add, term) if **term == added => Some((**dividend).clone()),
            _ => None,
        }
    }

    pub fn product(factors: impl IntoIterator<Item = Self>) -> Self {
        factors.into_iter().fold(Number(1), |product, factor| product.with(Multiply, factor))
    }

    /// `factor * N * … * N`
    pub fn power(factor: i64, exponent: usize) -> Self {
        Self::product([Number(factor)].into_iter().chain(vec![Self::Size; exponent]))
    }

    /// Makes a quotient round up, and leaves any other formula as it is.
    pub fn rounded_up(self) -> Self {
        match self {
            Binary(left, Divide, right) => Binary(left, DivideUp, right),
            other => other,
        }
    }

    pub fn constant(&self) -> Option<i64> {
        if let Number(value) = self { Some(*value) } else { None }
    }

    pub fn uses(&self, axis: &Self) -> bool {
        self == axis
            || matches!(self, Binary(left, _, right) if left.uses(axis) || right.uses(axis))
    }

    /// The value at `point`, or `None` if the formula overflows or divides by less than 1.
    pub fn at(&self, point: Point) -> Option<i64> {
        match self {
            Number(value) => Some(*value),
            Self::Size => Some(point.size),
            Self::Block => Some(point.block),
            Binary(left, operator, right) => operator.apply(left.at(point)?, right.at(point)?),
        }
    }

    /// The formula's text, in brackets if it binds less tightly than `precedence`.
    fn operand(&self, precedence: u8) -> String {
        match self {
            Binary(_, operator, _) if operator.precedence() < precedence => format!("({self})"),
            _ => self.to_string(),
        }
    }
}

impl Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (left, operator, right) = match self {
            Number(value) => return write!(f, "{value}"),
            Self::Size => return f.write_str("N"),
            Self::Block => return f.write_str("Block"),
            Binary(left, operator, right) => (left, *operator, right),
        };
        let sign = match operator {
            Add => "+",
            Subtract => "-",
            Multiply => "*",
            Divide => "//",
            DivideUp => return write!(f, "cdiv({left}, {right})"),
            Min => return write!(f, "math.min({left}, {right})"),
            Max => return write!(f, "math.max({left}, {right})"),
        };
        let precedence = operator.precedence();
        write!(f, "{} {sign} {}", left.operand(precedence), right.operand(precedence + 1))
    }
}
