//! What the tests share.

pub mod pty;
pub mod result_files;
mod scratch;
pub mod standin;

pub use scratch::*;
