//! Result rows, alone and in lists, with units.

use std::collections::BTreeMap;

use comfy_table::{CellAlignment, presets};
use mlua::{FromLua, Table};

use crate::model::axis::AxisValue;
use crate::results::units::{byte_rate, duration, item_rate, percent, short_float};
use crate::results::wording::check_cell;

const MAX_ROWS: usize = 40;

/// A row is a plain table, which the user may have changed, so any field may be amiss.
struct LuaRow(Table);

impl LuaRow {
    fn of(table: &Table) -> Option<Self> {
        let row = Self(table.clone());
        let has_text = |key| row.get::<mlua::LuaString>(key).is_some();
        let has_table = |key| row.get::<Table>(key).is_some();
        let is_row = ["benchmark", "status"].into_iter().all(has_text)
            && ["axes", "notes", "summaries"].into_iter().all(has_table);
        is_row.then_some(row)
    }

    fn get<T: FromLua>(&self, key: &str) -> Option<T> {
        self.0.raw_get(key).ok()?
    }

    fn text(&self, key: &str) -> String {
        self.get(key).unwrap_or_default()
    }

    fn time(&self, key: &str) -> Option<String> {
        self.get(key).map(duration)
    }

    fn part(&self, key: &str) -> Option<Self> {
        self.get(key).map(Self)
    }

    fn named_values(&self, key: &str) -> BTreeMap<String, AxisValue> {
        self.get(key).unwrap_or_default()
    }

    /// Such as `saxpy [N=1024] on gpu:0`.
    fn title(&self) -> String {
        let axes = self.named_values("axes").into_iter();
        let axes = Vec::from_iter(axes.map(|(name, value)| format!("{name}={value}"))).join(" ");
        let mut title = self.text("benchmark");
        title.extend((!axes.is_empty()).then(|| format!(" [{axes}]")));
        title.extend(self.get::<String>("device").map(|device| format!(" on {device}")));
        title
    }

    /// Such as `best`, `throttled`, or why it has no time.
    fn remarks(&self) -> String {
        let mut remarks = Vec::from_iter(self.get::<String>("reason").map(|reason| {
            format!("{}: {}", self.text("status"), reason.lines().next().unwrap_or_default())
        }));
        remarks.extend(self.get::<f64>("speedup").map(|ratio| format!("speed-up {ratio:.2}x")));
        let ranks = ["best", "tie"].into_iter().filter(|rank| self.get(rank) == Some(true));
        remarks.extend(ranks.map(String::from));
        if !self.text("device").is_empty() && self.text("status") == "ok" {
            let is_checked = self.get::<u64>("checked").is_some();
            remarks.push(check_cell(is_checked, self.get("max_error")));
        }
        remarks.extend(self.get::<Vec<String>>("notes").unwrap_or_default());
        remarks.join(", ")
    }

    fn statistics(&self) -> Option<String> {
        let noise = self.get("noise").map(|noise| format!(", noise {}", percent(noise)));
        Some(format!(
            "median {}, mean {}, from {} to {}{}, {} samples",
            self.time("median")?,
            self.time("mean")?,
            self.time("min")?,
            self.time("max")?,
            noise.unwrap_or_default(),
            self.get::<u64>("samples")?
        ))
    }

    fn in_full(&self) -> String {
        let is_emulated = self.text("device").starts_with("cpu");
        let own = if self.text("device").is_empty() { "host" } else { "cold" };
        let mut lines = Vec::from_iter(self.statistics().map(|text| (own.to_owned(), text)));
        for kind in ["batch", "graph"] {
            let time = self.part(kind).and_then(|times| times.time("mean"));
            lines.extend(time.map(|time| (kind.into(), format!("mean {time}"))));
        }
        let summaries = self.named_values("summaries").into_iter().take(MAX_ROWS);
        lines.extend(summaries.map(|(name, value)| (name.clone(), with_unit(&name, &value))));
        lines.extend(Some(("notes".into(), self.remarks())).filter(|(_, text)| !text.is_empty()));
        let width = lines.iter().map(|(label, _)| label.len()).max().unwrap_or_default();
        let lines = lines.iter().map(|(label, text)| format!("\n  {label:width$}  {text}"));
        let caveat = if is_emulated { " (a CPU's times, not a GPU's)" } else { "" };
        format!("{}{caveat}{}", self.title(), String::from_iter(lines))
    }
}

fn with_unit(summary: &str, value: &AxisValue) -> String {
    match (summary, value) {
        ("GlobalMem BW", AxisValue::Float(rate)) => byte_rate(*rate),
        ("BWUtil", AxisValue::Float(share)) => percent(*share),
        (_, AxisValue::Float(rate)) if summary.ends_with("/s") => item_rate(*rate),
        (_, AxisValue::Float(number)) => short_float(*number),
        _ => value.to_string(),
    }
}

/// A row in brief, as it is shown inside another table.
pub fn one_line(table: &Table) -> Option<String> {
    let row = LuaRow::of(table)?;
    Some(format!(
        "Row({}: {})",
        row.title(),
        row.time("median").unwrap_or_else(|| row.text("status"))
    ))
}

/// The text for a row or a list of rows, or `None` for any other table.
pub fn describe(table: &Table) -> Option<String> {
    if let Some(row) = LuaRow::of(table) {
        return Some(row.in_full());
    }
    let items = table.sequence_values::<Table>().take(MAX_ROWS);
    let rows: Vec<LuaRow> = items.map(|item| LuaRow::of(&item.ok()?)).collect::<Option<_>>()?;
    let left_out = table.raw_len().saturating_sub(rows.len());
    let end = if left_out > 0 { format!("\n{}", more(left_out)) } else { String::new() };
    (!rows.is_empty()).then(|| listed(&rows) + &end)
}

fn listed(rows: &[LuaRow]) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(presets::NOTHING).set_header(["", "State", "Median", "Noise", "Batch", ""]);
    for (position, row) in (1..).zip(rows) {
        table.add_row([
            format!("[{position}]"),
            row.title(),
            row.time("median").unwrap_or_default(),
            row.get("noise").map(percent).unwrap_or_default(),
            row.part("batch").and_then(|batch| batch.time("mean")).unwrap_or_default(),
            row.remarks(),
        ]);
    }
    for column in table.column_iter_mut().filter(|column| !matches!(column.index, 1 | 5)) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    table.trim_fmt()
}

pub fn more(count: usize) -> String {
    format!("… {count} more")
}
