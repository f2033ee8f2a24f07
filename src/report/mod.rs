//! Results as tables, files and pages.

mod columns;
mod csv;
pub mod html;
pub mod markdown;
mod result_file;
mod sinks;
pub mod terminal;

pub use sinks::Sinks;
