//! Finding the cheapest point of a space in few trials. It knows nothing of what a trial is.

mod forecast;
mod grid;
mod linear;
mod region;
mod searcher;
mod similarity;
pub mod starts;

pub use grid::Grid;
pub use region::Region;
pub use searcher::{BATCH, Lesson, Search};
