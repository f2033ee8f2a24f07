//! What was measured: rows, times, notes and summaries.

mod job_run;
mod note;
mod revision;
mod row;
mod run;
mod search_info;
mod shard_info;
pub mod summary;
mod timed_kernel;
mod times;
pub mod units;
pub mod wording;

pub use job_run::{Goal, JobRun, MetricValues, RunStatus, run_name};
pub use note::Note;
pub use revision::Revision;
pub use row::*;
pub use run::{NumberedDevice, Origin, Run};
pub use search_info::{SearchInfo, Trial};
pub use shard_info::{Machine, MeasuredOn, ShardInfo};
pub use summary::summaries;
pub use timed_kernel::{Footprint, TimedKernel};
pub use times::{Quartiles, TimeKind, Times};
