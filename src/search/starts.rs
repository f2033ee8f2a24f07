//! The configurations that the user wants tried first.

use super::grid::Grid;
use super::region::Region;
use crate::model::Result;
use crate::model::axis::AxisValue;
use crate::model::space::{Filter, Space};

/// Values of some axes, by name.
pub type Start = Vec<(String, AxisValue)>;

/// The step of each of a start's values along its axis.
pub fn steps_of<'a>(start: &'a Start, space: &Space) -> Result<Vec<(&'a String, usize)>> {
    let step = |(name, value): &'a (String, AxisValue)| {
        let axis = |name| space.position(name).map(|at| &space.axes()[at]);
        let (first, zipped) =
            (axis(name)?.step_of(value)?, space.with_zipped(std::slice::from_ref(name))?);
        // A zipped axis may repeat a value, and then the others tell which is meant.
        let mut wanted = Vec::new();
        for (name, value) in start.iter().filter(|(name, _)| zipped.contains(name)) {
            wanted.push((&axis(name)?.values, axis(name)?.step_of(value)?));
        }
        let fits = |step: &usize| {
            wanted.iter().all(|(values, first)| values.get(*step) == values.get(*first))
        };
        Ok((name, (first..axis(name)?.values.len()).find(fits).unwrap_or(first)))
    };
    start.iter().map(step).collect::<Result<_>>().map_err(|error| error.context("start"))
}

/// The number of a point with the start's values that meets the conditions. The axes in `varied`
/// that it leaves out are chosen to fit, and the others are as in `base`.
pub fn complete(
    start: &Start,
    (space, filters): (&Space, &[Filter]),
    varied: &[String],
    base: u128,
) -> Result<Option<u128>> {
    let steps = steps_of(start, space)?;
    let mut number = base;
    for (name, step) in steps.iter().filter(|(name, _)| varied.contains(name)) {
        number = space.moved(number, name, *step)?;
    }
    for (name, step) in &steps {
        if space.moved(number, name, *step)? != number {
            return Ok(None);
        }
    }
    let named = space.with_zipped(&Vec::from_iter(start.iter().map(|(name, _)| name.clone())))?;
    let is_in = |names: &[String], axis: &str| names.iter().any(|name| name == axis);
    let free = Grid::of(space, |axis| is_in(varied, axis) && !is_in(&named, axis))?;
    Region::new(space, filters, &free, number).any()
}
