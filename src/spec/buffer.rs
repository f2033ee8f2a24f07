//! `[bench.buffers]`

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};
use toml::de::DeValue;

use super::form::{At, Definitions, FromToml, Named, Node};
use super::formula::{self, Bindings, Formula};
use super::source::Location;
use super::text::{Text, TextOrAxis};
use crate::device::{self, Fill, Tolerance};
use crate::lua::expression::Value;
use crate::measure::Answer;
use crate::model::element::{ElementType, Number};
use crate::model::{Error, Result, suggest};

const FILLS: [&str; 3] = ["random", "normal", "iota"];

table! {
    pub struct Buffer {
        /// The element type [default: that of `file` or `copy`]
        r#type: Option<Element>,
        /// How many elements [default: those of `file`, `copy` or a list in `fill`]
        count: Option<Formula>,
        /// The length of each dimension, row-major, in place of `count`
        shape: Option<At<Vec<Formula>>>,
        /// A number, a list, "random", "normal" or "iota" [default: "random"]
        fill: Option<At<Filling>>,
        /// The least random value [default: -1, or 0 for integers]
        min: Option<Formula>,
        /// The greatest random value [default: 1, or 100 for integers]
        max: Option<Formula>,
        /// Buffers with the same seed get the same random draws
        seed: Option<Formula>,
        /// A .npy file to load, relative to the spec
        file: Option<Text>,
        /// The buffer to start equal to
        copy: Option<Formula>,
        /// Put the first contents back, untimed, before every run
        restore: bool,
        /// The right answer: a number, a list, a buffer's name or a .npy path
        expect: Option<At<Given>>,
        /// An element passes if |got - want| <= atol + rtol * |want|
        rtol: Option<Formula>,
        /// An element passes if |got - want| <= atol + rtol * |want|
        atol: Option<Formula>,
    }
}

/// A buffer in one state.
pub struct BufferPlan {
    /// The element type, or `None` to take the file's.
    pub element: Option<ElementType>,
    pub count: u64,
    /// `None` leaves it as its file, its original or its count has it.
    shape: Option<Vec<u64>>,
    contents: Contents,
    pub restore: bool,
    pub expected: Option<At<(Contents, Tolerance)>>,
    pub place: Location,
}

pub enum Contents {
    Fill(Fill),
    /// A copy of the buffer at this position.
    Copy(usize),
    File(PathBuf),
}

impl Named<At<Buffer>> {
    /// Other buffers keep their written order. A copy whose original an expression picks is last.
    pub fn put_copies_after_originals(&mut self) {
        let (mut placed, mut waiting) = (HashSet::new(), HashMap::<String, Vec<_>>::new());
        for entry in std::mem::take(&mut self.0) {
            let original = entry.1.copy.as_ref().map(|copy| copy.variable().unwrap_or_default());
            if let Some(original) = original.filter(|name| !placed.contains(*name)) {
                waiting.entry(original.into()).or_default().push(entry);
                continue;
            }
            let mut ready = vec![entry];
            while let Some(entry) = ready.pop() {
                ready.extend(waiting.remove(entry.0.as_str()).into_iter().flatten().rev());
                placed.insert(entry.0.value.clone());
                self.0.push(entry);
            }
        }
        let mut rest: Vec<_> = waiting.into_values().flatten().collect();
        rest.sort_by_key(|(name, _)| name.place.span.start);
        self.0.extend(rest);
    }
}

impl At<Buffer> {
    /// Plans the buffer without its answer, which may be a buffer that comes later.
    pub fn plan(&self, scope: &Bindings, earlier: &[BufferPlan]) -> Result<BufferPlan> {
        self.place.blaming(|| {
            let contents = self.contents(scope)?;
            let given = self.r#type.as_ref().map(|element| element.0.parsed(scope)).transpose()?;
            let element = match (&contents, given) {
                (Contents::Copy(position), None) => earlier[*position].element,
                (Contents::Fill(_), None) => {
                    bail!(Value, "this buffer needs a type, such as \"f32\"")
                }
                _ => given,
            };
            let lengths = |all: &At<Vec<Formula>>| all.iter().map(|it| it.count(scope)).collect();
            let shape: Option<Vec<u64>> = self.shape.as_ref().map(lengths).transpose()?;
            let count = match (&self.count, &shape) {
                (Some(_), Some(_)) => bail!(Value, "give 'count' or 'shape', not both"),
                (Some(count), None) => Some(count.count(scope)?),
                (None, shape) => shape.as_deref().map(device::Buffer::count_of).transpose()?,
            };
            let Some(count) = count.or(contents.count(earlier)?) else {
                bail!(Value, "this buffer needs a count")
            };
            let (restore, place) = (self.restore, self.place.clone());
            let plan =
                BufferPlan { element, count, shape, contents, restore, expected: None, place };
            plan.check_takes(&plan.contents, earlier).map(|()| plan)
        })
    }

    fn contents(&self, scope: &Bindings) -> Result<Contents> {
        let contents = match (&self.fill, &self.file, &self.copy) {
            (None, None, None) => Contents::Fill(Fill::default()),
            (Some(fill), None, None) => fill.contents(scope)?,
            (None, Some(file), None) => Contents::File(file.path(scope)?),
            (None, None, Some(copy)) => Contents::Copy(copy.buffer(scope)?.whole()?),
            _ => bail!(Value, "give only one of 'fill', 'file' and 'copy'"),
        };
        let (min, max) = (number(&self.min, scope)?, number(&self.max, scope)?);
        let seed = self.seed.as_ref().map(|seed| seed.count(scope)).transpose()?;
        match contents {
            Contents::Fill(fill) => fill.with(min, max, seed).map(Contents::Fill),
            _ if min.or(max).is_none() && seed.is_none() => Ok(contents),
            _ => bail!(Value, "min, max and seed go with random contents only"),
        }
    }

    /// The answer for the buffer at `position` among `all`.
    pub fn expected(
        &self,
        scope: &Bindings,
        position: usize,
        all: &[BufferPlan],
    ) -> Result<Option<At<(Contents, Tolerance)>>> {
        let Some(expect) = &self.expect else {
            let stray = self.rtol.as_ref().or(self.atol.as_ref());
            let error = || error!(Value, "a tolerance goes with 'expect', in the same buffer");
            return stray.map_or(Ok(None), |tolerance| Err(tolerance.place.blame(error())));
        };
        let [rtol, atol] = [&self.rtol, &self.atol].map(|given| number(given, scope));
        let [rtol, atol] = [rtol?, atol?].map(|number| number.map(Number::as_f64));
        let tolerance = self.place.blaming(|| Tolerance { rtol, atol }.check())?;
        expect.place.blaming(|| {
            let contents = expect.contents(scope)?;
            if matches!(contents, Contents::Copy(other) if other == position) {
                bail!(Value, "a buffer always equals itself; expect another, which may copy it");
            }
            all[position].check_takes(&contents, all)?;
            Ok(Some(At { value: (contents, tolerance), place: expect.place.clone() }))
        })
    }
}

fn number(formula: &Option<Formula>, scope: &Bindings) -> Result<Option<Number>> {
    formula.as_ref().map(|formula| formula.number(scope)).transpose()
}

impl BufferPlan {
    fn check_takes(&self, contents: &Contents, others: &[Self]) -> Result<()> {
        if let Some(count) = contents.count(others)?.filter(|count| *count != self.count) {
            bail!(Value, "the buffer has {} elements, and this gives {count}", self.count);
        }
        let numbers = match contents {
            Contents::Fill(Fill::Value(number)) => std::slice::from_ref(number),
            Contents::Fill(Fill::List(numbers)) => numbers,
            _ => &[],
        };
        let Some(element) = self.element else { return Ok(()) };
        numbers.iter().try_for_each(|number| element.round(*number).map(drop))
    }

    pub fn check_fill(&self) -> Result<()> {
        let (Contents::Fill(fill), Some(element)) = (&self.contents, self.element) else {
            return Ok(());
        };
        self.place.blaming(|| fill.check_range(element))
    }

    /// The `.npy` files that it reads.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let all = self.expected.iter().map(|expected| &expected.0).chain([&self.contents]);
        all.filter_map(|contents| match contents {
            Contents::File(path) => Some(path),
            _ => None,
        })
    }

    pub fn make(&self, earlier: &[device::Buffer]) -> Result<device::Buffer> {
        let made = || match (&self.contents, self.element) {
            (Contents::File(path), element) => {
                device::Buffer::load(&device::current()?, path, element)
            }
            (Contents::Copy(position), element) => {
                earlier[*position].converted(element.unwrap_or(earlier[*position].element()))
            }
            (Contents::Fill(fill), element) => {
                let element = element.expect("a filled buffer is planned with its type");
                let buffer = device::Buffer::allocate(&device::current()?, element, self.count)?;
                buffer.fill(fill).map(|()| buffer)
            }
        };
        self.place.blaming(|| self.shape.as_ref().map_or_else(made, |shape| made()?.reshape(shape)))
    }
}

impl Contents {
    fn count(&self, buffers: &[BufferPlan]) -> Result<Option<u64>> {
        Ok(match self {
            Self::Fill(Fill::List(numbers)) => Some(numbers.len() as u64),
            Self::Fill(_) => None,
            Self::Copy(position) => Some(buffers[*position].count),
            Self::File(path) => Some(count_in(path)?),
        })
    }

    pub fn answer(&self, buffers: &[device::Buffer]) -> Answer {
        match self {
            Self::Fill(Fill::Value(number)) => Answer::Value(*number),
            Self::Fill(Fill::List(numbers)) => Answer::List(numbers.clone()),
            Self::Fill(_) => unreachable!("only `fill` takes the name of a pattern"),
            Self::Copy(position) => Answer::Buffer(buffers[*position].clone()),
            Self::File(path) => Answer::File(path.clone()),
        }
    }
}

fn count_in(path: &Path) -> Result<u64> {
    let unreadable = |cause| Error::io(format!("read {}", path.display()), cause);
    let header =
        device::NpyHeader::read(&mut BufReader::new(File::open(path).map_err(unreadable)?));
    header.map(|header| header.count).map_err(|error| error.context(path.display()))
}

struct Element(Text);

impl FromToml for Element {
    fn read(node: Node<'_>) -> Result<Self> {
        TextOrAxis::read(node).map(|text| Self(text.0))
    }

    fn schema(_: &mut Definitions) -> Json {
        let names = ElementType::ALL.map(ElementType::name);
        json!({ "anyOf": [{ "enum": names }, { "type": "string" }] })
    }
}

/// Elements that the spec gives, or points to.
enum Given {
    /// A number or a buffer.
    One(Formula),
    List(Vec<Formula>),
    File(Text),
}

impl Given {
    fn contents(&self, scope: &Bindings) -> Result<Contents> {
        match self {
            Self::One(formula) => formula.map(scope, |value| match value {
                Value::Number(number) => Ok(Contents::Fill(Fill::Value(number))),
                Value::Buffer(buffer) => buffer.whole().map(Contents::Copy),
                other => Err(formula::expected("a number or a buffer", &other)),
            }),
            Self::List(items) => Ok(Contents::Fill(Fill::List(formula::numbers(items, scope)?))),
            Self::File(path) => path.path(scope).map(Contents::File),
        }
    }
}

impl FromToml for Given {
    fn read(node: Node<'_>) -> Result<Self> {
        match node.value() {
            DeValue::Array(_) => Vec::read(node).map(Self::List),
            DeValue::String(text) if text.ends_with(".npy") => Text::read(node).map(Self::File),
            _ => Formula::read(node).map(Self::One),
        }
    }

    fn schema(definitions: &mut Definitions) -> Json {
        Vec::<Formula>::schema(definitions)
    }
}

enum Filling {
    Pattern(Fill),
    Given(Given),
}

impl Filling {
    fn contents(&self, scope: &Bindings) -> Result<Contents> {
        match self {
            Self::Pattern(fill) => Ok(Contents::Fill(fill.clone())),
            // An axis may hold the names of patterns.
            Self::Given(given @ Given::One(formula)) => formula.map(scope, |value| match value {
                Value::Text(name) => Fill::named(&name).map(Contents::Fill),
                _ => given.contents(scope),
            }),
            Self::Given(given) => given.contents(scope),
        }
    }
}

impl FromToml for Filling {
    fn read(node: Node<'_>) -> Result<Self> {
        let is_word = |text: &&str| text.chars().all(char::is_alphabetic);
        match node.value().as_str().filter(is_word) {
            Some(word) if FILLS.contains(&word) => Fill::named(word).map(Self::Pattern),
            Some(word) if !node.names.contains(&word) => {
                let known = FILLS.iter().chain(node.names).copied().chain(["a number"]);
                Err(suggest::unknown("fill", word, known))
            }
            _ => Given::read(node).map(Self::Given),
        }
    }

    fn schema(definitions: &mut Definitions) -> Json {
        json!({ "anyOf": [{ "enum": FILLS }, Given::schema(definitions)] })
    }
}
