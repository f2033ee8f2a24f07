//! The axes that a search varies, each with its values in order.

use rand::RngExt;
use rand::rngs::StdRng;

use crate::model::Result;
use crate::model::axis::{Axis, AxisValue};
use crate::model::space::Space;

/// In how many ways `Dimension::differences` tells two values apart.
pub const WAYS: usize = 4;
/// With more values than this, a configuration's neighbours along an axis are a sample.
const FEW_VALUES: u32 = 32;

/// For each dimension, the rank of a value.
pub type Configuration = Box<[u32]>;

pub struct Grid {
    pub(super) dimensions: Vec<Dimension>,
}

/// An axis, with those that are zipped with it.
pub(super) struct Dimension {
    /// What one step along the axis adds to a point's number.
    stride: u128,
    /// The step of each rank, and the rank of each step.
    steps: Vec<u32>,
    ranks: Vec<u32>,
    /// By rank. Empty for text, which has no order either.
    is_power_of_two: Vec<bool>,
}

impl Dimension {
    fn new(axis: &Axis, stride: u128) -> Self {
        let numbers: Option<Vec<f64>> = axis.values.iter().map(AxisValue::number).collect();
        let mut steps: Vec<u32> = (0..axis.values.len() as u32).collect();
        let mut is_power_of_two = Vec::new();
        if let Some(numbers) = numbers {
            steps.sort_by(|a, b| numbers[*a as usize].total_cmp(&numbers[*b as usize]));
            // 0 counts as one, so that a switch is not told apart twice.
            let is_power = |step: &u32| match axis.values[*step as usize] {
                AxisValue::Int(value) => value.count_ones() <= 1,
                _ => false,
            };
            is_power_of_two = steps.iter().map(is_power).collect();
        }
        let mut ranks = vec![0; steps.len()];
        steps.iter().zip(0..).for_each(|(step, rank)| ranks[*step as usize] = rank);
        Self { stride, steps, ranks, is_power_of_two }
    }

    fn count(&self) -> u32 {
        self.steps.len() as u32
    }

    /// Whether they differ, how far apart they are, the square of that, and whether only one is a
    /// power of two. Each is from 0 to 1.
    pub fn differences(&self, a: u32, b: u32) -> [f32; WAYS] {
        let differ = f32::from(a != b);
        let [Some(one), Some(other)] = [a, b].map(|rank| self.is_power_of_two.get(rank as usize))
        else {
            return [differ, differ / 2.0, differ / 2.0, 0.0];
        };
        let distance = a.abs_diff(b) as f32 / (self.count() - 1) as f32;
        [differ, distance, distance * distance, f32::from(one != other)]
    }
}

impl Grid {
    /// The grid of the axes that `varies` is true for.
    pub fn of(space: &Space, varies: impl Fn(&str) -> bool) -> Result<Self> {
        let strides = space.strides()?.into_iter();
        let varied = strides.filter(|(axis, _)| varies(&axis.name) && axis.values.len() > 1);
        Ok(Self { dimensions: varied.map(|(axis, stride)| Dimension::new(axis, stride)).collect() })
    }

    pub fn size(&self) -> u128 {
        self.dimensions.iter().map(|dimension| u128::from(dimension.count())).product()
    }

    /// What the configuration adds to a point's number.
    pub(super) fn offset(&self, configuration: &[u32]) -> u128 {
        let each = self.dimensions.iter().zip(configuration);
        each.map(|(it, rank)| it.stride * u128::from(it.steps[*rank as usize])).sum()
    }

    pub(super) fn configuration_of(&self, number: u128) -> Configuration {
        let rank =
            |it: &Dimension| it.ranks[(number / it.stride % u128::from(it.count())) as usize];
        self.dimensions.iter().map(rank).collect()
    }

    /// The part of a point's number that this grid's axes make.
    pub fn part_of(&self, number: u128) -> u128 {
        self.offset(&self.configuration_of(number))
    }

    /// The n-th configuration, with n below `size`.
    pub(super) fn nth(&self, mut n: u128) -> Configuration {
        let rank = |dimension: &Dimension| {
            let (rank, count) = (n % u128::from(dimension.count()), dimension.count());
            n /= u128::from(count);
            rank as u32
        };
        self.dimensions.iter().map(rank).collect()
    }

    /// What the n-th configuration adds to a point's number.
    pub fn nth_offset(&self, n: u128) -> u128 {
        self.offset(&self.nth(n))
    }

    pub(super) fn random(&self, random: &mut StdRng) -> Configuration {
        self.dimensions.iter().map(|it| random.random_range(0..it.count())).collect()
    }

    /// With up to three dimensions drawn anew.
    pub(super) fn mutated(&self, original: &[u32], random: &mut StdRng) -> Configuration {
        let mut mutated = Configuration::from(original);
        for _ in 0..random.random_range(1..=3).min(mutated.len()) {
            let at = random.random_range(0..mutated.len());
            mutated[at] = random.random_range(0..self.dimensions[at].count());
        }
        mutated
    }

    /// Those that differ in one dimension.
    pub(super) fn neighbours(&self, centre: &[u32], random: &mut StdRng) -> Vec<Configuration> {
        let mut all = Vec::new();
        for (at, dimension) in self.dimensions.iter().enumerate() {
            let (own, count) = (centre[at], dimension.count());
            let ranks: Vec<u32> = if count <= FEW_VALUES {
                (0..count).collect()
            } else {
                let reaches = (0..=count.ilog2()).map(|it| random.random_range(1 << it..2 << it));
                reaches.flat_map(|it| [own.saturating_sub(it), (own + it).min(count - 1)]).collect()
            };
            all.extend(ranks.into_iter().filter(|rank| *rank != own).map(|rank| {
                let mut neighbour = Configuration::from(centre);
                neighbour[at] = rank;
                neighbour
            }));
        }
        all
    }
}
