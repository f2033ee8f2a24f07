//! The runs of jobs as a table: on the terminal, and in each output format.

use std::io::{self, Write};
use std::path::PathBuf;

use comfy_table::{CellAlignment, Table, presets};

use super::columns::UniqueNames;
use super::earlier::Earlier;
use super::result_file::{Format, Output};
use super::sinks::Outputs;
use super::{csv, html, markdown};
use crate::model::Result;
use crate::model::axis::AxisValue;
use crate::model::grouping::grouped;
use crate::model::text::printable;
use crate::os::output_file;
use crate::results::{JobRun, RunStatus, units};
use crate::store::runs_file::Runs;

const MAX_SHOWN: usize = 100;

/// Each column is its heading and then its cells. `is_raw` asks for plain numbers and all columns.
fn columns(rows: &[&JobRun], is_raw: bool) -> Vec<Vec<String>> {
    let text = |text: &str| if is_raw { csv::inert(text) } else { text.into() };
    let names = |of: fn(&JobRun) -> Vec<&str>| {
        Vec::from_iter(
            grouped(rows.iter().flat_map(|row| of(row)), |name| *name).into_iter().map(|it| it.0),
        )
    };
    let axes = names(|row| row.point.0.iter().map(|it| &*it.name).collect());
    let metrics = names(|row| row.metrics.keys().map(String::as_str).collect());
    // The user's names come first, so that ours make way for them.
    let mut unique = UniqueNames::default();
    let own: Vec<_> = axes.iter().chain(&metrics).map(|name| unique.claim(name)).collect();
    let (mut own, mut columns) = (own.into_iter(), Vec::new());
    let mut add = |heading: String, cell: &dyn Fn(&JobRun) -> Option<String>| {
        let cells = Vec::from_iter(rows.iter().map(|row| cell(row).unwrap_or_default()));
        if is_raw || cells.iter().any(|cell| !cell.is_empty()) {
            columns.push([vec![text(&heading)], cells].concat());
        }
    };
    add(unique.claim("Job"), &|row| Some(text(&row.job)));
    for (axis, heading) in axes.iter().zip(&mut own) {
        add(heading, &|row| match row.point.get(axis).ok()? {
            AxisValue::Text(value) if value.parse::<f64>().is_err() => Some(text(value)),
            value => Some(value.to_string()),
        });
    }
    add(unique.claim("Status"), &|row| Some(row.status.name().into()));
    add(unique.claim("Code"), &|row| {
        row.code.filter(|code| is_raw || *code != 0).map(|it| it.to_string())
    });
    add(unique.claim(if is_raw { "Time (sec)" } else { "Time" }), &|row| {
        row.code.map(|_| if is_raw { row.elapsed.to_string() } else { wall_time(row.elapsed) })
    });
    add(unique.claim("Attempts"), &|row| {
        (is_raw || row.attempts > 1).then(|| row.attempts.to_string())
    });
    for (metric, heading) in metrics.iter().zip(own) {
        add(heading, &|row| {
            let value = row.metrics.get(*metric)?.unwrap_or(f64::NAN);
            Some(if is_raw || value.fract() == 0.0 {
                AxisValue::Float(value).to_string()
            } else {
                units::short_float(value)
            })
        });
    }
    add(unique.claim("Best"), &|row| row.is_best.then(|| "best".into()));
    if is_raw {
        add(unique.claim("GPUs"), &|row| Some(text(&row.gpus.join(" "))));
        add(unique.claim("Logs"), &|row| row.log_dir.as_deref().map(text));
        add(unique.claim("Reason"), &|row| row.reason.as_deref().map(text));
    }
    columns
}

fn wall_time(seconds: f64) -> String {
    match seconds {
        ..60.0 => format!("{seconds:.2} s"),
        _ => humantime::format_duration(std::time::Duration::from_secs(seconds.min(1e10) as u64))
            .to_string(),
    }
}

fn lines(columns: &[Vec<String>]) -> impl Iterator<Item = Vec<String>> {
    (0..columns.first().map_or(0, Vec::len))
        .map(|line| columns.iter().map(|it| it[line].clone()).collect())
}

/// `3 ok, 1 failed`
fn counts(rows: &[JobRun]) -> String {
    let each = grouped(rows, |row| row.status.name()).into_iter();
    Vec::from_iter(each.map(|(status, rows)| format!("{} {status}", rows.len()))).join(", ")
}

/// At most `most`, in their order. The best stay, and then those that went wrong.
fn telling(rows: &[JobRun], most: usize) -> Vec<&JobRun> {
    let mut kept = Vec::from_iter(rows.iter().enumerate());
    kept.sort_by_key(|(_, row)| {
        (!row.is_best, matches!(row.status, RunStatus::Ok | RunStatus::Planned))
    });
    kept.truncate(most);
    kept.sort_by_key(|(place, _)| *place);
    kept.into_iter().map(|(_, row)| row).collect()
}

/// The table that closes a plan. A single run with no metric has nothing to put in one.
pub fn closing_table(rows: &[JobRun]) -> Option<String> {
    if rows.len() < 2 && rows.iter().all(|row| row.metrics.is_empty()) {
        return None;
    }
    let mut table = Table::new();
    table.load_style(presets::NOTHING).force_no_tty();
    for line in lines(&columns(&telling(rows, MAX_SHOWN), false)) {
        table.add_row(line.iter().map(|cell| printable(cell)));
    }
    table.column_iter_mut().for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    let more = if rows.len() > MAX_SHOWN {
        format!("; {MAX_SHOWN} are shown, and --csv has all")
    } else {
        String::new()
    };
    Some(format!("\n{}\n\nRuns: {}{more}", table.trim_fmt(), counts(rows)))
}

pub fn write_format(
    runs: &Runs,
    format: Format,
    title: Option<&str>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let all = Vec::from_iter(&runs.rows);
    let failures = || runs.rows.iter().filter(|row| row.reason.is_some());
    match format {
        Format::Csv => csv::write_records(lines(&columns(&all, true)), out),
        Format::Markdown => {
            writeln!(out, "# Runs\n\n{}\n", counts(&runs.rows))?;
            markdown::write_table(columns(&all, false), out)?;
            let line = |row: &JobRun| {
                format!("{}: {}", row.name(), row.reason.as_deref().unwrap_or_default())
            };
            failures().try_for_each(|row| write!(out, "\n{}\n", markdown::list_item(&line(row))))
        }
        Format::Html => {
            let shown = telling(&runs.rows, html::MAX_RUNS);
            let page = html::RunsPage {
                title: title.unwrap_or("Runs").into(),
                counts: counts(&runs.rows),
                left_out: runs.rows.len() - shown.len(),
                is_unfinished: runs.is_unfinished,
                best: shown.iter().map(|row| row.is_best).collect(),
                lines: lines(&columns(&shown, false)).collect(),
                failures: failures().take(100).map(ToString::to_string).collect(),
            };
            html::write_runs(&page, out)
        }
        _ => runs.write(out),
    }
}

/// Where the runs go. If benchmarks have `R.csv`, that is `R.runs.csv`, and a stream is theirs alone.
pub fn outputs_for(outputs: &Outputs, has_benchmarks: bool) -> Vec<Output> {
    let aside = |output: &Output| -> PathBuf {
        output
            .path
            .with_extension("runs")
            .with_added_extension(output.path.extension().unwrap_or_default())
    };
    let wanted = outputs.files().iter().filter(|output| output.format != Format::Winners);
    let place = |output: &Output| match has_benchmarks {
        true => {
            output.destination().is_plain_file().then(|| Output { path: aside(output), ..*output })
        }
        false => Some(output.clone()),
    };
    wanted.filter_map(place).collect()
}

/// Tries every output, so that one full disk does not lose the others.
pub fn write(runs: &Runs, outputs: &[Output], title: Option<&str>) -> Result<()> {
    let write = |output: &Output| {
        let place = output.destination();
        place.claim()?;
        let earlier = place.is_plain_file().then(|| Earlier::set_aside(&output.path, false));
        let earlier = earlier
            .transpose()
            .map_err(|cause| output_file::unwritable(&output.path, cause))?
            .flatten();
        place.write(|out| write_format(runs, output.format, title, out))?;
        earlier
            .into_iter()
            .for_each(|it| if runs.is_unfinished { it.keep() } else { it.stays(false) });
        Ok(())
    };
    let outcomes = Vec::from_iter(outputs.iter().map(write));
    outcomes.into_iter().collect()
}
