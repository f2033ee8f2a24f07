//! Rows as a grid of text, for the terminal and for Markdown.

use std::collections::{HashMap, HashSet};

use crate::device::Properties;
use crate::model::space::Coordinate;
use crate::results::summary::{Priority, summaries};
use crate::results::wording::{at_point, check_cell};
use crate::results::{BenchmarkResult, Note, Rank, Row, Speedup, Status, units};

pub struct Column {
    pub name: String,
    pub priority: Priority,
    pub is_axis: bool,
    pub cells: Vec<String>,
}

/// Gives a name that is taken a number, as when an axis is called "Samples".
#[derive(Default)]
pub struct UniqueNames(HashSet<String>);

impl UniqueNames {
    pub fn claim(&mut self, name: &str) -> String {
        let numbered = (2..).map(|number| format!("{name} ({number})"));
        let mut candidates = std::iter::once(name.to_owned()).chain(numbered);
        candidates.find(|candidate| self.0.insert(candidate.clone())).unwrap_or_default()
    }
}

/// The rows that a table shows. The others are listed under it, with their reasons.
pub fn in_table(row: &&Row) -> bool {
    row.status == Status::Ok
}

/// `rows` are of one benchmark on one device.
pub fn columns(
    rows: &[&Row],
    device: Option<&Properties>,
    axis_cell: fn(&Coordinate) -> String,
) -> Vec<Column> {
    let mut columns = figures(rows, device, axis_cell);
    let cells: Vec<String> = rows.iter().map(|row| remarks(row)).collect();
    if cells.iter().any(|remark| !remark.is_empty()) {
        let name = UniqueNames(columns.iter().map(|it| it.name.clone()).collect()).claim("Notes");
        columns.push(Column { name, priority: Priority::Essential, is_axis: false, cells });
    }
    columns
}

/// All columns but the notes.
pub fn figures(
    rows: &[&Row],
    device: Option<&Properties>,
    axis_cell: fn(&Coordinate) -> String,
) -> Vec<Column> {
    let is_emulated = device.is_some_and(|device| !device.id().is_gpu());
    let mut columns: Vec<Column> = Vec::new();
    let mut positions = HashMap::new();
    let mut names = UniqueNames::default();
    for (line, row) in rows.iter().enumerate() {
        let mut put = |key: String, name: &str, priority, cell| {
            let is_axis = key.starts_with("axis/");
            let position = *positions.entry(key).or_insert_with(|| {
                columns.push(Column {
                    name: names.claim(name),
                    priority,
                    is_axis,
                    cells: vec![String::new(); rows.len()],
                });
                columns.len() - 1
            });
            columns[position].cells[line] = cell;
        };
        for coordinate in &row.point.0 {
            put(
                format!("axis/{}", coordinate.name),
                &coordinate.name,
                Priority::Essential,
                axis_cell(coordinate),
            );
        }
        for summary in summaries(row, device, false) {
            let Some((name, priority)) = &summary.column else { continue };
            let (name, cell) = match (summary.tag.as_str(), row.speedup) {
                (tag, _) if is_emulated && tag.starts_with("nv/cold/time/cpu/") => continue,
                (tag, _) if is_emulated && tag.contains("/time/gpu/") => {
                    (name.replace("GPU", "CPU"), summary.cell())
                }
                (tag, _) if tag.starts_with("moonwarp/speedup/") => continue,
                ("moonwarp/speedup", Some(speedup)) => (name.to_string(), speedup_cell(speedup)),
                _ => (name.to_string(), summary.cell()),
            };
            put(summary.tag.clone(), &name, *priority, cell);
        }
        let check = check_cell(row.checked > 0, row.max_error);
        let check = match (&row.measured, row.checked) {
            // A CPU-only state has no buffers to check.
            (Some(_), _) if device.is_none() => continue,
            (Some(_), _) => check,
            (None, 0) => format!("ran, {check}"),
            (None, count) => format!("{count} elements right: {check}"),
        };
        put("checked".into(), "Check", Priority::Essential, check);
    }
    columns
}

fn speedup_cell(speedup: Speedup) -> String {
    match speedup.interval {
        Some([low, high]) if low < high => format!("{:.3}x [{low:.3}, {high:.3}]", speedup.ratio),
        _ => format!("{:.3}x", speedup.ratio),
    }
}

pub fn remarks(row: &Row) -> String {
    let rank = row.rank.map(|rank| if rank == Rank::Best { "best" } else { "tie" });
    rank.into_iter().chain(row.notes.iter().map(|note| note.label())).collect::<Vec<_>>().join(", ")
}

/// `gpu:0 NVIDIA H100`, with what a reader needs to know about its times.
pub fn device_heading(device: Option<&Properties>, rows: &[Row]) -> String {
    let Some(device) = device else { return "CPU only".into() };
    let floor = rows.iter().find_map(|row| row.measured.as_ref()?.floor);
    let floor = floor.map(|floor| format!(", empty kernel {}", units::duration(floor)));
    let step = rows.iter().find_map(|row| row.measured.as_ref()?.timer).filter(|it| it.step > 0.0);
    let step = step.map(|timer| format!(", timer step {}", units::duration(timer.step)));
    let places = rows.iter().filter_map(|row| row.measured_on.as_deref());
    let label = crate::results::MeasuredOn::label(places).unwrap_or(device.id().to_string());
    format!("{label} {}{}{}", device.name, floor.unwrap_or_default(), step.unwrap_or_default())
}

/// One sentence for each kind of note among `rows`.
pub fn advice(rows: &[Row]) -> Vec<String> {
    let counts = Note::tally(rows.iter().filter(in_table).flat_map(|row| &row.notes));
    let sentence = |(note, count): (Note, usize)| {
        format!("{} ({count} of {}): {}", note.label(), rows.len(), note.advice())
    };
    counts.into_iter().map(sentence).collect()
}

/// `failed [N=8]: why`, for a row that is not in the table.
pub fn verdict(row: &Row) -> String {
    let reason = row.reason.as_deref().unwrap_or_default();
    format!("{}: {reason}", at_point(row.status.name(), &row.point))
}

/// The winner of each tuned group, with those that tie with it marked in the table.
pub fn winners(result: &BenchmarkResult, rows: &[Row]) -> impl Iterator<Item = String> {
    let so_far = if result.is_unfinished { " so far" } else { "" };
    let tried = rows.iter().filter(|row| row.trial.is_some()).count();
    let search = result.search.map(|search| format!("{tried} tried, in {search}"));
    let best = rows.iter().filter(|row| row.rank == Some(Rank::Best));
    let best = best.filter_map(move |row| {
        let doubt = if row.checked == 0 && row.device.is_some() { ", unchecked" } else { "" };
        Some(format!(
            "best{so_far} [{}]: {}{doubt}",
            row.point,
            units::duration(row.cold()?.centre())
        ))
    });
    best.chain(search)
}
