//! The flags that several commands share.

pub mod outputs;
pub mod rules;
pub mod run;
mod scoped;
