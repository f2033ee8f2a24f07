//! What was measured, and the forms that it is shown and kept in.

mod columns;
pub mod compare;
mod csv;
pub mod html;
pub mod journal;
pub mod json;
pub mod markdown;
pub mod merge;
pub mod merge_file;
mod note;
mod outputs;
pub mod read;
mod row;
mod summary;
pub mod terminal;
mod times;
pub mod units;

pub use note::Note;
pub use outputs::{Destination, Outputs, print};
pub use row::*;
pub use summary::summaries;
pub use times::Times;
