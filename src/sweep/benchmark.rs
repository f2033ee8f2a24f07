//! A benchmark as any front end describes it.

use std::any::Any;
use std::rc::Rc;

use crate::measure::state::State;
use crate::model::Result;
use crate::model::axis::{Axis, AxisValue};
use crate::model::axis_syntax::AxisOverride;
use crate::model::criterion::Rule;
use crate::model::declaration::{OptionValue, Setting};
use crate::model::options::Options;
use crate::model::space::{Filter, Point, Space};
use crate::search::starts::{self, Start};

/// Whatever `prepare` made for a state, in the front end's own form.
pub type Prepared = Rc<dyn Any>;

type Body = Rc<dyn Fn(&Rc<State>, Option<&Prepared>) -> Result<()>>;
type Prepare = Rc<dyn Fn(&Point) -> Result<Prepared>>;
type Setup = Rc<dyn Fn() -> Result<()>>;

#[derive(Clone)]
pub struct Benchmark {
    pub name: String,
    /// A hash of the text that defines it. `--resume` keeps a measurement only while this is the same.
    pub source_digest: String,
    pub(super) body: Body,
    pub space: Space,
    pub options: Options,
    pub(super) filters: Vec<Filter>,
    pub(super) prepare: Option<Prepare>,
    pub(super) setups: Vec<Setup>,
    pub baseline: Option<(String, AxisValue)>,
    pub tuned_axes: Vec<String>,
    pub starts: Vec<Start>,
}

#[derive(Clone)]
pub enum Modifier {
    Name(String),
    /// Several advance together.
    Axes(Vec<Axis>),
    Zip(Vec<String>),
    Option(String, Setting),
    Criterion(Rule),
    CriterionParameter(String, Setting),
    Where(Filter),
    Prepare(Prepare),
    Setup(Setup),
    Baseline(String, AxisValue),
    Tune(Vec<String>),
    Start(Start),
}

impl Modifier {
    /// For the modifiers that are about axes. Returns whether this is one.
    pub fn apply_to_space(&self, space: &mut Space) -> Result<bool> {
        match self {
            Self::Axes(axes) => {
                axes.iter().try_for_each(|axis| space.add(axis.clone()))?;
                if axes.len() > 1 {
                    space.zip(&axes.iter().map(|axis| axis.name.clone()).collect::<Vec<_>>())?;
                }
            }
            Self::Zip(names) => space.zip(names)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// For the modifiers that are options. Returns whether this is one.
    pub fn apply_to_options(&self, options: &mut Options) -> Result<bool> {
        match self {
            Self::Option(name, setting) => options.set(name, setting)?,
            Self::Criterion(rule) => options.criterion.choose(rule.clone()),
            Self::CriterionParameter(name, setting) => {
                options.criterion.set_parameter(name, setting)?
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

impl Benchmark {
    /// `body` runs once for each state and round.
    pub fn new(
        name: String,
        body: impl Fn(&Rc<State>, Option<&Prepared>) -> Result<()> + 'static,
    ) -> Self {
        Self {
            name,
            source_digest: String::new(),
            body: Rc::new(body),
            space: Space::default(),
            options: Options::default(),
            filters: Vec::new(),
            prepare: None,
            setups: Vec::new(),
            baseline: None,
            tuned_axes: Vec::new(),
            starts: Vec::new(),
        }
    }

    /// The axes on which a state may differ from its baseline.
    pub fn baseline_axes(&self) -> Vec<String> {
        let axis = Vec::from_iter(self.baseline.iter().map(|(axis, _)| axis.clone()));
        self.space.with_zipped(&axis).unwrap_or(axis)
    }

    pub fn is_searched(&self) -> bool {
        !self.tuned_axes.is_empty()
            && matches!(self.options.get("budget"), Some(OptionValue::Budget(_)))
    }

    /// Applies `-a`. A start that the new values leave out is dropped.
    pub(super) fn override_axes(&mut self, overrides: &[AxisOverride]) -> Result<()> {
        self.starts.iter().try_for_each(|start| starts::steps_of(start, &self.space).map(drop))?;
        overrides.iter().try_for_each(|axis| axis.apply(&mut self.space))?;
        let (space, filters) = (&self.space, &self.filters);
        let all = Vec::from_iter(space.axes().iter().map(|axis| axis.name.to_string()));
        let fits = |start: &Start| {
            matches!(starts::complete(start, (space, filters), &all, 0), Ok(Some(_)))
        };
        self.starts.retain(|start| overrides.is_empty() || fits(start));
        Ok(())
    }

    pub fn apply(&mut self, modifier: Modifier) -> Result<()> {
        if modifier.apply_to_space(&mut self.space)?
            || modifier.apply_to_options(&mut self.options)?
        {
            return Ok(());
        }
        match modifier {
            Modifier::Name(name) => self.name = name,
            Modifier::Where(filter) => self.filters.push(filter),
            Modifier::Prepare(_) if self.prepare.is_some() => {
                bail!(Usage, "a benchmark has one prepare function; return several values from it")
            }
            Modifier::Prepare(prepare) => self.prepare = Some(prepare),
            Modifier::Setup(setup) => self.setups.push(setup),
            Modifier::Baseline(axis, value) => self.baseline = Some((axis, value)),
            Modifier::Tune(axes) if axes.is_empty() => {
                bail!(Value, "tune needs the name of at least one axis")
            }
            Modifier::Tune(axes) => self.tuned_axes.extend(axes),
            Modifier::Start(start) => self.starts.push(start),
            _ => {}
        }
        Ok(())
    }
}
