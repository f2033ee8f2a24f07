//! Plain values that every layer shares.

#[macro_use]
pub mod error;

pub mod axis;
pub mod element;

pub mod exit;
pub mod interrupt;
pub mod seconds;
pub mod space;
pub mod suggest;

pub use error::{Error, Kind, Result};
