//! What was measured: rows, times, notes and summaries.

mod note;
mod revision;
mod row;
mod run;
mod shard_info;
pub mod summary;
mod times;
pub mod units;
pub mod wording;

pub use note::Note;
pub use revision::Revision;
pub use row::*;
pub use run::{NumberedDevice, Origin, Run};
pub use shard_info::{Machine, MeasuredOn, ShardInfo};
pub use summary::summaries;
pub use times::{Quartiles, TimeKind, Times};
