//! A comparison as Markdown, short enough to paste into a pull request.

use std::io::{self, Write};

use super::markdown::{escape, list_item, write_table};
use crate::compare::Comparison;
use crate::compare::listing::{Line, Table};
use crate::results::wording::counted;

/// A comment on GitHub holds 65,536.
const MAX_BYTES: usize = 60_000;
const MAX_LINES: usize = 200;

pub fn write(comparison: &Comparison, lists_all: bool, out: &mut dyn Write) -> io::Result<()> {
    if lists_all {
        return write_lines(comparison, usize::MAX, out);
    }
    let mut most_lines = MAX_LINES;
    loop {
        let mut text = Vec::new();
        write_lines(comparison, most_lines, &mut text)?;
        most_lines /= 2;
        if text.len() <= MAX_BYTES || most_lines < 5 {
            return out.write_all(&text);
        }
    }
}

fn write_lines(comparison: &Comparison, most_lines: usize, out: &mut dyn Write) -> io::Result<()> {
    let listing = comparison.listing(most_lines);
    let [before, after] = comparison.files.map(|file| escape(&file.name));
    writeln!(out, "## Comparison of {before} (before) and {after} (after)\n")?;
    writeln!(out, "**{}**", listing.summary)?;
    listing.cautions.iter().try_for_each(|caution| writeln!(out, "\n> {}", escape(caution)))?;
    for events in &listing.events {
        writeln!(out, "\n### {}\n", events.name)?;
        events.lines.iter().try_for_each(|line| writeln!(out, "{}", list_item(line)))?;
    }
    for table in &listing.tables {
        writeln!(out, "\n### {} on {}\n", escape(&table.benchmark), escape(&table.device))?;
        write_table(columns(table), out)?;
    }
    if listing.left_out > 0 {
        let times = counted(listing.left_out, "time");
        writeln!(
            out,
            "\nThe tables leave out the {times} that changed least; `--all` lists them."
        )?;
    }
    if listing.tables.is_empty() { Ok(()) } else { writeln!(out, "\n{}", listing.method) }
}

fn columns(table: &Table) -> Vec<Vec<String>> {
    type Cell = fn(&Line) -> &str;
    let columns: [(&str, Cell); 7] = [
        ("State", |line| &line.state),
        ("Time", |line| line.kind),
        ("Before", |line| &line.before),
        ("After", |line| &line.after),
        ("Ratio", |line| &line.ratio_text),
        ("Interval", |line| &line.interval_text),
        ("Verdict", |line| match line.verdict {
            "slower" => "SLOWER",
            "faster" => "FASTER",
            verdict => verdict,
        }),
    ];
    (columns.into_iter())
        .filter(|(_, cell)| table.lines.iter().any(|line| !cell(line).is_empty()))
        .map(|(name, cell)| {
            [name].into_iter().chain(table.lines.iter().map(cell)).map(Into::into).collect()
        })
        .collect()
}
