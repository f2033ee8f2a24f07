//! TOML specs. They build the same benchmarks and plans as a script does.

#[macro_use]
mod form;

mod argument;
mod axes;
mod bench;
mod buffer;
mod check;
mod formula;
mod job;
mod kernel;
mod launch;
mod misplaced;
mod options;
mod outer_keys;
mod run;
mod source;
mod state;
#[cfg(test)]
mod tests;
mod text;

use std::path::Path;
use std::rc::Rc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use self::bench::{BenchEntry, BenchTable};
pub use self::check::Outcomes;
use self::form::{At, Definitions, Node, Table, distinct, object_schema};
use self::formula::Count;
use self::job::{JobEntry, JobTable};
use self::outer_keys::OuterKeys;
use self::source::{Location, Source};
pub use self::text::written;
use crate::jobs::Plan;
use crate::model::{Error, Kind, Result};
use crate::sweep::catalog::Catalog;

table! {
    struct Document {
        /// Benchmarks. They run after the jobs
        bench: Vec<BenchEntry>,
        /// Jobs, which together make a plan
        job: Vec<JobEntry>,
        /// Job runs at a time, servers not counted [default: fill the GPUs, or else one]
        max_parallel: Option<At<Count<usize>>>,
    }
}

pub struct Spec {
    source: Rc<Source>,
    plan: Plan,
    catalog: Catalog,
    /// The benchmarks' tables, in the order of the catalog.
    entries: Vec<Rc<BenchEntry>>,
}

pub fn is_spec(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

impl Spec {
    pub fn load(path: &Path) -> Result<Self> {
        let source = Source::read(path).map_err(Error::bad_input)?;
        Self::parse(&source).map_err(|error| refusal(&source, error))
    }

    fn parse(source: &Rc<Source>) -> Result<Self> {
        let place = |span| Location { source: source.clone(), span };
        let root = DeTable::parse(&source.text).map_err(|error| {
            let span = error.span().unwrap_or_default();
            // Pasted text brings curly quotes and no-break spaces, which look right.
            let first = source.text.get(span.start..).and_then(|rest| rest.chars().next());
            let odd = first.filter(|letter| !letter.is_ascii());
            let odd = odd.map(|letter| format!("; U+{:04X} here is not ASCII", u32::from(letter)));
            let (cause, odd) = (error.message(), odd.unwrap_or_default());
            place(span).blame(error!(Value, "this is not valid TOML: {cause}{odd}"))
        })?;
        let root = Spanned::new(0..0, DeValue::Table(root.into_inner()));
        let outer_keys = &OuterKeys {
            document: Document::keys(),
            bench: BenchTable::keys(),
            job: JobTable::keys(),
        };
        let root = Node { spanned: &root, source, names: &[], outer_keys };
        let document: Document = Node { names: &job::axis_names(root), ..root }.read()?;
        if document.bench.is_empty() && document.job.is_empty() {
            let advice = "`moonwarp init` writes a spec to start from";
            return Err(place(0..0).blame(error!(Value, "found no [[bench]] or [[job]]; {advice}")));
        }
        let plan = job::plan(&document.job, document.max_parallel.as_ref())?;
        let entries: Vec<_> = document.bench.into_iter().map(Rc::new).collect();
        let benchmarks = (1..).zip(&entries).map(|(number, entry)| entry.benchmark(number));
        let benchmarks = benchmarks.collect::<Result<Vec<_>>>()?;
        let names = benchmarks.iter().map(|benchmark| &benchmark.name);
        distinct("benchmarks", names.zip(entries.iter().map(|entry| entry.name_place())))?;
        let mut catalog = Catalog::default();
        benchmarks.into_iter().for_each(|benchmark| catalog.add(benchmark));
        Ok(Self { source: source.clone(), plan, catalog, entries })
    }
}

fn refusal(source: &Source, error: Error) -> Error {
    match error.kind {
        Kind::Interrupted | Kind::Device => error,
        _ => source.quote(error).bad_input(),
    }
}

/// The JSON Schema of a spec, for editors.
pub fn schema() -> String {
    let mut definitions = Definitions::new();
    let mut schema = object_schema(Document::properties(&mut definitions));
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "moonwarp spec".into();
    schema["definitions"] = definitions.into();
    format!("{schema:#}\n")
}
