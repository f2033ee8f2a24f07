//! What a reader should know about a row's figures, and what to do about it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    Throttled,
    SharedGpu,
    NearFloor,
    AbovePeak,
    CoarseTimer,
    Unresolved,
    MaxTime,
    TimedOut,
    NoGate,
    GateOpenedEarly,
    RoundTripsTimed,
    NoLaunch,
    BatchUnchecked,
    CallWaits,
    NoGraph,
}

impl Note {
    /// How often each kind occurs.
    pub fn tally<'a>(notes: impl Iterator<Item = &'a Self>) -> BTreeMap<Self, usize> {
        let mut counts = BTreeMap::new();
        notes.for_each(|note| *counts.entry(*note).or_default() += 1);
        counts
    }

    /// The word that marks a row.
    pub fn label(self) -> &'static str {
        match self {
            Self::Throttled => "throttled",
            Self::SharedGpu => "shared",
            Self::NearFloor => "floor",
            Self::AbovePeak => "above-peak",
            Self::CoarseTimer => "mean",
            Self::Unresolved => "step",
            Self::MaxTime => "max-time",
            Self::TimedOut => "timeout",
            Self::NoGate => "ungated",
            Self::GateOpenedEarly => "gate-early",
            Self::RoundTripsTimed => "round-trips",
            Self::NoLaunch => "no-launch",
            Self::BatchUnchecked => "batch-unchecked",
            Self::CallWaits => "call-waits",
            Self::NoGraph => "no-graph",
        }
    }

    pub fn advice(self) -> &'static str {
        match self {
            Self::Throttled => {
                "the GPU's clock stayed low, so throttled samples were kept; check its cooling and \
                 power limit, or lower --throttle-threshold if the clock is locked"
            }
            Self::SharedGpu => {
                "another process was on the GPU, and its work may be in these times; \
                 `moonwarp cleanup` shows whose it is"
            }
            Self::NearFloor => {
                "the time is near the empty-kernel floor, so much of it is the launch itself; \
                 use a larger problem, or judge by the batch or --graph time"
            }
            Self::AbovePeak => {
                "the bandwidth is above the device's peak; check the declared bytes, and whether \
                 the data stays in L2"
            }
            Self::CoarseTimer => {
                "the timer's step is coarser than max-error, so Median and its interval are of the \
                 mean of the readings, without outliers"
            }
            Self::Unresolved => {
                "the readings do not show where the time lies within a step of the timer, and more \
                 samples would not; use a larger problem, or judge by the --graph time"
            }
            Self::MaxTime => {
                "max-time came before the interval was within max-error, as the time moves or a \
                 coarse timer needs more samples; raise --max-time, or use --rounds"
            }
            Self::TimedOut => {
                "sampling hit the timeout before its criterion was met; raise --timeout"
            }
            Self::NoGate => {
                "the launches were not held behind the gate, so the time includes their latency"
            }
            Self::GateOpenedEarly => {
                "the sample has more than 32 commands, so the gate opened early and the later \
                 launches' latency may be in the time; try --graph"
            }
            Self::RoundTripsTimed => {
                "the function waits for the device (sync = true), so round trips to the worker are in the time"
            }
            Self::BatchUnchecked => {
                "a batch or a graph does not restore buffers, so its answer was not checked"
            }
            Self::CallWaits => {
                "the call waits for the device or allocates, or the driver is older than CUDA 12.5, \
                 so it was not gated and the time includes the host's part"
            }
            Self::NoGraph => {
                "there is no graph time: a call gets one only if all of its work can be captured on \
                 the stream that it is given, and an expect shows that"
            }
            Self::NoLaunch => {
                "the function launched nothing; to time host code, use bench.option.is_cpu_only()"
            }
        }
    }
}
