//! What a run really reads besides its script. `--resume` and `merge` go by this record, and no
//! output may replace a file in it.

mod record;
mod source;

pub use record::*;
pub use source::{Read, Source, digest};
