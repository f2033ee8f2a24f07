//! How alike the costs of two configurations are likely to be, and learning that from trials.

use super::grid::{Grid, WAYS};
use super::linear::{Factor, dot};

/// The weights of `Dimension::differences` before anything is known, for this many dimensions.
const USUAL_WEIGHTS: [f32; WAYS] = [0.05, 0.2, 0.1, 0.2];
const USUAL_DIMENSIONS: f32 = 7.0;
const USUAL_NOISE: f32 = 0.02;
/// Single precision needs this much on the diagonal.
const LEAST_NOISE: f32 = 1e-3;
/// The deviation of a weight's logarithm from the usual one, and from those of other dimensions.
const LEEWAY: f32 = 0.6;
const LEARNING_STEPS: usize = 8;
const FIRST_STRIDE: f32 = 0.3;

/// The kernel of the Gaussian process: e to the minus weighted differences, over all dimensions.
#[derive(Clone)]
pub struct Similarity {
    weights: Vec<[f32; WAYS]>,
    /// The share of a score's variance that no other trial has in common with it.
    pub noise: f32,
}

fn usual_weights(grid: &Grid) -> [f32; WAYS] {
    let scale = (USUAL_DIMENSIONS / grid.dimensions.len() as f32).sqrt();
    USUAL_WEIGHTS.map(|weight| weight * scale)
}

impl Similarity {
    pub fn assumed(grid: &Grid) -> Self {
        Self { weights: vec![usual_weights(grid); grid.dimensions.len()], noise: USUAL_NOISE }
    }

    pub fn along(&self, grid: &Grid, dimension: usize, a: u32, b: u32) -> f32 {
        let differences = grid.dimensions[dimension].differences(a, b);
        (-self.weights[dimension].iter().zip(differences).map(|(w, d)| w * d).sum::<f32>()).exp()
    }

    /// Moves towards the most probable weights, given the scores. Each follows the sign of its slope,
    /// in strides that halve when it turns.
    pub fn learn(&mut self, grid: &Grid, configurations: &[&[u32]], scores: &[f32]) {
        let differences = |a: &[u32], b: &[u32]| -> Vec<f32> {
            let each = grid.dimensions.iter().zip(a.iter().zip(b));
            each.flat_map(|(dimension, (a, b))| dimension.differences(*a, *b)).collect()
        };
        let pairs: Vec<Vec<Vec<f32>>> = (configurations.iter().enumerate())
            .map(|(at, a)| configurations[..at].iter().map(|b| differences(a, b)).collect())
            .collect();
        let mut moves = vec![(FIRST_STRIDE, 0.0); self.weights.len() * WAYS + 1];
        for _ in 0..LEARNING_STEPS {
            let slopes = self.likelihood_slopes(&pairs, scores).into_iter();
            let slopes = slopes.zip(self.prior_slopes(grid)).map(|(a, b)| a + b);
            let values = self.weights.as_flattened_mut().iter_mut().chain([&mut self.noise]);
            for ((value, slope), (stride, last_slope)) in values.zip(slopes).zip(&mut moves) {
                *stride *= if slope * *last_slope < 0.0 { 0.5 } else { 1.1 };
                *value *= stride.copysign(slope).exp();
                *last_slope = slope;
            }
            self.noise = self.noise.max(LEAST_NOISE);
        }
    }

    /// Along the logarithm of each weight, and then of the noise.
    fn prior_slopes(&self, grid: &Grid) -> Vec<f32> {
        let usual = usual_weights(grid);
        let offset = |weights: &[f32; WAYS], way: usize| (weights[way] / usual[way]).ln();
        let shared: [f32; WAYS] = std::array::from_fn(|way| {
            let sum: f32 = self.weights.iter().map(|weights| offset(weights, way)).sum();
            sum / (self.weights.len() + 1) as f32
        });
        let slopes = self.weights.iter().flat_map(|weights| {
            (0..WAYS).map(move |way| (shared[way] - offset(weights, way)) / LEEWAY.powi(2))
        });
        slopes.chain([(USUAL_NOISE / self.noise).ln()]).collect()
    }

    /// In the same order. `pairs` has the differences of each trial from each earlier one.
    fn likelihood_slopes(&self, pairs: &[Vec<Vec<f32>>], scores: &[f32]) -> Vec<f32> {
        let weights = self.weights.as_flattened();
        let covariances: Vec<Vec<f32>> = (pairs.iter())
            .map(|row| row.iter().map(|pair| (-dot(pair, weights)).exp()).collect())
            .collect();
        let mut factor = Factor::default();
        covariances.iter().for_each(|row| factor.push(row.clone(), 1.0 + self.noise));
        let mut whitened = scores.to_vec();
        factor.solve(&mut whitened, 0);
        let variance = dot(&whitened, &whitened).max(1e-6) / scores.len() as f32;
        let columns = factor.inverse_columns();
        let pulls: Vec<f32> = columns.iter().map(|column| dot(column, &whitened)).collect();
        // The slope of the log-likelihood along the covariance of two trials.
        let surprise = |a: usize, b: usize| {
            pulls[a] * pulls[b] / variance - dot(&columns[a][a..], &columns[b][a..])
        };
        let (mut slopes, mut of_noise) = (vec![0.0; weights.len()], 0.0);
        for (a, row) in pairs.iter().enumerate() {
            of_noise += 0.5 * self.noise * surprise(a, a);
            for (b, pair) in row.iter().enumerate() {
                let share = surprise(a, b) * covariances[a][b];
                slopes.iter_mut().zip(pair).for_each(|(slope, apart)| *slope -= share * apart);
            }
        }
        slopes.iter().zip(weights).map(|(slope, weight)| slope * weight).chain([of_noise]).collect()
    }
}
