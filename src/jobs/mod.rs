//! Jobs, plans and single processes, and the processes that hold a GPU.

mod gpus;
pub mod holders;
mod job;
mod launcher;
mod live;
mod nodes;
pub mod pids;
mod plan;
mod plans;
mod ports;
mod restarts;
mod settings;
mod single;
pub mod slurm;
mod supervise;
mod tail;
mod worker;

pub use crate::results::Goal;
pub use job::{DEFAULT_GRACE, Job, PerRun, Plan, Template, Variables};
pub use launcher::{Launcher, check, set_launcher};
pub use plan::schedule::Outcome;
pub use plans::{Company, Plans};
pub use settings::{
    Bind, Conduct, Gpus, MeetingRules, Nodes, Ready, StreamChoice, TimerRules, Workers,
};
pub use single::{Exit, Process, Spawn};
pub use tail::{Relay, Tail};
pub use worker::blame::exit_code;

/// What `fuzz/` calls.
pub mod fuzzed {
    pub use super::nodes::message::{Order, Word};
    pub use super::plan::inputs::Watcher;
    pub use super::plan::mentions::Surroundings;
    pub use super::settings::StreamChoice;
    pub use super::worker::blame::judge;
    pub use super::worker::metrics::Metrics;
    pub use super::{Conduct, Gpus, Nodes, TimerRules, Variables, Workers};
}
