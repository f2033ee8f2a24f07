//! The flags that say how two runs are compared.

use crate::compare::Rules;
use crate::model::Result;
use crate::model::declaration::{Setting, Unit};

pub const DEFAULT_THRESHOLD: &str = "2%";

#[derive(Clone, Copy, clap::Args)]
pub struct RuleFlags {
    /// The least change that counts as faster or slower
    #[arg(long, value_name = "PERCENT", default_value = DEFAULT_THRESHOLD, value_parser = percent)]
    threshold: f64,
    /// Compare even if the devices differ, pairing them in their order
    #[arg(long)]
    ignore_devices: bool,
}

pub fn percent(text: &str) -> Result<f64> {
    let share =
        Unit::Share.read_number(&Setting::Text(format!("{}%", text.trim_end_matches('%').trim())));
    share.map_err(|_| error!(Value, "expected a percentage from 0, such as 2%"))
}

impl From<RuleFlags> for Rules {
    fn from(RuleFlags { threshold, ignore_devices }: RuleFlags) -> Self {
        Self { threshold, ignore_devices, is_paired: false }
    }
}
