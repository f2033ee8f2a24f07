//! Results as tables, files and pages.

mod columns;
pub mod comparison;
mod csv;
mod earlier;
pub mod html;
pub mod markdown;
mod result_file;
pub mod runs;
mod sides;
mod sinks;
pub mod terminal;
mod winners;

pub use result_file::{Format, Output};
pub use sides::Sides;
pub use sinks::{Outputs, Sinks};
