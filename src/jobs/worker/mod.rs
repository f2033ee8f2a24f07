//! The workers of one attempt on this node: what they start with, and what is heard from them.

pub mod attempt;
mod binding;
pub mod blame;
pub mod console;
pub mod environment;
pub mod inquest;
pub mod log;
pub mod log_folder;
pub mod metrics;
pub mod report_watch;
pub mod scratch;
