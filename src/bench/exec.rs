//! `state:exec`: checks the answer, then takes the cold, batch and graph measurements.

use std::time::{Duration, Instant};

use super::cold::DeviceSource;
use super::expectation::Expectation;
use super::sampling::{self, Series, Source};
use super::state::{Depth, Phase, State};
use super::timer::{SampleTimer, TimerAction};
use super::{hot, tune, warm};
use crate::compile;
use crate::device::Device;
use crate::device::protocol::{BatchPlan, Sample, SamplePlan};
use crate::model::criterion::Criterion;
use crate::model::options::{Flush, Settings};
use crate::model::{Error, Result, seconds, stats};
use crate::results::{Measured, Note, Status, Stop, units};

/// A gate with "no limit" still ends, so that a lost host cannot leave a GPU spinning.
const LONGEST_GATE: f64 = 3600.0;
/// A time below this many empty kernels is mostly the launch.
const NEAR_FLOOR: f64 = 2.0;

#[derive(Debug, Clone, Copy, Default)]
pub struct ExecOptions {
    pub sync: bool,
    pub timer: bool,
    pub batched: Option<bool>,
}

/// The function given to `exec`.
pub trait Launcher {
    fn call(&mut self) -> Result<()>;

    /// Calls it on the host's clock. A front end can leave its own overhead out.
    fn time(&mut self) -> Result<Duration> {
        let start = Instant::now();
        self.call().map(|()| start.elapsed())
    }
}

impl<F: FnMut() -> Result<()>> Launcher for F {
    fn call(&mut self) -> Result<()> {
        self()
    }
}

impl State {
    pub fn exec(&self, launcher: &mut dyn Launcher, options: ExecOptions) -> Result<()> {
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

    fn measure(&self, launcher: &mut dyn Launcher, options: ExecOptions) -> Result<()> {
        let mut settings = self.settings()?;
        settings.run_once |= settings.profile;
        if self.depth == Depth::Screen {
            settings.criterion = Criterion::SampleCount { target: tune::SCREEN_SAMPLES };
            (settings.min_samples, settings.batched, settings.graph) = (1, false, false);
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
                Stop::MaxTime if is_gpu => row.note(Note::Unsteady),
                Stop::MaxTime | Stop::Converged | Stop::RunOnce => {}
            }
            let judged_by_mean =
                measured.cold.by_mean && matches!(settings.criterion, Criterion::Precision { .. });
            if judged_by_mean && !settings.run_once {
                row.note(Note::CoarseTimer);
            }
        }
        row.measured = measured.map(Box::new);
        Ok(())
    }

    /// Calls the function with a timer, which it works itself or which spans the whole call.
    fn call_with_timer(&self, launcher: &mut dyn Launcher, is_manual: bool) -> Result<Duration> {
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
        sampling::sample(source, settings).map(Some)
    }

    fn measure_on_host(
        &self,
        launcher: &mut dyn Launcher,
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
        Ok(series.map(|series| series.measured(settings)))
    }

    fn measure_on(
        &self,
        device: &Device,
        launcher: &mut dyn Launcher,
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
        let once = device
            .sanitized(settings.sanitize, || self.run_checked(device, &mut source, settings))?;
        if self.depth == Depth::VerifyOnly {
            return Ok(None);
        }

        let calibration =
            (is_gpu && !settings.run_once).then(|| warm::ensure_warm(device, gate)).transpose()?;
        source.timer = calibration.unwrap_or_default().timer;
        let series = match once.filter(|_| settings.run_once) {
            Some(sample) => Series::once(sample),
            None => {
                // The cores that a compiler would take are the device.
                if !is_gpu {
                    compile::wait_until_idle()?;
                }
                let Some(series) = self.warm_up_and_sample(&mut source, settings)? else {
                    return Ok(None);
                };
                series
            }
        };
        let clocks: Vec<f64> = series.samples.iter().filter_map(|sample| sample.clock_hz).collect();
        let mut measured = Measured {
            host: Some(series.host_times(settings)),
            mean_clock_hz: (!clocks.is_empty()).then(|| stats::mean(&clocks)),
            raw_clocks_hz: clocks.iter().map(|&clock| clock as f32).collect(),
            floor: calibration.map(|it| it.floor),
            timer: calibration.map(|it| it.timer),
            flush_l2: is_gpu.then_some(settings.flush_l2),
            telemetry: device.telemetry()?,
            ..series.measured(settings)
        };

        if self.can_repeat(options, settings) && !source.commands.is_empty() {
            let (stream, timer, commands) = (plan.stream, source.timer(), source.commands);
            let plan = BatchPlan { stream, gate, commands, repeats: 1, as_graph: false };
            if settings.batched && options.batched != Some(false) {
                measured.batch =
                    Some(hot::measure(device, plan.clone(), &measured.cold, timer, settings)?);
            }
            if settings.graph {
                let plan = BatchPlan { as_graph: true, ..plan };
                measured.graph = Some(hot::measure(device, plan, &measured.cold, timer, settings)?);
            }
        }
        warm::note_use(device);
        let is_ungated = is_gpu && (plan.gate.is_none() || settings.run_once);
        self.note_doubts(source.notes, &measured, is_ungated)?;
        Ok(Some(measured))
    }

    /// Puts on the row each reason to take its time with care.
    fn note_doubts(&self, notes: Vec<Note>, measured: &Measured, is_ungated: bool) -> Result<()> {
        let launches = !notes.contains(&Note::NoLaunch);
        if self.depth == Depth::Screen && !launches {
            bail!(Usage, "its exec function launches nothing, so it cannot win the tuning");
        }
        let mut row = self.row()?;
        row.notes = notes;
        if is_ungated {
            row.note(Note::NoGate);
        }
        if launches
            && measured.floor.is_some_and(|floor| measured.cold.centre() < NEAR_FLOOR * floor)
        {
            row.note(Note::NearFloor);
        }
        if measured.telemetry.as_ref().is_some_and(|telemetry| telemetry.other_processes > 0) {
            row.note(Note::SharedGpu);
        }
        Ok(())
    }

    /// Poisons the outputs, runs once and compares, if there is a reason to. Under `run_once` that
    /// run is also the sample, so that a profiler sees the kernel once.
    fn run_checked(
        &self,
        device: &Device,
        source: &mut DeviceSource<'_>,
        settings: &Settings,
    ) -> Result<Option<Sample>> {
        let expectations = self.expectations.borrow().clone();
        let fingerprints: Vec<_> =
            expectations.iter().map(Expectation::poison).collect::<Result<_>>()?;
        device.synchronize()?;
        let is_wanted = settings.run_once || (settings.sanitize && !device.id().is_gpu());
        if expectations.is_empty() && !is_wanted && self.depth != Depth::VerifyOnly {
            return Ok(None);
        }
        let sample = if settings.run_once {
            device.set_profiling(true)?;
            let sample = source.run_ungated(settings.flush_l2)?;
            device.set_profiling(false).map(|()| sample)?
        } else {
            source.run_ungated(Flush::Off)?
        };
        for (position, (expectation, before)) in (1..).zip(expectations.iter().zip(fingerprints)) {
            let which = |error: Error| match expectations.len() {
                1 => error,
                count => error.context(format!("expect {position} of {count}")),
            };
            let checked = expectation.check(before).map_err(which)?;
            self.row()?.checked += checked;
        }
        Ok(Some(sample))
    }

    /// Whether the recording can run many times in a row, with nothing between.
    fn can_repeat(&self, options: ExecOptions, settings: &Settings) -> bool {
        let is_forced =
            options.batched.or(self.given_option("batched").map(|on| on != 0.0)) == Some(true);
        !options.sync
            && !options.timer
            && !settings.run_once
            && (is_forced || self.restored.borrow().is_empty())
    }
}

fn gate_timeout(settings: &Settings) -> Option<Duration> {
    let limit =
        Some(settings.blocking_kernel_timeout).filter(|limit| (0.0..LONGEST_GATE).contains(limit));
    (!settings.disable_blocking_kernel && !warm::launches_wait())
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
