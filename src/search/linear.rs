//! The little linear algebra that a Gaussian process needs.

/// In lanes, as the compiler may not reorder one sum of floats to use vector instructions.
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    const LANES: usize = 16;
    let length = a.len().min(b.len());
    let ((a, a_rest), (b, b_rest)) =
        (a[..length].as_chunks::<LANES>(), b[..length].as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

/// The lower Cholesky factor L of a covariance matrix, which grows a row at a time.
#[derive(Default)]
pub struct Factor {
    rows: Vec<Vec<f32>>,
}

impl Factor {
    /// Adds a variable, given its covariance with each earlier one and its own variance.
    pub fn push(&mut self, mut row: Vec<f32>, variance: f32) {
        self.solve(&mut row, 0);
        row.push((variance - dot(&row, &row)).max(1e-6).sqrt());
        self.rows.push(row);
    }

    /// Turns b into the x of L x = b. The first `solved` entries are x's already.
    pub fn solve(&self, values: &mut [f32], solved: usize) {
        for (at, row) in self.rows.iter().enumerate().take(values.len()).skip(solved) {
            values[at] = (values[at] - dot(&row[..at], &values[..at])) / row[at];
        }
    }

    /// The columns of L's inverse. The dot product of two is an entry of the matrix's inverse.
    pub fn inverse_columns(&self) -> Vec<Vec<f32>> {
        let column = |at: usize| {
            let mut column = vec![0.0; self.rows.len()];
            column[at] = 1.0;
            self.solve(&mut column, at);
            column
        };
        (0..self.rows.len()).map(column).collect()
    }
}
