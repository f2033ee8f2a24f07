//! The loop that takes samples until a criterion, or the timeout, says to stop.

use std::time::Instant;

use super::stopping;
use crate::device::protocol::Sample;
use crate::model::Result;
use crate::model::options::Settings;
use crate::model::stats::Timer;
use crate::os::interrupt;
use crate::results::{Measured, Stop, TimeKind, Times};

/// Where samples come from: a device, or the host's clock.
pub trait Source {
    /// Up to `wanted` samples, or none if all were dropped.
    fn take(&mut self, wanted: usize) -> Result<Vec<Sample>>;
    /// One run whose time is not kept.
    fn warm_up(&mut self) -> Result<Sample>;
    /// What is known of the clock behind the samples, once there has been a run.
    fn timer(&self) -> Timer {
        Timer::default()
    }
}

pub struct Series {
    pub samples: Vec<Sample>,
    /// How many came before those, and were dropped as warm-up.
    unsettled: usize,
    timer: Timer,
    walltime: f64,
    stop: Stop,
}

impl Series {
    pub fn once(sample: Sample) -> Self {
        let (timer, walltime) = (Timer::default(), sample.host_seconds);
        Self { samples: vec![sample], unsettled: 0, timer, walltime, stop: Stop::RunOnce }
    }

    pub fn measured(&self, kind: TimeKind, settings: &Settings) -> Measured {
        let cold = self.times(kind, |sample| sample.device_seconds, self.timer, settings);
        let (stop, unsettled_samples) = (self.stop, self.unsettled);
        Measured { times: vec![cold], stop, unsettled_samples, ..Measured::default() }
    }

    pub fn host_times(&self, settings: &Settings) -> Times {
        self.times(TimeKind::Cold, |sample| sample.host_seconds, Timer::default(), settings)
    }

    fn times(
        &self,
        kind: TimeKind,
        clock: fn(&Sample) -> f64,
        timer: Timer,
        settings: &Settings,
    ) -> Times {
        let seconds: Vec<f64> = self.samples.iter().map(clock).collect();
        Times::of(kind, &seconds, self.walltime, timer, settings.criterion.max_error())
    }
}

/// Returns the time of the last warm-up run.
pub fn warm_up(source: &mut dyn Source, settings: &Settings) -> Result<f64> {
    let (start, limit) = (Instant::now(), settings.cold_max_warmup_walltime);
    let mut last = source.warm_up()?;
    for _ in 1..settings.cold_warmup_runs {
        interrupt::check()?;
        if limit > 0.0 && start.elapsed().as_secs_f64() > limit {
            break;
        }
        last = source.warm_up()?;
    }
    Ok(last.device_seconds)
}

pub fn sample(source: &mut dyn Source, settings: &Settings) -> Result<Series> {
    let (least, timer) = (settings.min_samples as usize, source.timer());
    let mut rule = stopping::rule_for(&settings.criterion, least, timer)?;
    let start = Instant::now();
    let (mut samples, mut seconds, mut total) = (Vec::new(), Vec::new(), 0.0);
    loop {
        let wanted = least.saturating_sub(samples.len()).max(rule.wanted(samples.len()));
        let group = source.take(wanted)?;
        let walltime = start.elapsed().as_secs_f64();
        for sample in group {
            samples.push(sample);
            seconds.push(sample.device_seconds);
            total += sample.device_seconds;
            rule.add(&seconds);
            if seconds.len() >= least
                && let Some(stop) = rule.verdict(&seconds, walltime.max(total))?
            {
                let unsettled = samples.drain(..rule.unsettled()).count();
                return Ok(Series { samples, unsettled, timer, walltime, stop });
            }
        }
        interrupt::check()?;
        if walltime.max(total) > settings.timeout && !samples.is_empty() {
            return Ok(Series { samples, unsettled: 0, timer, walltime, stop: Stop::Timeout });
        }
    }
}
