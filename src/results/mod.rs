//! What was measured: rows, times, notes and summaries.

mod note;
mod row;
pub mod summary;
mod times;
pub mod units;
pub mod wording;

pub use note::Note;
pub use row::*;
pub use summary::summaries;
pub use times::Times;
