//! What an option or a criterion's parameter can be set to.

use std::fmt::{self, Display};

use serde::Serialize;

use super::budget::{self, Budget};
use super::{Result, seconds};

/// An option's value as a user gives it.
#[derive(Debug, Clone, PartialEq)]
pub enum Setting {
    Switch(bool),
    Number(f64),
    Text(String),
}

impl Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Switch(value) => write!(f, "{value}"),
            Self::Number(value) => write!(f, "{value}"),
            Self::Text(value) => write!(f, "'{value}'"),
        }
    }
}

/// An option's value once it has been checked.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(untagged)]
pub enum OptionValue {
    Switch(bool),
    Number(f64),
    Word(&'static str),
    Budget(Budget),
}

impl OptionValue {
    /// The value as a script or a spec writes it.
    pub fn literal(self) -> String {
        if let Self::Word(word) = self { format!("{word:?}") } else { self.to_string() }
    }

    pub fn number(self) -> Option<f64> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }
}

impl Display for OptionValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Switch(on) => on.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Word(word) => word.fmt(f),
            Self::Budget(budget) => budget.fmt(f),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Unit {
    Switch,
    Choice(&'static [OptionValue]),
    /// A whole number from 1.
    Count,
    /// Any whole number; as in NVBench, one below 1 counts as 1.
    Runs,
    /// Seconds above 0.
    Time,
    /// Seconds from 0.
    Delay,
    /// Seconds, or a negative number for "off".
    Limit,
    /// A fraction from 0. Flags take it in percent, as NVBench's do.
    Share,
    /// A whole number from 0.
    Whole,
    /// A count, a time with its unit, or "none".
    Budget,
    Number,
}

impl Unit {
    pub fn read(self, setting: &Setting) -> Result<OptionValue> {
        match (self, setting) {
            (Self::Switch, Setting::Switch(on)) => Ok(OptionValue::Switch(*on)),
            (Self::Switch, _) => bail!(Type, "expected {}, got {setting}", self.description()),
            (Self::Choice(choices), _) => {
                let word = match setting {
                    Setting::Text(text) => text.trim().to_lowercase(),
                    other => other.to_string(),
                };
                let choice = choices.iter().find(|choice| choice.to_string() == word);
                let refusal = || error!(Value, "expected {}, got {setting}", self.description());
                choice.copied().ok_or_else(refusal)
            }
            (Self::Budget, Setting::Text(text)) if text == "none" => Ok(OptionValue::Word("none")),
            (Self::Budget, Setting::Text(text)) => Budget::parse(text).map(OptionValue::Budget),
            (Self::Budget, _) => Budget::parse(&setting.to_string()).map(OptionValue::Budget),
            _ => self.read_number(setting).map(OptionValue::Number),
        }
    }

    pub fn read_number(self, setting: &Setting) -> Result<f64> {
        let is_time = matches!(self, Self::Time | Self::Delay | Self::Limit);
        let value = match setting {
            Setting::Number(value) => *value,
            Setting::Text(text) if is_time => seconds::parse(text)?,
            Setting::Text(text) => match text.trim().strip_suffix('%') {
                Some(percent) if self == Self::Share => {
                    percent.parse().map_or(f64::NAN, |value: f64| value / 100.0)
                }
                _ => text.trim().parse().unwrap_or(f64::NAN),
            },
            _ => bail!(Type, "expected {}, got {setting}", self.description()),
        };
        let is_valid = match self {
            Self::Count => value.fract() == 0.0 && value >= 1.0,
            Self::Runs => value.fract() == 0.0,
            Self::Whole => value.fract() == 0.0 && value >= 0.0,
            Self::Time => value.is_finite() && value > 0.0,
            Self::Delay | Self::Share => value.is_finite() && value >= 0.0,
            _ => !value.is_nan(),
        };
        if !is_valid {
            bail!(Value, "expected {}, got {setting}", self.description());
        }
        Ok(if self == Self::Runs { value.max(1.0) } else { value })
    }

    fn description(self) -> String {
        String::from(match self {
            Self::Switch => "true or false",
            Self::Choice(choices) => {
                let mut literals: Vec<_> = choices.iter().map(|it| it.literal()).collect();
                let last = literals.pop().unwrap_or_default();
                return format!("{} or {last}", literals.join(", "));
            }
            Self::Count => "a whole number from 1",
            Self::Runs => "a whole number",
            Self::Whole => "a whole number from 0",
            Self::Budget => budget::DESCRIPTION,
            Self::Time => "a time above 0",
            Self::Delay => "a time from 0",
            Self::Limit => "a time",
            Self::Share => "a share from 0",
            Self::Number => "a number",
        })
    }
}

#[derive(Debug)]
pub struct Declaration {
    pub name: &'static str,
    pub unit: Unit,
    pub default: OptionValue,
    pub help: &'static str,
}
