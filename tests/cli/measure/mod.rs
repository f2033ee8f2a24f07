//! How one state is timed.

mod flush;
mod real_timers;
