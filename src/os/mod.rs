//! Signals, the standard streams, and the files that a run reads and writes.

pub mod arguments;
pub mod c_streams;
pub mod destination;
mod file_stamp;
mod file_start;
pub mod growing_file;
pub mod hidden;
mod host_name;
pub mod interrupt;
pub mod output_file;
pub mod python;
pub mod reads;
mod stamp;
mod stdout;

pub use destination::Destination;
pub use file_stamp::FileStamp;
pub use file_start::file_start;
pub use host_name::host_name;
pub use stamp::Stamp;
pub use stdout::{Silence, print, reserve_stdout, without_stdout};
