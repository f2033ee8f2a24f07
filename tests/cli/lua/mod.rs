//! Scripts and their API.

mod help;
mod host;
pub mod scripts;
