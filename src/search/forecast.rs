//! A Gaussian process over the trials so far, which says how promising a configuration is.

use std::collections::HashMap;

use super::grid::{Configuration, Grid};
use super::linear::{Factor, dot};
use super::similarity::Similarity;

/// A configuration's promise is its expected score, and this many deviations more.
const OPTIMISM: f32 = 3.0;

pub struct Forecast<'a> {
    grid: &'a Grid,
    similarity: &'a Similarity,
    /// Those with a score, and then those that are still to be tried.
    known: Vec<Configuration>,
    factor: Factor,
    whitened_scores: Vec<f32>,
    /// For a dimension and one of its values, the similarity along it to each of `known`.
    columns: Vec<HashMap<u32, Vec<f32>>>,
}

pub struct Candidate {
    pub configuration: Configuration,
    /// Its covariances with the known ones, solved by the factor.
    whitened: Vec<f32>,
    pub promise: f32,
}

impl<'a> Forecast<'a> {
    pub fn new(
        grid: &'a Grid,
        similarity: &'a Similarity,
        configurations: &[&[u32]],
        scores: &[f32],
    ) -> Self {
        let mut forecast = Self {
            grid,
            similarity,
            known: Vec::new(),
            factor: Factor::default(),
            whitened_scores: scores.to_vec(),
            columns: vec![HashMap::new(); grid.dimensions.len()],
        };
        configurations.iter().for_each(|configuration| forecast.expect(configuration));
        forecast.factor.solve(&mut forecast.whitened_scores, 0);
        forecast
    }

    /// Takes it that this will be tried, which makes its surroundings less worth exploring.
    pub fn expect(&mut self, configuration: &[u32]) {
        let mut row = Vec::new();
        self.add_covariances(configuration, &mut row);
        self.factor.push(row, 1.0 + self.similarity.noise);
        self.known.push(configuration.into());
    }

    fn add_covariances(&mut self, configuration: &[u32], row: &mut Vec<f32>) {
        let done = row.len();
        row.resize(self.known.len(), 1.0);
        for (dimension, &value) in configuration.iter().enumerate() {
            let column = self.columns[dimension].entry(value).or_default();
            let along = |other: &Configuration| {
                self.similarity.along(self.grid, dimension, value, other[dimension])
            };
            column.extend(self.known[column.len()..].iter().map(along));
            row[done..].iter_mut().zip(&column[done..]).for_each(|(all, one)| *all *= one);
        }
    }

    pub fn judge(&mut self, configuration: Configuration) -> Candidate {
        let mut candidate = Candidate { configuration, whitened: Vec::new(), promise: 0.0 };
        self.update(&mut candidate);
        candidate
    }

    /// Takes into account what has been expected since it was judged.
    pub fn update(&mut self, Candidate { configuration, whitened, promise }: &mut Candidate) {
        let solved = whitened.len();
        self.add_covariances(configuration, whitened);
        self.factor.solve(whitened, solved);
        let doubt = (1.0 - dot(whitened, whitened)).max(0.0).sqrt();
        *promise = dot(whitened, &self.whitened_scores) + OPTIMISM * doubt;
    }
}
