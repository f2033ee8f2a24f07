//! A run's metrics: from its workers' reports, from patterns in their output, and from its timer.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::{Map, Value};

use crate::jobs::settings::{Conduct, TimerRules};
use crate::model::Result;
use crate::results::MetricValues;
use crate::timer::{Cores, Schedule, Stopwatch, Training};

const MAX_METRICS: usize = 1000;
const MAX_NAME: usize = 200;

pub fn patterns(conduct: &Conduct) -> Result<Vec<(String, Regex)>> {
    let compile = |(name, pattern): &(String, String)| match Regex::new(pattern) {
        Ok(pattern) => Ok((name.clone(), pattern)),
        Err(cause) => bail!(
            Value,
            "metric '{name}' needs a regular expression, such as 'loss=(\\S+)': {cause}"
        ),
    };
    conduct.metrics.iter().map(compile).collect()
}

pub struct Metrics {
    pub values: MetricValues,
    patterns: Vec<(String, Regex)>,
    stopwatch: Stopwatch,
    training: Training,
    cores: Cores,
}

impl Metrics {
    pub fn new(conduct: &Conduct, workers: usize, now: f64) -> Result<Self> {
        let TimerRules {
            example_type,
            warmup,
            paused,
            global_bs,
            first_step,
            total_steps,
            steps_per_epoch,
        } = conduct.timer.clone().unwrap_or_default();
        let example_type = example_type.or(global_bs.is_none().then(|| "step".into()));
        let mut training = Training::new(example_type, warmup);
        training.inform(Schedule {
            first_step,
            total_steps,
            global_bs: global_bs.unwrap_or(1),
            steps_per_epoch,
        });
        Ok(Self {
            values: MetricValues::new(),
            patterns: patterns(conduct)?,
            stopwatch: Stopwatch::new(now, paused),
            training,
            cores: Cores { count: workers, kind: String::new() },
        })
    }

    fn set(&mut self, name: &str, value: f64) -> Result<()> {
        if name.len() > MAX_NAME
            || self.values.len() >= MAX_METRICS && !self.values.contains_key(name)
        {
            bail!(Value, "a run has at most {MAX_METRICS} metrics, with names of {MAX_NAME} bytes");
        }
        self.values.insert(name.into(), value.is_finite().then_some(value));
        Ok(())
    }

    /// A pattern's first group, or else all that it matches, is the value if it is a number.
    pub fn scan(&mut self, line: &[u8]) {
        for (name, pattern) in &self.patterns {
            let Some(found) = pattern.captures_iter(line).last() else { continue };
            let text =
                found.get(1).or(found.get(0)).map(|it| String::from_utf8_lossy(it.as_bytes()));
            // `(\S+)` takes in the punctuation after a number too.
            let number = |text: &str| {
                text.trim().trim_end_matches([',', ';', ')', ']', '}', '.']).parse::<f64>().ok()
            };
            if let Some(value) = text.as_deref().and_then(number) {
                self.values.insert(name.clone(), value.is_finite().then_some(value));
            }
        }
    }

    /// One line of a worker's report. Only rank 0's drive the timer.
    pub fn hear(&mut self, line: &[u8], rank: usize, now: f64) -> Result<()> {
        let object = parse(line)?;
        for (name, value) in &object {
            match (value, value.as_f64()) {
                (_, Some(number)) => self.set(name, number)?,
                (Value::Null, _) => self.set(name, f64::NAN)?,
                _ => {}
            }
        }
        if rank != 0 {
            return Ok(());
        }
        let ticked = object.get("step").map_or(Ok(()), |step| self.tick(step, now));
        ticked.and(match object.get("timer") {
            None => Ok(()),
            Some(word) if word == "pause" => self.stopwatch.pause(|| Ok(now)),
            Some(word) if word == "resume" => self.stopwatch.resume(|| Ok(now)),
            Some(_) => Err(error!(Value, "'timer' takes \"pause\" or \"resume\"")),
        })
    }

    fn tick(&mut self, step: &Value, now: f64) -> Result<()> {
        let Some(step) = step.as_f64().filter(|step| *step >= 0.0 && step.fract() == 0.0) else {
            bail!(Value, "'step' takes a whole number from 0");
        };
        let tick = self.training.tick(step as u64, self.stopwatch.read(now), &self.cores);
        tick.map_err(|_| {
            error!(Value, "step {step} is lower than the last; count steps across epochs")
        })?;
        self.training
            .overall(&self.cores)
            .iter()
            .try_for_each(|(name, value)| self.set(name, *value))
    }
}

/// Python writes `NaN` and `Infinity`, which are not JSON. They are read as `null`.
fn parse(line: &[u8]) -> Result<Map<String, Value>> {
    static NOT_FINITE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([:,\[]\s*)-?(NaN|Infinity)\b").unwrap());
    serde_json::from_slice(line)
        .or_else(|_| serde_json::from_slice(&NOT_FINITE.replace_all(line, b"${1}null")))
        .map_err(|cause| error!(Value, "it is not a JSON object ({cause})"))
}
