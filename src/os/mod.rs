//! Signals, files that are never left half written, and the standard streams.

pub mod c_streams;
mod destination;
mod file_stamp;
pub mod growing_file;
pub mod interrupt;
pub mod output_file;

pub use destination::{Destination, print};
pub use file_stamp::FileStamp;
