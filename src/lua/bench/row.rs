//! Results as the plain tables that scripts get back.

use std::rc::Rc;

use mlua::{Lua, Table};

use crate::lua::convert::to_lua;
use crate::results::{BenchmarkResult, DeviceNumbers, Rank, Row, Status, Times, summaries};

pub fn rows(lua: &Lua, results: Vec<Rc<BenchmarkResult>>) -> mlua::Result<Table> {
    let numbers = DeviceNumbers::of(results.iter().map(Rc::as_ref));
    let rows = lua.create_table()?;
    let push = |result: &BenchmarkResult, row: &Row| {
        let table = row_table(lua, result, row)?;
        table.set("name", numbers.state_name(row))?;
        rows.raw_push(table)
    };
    for result in results {
        match Rc::try_unwrap(result) {
            // Each row is freed as its table is made, so that a large sweep is not held twice.
            Ok(mut result) => std::mem::take(&mut result.rows)
                .into_iter()
                .try_for_each(|row| push(&result, &row))?,
            Err(shared) => shared.rows.iter().try_for_each(|row| push(&shared, row))?,
        }
    }
    Ok(rows)
}

/// What `bench.time` gives when the flags say to measure nothing.
pub fn unmeasured(lua: &Lua) -> mlua::Result<Table> {
    lua.create_table_from([
        ("status", Status::Skipped.name()),
        ("reason", "this run measures nothing"),
    ])
}

fn row_table(lua: &Lua, result: &BenchmarkResult, row: &Row) -> mlua::Result<Table> {
    let table = row.cold().map_or_else(|| lua.create_table(), |cold| times_table(lua, cold))?;
    table.set("benchmark", result.name.as_str())?;
    table.set("device", row.actual_device().map(|device| device.to_string()))?;
    table.set("axes", &row.point)?;
    table.set("status", row.status.name())?;
    table.set("reason", row.reason.as_deref())?;
    table.set("checked", Some(row.checked).filter(|checked| *checked > 0))?;
    table.set("max_error", row.max_error)?;
    if let Some(measured) = &row.measured {
        for times in &measured.times[1..] {
            table.set(times.kind.name(), times_table(lua, times)?)?;
        }
        table.set("floor", measured.floor)?;
        table.set("stop_reason", to_lua(lua, &measured.stop)?)?;
    }
    table.set("notes", lua.create_sequence_from(row.notes.iter().map(|note| note.label()))?)?;
    table.set("speedup", row.speedup.map(|speedup| speedup.ratio))?;
    table.set("speedup_interval", row.speedup.and_then(|speedup| speedup.interval))?;
    table.set("trial", row.trial.map(|trial| trial.number))?;
    table.set("best", (row.rank == Some(Rank::Best)).then_some(true))?;
    table.set("tie", (row.rank == Some(Rank::Tie)).then_some(true))?;

    // The times are fields of their own; the rest go by their columns' names, the user's last.
    let by_name = lua.create_table()?;
    let is_listed = |tag: &str| {
        tag.contains("/bw/") || tag.ends_with("flop_rate") || tag.starts_with("moonwarp/kernel/")
    };
    for summary in summaries(row, result.properties_of(row), false) {
        if let Some((name, _)) = summary.column.as_ref().filter(|_| is_listed(&summary.tag)) {
            by_name.set(name.as_str(), &summary.value)?;
        }
    }
    row.columns.iter().try_for_each(|column| by_name.set(column.name.as_str(), &column.value))?;
    table.set("summaries", by_name)?;
    Ok(table)
}

fn times_table(lua: &Lua, times: &Times) -> mlua::Result<Table> {
    let table = lua.create_table_from([("mean", times.mean), ("median", times.centre())])?;
    table.set("min", times.min)?;
    table.set("max", times.max)?;
    table.set("samples", times.samples)?;
    table.set("noise", times.noise())?;
    table.set("interval", times.known_interval())?;
    Ok(table)
}
