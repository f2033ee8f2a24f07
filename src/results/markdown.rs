//! Markdown in NVBench's shape: a heading for each benchmark and device, and a table under it.

use std::io::{self, Write};

use super::columns::{self, in_table};
use super::row::{BenchmarkResult, Row};
use super::units;
use crate::device::Properties;
use crate::model::space::Coordinate;

/// Keeps a user's text from becoming markup, or from ending its cell.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    let characters: Vec<char> = text.chars().collect();
    let in_word = |at: Option<usize>| {
        at.and_then(|at| characters.get(at)).is_some_and(|c| c.is_alphanumeric())
    };
    for (at, &character) in characters.iter().enumerate() {
        let is_markup = match character {
            '\\' | '|' | '`' | '*' | '<' | '&' | '~' | '$' => true,
            '_' => !(in_word(at.checked_sub(1)) && in_word(Some(at + 1))),
            '(' => at > 0 && characters[at - 1] == ']',
            _ => false,
        };
        if is_markup {
            escaped.push('\\');
        }
        escaped.push(if character.is_control() { ' ' } else { character });
    }
    escaped
}

/// Right-aligned, and padded so that it reads well as plain text too. Each column is its name,
/// then its cells.
pub fn write_table(columns: &[Vec<String>], out: &mut dyn Write) -> io::Result<()> {
    let escaped: Vec<Vec<String>> =
        columns.iter().map(|cells| cells.iter().map(|cell| escape(cell)).collect()).collect();
    let widths: Vec<usize> = escaped
        .iter()
        .map(|cells| cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0).min(200))
        .collect();
    for line in 0..escaped.first().map_or(0, Vec::len) {
        for (cells, width) in escaped.iter().zip(&widths) {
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
    let devices = super::json::devices_of(results);
    if !devices.is_empty() {
        writeln!(out, "# Devices\n")?;
        devices.iter().try_for_each(|device| writeln!(out, "- {}", escape(&describe(device))))?;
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
        "{}: {name}, sm_{major}{minor}, {processors} SMs at {}, {memory} at {}, L2 {}",
        device.id(),
        units::frequency(device.clock_rate as f64),
        units::byte_rate(device.peak_bandwidth as f64),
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
        write_table(&grid, out)?;
        let verdicts = rows.iter().filter(|row| !in_table(row)).map(columns::verdict);
        for (position, line) in
            columns::winners(rows).chain(verdicts).chain(columns::advice(rows)).enumerate()
        {
            let gap = if position == 0 && !grid.is_empty() { "\n" } else { "" };
            writeln!(out, "{gap}- {}", escape(&line))?;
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

/// What `--list` prints.
pub fn write_listing(results: &[&BenchmarkResult], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "# Benchmarks")?;
    for (index, result) in results.iter().enumerate() {
        let devices: Vec<_> = result.devices.iter().map(|device| device.id().to_string()).collect();
        let place = if devices.is_empty() {
            "CPU only".into()
        } else {
            format!("on {}", devices.join(", "))
        };
        writeln!(
            out,
            "\n## [{index}] {} ({} states, {place})\n",
            escape(&result.name),
            result.state_count
        )?;
        for axis in &result.axes {
            let values: Vec<_> =
                (0..axis.values.len()).map(|step| Coordinate::new(axis, step).label()).collect();
            writeln!(
                out,
                "- {}",
                escape(&format!(
                    "{} ({}): {}",
                    axis.name,
                    axis.kind.type_name(),
                    values.join(", ")
                ))
            )?;
        }
    }
    Ok(())
}
