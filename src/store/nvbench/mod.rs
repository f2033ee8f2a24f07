//! NVBench's JSON 1.0.0, with more keys.

mod read;
mod read_state;
mod schema;
mod write;
mod write_state;

pub use read::open_all;
pub use schema::Device;
pub use write::{END, Writer, mark_unfinished, origin_of, write};
pub use write_state::sample_path;
