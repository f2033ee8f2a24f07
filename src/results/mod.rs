//! What was measured, and the forms that it is shown and kept in.

mod archive;
mod columns;
pub mod compare;
mod csv;
mod destination;
mod growing_file;
pub mod html;
pub mod journal;
pub mod json;
pub mod markdown;
pub mod merge;
pub mod merge_file;
mod note;
mod output;
mod outputs;
pub mod read;
mod row;
mod summary;
pub mod terminal;
mod times;
pub mod units;
pub mod wording;

pub use destination::{Destination, print};
pub use note::Note;
pub use outputs::Outputs;
pub use row::*;
pub use summary::summaries;
pub use times::Times;
