//! Signals, files that are never left half written, and the standard streams.

pub mod c_streams;
mod destination;
pub mod growing_file;
pub mod interrupt;
pub mod output_file;

pub use destination::{Destination, print};
