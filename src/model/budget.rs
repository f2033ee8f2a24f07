//! How much a search may try.

use std::fmt::{self, Display};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Result, seconds};

pub const DESCRIPTION: &str = "a whole number from 1, or a time with its unit such as \"10m\"";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Budget {
    Trials(u64),
    Seconds(f64),
}

/// What a search has used up.
#[derive(Debug, Clone, Copy, Default)]
pub struct Spent {
    pub trials: usize,
    pub seconds: f64,
}

impl Budget {
    /// A bare number counts configurations.
    pub fn parse(text: &str) -> Result<Self> {
        let budget = match text.trim().parse::<f64>() {
            Ok(count) => {
                (count >= 1.0 && count.fract() == 0.0).then_some(Self::Trials(count as u64))
            }
            Err(_) => seconds::parse(text).ok().filter(|time| *time > 0.0).map(Self::Seconds),
        };
        budget.ok_or_else(|| error!(Value, "expected {DESCRIPTION}, got '{text}'"))
    }

    /// How many more trials may begin, up to `wanted`. A time always allows the first.
    pub fn allows(self, spent: Spent, wanted: usize) -> usize {
        match self {
            Self::Trials(all) => wanted.min((all as usize).saturating_sub(spent.trials)),
            Self::Seconds(all) if spent.seconds >= all && spent.trials > 0 => 0,
            Self::Seconds(_) => wanted,
        }
    }

    pub fn left(self, spent: Spent) -> Self {
        match self {
            Self::Trials(all) => Self::Trials(all.saturating_sub(spent.trials as u64)),
            Self::Seconds(all) => Self::Seconds((all - spent.seconds).max(0.0).round()),
        }
    }
}

impl Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Trials(count) => count.fmt(f),
            Self::Seconds(all) => {
                humantime::format_duration(Duration::from_millis((all * 1e3) as u64)).fmt(f)
            }
        }
    }
}
