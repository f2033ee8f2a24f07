//! Which shard measures each state. It depends on nothing but the benchmarks and their axes.

use std::collections::HashMap;

use crate::model::Result;
use crate::model::sharing::Shard;
use crate::model::space::Point;
use crate::sweep::plan::{Devices, Plan};
use crate::sweep::{Benchmark, Selected};

/// Plans the states of `shard`, or with none all states. Shards that `share_searches` all take
/// part in the search of every group.
pub fn plans(
    selected: &Selected,
    shard: Option<Shard>,
    share_searches: bool,
    devices: &Devices,
) -> Result<Vec<Plan>> {
    let (Shard { index, count }, mut first) = (shard.unwrap_or(Shard::WHOLE), 0);
    let plan = |(benchmark, flags): &(Benchmark, _)| {
        let mut assigner = None;
        let mut plan = Plan::new(benchmark, flags, devices, |benchmark, point| {
            let new = || Assigner::new(benchmark, count, first);
            share_searches && benchmark.is_searched()
                || assigner.get_or_insert_with(new).assign(point) == index
        })?;
        first = assigner.map_or(first, |assigner| assigner.next_first());
        plan.shard = shard;
        Ok(plan)
    };
    selected.iter().map(plan).collect()
}

/// Deals groups of states to the shards as cards are dealt: one to each in every round.
///
/// Plain dealing would give one shard all the large sizes whenever an axis's length and the number
/// of shards share a factor. So each time that it would repeat itself, it starts at another shard.
struct Assigner {
    shards: usize,
    /// Where the benchmarks before this one left off.
    first: usize,
    /// States that differ only on these axes are compared, and so are one group.
    compared: Vec<String>,
    groups: HashMap<String, usize>,
    assigned: usize,
    periods: Vec<Period>,
}

impl Assigner {
    fn new(benchmark: &Benchmark, shards: usize, first: usize) -> Self {
        let mut compared = benchmark.tuned_axes.clone();
        compared.extend(benchmark.baseline_axes());
        let axes = benchmark.space.axes().iter();
        let free = axes.filter(|axis| !compared.iter().any(|name| **name == *axis.name));
        let periods = periods(free.map(|axis| axis.values.len()), shards);
        Self { shards, first, compared, groups: HashMap::new(), assigned: 0, periods }
    }

    /// Takes the states in their order.
    fn assign(&mut self, point: &Point) -> usize {
        if self.shards == 1 {
            return 0;
        }
        let group = match self.compared.is_empty() {
            true => self.assigned,
            false => {
                *self.groups.entry(point.text_without(&self.compared)).or_insert(self.assigned)
            }
        };
        self.assigned = self.assigned.max(group + 1);
        (self.first + shard_of(group, &self.periods, self.shards)) % self.shards
    }

    /// Where the next benchmark starts, so that many small ones do not all go to shard 0.
    fn next_first(&self) -> usize {
        (self.first + self.assigned) % self.shards
    }
}

/// Where plain dealing repeats along one axis, and how far each repeat within the next is moved.
struct Period {
    groups: usize,
    shift: usize,
}

fn periods(lengths: impl Iterator<Item = usize>, shards: usize) -> Vec<Period> {
    let (mut periods, mut stride) = (Vec::<Period>::new(), 1usize);
    for length in lengths.filter(|&length| length > 1) {
        stride = stride.saturating_mul(length);
        let groups = stride.saturating_mul(shards / gcd(stride, shards));
        // It goes on from where the shifts below it end, by a step that reaches every shard.
        let reached = periods.last().map_or(1, |last| groups / last.groups % shards * last.shift);
        let shift = (reached..).find(|&shift| gcd(shift, shards) == 1).unwrap_or(1) % shards;
        periods.push(Period { groups, shift });
    }
    periods
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

fn shard_of(group: usize, periods: &[Period], shards: usize) -> usize {
    let moved = |pair: &[Period]| group % pair[1].groups / pair[0].groups * pair[0].shift;
    match periods {
        // Along one axis, every other round goes backwards, which evens out a rising cost.
        [_] if group / shards % 2 == 1 => shards - 1 - group % shards,
        _ => group + periods.windows(2).map(moved).sum::<usize>(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The heaviest shard's cost over the mean, when a state costs `cost` of its step on `axis`.
    fn imbalance(lengths: &[usize], shards: usize, axis: usize, cost: fn(usize) -> f64) -> f64 {
        let periods = periods(lengths.iter().copied(), shards);
        let stride: usize = lengths[..axis].iter().product();
        let mut loads = vec![0.0; shards];
        for group in 0..lengths.iter().product() {
            loads[shard_of(group, &periods, shards) % shards] +=
                cost(group / stride % lengths[axis]);
        }
        loads.iter().copied().fold(0.0, f64::max) * shards as f64 / loads.iter().sum::<f64>()
    }

    #[test]
    fn a_cost_that_doubles_along_any_axis_is_shared_evenly() {
        let cases: [(&[usize], usize, f64); 5] = [
            (&[8, 4], 2, 1.01),
            (&[4, 8], 4, 1.01),
            (&[8, 8, 8], 8, 1.01),
            (&[6, 4, 12], 4, 1.1),
            // Plain dealing gives 5.
            (&[10, 10, 10, 10, 10, 10], 1000, 1.4),
        ];
        for (lengths, shards, most) in cases {
            for axis in 0..lengths.len() {
                let found = imbalance(lengths, shards, axis, |step| 2f64.powi(step as i32));
                assert!(found < most, "{lengths:?} in {shards} shards, axis {axis}: {found}");
            }
        }
    }

    #[test]
    fn a_cost_that_rises_along_the_only_axis_is_shared_evenly() {
        assert_eq!(imbalance(&[16], 4, 0, |step| step as f64 + 1.0), 1.0);
    }

    proptest! {
        #![proptest_config(crate::model::seeded_proptest())]

        #[test]
        fn shares_differ_by_one_at_most_however_many_states_a_filter_leaves(
            lengths in prop::collection::vec(1usize..9, 0..5), shards in 1usize..12, kept in 0usize..500,
        ) {
            let periods = periods(lengths.into_iter(), shards);
            let mut counts = vec![0; shards];
            (0..kept).for_each(|group| counts[shard_of(group, &periods, shards) % shards] += 1);
            prop_assert!(counts.iter().max().unwrap() - counts.iter().min().unwrap() <= 1);
        }
    }
}
