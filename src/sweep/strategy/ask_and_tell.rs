//! What a strategy must do, and the loop that drives one.

use crate::measure::state::Depth;
use crate::model::Result;
use crate::results::Row;

/// States to measure once each, in this order.
pub struct Pass {
    /// Places among the plan's states.
    pub indices: Vec<usize>,
    pub depth: Depth,
    /// How many passes came before. It tells a state's measurements apart in the journal.
    pub number: u64,
    /// How many measurements the progress bar should now expect besides.
    pub foreseen: usize,
}

/// A strategy must make the same choices from the same rows, so that `--resume` finds them again.
pub trait Strategy {
    /// None when it is done. It has been told every row of the pass before.
    fn ask(&mut self, number: u64) -> Option<Pass>;

    fn tell(&mut self, row: Row);

    /// Each state's row, if it has one. It may have been cut short.
    fn into_rows(self: Box<Self>) -> Vec<Option<Row>>;
}

pub fn drive(
    strategy: &mut dyn Strategy,
    mut measure: impl FnMut(&Pass, &mut dyn FnMut(Row)) -> Result<()>,
) -> Result<()> {
    for number in 0.. {
        let Some(pass) = strategy.ask(number) else { break };
        measure(&pass, &mut |row| strategy.tell(row))?;
    }
    Ok(())
}
