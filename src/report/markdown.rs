//! Markdown in NVBench's shape: a heading for each benchmark and device, and a table under it.

use std::io::{self, Write};

use super::columns::{self, in_table};
use crate::device::Properties;
use crate::model::space::Coordinate;
use crate::model::text::printable;
use crate::results::{BenchmarkResult, Row, units};

/// Keeps a user's text from becoming markup, a link or a mention, and from ending its cell.
pub fn escape(text: &str) -> String {
    let is_gap = |character: char| matches!(character, ' ' | '|' | '`');
    let mut escaped = String::with_capacity(text.len());
    for piece in printable(text).split_inclusive(is_gap) {
        let word = piece.trim_end_matches(is_gap);
        if would_link(word) {
            escaped.extend(["`", word, "`"]);
            push_escaped(&piece[word.len()..], &mut escaped);
        } else {
            push_escaped(piece, &mut escaped);
        }
    }
    escaped
}

/// GitHub looks for addresses, `@name` and `#1` after it has read the backslashes, but not in code.
fn would_link(word: &str) -> bool {
    let follows =
        |mark, fits: fn(char) -> bool| word.split(mark).skip(1).any(|it| it.starts_with(fits));
    word.contains("://")
        || word.contains("www.")
        || follows('@', char::is_alphanumeric)
        || follows('#', |next| next.is_ascii_digit())
}

fn push_escaped(text: &str, escaped: &mut String) {
    for (at, character) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + character.len_utf8()..]);
        let is_markup = match character {
            '\\' | '|' | '`' | '*' | '<' | '&' | '~' | '$' => true,
            '_' => {
                !(before.ends_with(char::is_alphanumeric)
                    && after.starts_with(char::is_alphanumeric))
            }
            '(' => before.ends_with(']'),
            _ => false,
        };
        escaped.extend(is_markup.then_some('\\').into_iter().chain([character]));
    }
}

/// A user's name may come first, and must not open a heading, a quote or another list.
pub fn list_item(line: &str) -> String {
    let mut item = escape(line.trim_start());
    let start = item.find(|character: char| !character.is_ascii_digit()).unwrap_or(0);
    if item[start..].starts_with(['#', '>', '-', '+', '.', ')', '[']) {
        item.insert(start, '\\');
    }
    format!("- {item}")
}

/// Right-aligned, and padded so that it reads well as plain text too. Each column is its name,
/// then its cells.
pub fn write_table(mut columns: Vec<Vec<String>>, out: &mut dyn Write) -> io::Result<()> {
    columns.iter_mut().flatten().for_each(|cell| *cell = escape(cell));
    let widths: Vec<usize> = columns
        .iter()
        .map(|cells| cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0).min(200))
        .collect();
    for line in 0..columns.first().map_or(0, Vec::len) {
        for (cells, width) in columns.iter().zip(&widths) {
            write!(out, "| {:>width$} ", cells[line])?;
        }
        writeln!(out, "|")?;
        if line == 0 {
            widths.iter().try_for_each(|width| write!(out, "|{}:", "-".repeat(width + 1)))?;
            writeln!(out, "|")?;
        }
    }
    Ok(())
}

pub fn write_document(results: &[&BenchmarkResult], out: &mut dyn Write) -> io::Result<()> {
    let devices = BenchmarkResult::devices_of(results);
    if !devices.is_empty() {
        writeln!(out, "# Devices\n")?;
        devices.iter().try_for_each(|device| writeln!(out, "{}", list_item(&describe(device))))?;
        writeln!(out)?;
    }
    writeln!(out, "# Benchmark Results")?;
    results.iter().try_for_each(|result| write_benchmark(result, out))
}

pub fn describe(device: &Properties) -> String {
    let Properties { name, major, minor, multi_processor_count: processors, .. } = device;
    let memory = units::bytes(device.total_memory as f64);
    if !device.id().is_gpu() {
        return format!("{}: {name}, {processors} cores, {memory}", device.id());
    }
    format!(
        "{}: {name}, sm_{major}{minor}, {processors} SMs at {}, {memory}{}, L2 {}",
        device.id(),
        units::frequency(device.clock_rate as f64),
        units::at_peak(device.peak_bandwidth as f64),
        units::bytes(device.l2_cache_size as f64)
    )
}

pub fn write_benchmark(result: &BenchmarkResult, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "\n## {}", escape(&result.name))?;
    for (device, rows) in result.by_device() {
        writeln!(out, "\n### {}\n", escape(&columns::device_heading(device, rows)))?;
        let shown: Vec<&Row> = rows.iter().filter(in_table).collect();
        let grid: Vec<Vec<String>> = (columns::columns(&shown, device, axis_cell).into_iter())
            .map(|column| std::iter::once(column.name).chain(column.cells).collect())
            .collect();
        if rows.len() < result.state_count {
            writeln!(out, "Only {} of its {} states are here.\n", rows.len(), result.state_count)?;
        }
        write_table(grid, out)?;
        let verdicts = rows.iter().filter(|row| !in_table(row)).map(columns::verdict);
        for (position, line) in
            columns::winners(result, rows).chain(verdicts).chain(columns::advice(rows)).enumerate()
        {
            let gap = if position == 0 && !shown.is_empty() { "\n" } else { "" };
            writeln!(out, "{gap}{}", list_item(&line))?;
        }
    }
    Ok(())
}

fn axis_cell(coordinate: &Coordinate) -> String {
    match coordinate.pow2 {
        true => format!("{} = {}", coordinate.label(), coordinate.value),
        false => coordinate.label(),
    }
}

/// What `--list` prints, of each benchmark and where it would run.
pub fn write_listing<'a>(
    results: impl Iterator<Item = (&'a BenchmarkResult, String)>,
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, "# Benchmarks")?;
    for (index, (result, place)) in results.enumerate() {
        let states =
            result.search.map_or(format!("{} states", result.state_count), |it| it.to_string());
        writeln!(out, "\n## [{index}] {} ({states}, {place})\n", escape(&result.name))?;
        for axis in &result.axes {
            let values: Vec<_> =
                (0..axis.values.len()).map(|step| Coordinate::new(axis, step).label()).collect();
            let line = format!("{} ({}): {}", axis.name, axis.kind.type_name(), values.join(", "));
            writeln!(out, "{}", list_item(&line))?;
        }
    }
    Ok(())
}
