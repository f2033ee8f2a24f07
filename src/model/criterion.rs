//! Choosing a stopping criterion and its parameters. `measure::stopping` has the rules themselves.

use std::collections::BTreeMap;
use std::fmt::{self, Debug};
use std::rc::Rc;

use super::declaration::{Declaration, OptionValue, Setting, Unit};
use super::{Result, suggest};

pub const NAMES: [&str; 4] = ["precision", "stdrel", "entropy", "sample-count"];
pub const DEFAULT_MAX_ERROR: f64 = 0.005;
/// The default of `max-time` and `min-time` on an emulated device.
const EMULATED_BUDGET: f64 = 0.1;

const fn parameter(
    criterion: &'static str,
    name: &'static str,
    unit: Unit,
    default: f64,
    help: &'static str,
) -> (&'static str, Declaration) {
    (criterion, Declaration { name, unit, default: OptionValue::Number(default), help })
}

/// Each parameter, with the criterion that it belongs to.
pub const PARAMETERS: [(&str, Declaration); 7] = [
    parameter(
        "precision",
        "max-error",
        Unit::Share,
        DEFAULT_MAX_ERROR,
        "Stop when the 95% interval is within this share of the time",
    ),
    parameter("precision", "max-time", Unit::Time, 1.0, "Stop after sampling for this long"),
    parameter("stdrel", "min-time", Unit::Delay, 0.5, "Go on until the samples add up to this"),
    parameter(
        "stdrel",
        "max-noise",
        Unit::Share,
        0.005,
        "Stop when the relative deviation is below this",
    ),
    parameter(
        "entropy",
        "max-angle",
        Unit::Number,
        0.048,
        "Stop when the entropy rises at no more than this many degrees",
    ),
    parameter(
        "entropy",
        "min-r2",
        Unit::Number,
        0.36,
        "The least R² of the line through the entropy",
    ),
    parameter("sample-count", "target-samples", Unit::Count, 100.0, "Stop after this many samples"),
];

/// The position in `PARAMETERS` of a name, which may have `_` for `-`.
pub fn position_of(name: &str) -> Option<usize> {
    PARAMETERS.iter().position(|(_, known)| known.name == name.replace('_', "-"))
}

/// Given the samples so far, says whether they are enough.
pub type Judge = Box<dyn FnMut(&[f64]) -> Result<bool>>;

/// A user's own criterion: it makes a judge for each measurement.
#[derive(Clone)]
pub struct Custom(pub Rc<dyn Fn() -> Result<Judge>>);

impl Debug for Custom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("custom")
    }
}

#[derive(Debug, Clone)]
pub enum Criterion {
    Precision { max_error: f64, max_time: f64 },
    Stdrel { min_time: f64, max_noise: f64 },
    Entropy { max_angle: f64, min_r2: f64 },
    SampleCount { target: u64 },
    Custom(Custom),
}

impl Criterion {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Precision { .. } => "precision",
            Self::Stdrel { .. } => "stdrel",
            Self::Entropy { .. } => "entropy",
            Self::SampleCount { .. } => "sample-count",
            Self::Custom(_) => "custom",
        }
    }

    /// The share of a time that its estimate should resolve.
    pub fn max_error(&self) -> f64 {
        match self {
            Self::Precision { max_error, .. } => *max_error,
            _ => DEFAULT_MAX_ERROR,
        }
    }
}

#[derive(Debug, Clone)]
pub enum Rule {
    Named(&'static str),
    Custom(Custom),
}

impl Rule {
    pub fn named(name: &str) -> Result<Self> {
        let known = NAMES.into_iter().find(|known| *known == name);
        known.map(Self::Named).ok_or_else(|| suggest::unknown("stopping criterion", name, NAMES))
    }
}

/// The criterion and the parameters that one layer of options sets.
#[derive(Debug, Clone, Default)]
pub struct CriterionChoice {
    rule: Option<Rule>,
    /// The values that were given, by position in `PARAMETERS`.
    parameters: BTreeMap<usize, f64>,
}

impl CriterionChoice {
    /// As in NVBench, replacing a criterion resets its parameters.
    pub fn choose(&mut self, rule: Rule) {
        if self.rule.replace(rule).is_some() {
            self.parameters.clear();
        }
    }

    pub fn is_chosen(&self) -> bool {
        self.rule.is_some()
    }

    pub fn name(&self) -> Option<&'static str> {
        self.rule.as_ref().map(|rule| if let Rule::Named(name) = rule { name } else { "custom" })
    }

    pub fn parameters(&self) -> impl Iterator<Item = (&'static str, f64)> {
        self.parameters.iter().map(|(&position, &value)| (PARAMETERS[position].1.name, value))
    }

    pub fn set_parameter(&mut self, name: &str, setting: &Setting) -> Result<()> {
        let names = PARAMETERS.map(|(_, parameter)| parameter.name);
        let position = position_of(name)
            .ok_or_else(|| suggest::unknown("criterion parameter", name, names))?;
        let value = PARAMETERS[position].1.unit.read_number(setting);
        self.parameters.insert(position, value.map_err(|error| error.context(name))?);
        Ok(())
    }

    pub fn over(&self, lower: &Self) -> Self {
        let mut merged = if self.is_chosen() { self.clone() } else { lower.clone() };
        merged.parameters.extend(&self.parameters);
        merged
    }

    /// With no criterion named, a parameter picks its own: NVBench's users give `--max-noise` alone.
    pub fn resolve(&self, is_emulated: bool) -> Result<Criterion> {
        let owners = || self.parameters.keys().map(|&position| &PARAMETERS[position]);
        let implied = owners().next().map_or(NAMES[0], |(owner, _)| owner);
        let name = self.name().unwrap_or(implied);
        if let Some((owner, stray)) = owners().find(|(owner, _)| *owner != name) {
            bail!(
                Value,
                "'{}' is a parameter of the {owner} criterion, not of {name}; choose {owner} as \
                 the stopping criterion, or leave the parameter out",
                stray.name
            );
        }
        let [max_error, max_time, min_time, max_noise, max_angle, min_r2, target] =
            std::array::from_fn(|position| {
                let Declaration { unit, default, .. } = PARAMETERS[position].1;
                let is_budget = is_emulated && matches!(unit, Unit::Time | Unit::Delay);
                let default = if is_budget { Some(EMULATED_BUDGET) } else { default.number() };
                self.parameters.get(&position).copied().or(default).unwrap_or_default()
            });
        Ok(match (&self.rule, name) {
            (Some(Rule::Custom(custom)), _) => Criterion::Custom(custom.clone()),
            (_, "stdrel") => Criterion::Stdrel { min_time, max_noise },
            (_, "entropy") => Criterion::Entropy { max_angle, min_r2 },
            (_, "sample-count") => Criterion::SampleCount { target: target as u64 },
            _ => Criterion::Precision { max_error, max_time },
        })
    }
}
