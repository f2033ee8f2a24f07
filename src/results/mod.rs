//! What was measured, and the forms that it is shown and kept in.

mod columns;
mod csv;
pub mod journal;
pub mod json;
pub mod markdown;
mod note;
mod outputs;
mod row;
mod summary;
pub mod terminal;
mod times;
pub mod units;

pub use note::Note;
pub use outputs::{Outputs, print};
pub use row::*;
pub use summary::summaries;
pub use times::Times;
