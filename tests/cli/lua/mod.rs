//! Scripts and their API.

mod help;
mod host;
mod scripts;
