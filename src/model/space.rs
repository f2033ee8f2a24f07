//! The product of several axes, and the points in it.

use std::fmt::{self, Display};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::axis::{Axis, AxisKind, AxisValue, first_repeat};
use super::{Result, suggest};

pub const MAX_POINTS: usize = 10_000_000;
const MAX_AXES: usize = 1000;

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
        Ok((0..self.size()?).map(|number| self.point(number)))
    }

    /// The point with this number, which is below `size`. The first axis varies fastest, as in NVBench.
    pub fn point(&self, mut number: usize) -> Point {
        let mut steps = Vec::with_capacity(self.axes.len());
        for (axis, &leader) in self.axes.iter().zip(&self.leaders) {
            steps.push(steps.get(leader).copied().unwrap_or_else(|| {
                let step = number % axis.values.len();
                number /= axis.values.len();
                step
            }));
        }
        Point(self.axes.iter().zip(steps).map(|(axis, step)| Coordinate::new(axis, step)).collect())
    }

    /// How many points there are, if the axes fit together. No axes give one point.
    fn size(&self) -> Result<usize> {
        self.check_zipped_lengths()?;
        let leading = self.axes.iter().enumerate().filter(|(at, _)| self.leaders[*at] == *at);
        let count = leading.map(|(_, axis)| axis.values.len()).fold(1, usize::saturating_mul);
        if count > MAX_POINTS {
            let sizes: Vec<_> = (self.axes.iter())
                .map(|axis| format!("{} has {}", axis.name, axis.values.len()))
                .collect();
            bail!(
                Value,
                "the axes make more than 10 million states ({}); shorten or zip some of them",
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
        for (position, leader) in self.axes.iter().enumerate() {
            let group: Vec<&Axis> = (self.axes.iter().zip(&self.leaders))
                .filter_map(|(axis, &leader)| (leader == position).then_some(axis))
                .collect();
            let steps = (0..leader.values.len()).filter(|_| !group.is_empty()).map(|step| {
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
        match &self.value {
            AxisValue::Int(value) if self.pow2 => format!("2^{}", value.trailing_zeros()),
            value => value.to_string(),
        }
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
