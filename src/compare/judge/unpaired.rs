//! Judging two separate runs, whose rounds have nothing in common.

use std::collections::{BTreeMap, HashMap};

use statrs::function::gamma::digamma;

use super::verdict::{FALSE_ALARM_RATE, Judgement, LEAST_DRIFT, Pair, log};
use crate::model::stats;
use crate::results::{TimeKind, Times};

/// What is taken to be true of all states counts as no more than this many rounds of one.
const MAX_BORROWED_DEGREES: f64 = 30.0;

/// One round cannot show how far a time moves between runs, so these deviations are assumed.
const GPU_DRIFT: f64 = 0.01;
const HOST_DRIFT: f64 = 0.05;
/// So many times that all agree between the files show that the assumption is too wide…
const ENOUGH_TO_NARROW: usize = 20;
/// …and narrow it, at most to this share.
const NARROWEST: f64 = 0.25;

/// A variance, and the degrees of freedom behind it.
#[derive(Clone, Copy)]
struct Variance {
    value: f64,
    degrees: f64,
}

pub fn judge(pairs: &[Pair], threshold: f64) -> Vec<Judgement> {
    let typical = [0, 1].map(|side| {
        TimeKind::ALL.map(|kind| {
            let timings = pairs.iter().map(|pair| pair.timings[side]);
            typical_variance(timings.filter(|timing| timing.kind == kind))
        })
    });
    let (narrowing, drifts) = (narrowing(pairs), seen_drifts(pairs));
    let shift_chance = shift_chance(pairs);
    let mut critical_values = HashMap::new();
    let judge = |pair: &Pair| {
        let [before, after] = [0, 1].map(|side| {
            let timing = pair.timings[side];
            match between_rounds(timing) {
                Some(own) => of_mean(own, typical[side][timing.kind as usize]),
                None => Variance { value: pair.assumed(side, narrowing), degrees: f64::INFINITY },
            }
        });
        // Welch's degrees of freedom, and Bonferroni's correction.
        let variance = before.value + after.value;
        let shares = before.value.powi(2) / before.degrees + after.value.powi(2) / after.degrees;
        let degrees = (variance.powi(2) / shares).clamp(1.0, 1000.0);
        let [joint, own] =
            *critical_values.entry((degrees * 10.0) as u32).or_insert_with_key(|tenths| {
                let rates = [FALSE_ALARM_RATE / pairs.len() as f64, FALSE_ALARM_RATE];
                rates.map(|rate| stats::student_t(rate, f64::from(*tenths) / 10.0))
            });
        let joint = (joint * variance.sqrt()).max(pair.hidden_shift(shift_chance));
        let own = (own * variance.sqrt()).max(pair.hidden_shift(FALSE_ALARM_RATE));
        let seen = drifts.get(&pair.class()).filter(|_| pair.is_single());
        let own = seen.map_or(own, |seen| own.min(seen * pair.assumed_deviation()));
        let logs = pair.logs();
        let change = logs[1] - logs[0];
        let other = pair.change_in_fastest().unwrap_or(change);
        let intervals = [joint, own].map(|margin| margin + pair.unresolved());
        let intervals = intervals.map(|it| [change.min(other) - it, change.max(other) + it]);
        Judgement {
            is_assumed: pair.timings.iter().any(|timing| timing.rounds.len() < 2),
            ..Judgement::new(logs, intervals, threshold)
        }
    };
    pairs.iter().map(judge).collect()
}

/// Without a round that lay on another level than all the others, which would hide any change.
fn round_logs(timing: &Times) -> Vec<f64> {
    const FEWEST_OTHERS: usize = 4;
    const LEAST_SHIFT: f64 = 0.02;
    const DEVIATIONS: f64 = 10.0;
    let logs = stats::sorted(&Vec::from_iter(timing.rounds.iter().copied().map(log)));
    if logs.len() <= FEWEST_OTHERS {
        return logs;
    }
    let is_shifted = |(odd, others): &(&f64, &[f64])| {
        let gap = (*odd - stats::mean(others)).abs();
        gap > LEAST_SHIFT.max(DEVIATIONS * stats::variance(others).sqrt())
    };
    let shifted = [logs.split_first(), logs.split_last()].into_iter().flatten().find(is_shifted);
    shifted.map_or(&logs[..], |(_, others)| others).to_vec()
}

impl Pair<'_> {
    /// A median is never set against a plain mean.
    fn logs(&self) -> [f64; 2] {
        let is_plain_mean = |timing: &Times| timing.by_mean && timing.centre.is_none();
        let needs_means = self.timings.into_iter().any(is_plain_mean);
        self.timings.map(|timing| match timing.rounds.len() {
            _ if needs_means && !is_plain_mean(timing) => log(timing.mean),
            0 | 1 => log(timing.centre()),
            _ => stats::mean(&round_logs(timing)),
        })
    }

    fn is_single(&self) -> bool {
        self.timings.iter().all(|timing| timing.rounds.len() < 2)
    }

    /// Times of one class drift alike.
    fn class(&self) -> (TimeKind, bool) {
        (self.timings[0].kind, self.on_host)
    }

    fn assumed_deviation(&self) -> f64 {
        (self.assumed(0, 1.0) + self.assumed(1, 1.0)).sqrt()
    }

    /// The size of the change, in assumed deviations.
    fn surprise(&self) -> f64 {
        let [before, after] = self.logs();
        (after - before).abs() / self.assumed_deviation()
    }

    /// How many sides are one round on a GPU, too short to have seen a level shift come and go.
    fn exposed_sides(&self) -> usize {
        let is_exposed = |timing: &&Times| {
            let is_short = stats::may_hide_a_shift(timing.mean * timing.samples as f64);
            !self.on_host && timing.rounds.len() < 2 && timing.samples > 0 && is_short
        };
        self.timings.into_iter().filter(is_exposed).count()
    }

    /// How far such a shift moves the change, with probability `chance`.
    fn hidden_shift(&self, chance: f64) -> f64 {
        match self.exposed_sides() {
            0 => 0.0,
            sides => stats::hidden_shift(chance / sides as f64),
        }
    }

    /// Other work on a machine only adds time, and spares some samples. A change in the program
    /// moves the fastest ones too, so on a CPU the interval covers their change as well.
    fn change_in_fastest(&self) -> Option<f64> {
        let [before, after] = self.timings.map(|timing| timing.min.filter(|min| *min > 0.0));
        Some((after? / before?).ln()).filter(|_| self.on_host)
    }

    /// The variance of a time that was measured once. One whose samples scatter is taken to move
    /// more between runs, too.
    fn assumed(&self, side: usize, narrowing: f64) -> f64 {
        let timing = self.timings[side];
        let is_scant = timing.noise().is_none() && (1..5).contains(&timing.samples);
        let least = if self.on_host || is_scant { HOST_DRIFT } else { GPU_DRIFT };
        let scatter = match timing.quartiles {
            Some(it) if !timing.by_mean => (log(it.q3) - log(it.q1)) / 1.349,
            _ => timing.noise().unwrap_or(0.0),
        };
        let drift = least.max(scatter / 2.0) * narrowing;
        let sampling = match timing.interval {
            // Unlike the scatter, it allows for samples that depend on each other.
            Some([low, high]) => {
                let margin = (high - low) / 2.0 - timing.resolution.unwrap_or(0.0);
                margin / 2.0 / timing.centre().max(1e-12)
            }
            None => scatter / (timing.samples.max(1) as f64).sqrt(),
        };
        drift.powi(2) + sampling.powi(2)
    }
}

/// The chance of a hidden level shift that each time may run, by Simes's rule: a shift can explain
/// a large change in one of many times, but not a smaller one in many of them.
fn shift_chance(pairs: &[Pair]) -> f64 {
    let change = |pair: &Pair| (pair.logs()[1] - pair.logs()[0]).abs() - pair.unresolved();
    let mut changes: Vec<(f64, &Pair)> = pairs.iter().map(|pair| (change(pair), pair)).collect();
    changes.retain(|(_, pair)| pair.exposed_sides() > 0);
    changes.sort_by(|a, b| b.0.total_cmp(&a.0));
    let chance = |rank: usize| FALSE_ALARM_RATE * (rank + 1) as f64 / pairs.len() as f64;
    let is_beyond = |rank: &usize| changes[*rank].0 > changes[*rank].1.hidden_shift(chance(*rank));
    chance((0..changes.len()).rfind(is_beyond).unwrap_or(0))
}

/// What to multiply the assumed drift by. Real changes can only leave it wider, never wider than
/// assumed, so they do not hide each other.
fn narrowing(pairs: &[Pair]) -> f64 {
    let surprises = Vec::from_iter(pairs.iter().filter(|it| it.is_single()).map(Pair::surprise));
    if surprises.len() < ENOUGH_TO_NARROW {
        return 1.0;
    }
    // Nine in ten lie within 1.64 deviations. Counting that as one leaves room for long tails.
    stats::quantile(&stats::sorted(&surprises), 0.9).clamp(NARROWEST, 1.0)
}

/// For each class with many times of one round, the `surprise` that 95% of them stay within. That
/// is the real drift, level shifts included, and real changes can only make it look larger.
fn seen_drifts(pairs: &[Pair]) -> BTreeMap<(TimeKind, bool), f64> {
    let mut classes = BTreeMap::<_, Vec<f64>>::new();
    for pair in pairs.iter().filter(|pair| pair.is_single()) {
        classes.entry(pair.class()).or_default().push(pair.surprise());
    }
    classes.retain(|_, surprises| surprises.len() >= ENOUGH_TO_NARROW);
    let drift = |all: &[f64]| stats::quantile(&stats::sorted(all), 1.0 - FALSE_ALARM_RATE);
    classes.into_iter().map(|(class, all)| (class, drift(&all).max(NARROWEST))).collect()
}

fn between_rounds(timing: &Times) -> Option<Variance> {
    let logs = round_logs(timing);
    (logs.len() > 1).then(|| Variance {
        value: stats::variance(&logs).max(LEAST_DRIFT.powi(2)),
        degrees: logs.len() as f64 - 1.0,
    })
}

/// The variance of the mean of a state's rounds. A few rounds often agree by chance, so a variance
/// below the typical one is pulled toward it. One above it stands, as that state may be unsteady.
fn of_mean(own: Variance, typical: Variance) -> Variance {
    let degrees = own.degrees + typical.degrees;
    let shrunk = (own.value * own.degrees + typical.value * typical.degrees) / degrees;
    Variance { value: shrunk.max(own.value) / (own.degrees + 1.0), degrees }
}

/// The variance between rounds of a typical state, with more degrees of freedom the more alike the
/// states are. This is empirical Bayes, by the moments of the variances' logarithms.
fn typical_variance<'a>(timings: impl Iterator<Item = &'a Times>) -> Variance {
    let all: Vec<Variance> = timings.filter_map(between_rounds).collect();
    if all.len() < 2 {
        return Variance { value: 0.0, degrees: 0.0 };
    }
    let bias = |degrees: f64| digamma(degrees / 2.0) - (degrees / 2.0).ln();
    let trigamma = |x: f64| (digamma(x + 1e-4) - digamma(x - 1e-4)) / 2e-4;
    let logs: Vec<f64> = all.iter().map(|own| own.value.ln() - bias(own.degrees)).collect();
    let by_chance: Vec<f64> = all.iter().map(|own| trigamma(own.degrees / 2.0)).collect();
    let real = (stats::variance(&logs) - stats::mean(&by_chance)).max(1e-9);
    // Solves trigamma(degrees / 2) = real, with trigamma(x) taken as 1/x + 0.6/x².
    let degrees = (1.0 + (1.0 + 2.4 * real).sqrt()) / real;
    let of_others = all[1..].iter().map(|own| own.degrees).sum::<f64>();
    let degrees = degrees.min(of_others / 2.0).min(MAX_BORROWED_DEGREES);
    Variance { value: (stats::mean(&logs) + bias(degrees)).exp(), degrees }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::StdRng;
    use rand_distr::{Distribution, StandardNormal};

    use super::*;
    use crate::compare::Verdict;

    const TRIALS: usize = 400;

    struct Simulation {
        states: usize,
        rounds: usize,
        /// For each state in turn.
        drifts: &'static [f64],
    }

    impl Simulation {
        fn run(&self, rng: &mut StdRng, factor: impl Fn(usize) -> f64) -> Vec<Times> {
            let timing = |state: usize| {
                let drift = self.drifts[state % self.drifts.len()];
                let noise = Distribution::<f64>::sample_iter(StandardNormal, &mut *rng);
                let rounds: Vec<f64> = (noise.take(self.rounds))
                    .map(|noise| 1e-4 * factor(state) * (drift * noise).exp())
                    .collect();
                Times {
                    samples: 100,
                    mean: stats::mean(&rounds),
                    stdev: Some(0.001 * stats::mean(&rounds)),
                    by_mean: true,
                    rounds: if self.rounds > 1 { rounds } else { Vec::new() },
                    ..Times::default()
                }
            };
            (0..self.states).map(timing).collect()
        }

        /// The share of comparisons whose verdicts pass `counts`, when state 0 takes `factor` times
        /// as long.
        fn share(&self, factor: f64, counts: impl Fn(&[Verdict]) -> bool) -> f64 {
            let mut rng = StdRng::seed_from_u64(1);
            let trial = |_: &usize| {
                let before = self.run(&mut rng, |_| 1.0);
                let after = self.run(&mut rng, |state| if state == 0 { factor } else { 1.0 });
                let pair = |(before, after)| Pair { timings: [before, after], on_host: false };
                let pairs: Vec<Pair> = before.iter().zip(&after).map(pair).collect();
                counts(&judge(&pairs, 0.02).iter().map(|it| it.verdict).collect::<Vec<_>>())
            };
            let share = (0..TRIALS).filter(trial).count() as f64 / TRIALS as f64;
            println!("{} states, {} rounds, {:?}: {share}", self.states, self.rounds, self.drifts);
            share
        }

        fn false_alarms(&self) -> f64 {
            self.share(1.0, |verdicts| verdicts.iter().any(|verdict| *verdict <= Verdict::Faster))
        }
    }

    #[test]
    fn catches_a_slowdown_of_five_percent_among_a_hundred_states() {
        let simulation = Simulation { states: 100, rounds: 5, drifts: &[0.01] };
        assert!(simulation.share(1.05, |verdicts| verdicts[0] == Verdict::Slower) >= 0.95);
        assert!(simulation.share(0.95, |verdicts| verdicts[0] == Verdict::Faster) >= 0.95);
    }

    #[test]
    fn seldom_calls_an_unchanged_program_faster_or_slower() {
        for drifts in [&[0.01], &[0.03]] {
            assert!(Simulation { states: 100, rounds: 5, drifts }.false_alarms() <= 0.05);
        }
    }

    #[test]
    fn steady_states_do_not_vouch_for_unsteady_ones() {
        let drifts = &[0.001, 0.002, 0.005, 0.01, 0.03, 0.1];
        assert!(Simulation { states: 100, rounds: 5, drifts }.false_alarms() <= 0.05);
    }

    #[test]
    fn few_states_and_few_rounds_raise_few_alarms_too() {
        for (states, rounds) in [(1, 3), (4, 2), (4, 5), (100, 2)] {
            assert!(Simulation { states, rounds, drifts: &[0.03] }.false_alarms() <= 0.05);
        }
    }

    #[test]
    fn one_round_shows_only_large_changes() {
        let simulation = Simulation { states: 100, rounds: 1, drifts: &[0.005] };
        assert!(simulation.false_alarms() <= 0.05);
        assert_eq!(simulation.share(1.15, |verdicts| verdicts[0] == Verdict::Undecided), 1.0);
        assert!(simulation.share(1.6, |verdicts| verdicts[0] == Verdict::Slower) >= 0.95);
    }

    #[test]
    fn many_times_that_agree_are_the_same_after_one_round_but_a_changed_one_is_not() {
        let simulation = Simulation { states: 100, rounds: 1, drifts: &[0.003] };
        let same =
            |verdicts: &[Verdict]| verdicts.iter().filter(|it| **it == Verdict::Same).count();
        assert!(simulation.share(1.0, |verdicts| same(verdicts) >= 90) >= 0.95);
        assert!(simulation.share(1.021, |verdicts| verdicts[0] == Verdict::Same) <= 0.05);
    }

    #[test]
    fn a_sure_change_within_the_threshold_is_the_same() {
        let simulation = Simulation { states: 10, rounds: 5, drifts: &[0.001] };
        assert_eq!(simulation.share(1.01, |verdicts| verdicts[0] == Verdict::Same), 1.0);
    }
}
