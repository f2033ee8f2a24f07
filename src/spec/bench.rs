//! `[[bench]]`

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use serde_json::Value as Json;
use toml::de::DeValue;

use super::axes::{Baseline, Selection, Values, Zips};
use super::buffer::{Buffer, BufferPlan};
use super::form::{At, Definitions, FromToml, Named, Node};
use super::formula::{Bindings, Formula, all_hold};
use super::kernel::KernelKeys;
use super::launch::{LaunchPlan, LaunchTable, Surroundings};
use super::options::{Options, Raw, SEARCH_KEYS, Starts};
use super::source::Location;
use super::state::{PreparedState, StatePlan};
use super::{misplaced, text};
use crate::lua::expression::{BufferName, Value};
use crate::model::Result;
use crate::model::axis::AxisKind;
use crate::model::space::{Point, Space};
use crate::results::ColumnSource;
use crate::sweep::{Benchmark, Modifier, Prepared};

table! {
    pub struct BenchTable {
        /// The benchmark's name in results and for -b [default: bench1, bench2, ...]
        name: Option<At<String>>,
        /// The values to sweep: a list, { pow2 = [exponents] } or { from =, to =, step = }
        axes: Named<Values>,
        /// Axes that advance together: a list of names, or several such lists
        zip: Zips,
        /// Named expressions, which other expressions may use
        values: Named<Formula>,
        /// Keep only the states in which these conditions hold
        r#where: Vec<Formula>,
        /// Axes to pass to the compiler as macros: true for all, or a list, which may name values too
        define_axes: Selection,
        /// Find the fastest values of these axes, for each combination of the others
        tune: Vec<At<String>>,
        /// Search each tuned group for this many configurations, or for a time such as "10m"
        budget: Option<Raw>,
        /// Which random choices a search makes
        seed: Option<Raw>,
        /// Configurations for a search to try first, as in { Block = 128 }
        start: Starts,
        /// Add a column with the speed-up over one value of an axis
        baseline: Option<Baseline>,
        /// Elements processed in one run
        elements: Option<Formula>,
        /// Bytes read from global memory in one run
        reads: Option<Formula>,
        /// Bytes written to global memory in one run
        writes: Option<Formula>,
        /// Floating-point operations in one run
        flops: Option<Formula>,
        /// Arrays in the device's memory, by name. They are made anew for each state
        buffers: Named<At<Buffer>>,
        /// The launches to measure. Several are timed as one
        launch: At<Vec<At<LaunchTable>>>,
        /// Launches that run untimed before each state, to fill the buffers that `expect` names
        reference: Vec<At<LaunchTable>>,
        /// How to measure
        options: Options,
        ..compiling: KernelKeys,
    }
}

pub struct BenchEntry {
    table: BenchTable,
    values: Rc<HashMap<String, Formula>>,
    place: Location,
    /// A hash of the entry without its axes' values, so that `--resume` keeps the states of a sweep that has grown.
    pub digest: blake3::Hasher,
}

impl FromToml for BenchEntry {
    fn read(node: Node<'_>) -> Result<Self> {
        misplaced::check_axes::<BenchTable>(node)?;
        misplaced::warn_of_strays::<BenchTable>(node, "defines", "a macro")?;
        let launches = ["launch", "reference"].into_iter().filter_map(|key| node.get(key));
        for launch in launches.flat_map(Node::items) {
            misplaced::warn_of_strays::<LaunchTable>(launch, "defines", "a macro")?;
        }
        let axes = node.keys_of("axes")?;
        let (buffers, values) = (node.keys_of("buffers")?, node.keys_of("values")?);
        let names = [&axes[..], &buffers, &values].concat();
        let mut table = BenchTable::read(Node { names: &names, ..node })?;
        if let Some((name, _)) = table.buffers.0.iter().find(|(name, _)| axes.contains(&&***name)) {
            return Err(name.blame(error!(Value, "an axis has this name too; rename one of them")));
        }
        let is_taken = |name: &str| axes.contains(&name) || buffers.contains(&name);
        if let Some((name, _)) = table.values.0.iter().find(|(name, _)| is_taken(name)) {
            let error = error!(Value, "an axis or a buffer has this name too; rename one of them");
            return Err(name.blame(error));
        }
        let values = table.values.0.iter().map(|(name, it)| (name.value.clone(), it.clone()));
        let values = Rc::new(values.collect());
        table.buffers.put_copies_after_originals();

        let mut digest = blake3::Hasher::new();
        digest.update(format!("{axes:?}").as_bytes());
        for (key, value) in node.entries()?.iter().filter(|(key, _)| key.value != "axes") {
            let mut value = value.value().clone();
            if let (DeValue::Table(options), "options") = (&mut value, key.value) {
                let all = std::mem::take(options).into_iter();
                options.extend(all.filter(|(key, _)| !SEARCH_KEYS.contains(&&**key.get_ref())));
            }
            // A search's keys choose the states, and bear on no state's time.
            if !SEARCH_KEYS.contains(&key.value) {
                hash(&value, digest.update(key.as_bytes()));
            }
        }
        Ok(Self { table, values, place: node.place(), digest })
    }

    fn schema(definitions: &mut Definitions) -> Json {
        BenchTable::schema(definitions)
    }
}

/// Hashes a value without its layout and comments.
fn hash(value: &DeValue<'_>, hasher: &mut blake3::Hasher) {
    hasher.update(b"(");
    match value {
        DeValue::Array(items) => items.iter().for_each(|item| hash(item.get_ref(), hasher)),
        DeValue::Table(table) => table.iter().for_each(|(key, value)| {
            hash(value.get_ref(), hasher.update(key.get_ref().as_bytes()));
        }),
        scalar => drop(hasher.update(format!("{scalar:?}").as_bytes())),
    }
    hasher.update(b")");
}

impl BenchEntry {
    pub fn name_place(&self) -> &Location {
        self.table.name.as_ref().map_or(&self.place, |name| &name.place)
    }

    pub fn is_tuned(&self) -> bool {
        !self.table.tune.is_empty()
    }

    /// `number` counts the spec's benchmarks from 1.
    pub fn benchmark(self: &Rc<Self>, number: usize) -> Result<Benchmark> {
        let name = self.table.name.as_ref().map_or(format!("bench{number}"), |n| n.value.clone());
        let mut benchmark = Benchmark::new(name, |state, prepared| {
            let prepared = prepared.and_then(|prepared| prepared.downcast_ref::<PreparedState>());
            prepared.expect("the modifier below prepares each state").run(state)
        });
        for condition in &self.table.r#where {
            let (condition, values) = (condition.clone(), self.values.clone());
            let holds = move |point: &Point| condition.holds(&Bindings::of(point).with(&values));
            benchmark.apply(Modifier::Where(Rc::new(holds)))?;
        }
        let preparer = self.clone();
        benchmark.apply(Modifier::Prepare(Rc::new(move |point| {
            Ok(Rc::new(preparer.plan(point)?.prepare()?) as Prepared)
        })))?;
        self.add_axes(&mut benchmark)?;
        let BenchTable { budget, seed, start, options, .. } = &self.table;
        let own = Vec::from_iter(
            [("budget", budget), ("seed", seed)]
                .into_iter()
                .filter_map(|(name, it)| Some(it.as_ref()?.option(name))),
        );
        for At { value, place } in own.iter().chain(&start.0).chain(&options.0) {
            place.blaming(|| benchmark.apply(value.clone()))?;
            place.blaming(|| benchmark.check())?;
        }
        Ok(benchmark)
    }

    fn add_axes(&self, benchmark: &mut Benchmark) -> Result<()> {
        let BenchTable { axes, zip, tune, baseline, define_axes, .. } = &self.table;
        let space = axes.space()?;
        for axis in space.axes() {
            if axis.kind == AxisKind::Bool {
                return axes.blame(Err(error!(
                    Type,
                    "axis '{}': a benchmark's axis takes numbers or text; write [0, 1]", axis.name
                )));
            }
            benchmark.apply(Modifier::Axes(vec![axis.clone()]))?;
        }
        let mut zipped = space.clone();
        for group in &zip.0 {
            let names = axis_names(group, &space)?;
            group.place.blaming(|| zipped.zip(&names))?;
            benchmark.apply(Modifier::Zip(names))?;
        }
        // A budget, which may come from a flag, lifts the limit on a tuning's size.
        axes.blame(if tune.is_empty() { zipped.points().map(drop) } else { zipped.check() })?;
        if !tune.is_empty() {
            benchmark.apply(Modifier::Tune(axis_names(tune, &space)?))?;
        }
        if let Selection::Named(names) = define_axes {
            let mut axes = names.iter().filter(|name| !self.values.contains_key(&name.value));
            axes.try_for_each(|name| axis_names(std::slice::from_ref(name), &space).map(drop))?;
        }
        let Some(baseline) = baseline else { return Ok(()) };
        let axis = axis_names(std::slice::from_ref(&baseline.axis), &space)?.remove(0);
        let Values { values, written, .. } = &baseline.value;
        let [only] = &values[..] else {
            return Err(written.blame(error!(Value, "a baseline is one value of its axis")));
        };
        benchmark.apply(Modifier::Baseline(axis, only.clone()))?;
        written.blaming(|| benchmark.check())
    }

    /// Works out every expression. It needs no device, unless one of them names `device`.
    pub fn plan(&self, point: &Point) -> Result<StatePlan> {
        let (table, mut scope) = (&self.table, Bindings::of(point).with(&self.values));
        let buffers = self.buffers(&mut scope)?;
        let (scope, compiling) = (&scope, &table.compiling);
        let amounts = [
            (ColumnSource::Elements, &table.elements),
            (ColumnSource::Reads, &table.reads),
            (ColumnSource::Writes, &table.writes),
        ];
        let counts = (amounts.into_iter())
            .filter_map(|(source, amount)| Some((source, amount.as_ref()?)))
            .map(|(source, amount)| Ok((source, amount.count(scope)?)));
        let counts = counts.collect::<Result<_>>()?;
        let flops = table.flops.as_ref().map_or(Ok(0.0), |flops| operations(flops, scope))?;
        let defines = self.defines(point, scope)?;
        let around = Surroundings { compiling, defines, scope, buffers: &buffers };
        let launches = plan_launches(&table.launch, &around)?;
        if launches.is_empty() {
            let advice = "mend the launches' 'where', or leave it out with the benchmark's";
            return Err(table.launch.blame(error!(Value, "this state has no launch; {advice}")));
        }
        let references = plan_launches(&table.reference, &around)?;
        Ok(StatePlan { buffers, references, launches, counts, flops })
    }

    fn buffers(&self, scope: &mut Bindings) -> Result<Vec<BufferPlan>> {
        let (all, mut plans) = (&self.table.buffers.0, Vec::new());
        for (position, (name, buffer)) in all.iter().enumerate() {
            let plan = buffer.plan(scope, &plans)?;
            scope
                .set(name, Value::Buffer(BufferName { position, count: plan.count, offset: None }));
            plans.push(plan);
        }
        for (position, (_, buffer)) in all.iter().enumerate() {
            plans[position].expected = buffer.expected(scope, position, &plans)?;
        }
        Ok(plans)
    }

    fn defines(&self, point: &Point, scope: &Bindings) -> Result<BTreeMap<String, String>> {
        let names: Vec<&str> = match &self.table.define_axes {
            Selection::All => point.0.iter().map(|coordinate| &*coordinate.name).collect(),
            Selection::Named(names) => names.iter().map(|name| name.as_str()).collect(),
        };
        names.into_iter().map(|name| Ok((name.into(), text::written(scope.get(name)?)?))).collect()
    }
}

fn axis_names(names: &[At<String>], space: &Space) -> Result<Vec<String>> {
    let known = |name: &At<String>| space.position(name).map(|_| name.value.clone());
    names.iter().map(|name| name.place.blaming(|| known(name))).collect()
}

/// A number of operations. Unlike a count, it may be a fraction, as 2/3 N^3 is.
fn operations(flops: &Formula, scope: &Bindings) -> Result<f64> {
    match flops.number(scope)?.as_f64() {
        count @ 0.0..1e100 => Ok(count),
        other => Err(flops.place.blame(error!(Value, "{other} is not a count of operations"))),
    }
}

fn plan_launches(all: &[At<LaunchTable>], around: &Surroundings<'_>) -> Result<Vec<LaunchPlan>> {
    let mut plans = Vec::new();
    for launch in all {
        if all_hold(&launch.r#where, around.scope)? {
            plans.push(launch.plan(around)?);
        }
    }
    Ok(plans)
}
