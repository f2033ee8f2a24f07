//! The executor of every process but a follower. It measures alone unless told to share the work.

use std::path::Path;

use super::delegation::Delegation;
use super::{assign, slurm_array, spread};
use crate::model::Result;
use crate::os::{self, output_file};
use crate::sweep::config::RunConfig;
use crate::sweep::peers::Alone;
use crate::sweep::plan::{Devices, Plan};
use crate::sweep::recorder::{self, Recorder, Results};
use crate::sweep::{Executor, Selected, local};

pub struct Leader {
    /// Whether followers can read the script again.
    can_delegate: bool,
    /// What each call gave, for followers to replay. A call that needs none keeps nothing.
    history: Vec<Results>,
    has_measured_alone: bool,
    has_detached: bool,
}

impl Leader {
    /// `script` is `-` for standard input and the REPL, and none for `-e`.
    pub fn new(script: Option<&Path>) -> Self {
        let is_stream =
            |file: &Path| file == "-" || file.starts_with("/dev") && !file.starts_with("/dev/shm");
        Self {
            can_delegate: !script.is_some_and(|it| is_stream(it) || output_file::is_special(it)),
            history: Vec::new(),
            has_measured_alone: false,
            has_detached: false,
        }
    }

    fn carry_out(
        &mut self,
        plans: &[Plan],
        config: &RunConfig,
        recorder: &mut Recorder,
    ) -> Result<Results> {
        let sharing = &config.sharing;
        let shows_scripts = config.dry_run && sharing.slurm.slurm && !plans.is_empty();
        if config.only_lists() && !shows_scripts {
            return recorder::list(plans, config).map(|()| Vec::new());
        }
        if plans.is_empty() {
            return Ok(Vec::new());
        }
        let mut delegation = None;
        if sharing.is_delegated() {
            self.check_can_delegate(config)?;
            delegation = Delegation::of(plans, config, &self.history)?;
        }
        recorder.record(config, |journal, results| {
            let Some(call) = &delegation else {
                return local::measure_each(plans, config, journal, &mut Alone, results);
            };
            // What the script has printed comes before what its followers print.
            os::print(|_| Ok(()))?;
            let lead = if sharing.spread { spread::lead } else { slurm_array::lead };
            let outcome = lead(call, results).and_then(|()| call.check_same(plans, results));
            outcome.and(results.iter().try_for_each(|result| config.outputs.show(result)))
        })
    }

    fn check_can_delegate(&mut self, config: &RunConfig) -> Result<()> {
        let slurm = &config.sharing.slurm;
        let cause = if !self.can_delegate {
            "with --spread or --slurm, other processes run the script again; save it in a file"
        } else if slurm.slurm && std::mem::replace(&mut self.has_detached, slurm.detach) {
            "after --detach there are no results to go on from; run the benchmarks in one call"
        } else {
            return Ok(());
        };
        Err(error!(Usage, "{cause}").bad_input())
    }
}

impl Executor for Leader {
    fn execute(
        &mut self,
        selected: &Selected,
        config: &RunConfig,
        recorder: &mut Recorder,
    ) -> Result<Results> {
        config.check()?;
        config.reserve_stdout()?;
        let sharing = &config.sharing;
        if self.has_measured_alone && sharing.is_delegated() {
            bail!(
                Usage,
                "an earlier call ran without --spread or --slurm; give the flag to every call, or on the command line"
            );
        }
        let devices = if sharing.slurm.slurm { Devices::Unknown } else { Devices::Selected };
        let results = assign::plans(selected, sharing.shard, false, &devices)
            .and_then(|plans| self.carry_out(&plans, config, recorder));
        if sharing.is_delegated() {
            self.history.push(results.clone().unwrap_or_default());
        } else {
            self.has_measured_alone = true;
        }
        results
    }
}
