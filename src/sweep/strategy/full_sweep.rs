//! Measuring every state in each of several rounds.

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use super::ask_and_tell::{Pass, Strategy};
use crate::measure::state::Depth;
use crate::results::{Row, Status};

pub struct FullSweep {
    /// Each state's rows so far.
    pub(super) rows: Vec<Vec<Row>>,
    /// Seeded, so that a resumed run goes on in the same order.
    pub(super) random: StdRng,
    indices: Vec<usize>,
    depth: Depth,
    rounds: u64,
    rounds_begun: u64,
}

impl FullSweep {
    pub fn new(states: usize, depth: Depth, rounds: u64) -> Self {
        let (rows, indices) = (vec![Vec::new(); states], (0..states).collect());
        Self { rows, random: StdRng::seed_from_u64(0), indices, depth, rounds, rounds_begun: 0 }
    }

    /// Begins the rounds anew, with only these states.
    pub(super) fn restart(&mut self, indices: Vec<usize>) {
        (self.indices, self.rounds_begun) = (indices, 0);
    }
}

impl Strategy for FullSweep {
    fn ask(&mut self, number: u64) -> Option<Pass> {
        let mut foreseen = self.indices.len().saturating_mul(self.rounds as usize);
        if self.rounds_begun > 0 {
            let is_ok = |row: &Row| row.status == Status::Ok;
            self.indices.retain(|&index| self.rows[index].last().is_some_and(is_ok));
            if self.rounds_begun == self.rounds || self.indices.is_empty() {
                return None;
            }
            foreseen = 0;
        }
        // Rounds are interleaved and shuffled, so that drift hits all states alike.
        if self.rounds > 1 {
            self.indices.shuffle(&mut self.random);
        }
        self.rounds_begun += 1;
        Some(Pass { indices: self.indices.clone(), depth: self.depth, number, foreseen })
    }

    fn tell(&mut self, row: Row) {
        let rows = &mut self.rows[row.index];
        if rows.is_empty() {
            // The first push would reserve room for four.
            rows.reserve_exact(1);
        }
        rows.push(row);
    }

    fn into_rows(self: Box<Self>) -> Vec<Option<Row>> {
        self.rows.into_iter().map(Row::of_rounds).collect()
    }
}
