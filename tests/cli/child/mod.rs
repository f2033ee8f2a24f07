//! The keeper, and what children inherit.

mod keeper;
mod terminal;
