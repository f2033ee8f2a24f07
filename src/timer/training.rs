//! Throughput and progress of a step loop, with the metrics of Scenic's Chrono.

use super::stopwatch::Reading;
use crate::model::Result;

/// What a loop will do. A zero total or epoch length means that it is not known.
#[derive(Debug, Clone, Copy)]
pub struct Schedule {
    pub first_step: u64,
    pub total_steps: u64,
    pub global_bs: u64,
    pub steps_per_epoch: f64,
}

/// What a checkpoint keeps.
#[derive(Debug, Clone, Copy, Default)]
pub struct Totals {
    pub program_time: f64,
    pub train_time: f64,
    pub pause_time: f64,
    pub examples_seen: u64,
}

/// The devices that the loop is charged for.
pub struct Cores {
    pub count: usize,
    pub kind: String,
}

pub struct Tick {
    /// Each metric's name and value. There are none during warm-up.
    pub metrics: Vec<(String, f64)>,
    pub note: String,
}

#[derive(Debug, Clone, Copy, Default)]
struct Mark {
    step: u64,
    time: Reading,
}

#[derive(Default)]
pub struct Training {
    pub totals: Totals,
    example_type: String,
    warmup_left: u64,
    schedule: Option<Schedule>,
    last_tick: Mark,
    warmup_end: Mark,
}

impl Training {
    pub fn new(example_type: Option<String>, warmup: Option<u64>) -> Self {
        let example_type = example_type.unwrap_or("img".into());
        Self { example_type, warmup_left: warmup.unwrap_or(2), ..Self::default() }
    }

    pub fn inform(&mut self, schedule: Schedule) {
        self.schedule = Some(schedule);
        self.last_tick.step = schedule.first_step;
        self.warmup_end = self.last_tick;
    }

    pub fn tick(&mut self, step: u64, time: Reading, cores: &Cores) -> Result<Tick> {
        let Some(schedule) = self.schedule else {
            bail!(Usage, "tick needs the batch size; call inform first");
        };
        let Some(steps) = step.checked_sub(self.last_tick.step) else {
            let last = self.last_tick.step;
            bail!(Value, "step {step} comes before step {last}; call inform to start again");
        };
        let examples = steps.saturating_mul(schedule.global_bs);
        self.totals.examples_seen = self.totals.examples_seen.saturating_add(examples);
        let previous = std::mem::replace(&mut self.last_tick, Mark { step, time }).time;
        if self.warmup_left > 0 {
            self.warm_up();
            let note = format!("{}, warming up", position(step, &schedule));
            return Ok(Tick { metrics: Vec::new(), note });
        }
        let running = time.running - previous.running;
        self.totals.train_time += running;
        self.totals.pause_time += time.paused - previous.paused;
        self.totals.program_time += time.total() - previous.total();
        let rate = (running > 0.0).then(|| examples as f64 / running);
        Ok(Tick { metrics: self.metrics(&schedule, rate, cores), note: self.note(&schedule) })
    }

    /// The metrics of all ticks since warm-up. The last tick's rate alone would be a poor figure.
    pub fn overall(&self, cores: &Cores) -> Vec<(String, f64)> {
        let Totals { train_time, pause_time, .. } = self.totals;
        let Some(schedule) = self.schedule.filter(|_| train_time > 0.0) else { return Vec::new() };
        let examples =
            (self.last_tick.step - self.warmup_end.step) as f64 * schedule.global_bs as f64;
        let mut metrics = self.progress(&schedule, Some(examples / train_time), cores);
        metrics.extend([("train_time".into(), train_time), ("paused_time".into(), pause_time)]);
        metrics
    }

    fn warm_up(&mut self) {
        self.warmup_left -= 1;
        if self.warmup_left == 0 {
            self.warmup_end = self.last_tick;
            self.totals.program_time += self.last_tick.time.total();
        }
    }

    fn metrics(&self, schedule: &Schedule, rate: Option<f64>, cores: &Cores) -> Vec<(String, f64)> {
        let core_hours = self.totals.train_time * cores.count as f64 / 3600.0;
        let mut metrics = vec![
            ("uptime".into(), self.last_tick.time.total()),
            ("core_hours".into(), core_hours),
            (format!("core_hours_{}", cores.kind), core_hours),
        ];
        metrics.extend(self.progress(schedule, rate, cores));
        metrics
    }

    fn progress(
        &self,
        schedule: &Schedule,
        rate: Option<f64>,
        cores: &Cores,
    ) -> Vec<(String, f64)> {
        let mut metrics = vec![("examples_seen".into(), self.totals.examples_seen as f64)];
        if schedule.steps_per_epoch > 0.0 {
            metrics.push(("epoch".into(), self.last_tick.step as f64 / schedule.steps_per_epoch));
        }
        if let Some(rate) = rate {
            metrics.push((format!("{}/sec", self.example_type), rate));
            metrics.push((format!("{}/sec/core", self.example_type), rate / cores.count as f64));
        }
        metrics
    }

    fn note(&self, schedule: &Schedule) -> String {
        let Mark { step, time } = self.last_tick;
        let note = format!(
            "{}, wall time {} ({} paused)",
            position(step, schedule),
            rounded(self.totals.program_time),
            rounded(self.totals.pause_time)
        );
        let timed_steps = step - self.warmup_end.step;
        if timed_steps == 0 || schedule.total_steps == 0 {
            return note;
        }
        // Pauses count here: they will recur in the steps that are left.
        let per_step = (time.total() - self.warmup_end.time.total()) / timed_steps as f64;
        let [left, whole] = [schedule.total_steps.saturating_sub(step), schedule.total_steps]
            .map(|steps| rounded(per_step * steps as f64));
        format!("{note}, ETA {left}, total {whole}")
    }
}

fn position(step: u64, schedule: &Schedule) -> String {
    match schedule.total_steps {
        0 => format!("step {step}"),
        total => format!("step {step}/{total} ({:.1}%)", 100.0 * step as f64 / total as f64),
    }
}

/// `42s`, `3m5s` or `2h7m`. It rounds before it picks the form, so that 59.6 s is not `60s`.
fn rounded(seconds: f64) -> String {
    match seconds.round() as u64 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m{}s", seconds / 60, seconds % 60),
        _ => {
            let minutes = (seconds / 60.0).round() as u64;
            format!("{}h{}m", minutes / 60, minutes % 60)
        }
    }
}
