//! `--against`: measuring another version of a script or spec beside this one, in the same worker.

mod executor;
mod export;
mod matchup;
mod searches;
mod side;
mod tree;
mod turns;

pub use executor::Against;
pub use side::Loader;
