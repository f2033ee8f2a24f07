//! What a search adds to a benchmark's result and to its rows.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::units;
use super::wording::counted;
use crate::model::budget::Budget;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct SearchInfo {
    pub budget: Budget,
    pub seed: u64,
    pub groups: usize,
    /// How many each group has, before `where`.
    pub configurations: f64,
}

impl Display for SearchInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = match self.configurations {
            ..1e9 => counted(self.configurations as usize, "configuration"),
            many => format!("{} configurations", units::scientific(many)),
        };
        write!(f, "a search of {size} with a budget of {} and seed {}", self.budget, self.seed)?;
        if self.groups > 1 { write!(f, ", in each of {} groups", self.groups) } else { Ok(()) }
    }
}

/// A state's first look in its group's search.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Trial {
    /// From 1.
    pub number: usize,
    /// The wall time that it took of the budget.
    pub seconds: f64,
    /// The time that the search went by, which a finalist's later samples do not change.
    pub time: Option<f64>,
}
