//! Judging two versions that took turns in one run. Each round is a block of each, so that what
//! slows both cancels out.

use super::verdict::{FALSE_ALARM_RATE, Judgement, LEAST_DRIFT, Pair, log};
use crate::model::stats;

/// The run looks at its verdicts about this often, and stops at the first that is decided.
const LOOKS: f64 = 5.0;
/// The share of ratios that is left out at each end, as a neighbour or a shift hit only one block.
const TRIMMED: f64 = 0.2;

/// `times` is how many times the whole comparison has.
pub fn judge(pair: &Pair, times: usize, threshold: f64) -> Judgement {
    let [before, after] = pair.timings.map(|timing| match &timing.rounds[..] {
        [] => vec![log(timing.centre())],
        rounds => rounds.iter().copied().map(log).collect(),
    });
    let changes = Vec::from_iter(before.iter().zip(&after).map(|(before, after)| after - before));
    let (change, error, degrees) = trimmed_mean(&changes);
    let interval = |rate: f64| {
        let margin = stats::student_t(rate, degrees) * error.max(LEAST_DRIFT) + pair.unresolved();
        [change - margin, change + margin]
    };
    let intervals = [FALSE_ALARM_RATE / LOOKS / times as f64, FALSE_ALARM_RATE].map(interval);
    let (start, ..) = trimmed_mean(&before);
    Judgement::new([start, start + change], intervals, threshold)
}

/// With its standard error and degrees of freedom, by Tukey and McLaughlin in Yuen's form.
fn trimmed_mean(values: &[f64]) -> (f64, f64, f64) {
    let (sorted, cut) = (stats::sorted(values), (TRIMMED * values.len() as f64) as usize);
    let kept = &sorted[cut..sorted.len() - cut];
    let pulled_in = Vec::from_iter(sorted.iter().map(|it| it.clamp(kept[0], kept[kept.len() - 1])));
    let (all, count) = (values.len() as f64, kept.len() as f64);
    let variance = stats::variance(&pulled_in) * (all - 1.0) / (count * (count - 1.0));
    (stats::mean(kept), variance.sqrt(), count - 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compare::Verdict;
    use crate::results::Times;

    /// Both sides run on a level that doubles from round to round.
    fn verdict(ratios: &[f64]) -> Verdict {
        let times = |ratio: &dyn Fn(usize) -> f64| Times {
            rounds: (0..ratios.len()).map(|at| 1e-4 * 2f64.powi(at as i32) * ratio(at)).collect(),
            mean: 1e-4,
            resolution: Some(0.0),
            ..Times::default()
        };
        let timings = [&times(&|_| 1.0), &times(&|at| ratios[at])];
        judge(&Pair { timings, on_host: false }, 10, 0.02).verdict
    }

    #[test]
    fn a_level_that_both_sides_share_cancels_out() {
        assert_eq!(verdict(&[1.0, 1.002, 0.999, 1.001, 1.0, 0.998]), Verdict::Same);
        assert_eq!(verdict(&[1.03, 1.031, 1.029, 1.03, 1.03, 1.032]), Verdict::Slower);
    }

    #[test]
    fn one_disturbed_block_neither_raises_nor_hides_an_alarm() {
        assert_eq!(verdict(&[1.0, 1.002, 3.0, 1.001, 1.0, 0.998]), Verdict::Same);
        assert_eq!(verdict(&[1.1, 1.101, 0.3, 1.099, 1.1, 1.102]), Verdict::Slower);
    }

    #[test]
    fn an_offset_that_changes_sides_or_a_single_round_decides_nothing() {
        assert_eq!(verdict(&[1.1, 1.1, 1.1, 0.91, 0.91, 0.91, 1.1, 1.1, 1.1]), Verdict::Undecided);
        assert_eq!(verdict(&[2.0]), Verdict::Undecided);
    }
}
