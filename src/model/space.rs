//! The product of several axes, and the points in it.

use std::fmt::{self, Display};
use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::axis::{Axis, AxisKind, AxisValue, first_repeat};
use super::{Result, suggest};

pub const MAX_POINTS: usize = 10_000_000;
const MAX_AXES: usize = 1000;

/// A `where` condition.
pub type Filter = Rc<dyn Fn(&Point) -> Result<bool>>;

/// Later conditions may rely on earlier ones, as a division does on a test for 0.
pub fn first_unmet(filters: &[Filter], point: &Point) -> Result<Option<usize>> {
    for (position, filter) in filters.iter().enumerate() {
        if !filter(point).map_err(|error| error.context(format!("where [{point}]")))? {
            return Ok(Some(position));
        }
    }
    Ok(None)
}

#[derive(Debug, Clone, Default)]
pub struct Space {
    axes: Vec<Axis>,
    /// For each axis, the first axis that it advances together with: itself, unless zipped.
    leaders: Vec<usize>,
}

impl Space {
    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    pub fn add(&mut self, axis: Axis) -> Result<()> {
        if self.axes.iter().any(|other| other.name == axis.name) {
            bail!(Value, "axis '{}' is repeated; give each axis its own name", axis.name);
        }
        if self.axes.len() == MAX_AXES {
            bail!(Value, "there can be at most {MAX_AXES} axes; keep constants out of them");
        }
        self.leaders.push(self.axes.len());
        self.axes.push(axis);
        Ok(())
    }

    pub fn position(&self, name: &str) -> Result<usize> {
        let names = || self.axes.iter().map(|axis| &*axis.name);
        names()
            .position(|other| other == name)
            .ok_or_else(|| suggest::unknown("axis", name, names()))
    }

    /// The named axes, and those that advance together with them.
    pub fn with_zipped(&self, names: &[String]) -> Result<Vec<String>> {
        let leaders = names
            .iter()
            .map(|name| Ok(self.leaders[self.position(name)?]))
            .collect::<Result<Vec<_>>>()?;
        let axes =
            self.axes.iter().zip(&self.leaders).filter(|(_, leader)| leaders.contains(leader));
        Ok(axes.map(|(axis, _)| axis.name.to_string()).collect())
    }

    /// Gives the axis of the same name new values.
    pub fn replace(&mut self, axis: Axis) -> Result<()> {
        let position = self.position(&axis.name)?;
        self.axes[position] = axis;
        Ok(())
    }

    /// Makes the named axes advance together.
    pub fn zip(&mut self, names: &[impl AsRef<str>]) -> Result<()> {
        let joined = names
            .iter()
            .map(|name| Ok(self.leaders[self.position(name.as_ref())?]))
            .collect::<Result<Vec<_>>>()?;
        let (Some(&first), 2..) = (joined.iter().min(), joined.len()) else {
            bail!(Value, "zip needs at least two axes");
        };
        let mut zipped = self.clone();
        for leader in zipped.leaders.iter_mut().filter(|leader| joined.contains(leader)) {
            *leader = first;
        }
        zipped.check_zipped_lengths()?;
        *self = zipped;
        Ok(())
    }

    pub fn points(&self) -> Result<impl ExactSizeIterator<Item = Point> + '_> {
        Ok((0..self.size()?).map(|number| self.point(number as u128)))
    }

    /// The point with this number, which is below `size`. The first axis varies fastest, as in NVBench.
    pub fn point(&self, mut number: u128) -> Point {
        let mut steps = Vec::with_capacity(self.axes.len());
        for (axis, &leader) in self.axes.iter().zip(&self.leaders) {
            steps.push(steps.get(leader).copied().unwrap_or_else(|| {
                let step = number % axis.values.len() as u128;
                number /= axis.values.len() as u128;
                step as usize
            }));
        }
        Point(self.axes.iter().zip(steps).map(|(axis, step)| Coordinate::new(axis, step)).collect())
    }

    /// The number of a point, if it is in this space.
    pub fn number_of(&self, point: &Point) -> Option<u128> {
        let mut number = 0;
        for (axis, stride) in self.strides_unchecked().ok()? {
            let is_at = |step: &usize| {
                let mut zipped = self.zipped_with(axis);
                zipped.all(|it| point.get(&it.name).is_ok_and(|value| *value == it.values[*step]))
            };
            number += stride * (0..axis.values.len()).find(is_at)? as u128;
        }
        Some(number)
    }

    /// The number of the point that differs from this one only in its step along one axis.
    pub fn moved(&self, number: u128, name: &str, step: usize) -> Result<u128> {
        let leader = &self.axes[self.leaders[self.position(name)?]];
        let mut strides = self.strides_unchecked()?.into_iter();
        let stride = strides.find(|(axis, _)| axis.name == leader.name).map_or(1, |it| it.1);
        Ok(number - number / stride % leader.values.len() as u128 * stride + step as u128 * stride)
    }

    /// Each axis that leads those zipped with it, and what a step along it adds to a point's number.
    pub fn strides(&self) -> Result<Vec<(&Axis, u128)>> {
        self.check().and_then(|()| self.strides_unchecked())
    }

    fn strides_unchecked(&self) -> Result<Vec<(&Axis, u128)>> {
        let (mut strides, mut stride) = (Vec::new(), 1u128);
        for axis in self.leading() {
            strides.push((axis, stride));
            stride = stride.checked_mul(axis.values.len() as u128).ok_or_else(|| {
                error!(Value, "the axes make more than 10^38 points; shorten or zip some of them")
            })?;
        }
        Ok(strides)
    }

    fn leading(&self) -> impl Iterator<Item = &Axis> {
        self.axes.iter().enumerate().filter(|(at, _)| self.leaders[*at] == *at).map(|it| it.1)
    }

    /// A leading axis, and those that it leads.
    fn zipped_with(&self, leader: &Axis) -> impl Iterator<Item = &Axis> {
        let all = self.axes.iter().zip(&self.leaders);
        all.filter(|(_, at)| self.axes[**at].name == leader.name).map(|(axis, _)| axis)
    }

    /// Refuses axes that do not fit together, however many points they make.
    pub fn check(&self) -> Result<()> {
        self.check_zipped_lengths().and_then(|()| self.check_distinct())
    }

    /// How many points there are, if the axes fit together. No axes give one point.
    fn size(&self) -> Result<usize> {
        self.check_zipped_lengths()?;
        let count = self.leading().map(|axis| axis.values.len()).fold(1, usize::saturating_mul);
        if count > MAX_POINTS {
            let sizes: Vec<_> = (self.axes.iter())
                .map(|axis| format!("{} has {}", axis.name, axis.values.len()))
                .collect();
            bail!(
                Value,
                "the axes make more than 10 million states ({}); shorten or zip some of them, \
                 or search them under a budget",
                sizes.join(", ")
            );
        }
        self.check_distinct().map(|()| count)
    }

    fn check_zipped_lengths(&self) -> Result<()> {
        for (axis, &leader) in self.axes.iter().zip(&self.leaders) {
            let leader = &self.axes[leader];
            if axis.values.len() != leader.values.len() {
                bail!(
                    Value,
                    "zipped axes must be equally long, but '{}' has {} values and '{}' has {}",
                    leader.name,
                    leader.values.len(),
                    axis.name,
                    axis.values.len()
                );
            }
        }
        Ok(())
    }

    /// Results are matched by their points, so no two may be equal.
    fn check_distinct(&self) -> Result<()> {
        // A range may have millions of values, which take seconds to write out.
        let ascends = |a: &AxisValue, b: &AxisValue| matches!((a, b), (AxisValue::Int(a), AxisValue::Int(b)) if a < b);
        for leader in self.leading().filter(|axis| !axis.values.is_sorted_by(ascends)) {
            let group: Vec<&Axis> = self.zipped_with(leader).collect();
            let steps = (0..leader.values.len()).map(|step| {
                Point(group.iter().map(|axis| Coordinate::new(axis, step)).collect()).to_string()
            });
            if let Some(repeated) = first_repeat(steps) {
                bail!(Value, "axis '{}' repeats {repeated}; list each value once", leader.name);
            }
        }
        Ok(())
    }
}

/// One axis's value at a point.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Coordinate {
    pub name: Arc<str>,
    pub value: AxisValue,
    pub pow2: bool,
}

impl Coordinate {
    pub fn new(axis: &Axis, step: usize) -> Self {
        Self {
            name: axis.name.clone(),
            value: axis.values[step].clone(),
            pow2: axis.kind == AxisKind::PowerOfTwo,
        }
    }

    /// The value as a state's name shows it: `2^20` on a power-of-two axis.
    pub fn label(&self) -> String {
        self.value.label(self.pow2)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Point(pub Vec<Coordinate>);

impl Point {
    /// The same for all points that differ only on the named axes.
    pub fn text_without(&self, axes: &[impl AsRef<str>]) -> String {
        let is_kept =
            |coordinate: &&Coordinate| !axes.iter().any(|axis| axis.as_ref() == &*coordinate.name);
        Self(self.0.iter().filter(is_kept).cloned().collect()).to_string()
    }

    pub fn get(&self, name: &str) -> Result<&AxisValue> {
        let found = self.0.iter().find(|coordinate| &*coordinate.name == name);
        found.map(|coordinate| &coordinate.value).ok_or_else(|| {
            suggest::unknown("axis", name, self.0.iter().map(|coordinate| &*coordinate.name))
        })
    }
}

/// `N=2^20 Block=128`
impl Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, coordinate) in self.0.iter().enumerate() {
            let space = if position == 0 { "" } else { " " };
            write!(f, "{space}{}={}", coordinate.name, coordinate.label())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn space(lengths: &[i64]) -> Space {
        let mut space = Space::default();
        for (position, &length) in lengths.iter().enumerate() {
            let values = (0..length).map(AxisValue::Int).collect();
            space
                .add(Axis::new(&format!("A{position}"), AxisKind::Int64, values).unwrap())
                .unwrap();
        }
        space
    }

    /// Each point's values, the last axis first.
    fn digits(space: &Space) -> Vec<Vec<String>> {
        let digits = |point: Point| point.0.iter().rev().map(Coordinate::label).collect();
        space.points().unwrap().map(digits).collect()
    }

    proptest! {
        #![proptest_config(crate::model::seeded_proptest())]

        #[test]
        fn every_point_comes_once_with_the_first_axis_fastest(lengths in prop::collection::vec(1i64..5, 0..5)) {
            let points = digits(&space(&lengths));
            prop_assert_eq!(points.len() as i64, lengths.iter().product::<i64>());
            prop_assert!(points.is_sorted_by(|a, b| a < b));
        }

        #[test]
        fn zipping_keeps_the_diagonal(zipped in 1i64..5, between in 1i64..5) {
            let mut space = space(&[zipped, between, zipped]);
            let mut diagonal = digits(&space);
            diagonal.retain(|point| point[0] == point[2]);
            diagonal.sort_by_key(|point| point[1].clone());
            space.zip(&["A2", "A0"]).unwrap();
            prop_assert_eq!(digits(&space), diagonal);
        }
    }
}
