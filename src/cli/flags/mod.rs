//! The flags that several commands share.

pub mod outputs;
pub mod rules;
pub mod run;
pub mod scoped;

use std::time::Duration;

use crate::model::{Result, seconds};

pub fn time(text: &str) -> Result<Duration> {
    match seconds::parse(text)? {
        time @ 0.0.. => Ok(seconds::duration(time)),
        _ => bail!(Value, "give a time from 0"),
    }
}
