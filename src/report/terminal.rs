//! The table for a person at a terminal: it fits the width, and leaves out what does not vary.

use std::fmt::Write;

use comfy_table::{Attribute, Cell, CellAlignment, Color, ContentArrangement, Table, presets};

use super::columns::{self, Column, in_table};
use crate::model::space::Coordinate;
use crate::model::text::printable;
use crate::results::summary::Priority;
use crate::results::{BenchmarkResult, Rank, Row, Status};

/// How many states of each status are listed. The files have them all.
const MAX_VERDICTS: usize = 10;

pub fn render(result: &BenchmarkResult, width: Option<u16>, color: bool) -> String {
    let mut text = String::new();
    for (device, rows) in result.by_device() {
        let shown: Vec<&Row> = rows.iter().filter(in_table).collect();
        let mut columns = columns::columns(&shown, device, Coordinate::label);
        columns.retain(|column| column.priority > Priority::Detail);
        let is_constant = |column: &mut Column| {
            column.is_axis && column.cells.iter().all(|cell| *cell == column.cells[0])
        };
        let constants: Vec<_> = columns
            .extract_if(.., is_constant)
            .map(|axis| format!("{} = {}", axis.name, axis.cells[0]))
            .collect();

        let _ = writeln!(
            text,
            "\n{} on {}",
            printable(&result.name),
            columns::device_heading(device, rows)
        );
        if !constants.is_empty() {
            let _ = writeln!(text, "{}", printable(&constants.join(", ")));
        }
        if !columns.is_empty() {
            let dropped = fit(&mut columns, width.map_or(usize::MAX, usize::from));
            let _ = writeln!(text, "{}", table(&columns, &shown, width, color).trim_fmt());
            if !dropped.is_empty() {
                let _ = writeln!(text, "No room for: {}", printable(&dropped.join(", ")));
            }
        }
        for line in columns::winners(result, rows).chain(verdicts(rows)) {
            let _ = writeln!(text, "{}", printable(&line));
        }
    }
    text
}

fn verdicts(rows: &[Row]) -> Vec<String> {
    let mut lines = Vec::new();
    for status in [Status::Pruned, Status::Skipped, Status::Failed] {
        let mut of_status = rows.iter().filter(|row| row.status == status);
        // The whole of a failure went to stderr when it happened.
        let first_line = |row| columns::verdict(row).lines().next().unwrap_or_default().to_owned();
        lines.extend(of_status.by_ref().take(MAX_VERDICTS).map(first_line));
        if let more @ 1.. = of_status.count() {
            lines.push(format!("and {more} more {}", status.name()));
        }
    }
    lines
}

/// Drops the least important columns, from the right, and returns their names.
fn fit(columns: &mut Vec<Column>, width: usize) -> Vec<String> {
    let width_of = |column: &Column| {
        column.cells.iter().chain([&column.name]).map(|cell| cell.chars().count() + 2).max()
    };
    let mut dropped = Vec::new();
    while columns.iter().filter_map(width_of).sum::<usize>() > width {
        let least = (0..columns.len()).rev().min_by_key(|&position| columns[position].priority);
        match least.filter(|&position| columns[position].priority < Priority::Essential) {
            Some(position) => dropped.push(columns.remove(position).name),
            None => break,
        }
    }
    dropped
}

fn table(columns: &[Column], rows: &[&Row], width: Option<u16>, color: bool) -> Table {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    if color {
        table.enforce_styling();
    } else {
        table.force_no_tty();
    }
    if let Some(width) = width {
        table.set_width(width).set_content_arrangement(ContentArrangement::Dynamic);
    }
    table.set_header(
        columns
            .iter()
            .map(|column| Cell::new(printable(&column.name)).add_attribute(Attribute::Bold)),
    );
    for (line, row) in rows.iter().enumerate() {
        table.add_row(columns.iter().map(|column| {
            let cell = Cell::new(printable(&column.cells[line]));
            if row.rank == Some(Rank::Best) { cell.fg(Color::Green) } else { cell }
        }));
    }
    table.column_iter_mut().for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table
}
