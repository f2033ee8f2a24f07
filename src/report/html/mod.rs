//! The report: one page with no script, whose plots are inline SVG.

mod chart;
mod facts;
mod heat;
mod importance;
mod part;
mod plot;
mod roofline;
mod room;
mod scale;
mod section;
mod sweep;
mod table;
mod trials;

use std::io::{self, Write};

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

use self::facts::Facts;
use self::part::Part;
use self::room::{Room, label};
use self::section::Section;
use crate::compare::Comparison;
use crate::compare::listing::Listing;
use crate::results::Run;

const TEMPLATES: [(&str, &str); 7] = [
    ("head.html", include_str!("templates/head.html")),
    ("runs.html", include_str!("templates/runs.html")),
    ("page.html", include_str!("templates/page.html")),
    ("page.css", include_str!("templates/page.css")),
    ("comparison.html", include_str!("templates/comparison.html")),
    ("section.html", include_str!("templates/section.html")),
    ("chart.html", include_str!("templates/chart.html")),
];

/// A section is one benchmark on one device.
const MAX_SECTIONS: usize = 120;
pub const MAX_RUNS: usize = 3000;
const MAX_COMPARED_TIMES: usize = 1000;

#[derive(Serialize)]
struct Page {
    title: String,
    heading: String,
    comparison: Option<Compared>,
    /// Why two files are not compared.
    refusal: Option<String>,
    runs: Vec<RunSection>,
}

#[derive(Serialize)]
struct Compared {
    names: [String; 2],
    threshold: f64,
    /// The ratio at the right end of the interval plots, and the inverse of that at their left.
    reach: f64,
    listing: Listing,
}

#[derive(Serialize)]
struct RunSection {
    name: String,
    facts: Facts,
    sections: Vec<Section>,
    sections_left_out: usize,
}

/// `comparison` is of the two files, or why there is none.
pub fn write(
    files: &[Run],
    comparison: Option<crate::model::Result<Comparison>>,
    title: Option<&str>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let parts: Vec<Vec<Part>> = files.iter().map(Part::all_of).collect();
    let per_file = (MAX_SECTIONS / files.len()).max(1);
    let sections = parts.iter().map(|parts| parts.len().min(per_file)).sum::<usize>().max(1);
    let room = Room { rows: (3000 / sections).clamp(10, 1000), marks: 12_000 / sections };
    let run = |(file, parts): (&Run, &Vec<Part>)| RunSection {
        name: file.name.clone(),
        facts: Facts::of(file),
        sections: parts.iter().take(per_file).map(|part| Section::of(part, room)).collect(),
        sections_left_out: parts.len().saturating_sub(per_file),
    };
    let mut names: Vec<&str> = Vec::new();
    for part in parts.iter().flatten().take(MAX_SECTIONS) {
        names.extend(Some(&*part.benchmark.name).filter(|name| !names.contains(name)));
    }
    let heading = label(title.unwrap_or("Benchmark results"));
    let page = Page {
        title: match (title, names.len()) {
            (None, 1..=3) => label(&names.join(", ")),
            _ => heading.clone(),
        },
        heading,
        refusal: comparison.as_ref().and_then(|it| Some(it.as_ref().err()?.to_string())),
        comparison: comparison.and_then(Result::ok).as_ref().map(compared),
        runs: files.iter().zip(&parts).map(run).collect(),
    };
    writeln!(out, "{}", render("page.html", &page).map_err(io::Error::other)?)
}

fn compared(comparison: &Comparison) -> Compared {
    let listing = comparison.listing(MAX_COMPARED_TIMES);
    let lines = listing.tables.iter().flat_map(|table| &table.lines);
    let ends =
        lines.flat_map(|line| [line.ratio, line.interval[0].max(0.5), line.interval[1].min(2.0)]);
    let least = 1.01 + 2.0 * comparison.threshold;
    Compared {
        names: comparison.files.map(|file| file.name.clone()),
        threshold: comparison.threshold,
        reach: ends.map(|ratio| ratio.max(1.0 / ratio)).fold(least, f64::max),
        listing,
    }
}

/// The runs of jobs.
#[derive(Serialize)]
pub struct RunsPage {
    pub title: String,
    pub counts: String,
    pub left_out: usize,
    pub is_unfinished: bool,
    /// The headings, and then each run's cells.
    pub lines: Vec<Vec<String>>,
    pub best: Vec<bool>,
    pub failures: Vec<String>,
}

pub fn write_runs(page: &RunsPage, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}", render("runs.html", page).map_err(io::Error::other)?)
}

fn render(template: &str, page: &impl Serialize) -> Result<String, minijinja::Error> {
    // Templates named *.html escape all that they are given.
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.add_filter("label", |text: &str| label(text));
    environment.add_filter("ratio_x", ratio_x);
    environment.add_filter("degrees", |rise: f64, run: f64| rise.atan2(run).to_degrees().round());
    for (name, source) in TEMPLATES {
        environment.add_template(name, source)?;
    }
    // A slash needs no escaping once `<` and quotes have it, and people search a page for "GB/s".
    Ok(environment.get_template(template)?.render(Serde(page))?.replace("&#x2f;", "/"))
}

/// Where a ratio lies in an interval plot, from -100 to 100.
fn ratio_x(ratio: f64, reach: f64) -> f64 {
    (1000.0 * ratio.max(1e-12).ln() / reach.ln()).round().clamp(-1000.0, 1000.0) / 10.0
}
