//! The keeper, and what children inherit.

pub mod keeper;
mod terminal;
