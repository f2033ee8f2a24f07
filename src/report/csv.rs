//! One CSV table for all benchmarks, with NVBench's columns and raw numbers.

use std::collections::HashMap;
use std::io::{self, Write};

use super::columns::UniqueNames;
use crate::model::axis::AxisValue;
use crate::results::summary::summaries;
use crate::results::units::Hint;
use crate::results::{BenchmarkResult, DeviceNumbers, Row, Status};

struct Field {
    key: String,
    heading: String,
    value: AxisValue,
}

fn fields(result: &BenchmarkResult, row: &Row, numbers: DeviceNumbers) -> Vec<Field> {
    let text = |text: &str| AxisValue::Text(text.into());
    let own = |heading: &str, value| Field { key: heading.into(), heading: heading.into(), value };
    let device = result.properties_of(row);
    let mut fields = vec![
        own("Benchmark", text(&result.name)),
        own(
            "Device",
            row.actual_device()
                .map_or(text(""), |device| AxisValue::Int(numbers.number(device) as i64)),
        ),
        own("Device Name", text(device.map_or("", |device| &device.name))),
    ];
    for coordinate in &row.point.0 {
        let axis =
            |heading: String, value| Field { key: format!("axis/{heading}"), heading, value };
        if coordinate.pow2 {
            fields.push(axis(format!("{} (pow2)", coordinate.name), text(&coordinate.label())));
        }
        fields.push(axis(coordinate.name.to_string(), coordinate.value.clone()));
    }
    fields.push(own("Skipped", text(if row.status == Status::Ok { "No" } else { "Yes" })));
    fields.push(own("Status", text(row.status.name())));
    fields.push(own("Reason", text(row.reason.as_deref().unwrap_or_default())));
    for summary in summaries(row, device, false) {
        let unit = match summary.hint {
            Hint::Duration => " (sec)",
            Hint::ItemRate if summary.tag.starts_with("nv/") => " (elem/sec)",
            Hint::Bytes => " (bytes)",
            Hint::ByteRate => " (bytes/sec)",
            _ => "",
        };
        let heading = summary.column.map(|(name, _)| format!("{name}{unit}")).unwrap_or_default();
        // A CPU-only time shares its column with the same figure of a cold one.
        let key = if summary.tag.starts_with("nv/cpu_only/") || summary.tag.starts_with("nv/cold/")
        {
            heading.clone()
        } else {
            summary.tag
        };
        fields.push(Field { key, heading, value: summary.value });
    }
    fields.push(own("Checked", text(if row.checked > 0 { "Yes" } else { "No" })));
    fields.push(own("Max Error", row.max_error.map_or(text(""), AxisValue::Float)));
    fields.extend(row.trial.map(|trial| own("Trial", AxisValue::Int(trial.number as i64))));
    let remarks = super::columns::remarks(row);
    fields.extend((!remarks.is_empty()).then(|| own("Notes", text(&remarks))));
    fields
}

/// A spreadsheet would run text that starts like a formula; an apostrophe makes it text.
pub(super) fn inert(text: &str) -> String {
    let is_formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text.into() }
}

/// The columns of a table that has been begun.
pub struct Writer {
    numbers: DeviceNumbers,
    /// By the fields' keys.
    positions: HashMap<String, usize>,
}

pub fn write(results: &[&BenchmarkResult], out: &mut dyn Write) -> io::Result<Writer> {
    let numbers = DeviceNumbers::of(results.iter().copied());
    let (mut headings, mut positions, mut names) =
        (Vec::new(), HashMap::new(), UniqueNames::default());
    for field in lines(results, numbers).flatten() {
        positions.entry(field.key).or_insert_with(|| {
            headings.push(inert(&names.claim(&field.heading)));
            headings.len() - 1
        });
    }
    write_records([headings], out)?;
    let writer = Writer { numbers, positions };
    writer.append(results, out).map(|()| writer)
}

impl Writer {
    pub fn has_columns_for(&self, more: &[&BenchmarkResult]) -> bool {
        lines(more, self.numbers).flatten().all(|field| self.positions.contains_key(&field.key))
    }

    /// It must have the columns for them.
    pub fn append(&self, more: &[&BenchmarkResult], out: &mut dyn Write) -> io::Result<()> {
        let record = |line: Vec<Field>| {
            let mut cells = vec![String::new(); self.positions.len()];
            for field in line {
                cells[self.positions[&field.key]] = match &field.value {
                    AxisValue::Text(text) => inert(text),
                    number => number.to_string(),
                };
            }
            cells
        };
        write_records(lines(more, self.numbers).map(record), out)
    }
}

fn lines(results: &[&BenchmarkResult], numbers: DeviceNumbers) -> impl Iterator<Item = Vec<Field>> {
    let rows = results.iter().flat_map(|result| result.rows.iter().map(move |row| (result, row)));
    rows.map(move |(result, row)| fields(result, row, numbers))
}

pub(super) fn write_records(
    records: impl IntoIterator<Item = Vec<String>>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut writer =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(out);
    records.into_iter().try_for_each(|record| writer.write_record(record))?;
    writer.flush()
}
