//! `state:exec`: takes the cold, batch and graph measurements, and has their answers checked.

use std::time::{Duration, Instant};

use super::checker::Checker;
use super::cold::DeviceSource;
use super::sampling::{self, Series, Source};
use super::state::{Depth, Phase, SCREEN_SAMPLES, State};
use super::timed_kernels::describe_all;
use super::timer::{SampleTimer, TimerAction};
use super::{batch, warmup};
use crate::compile;
use crate::device::Device;
use crate::device::protocol::{BatchPlan, Calibration, Command, Sample, SamplePlan};
use crate::model::criterion::Criterion;
use crate::model::declaration::OptionValue;
use crate::model::options::{Flush, Settings};
use crate::model::{Kind, Result, seconds, stats};
use crate::results::{Measured, Note, Status, Stop, TimeKind, Times, units};

/// A gate with "no limit" still ends, so that a lost host cannot leave a GPU spinning.
const LONGEST_GATE: f64 = 3600.0;
/// A time below this many empty kernels is mostly the launch.
const NEAR_FLOOR: f64 = 2.0;
/// A block's cold samples add up to about this long, and number within these bounds.
const BLOCK_SECONDS: f64 = 1e-3;
const BLOCK_SAMPLES: [f64; 2] = [3.0, 50.0];
/// This many blocks' batches take as long as the batches of a plain run.
const BLOCKS_IN_A_BATCH: f64 = 20.0;

#[derive(Debug, Clone, Copy, Default)]
pub struct ExecOptions {
    pub sync: bool,
    pub timer: bool,
    pub batched: Option<bool>,
}

/// The function given to `exec`.
pub trait ExecFunction {
    fn call(&mut self) -> Result<()>;

    /// Calls it on the host's clock. A front end can leave its own overhead out.
    fn time(&mut self) -> Result<Duration> {
        let start = Instant::now();
        self.call().map(|()| start.elapsed())
    }
}

impl<F: FnMut() -> Result<()>> ExecFunction for F {
    fn call(&mut self) -> Result<()> {
        self()
    }
}

impl State {
    pub fn exec(&self, launcher: &mut dyn ExecFunction, options: ExecOptions) -> Result<()> {
        if options.timer && options.batched == Some(true) {
            bail!(
                Value,
                "timer = true and batched = true do not go together: a batch has no place for the timer"
            );
        }
        if self.row()?.status == Status::Skipped {
            return Ok(());
        }
        if self.phase.get() != Phase::SettingUp {
            bail!(
                Usage,
                "state:exec is called once for each state; use an axis to measure several things"
            );
        }
        self.phase.set(Phase::Measuring);
        let outcome = self.measure(launcher, options);
        self.phase.set(Phase::Measured);
        self.timer.take();
        outcome.inspect_err(|error| drop(self.exec_error.replace(Some(error.clone()))))
    }

    pub fn timer_act(&self, action: TimerAction) -> Result<()> {
        match self.timer.borrow_mut().as_mut() {
            Some(timer) => timer.act(action),
            None => {
                bail!(Usage, "this timer is for use inside its exec function, which has returned")
            }
        }
    }

    fn measure(&self, launcher: &mut dyn ExecFunction, options: ExecOptions) -> Result<()> {
        let mut settings = self.settings()?;
        settings.run_once |= settings.profile;
        settings.sanitize &= !self.has_passed;
        if settings.profile && settings.flush_l2 == Flush::Clean {
            // A clean flush is a kernel, which the profiler would take for the user's.
            settings.flush_l2 = Flush::Dirty;
        }
        if self.depth.is_screening() {
            settings.criterion = Criterion::SampleCount { target: SCREEN_SAMPLES };
            (settings.min_samples, settings.batched, settings.graph) = (1, false, false);
        }
        if self.depth == Depth::Block {
            (settings.min_samples, settings.batch_target_time) =
                (1, settings.batch_target_time / BLOCKS_IN_A_BATCH);
        }
        let measured = match &self.device {
            Some(device) => self.measure_on(device, launcher, options, &settings)?,
            None => self.measure_on_host(launcher, options, &settings)?,
        };
        let mut row = self.row()?;
        if let Some(measured) = &measured {
            let is_gpu = measured.timer.is_some();
            match measured.stop {
                Stop::Timeout => row.note(Note::TimedOut),
                Stop::Resolution => row.note(Note::Unresolved),
                Stop::MaxTime if is_gpu => row.note(Note::MaxTime),
                Stop::MaxTime | Stop::Converged | Stop::RunOnce => {}
            }
            if measured.cold().by_mean {
                row.note(Note::CoarseTimer);
            }
        }
        row.measured = measured.map(Box::new);
        Ok(())
    }

    /// Calls the function with a timer, which it works itself or which spans the whole call.
    fn call_with_timer(
        &self,
        launcher: &mut dyn ExecFunction,
        is_manual: bool,
    ) -> Result<Duration> {
        self.timer.replace(Some(SampleTimer::new(self.device.as_ref())));
        if is_manual {
            launcher.time()?;
        } else {
            self.timer_act(TimerAction::Start)?;
            launcher.call()?;
        }
        self.timer.take().expect("it was set above").finish()
    }

    /// `None` if the warm-up was below `skip_time`.
    fn warm_up_and_sample(
        &self,
        source: &mut dyn Source,
        settings: &Settings,
    ) -> Result<Option<Series>> {
        let (warm_up, skip_time) = (sampling::warm_up(source, settings)?, settings.skip_time);
        if warm_up < skip_time {
            let (warm_up, skip_time) = (units::duration(warm_up), units::duration(skip_time));
            return self
                .skip(&format!("its warm-up took {warm_up}, less than skip_time, {skip_time}"))
                .map(|()| None);
        }
        let mut take = |target| {
            let criterion = Criterion::SampleCount { target };
            sampling::sample(source, &Settings { criterion, ..settings.clone() })
        };
        match self.depth {
            Depth::Block => {
                take((BLOCK_SECONDS / warm_up).clamp(BLOCK_SAMPLES[0], BLOCK_SAMPLES[1]) as u64)
            }
            // A warm-up run is not gated, so only a sample can tell for sure.
            Depth::Trial { hopeless } if warm_up > hopeless => match take(1)? {
                one if one.samples[0].device_seconds > hopeless => Ok(one),
                _ => take(SCREEN_SAMPLES),
            },
            _ => sampling::sample(source, settings),
        }
        .map(Some)
    }

    fn measure_on_host(
        &self,
        launcher: &mut dyn ExecFunction,
        options: ExecOptions,
        settings: &Settings,
    ) -> Result<Option<Measured>> {
        compile::wait_until_idle()?;
        let mut source = HostSource(|| {
            if options.timer { self.call_with_timer(launcher, true) } else { launcher.time() }
        });
        let series = match self.depth {
            Depth::VerifyOnly => source.warm_up().map(|_| None)?,
            _ if settings.run_once => Some(Series::once(source.warm_up()?)),
            _ => self.warm_up_and_sample(&mut source, settings)?,
        };
        Ok(series.map(|series| series.measured(TimeKind::CpuOnly, settings)))
    }

    fn measure_on(
        &self,
        device: &Device,
        launcher: &mut dyn ExecFunction,
        options: ExecOptions,
        settings: &Settings,
    ) -> Result<Option<Measured>> {
        let is_gpu = device.id().is_gpu();
        let gate = gate_timeout(settings);
        let plan = SamplePlan {
            stream: self.stream()?.id()?,
            restore: self.restore_transfers()?,
            flush_l2: settings.flush_l2,
            gate: gate.filter(|_| !options.sync),
            watch: is_gpu,
        };
        let mut body = || self.call_with_timer(launcher, options.timer).map(drop);
        let mut source = DeviceSource::new(device, plan.clone(), &mut body, options.sync, settings);
        let expectations = self.expectations.borrow().clone().into_iter();
        let outputs = expectations.map(|it| it.begin(&self.restored.borrow()));
        let outputs = outputs.collect::<Result<_>>()?;
        // The checker records the first call ahead of its run.
        let mut checker = device
            .sanitized(source.will_sanitize, || Checker::new(device, outputs, &mut source))?;

        checker.is_brief = self.depth == Depth::Block && self.has_passed
            || matches!(self.depth, Depth::Trial { .. });
        let mut measured = if settings.run_once {
            let series = Series::once(checker.only_run(&mut source, settings.flush_l2)?);
            Some(measured_on(device, &series, None, settings)?)
                .filter(|_| self.depth != Depth::VerifyOnly)
        } else {
            self.measure_cold(device, &mut source, &mut checker, settings)?
        };
        if let Some(measured) = &mut measured
            && self.can_repeat(options, settings)
        {
            let batch = BatchPlan {
                stream: plan.stream,
                gate,
                calls: Vec::new(),
                repeats: 1,
                as_graph: false,
                is_warm: false,
            };
            let kinds = [settings.batched && options.batched != Some(false), settings.graph];
            self.measure_hot(batch, kinds, measured, &mut source, &mut checker, settings)?;
        }
        if settings.check_shortcuts && !settings.run_once {
            checker.against_shortcuts(&mut source)?;
        }
        if let Some(measured) = &mut measured {
            warmup::note_use(device);
            let is_ungated = is_gpu && (plan.gate.is_none() || settings.run_once);
            self.note_doubts(source.notes, measured, is_ungated)?;
        }
        if device.take_misfit()? {
            bail!(
                Type,
                "a copy in the exec function met values that do not fit in its target's type"
            );
        }
        let kernels = device.kernels_of(&source.commands)?;
        let mut row = self.row()?;
        row.kernels = describe_all(kernels);
        (row.checked, row.max_error) = (checker.elements(), checker.max_error);
        Ok(measured)
    }

    /// `None` if the state is only to be verified, or is skipped.
    fn measure_cold(
        &self,
        device: &Device,
        source: &mut DeviceSource,
        checker: &mut Checker,
        settings: &Settings,
    ) -> Result<Option<Measured>> {
        checker.first_runs(source)?;
        // With nothing to compare, a run still shows a crash or a race.
        if checker.is_empty() && (source.will_sanitize || self.depth == Depth::VerifyOnly) {
            source.warm_up()?;
        }
        if self.depth == Depth::VerifyOnly {
            return Ok(None);
        }
        let calibration = if device.id().is_gpu() {
            Some(warmup::ensure_warm(device, gate_timeout(settings))?)
        } else {
            // The cores that a compiler would take are the device.
            compile::wait_until_idle().map(|()| None)?
        };
        source.timer = calibration.unwrap_or_default().timer;
        let Some(series) = self.warm_up_and_sample(source, settings)? else { return Ok(None) };
        let measured = measured_on(device, &series, calibration, settings)?;
        checker
            .after_samples(most_calls(measured.cold(), settings), source)
            .map(|()| Some(measured))
    }

    /// `kinds` says whether a batch time is wanted, and a graph time.
    fn measure_hot(
        &self,
        mut plan: BatchPlan,
        kinds: [bool; 2],
        measured: &mut Measured,
        source: &mut DeviceSource,
        checker: &mut Checker,
        settings: &Settings,
    ) -> Result<()> {
        let device = self.needs_device("batch")?;
        if !kinds.contains(&true) {
            return Ok(());
        }
        plan.calls = source.calls.mix()?;
        plan.calls.truncate(most_calls(measured.cold(), settings));
        if plan.calls.iter().all(Vec::is_empty) {
            return Ok(());
        }
        // A batch has no place for an untimed copy between two commands.
        if plan.calls.iter().any(|call| call.iter().rev().skip(1).any(Command::has_results)) {
            return Ok(());
        }
        let has_calls = plan.calls.iter().flatten().any(|command| command.call().is_some());
        let is_checked = !checker.is_empty() && self.restored.borrow().is_empty();
        for (as_graph, _) in
            [false, true].into_iter().zip(kinds).filter(|(_, is_wanted)| *is_wanted)
        {
            plan.as_graph = as_graph;
            // Only the answer shows that a capture has all of a call's work.
            let may_fail = as_graph && has_calls && device.id().is_gpu();
            if may_fail && (!is_checked || source.notes.contains(&Note::CallWaits)) {
                source.note(Note::NoGraph);
                continue;
            }
            let batches = if self.depth == Depth::Block { 1 } else { batch::BATCHES };
            let (cold, timer) = (measured.cold(), source.timer());
            let outcome = batch::measure(device, plan.clone(), batches, cold, timer, settings)
                .and_then(|times| {
                    if self.restored.borrow().is_empty() {
                        checker.after_batches(&plan, cold.centre(), source)?;
                    } else if !checker.is_empty() {
                        source.note(Note::BatchUnchecked);
                    }
                    if may_fail {
                        checker.check_capture_is_whole(&plan, cold.centre(), source)?;
                    }
                    Ok(times)
                });
            match outcome {
                Err(error)
                    if may_fail && error.kind != Kind::Interrupted && device.is_running() =>
                {
                    source.note(Note::NoGraph)
                }
                times => {
                    measured.times.reserve_exact(1);
                    measured.times.push(times?);
                }
            }
        }
        Ok(())
    }

    /// Puts on the row each reason to take its time with care.
    fn note_doubts(&self, notes: Vec<Note>, measured: &Measured, is_ungated: bool) -> Result<()> {
        let launches = !notes.contains(&Note::NoLaunch);
        if self.depth.is_screening() && !launches {
            bail!(Usage, "its exec function launches nothing, so it cannot win the tuning");
        }
        let mut row = self.row()?;
        row.notes = notes;
        if is_ungated {
            row.note(Note::NoGate);
        }
        if launches
            && measured.floor.is_some_and(|floor| measured.cold().centre() < NEAR_FLOOR * floor)
        {
            row.note(Note::NearFloor);
        }
        if measured.telemetry.as_ref().is_some_and(|telemetry| telemetry.other_processes > 0) {
            row.note(Note::SharedGpu);
        }
        Ok(())
    }

    /// Whether the recording can run many times in a row, with nothing between.
    fn can_repeat(&self, options: ExecOptions, settings: &Settings) -> bool {
        let is_forced = options
            .batched
            .or(self.given_option("batched").map(|on| on == OptionValue::Switch(true)))
            == Some(true);
        !options.sync
            && !options.timer
            && !settings.run_once
            && (is_forced || self.restored.borrow().is_empty())
    }
}

fn measured_on(
    device: &Device,
    series: &Series,
    calibration: Option<Calibration>,
    settings: &Settings,
) -> Result<Measured> {
    let clocks: Vec<f64> = series.samples.iter().filter_map(|sample| sample.clock_hz).collect();
    Ok(Measured {
        host: Some(series.host_times(settings).into()),
        mean_clock_hz: (!clocks.is_empty()).then(|| stats::mean(&clocks)),
        raw_clocks_hz: clocks.iter().map(|&clock| clock as f32).collect(),
        floor: calibration.map(|it| it.floor),
        timer: calibration.map(|it| it.timer),
        flush_l2: device.id().is_gpu().then_some(settings.flush_l2),
        telemetry: device.telemetry()?.map(Box::new),
        ..series.measured(TimeKind::Cold, settings)
    })
}

/// Of a long mix of long calls, the batches and the checks take as many as the cold samples did.
fn most_calls(cold: &Times, settings: &Settings) -> usize {
    ((settings.batch_target_time / cold.centre()) as usize).max(cold.samples as usize)
}

fn gate_timeout(settings: &Settings) -> Option<Duration> {
    let limit =
        Some(settings.blocking_kernel_timeout).filter(|limit| (0.0..LONGEST_GATE).contains(limit));
    (!settings.disable_blocking_kernel && !warmup::launches_wait())
        .then(|| seconds::duration(limit.unwrap_or(LONGEST_GATE)))
}

struct HostSource<F>(F);

impl<F: FnMut() -> Result<Duration>> Source for HostSource<F> {
    fn take(&mut self, _wanted: usize) -> Result<Vec<Sample>> {
        self.warm_up().map(|sample| vec![sample])
    }

    fn warm_up(&mut self) -> Result<Sample> {
        let seconds = self.0()?.as_secs_f64();
        Ok(Sample {
            device_seconds: seconds,
            host_seconds: seconds,
            clock_hz: None,
            gate_opened_early: false,
        })
    }
}
