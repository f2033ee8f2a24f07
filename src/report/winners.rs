//! Each tuned group's best configuration, for a build to use: as JSON, or as C macros.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::Path;
use std::rc::Rc;

use serde_json::{Map, Value, json};

use crate::model::axis::AxisValue;
use crate::model::space::Coordinate;
use crate::model::text::printable;
use crate::os::destination::WINNERS_HEADER;
use crate::results::{BenchmarkResult, Rank, Row, units};

struct Winner<'a> {
    result: &'a BenchmarkResult,
    row: &'a Row,
    tuned: Vec<&'a Coordinate>,
    others: Vec<&'a Coordinate>,
}

pub fn write(results: &[&BenchmarkResult], path: &Path, out: &mut dyn Write) -> io::Result<()> {
    let winners = Vec::from_iter(results.iter().flat_map(|result| winners_of(result)));
    let is_ending =
        |known: &&str| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(known));
    if ["h", "hh", "hpp", "hxx", "cuh", "inc"].iter().any(is_ending) {
        return write_header(&winners, has_one_group(results), out);
    }
    let list = Vec::from_iter(winners.iter().map(Winner::json));
    writeln!(out, "{:#}", json!({ "winners": list }))
}

pub fn are_any(results: &[Rc<BenchmarkResult>]) -> bool {
    results.iter().any(|result| winners_of(result).next().is_some())
}

/// A lone winner must not stand in for groups that have none, or that another shard has.
fn has_one_group(results: &[&BenchmarkResult]) -> bool {
    let tuned = Vec::from_iter(results.iter().filter(|result| !result.tuned_axes.is_empty()));
    let [result] = tuned[..] else { return false };
    let groups =
        result.rows.iter().map(|row| (row.device, row.point.text_without(&result.tuned_axes)));
    result.part.is_none() && HashSet::<_>::from_iter(groups).len() == 1
}

fn winners_of(result: &BenchmarkResult) -> impl Iterator<Item = Winner<'_>> {
    result.rows.iter().filter(|row| row.rank == Some(Rank::Best)).map(move |row| {
        let is_tuned = |it: &&Coordinate| result.tuned_axes.iter().any(|axis| **axis == *it.name);
        let (tuned, others) = row.point.0.iter().partition(is_tuned);
        Winner { result, row, tuned, others }
    })
}

impl Winner<'_> {
    fn json(&self) -> Value {
        let values = |all: &[&Coordinate]| -> Map<String, Value> {
            all.iter().map(|it| (it.name.to_string(), json!(it.value))).collect()
        };
        let device = self.result.properties_of(self.row);
        let gpu = device.filter(|device| device.id().is_gpu());
        json!({
            "benchmark": self.result.name,
            "device": self.row.device.map(|device| device.to_string()),
            "device_name": device.map(|device| &device.name),
            "arch": gpu.map(|gpu| format!("sm_{}{}", gpu.major, gpu.minor)),
            "axes": values(&self.others),
            "best": values(&self.tuned),
            "seconds": self.row.cold().map(|cold| cold.centre()),
            "checked": self.row.checked > 0,
            "finished": !self.result.is_unfinished,
        })
    }

    /// `GEMM_N_1024`, with the device after the benchmark if it ran on several.
    fn prefix(&self) -> String {
        let device = self.row.device.filter(|_| self.result.devices.len() > 1);
        let mut words = vec![self.result.name.clone()];
        words.extend(device.map(|device| device.to_string().replace(':', "")));
        words.extend(self.others.iter().map(|it| format!("{}_{}", it.name, it.value)));
        identifier(&words.join("_")).to_uppercase()
    }

    fn comment(&self) -> String {
        let Self { result, row, .. } = self;
        let device = result.properties_of(row).map_or("the CPU", |device| &device.name);
        let time = row.cold().map(|cold| units::duration(cold.centre())).unwrap_or_default();
        let unchecked = if row.is_unchecked() { ", unchecked" } else { "" };
        let so_far = if result.is_unfinished { ", the best so far" } else { "" };
        // It ends in our own words, so no backslash of a user's can continue the line.
        printable(&format!(
            "// {} [{}] on {device}: {time}{unchecked}{so_far}",
            result.name, row.point
        ))
    }
}

fn write_header(winners: &[Winner], is_one_group: bool, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{WINNERS_HEADER}\n#pragma once")?;
    let mut taken = HashSet::new();
    for winner in winners {
        writeln!(out, "\n{}", winner.comment())?;
        for Coordinate { name, value, .. } in &winner.tuned {
            let name = format!("{}_{}", winner.prefix(), identifier(name).to_uppercase());
            let numbered = (2..).map(|number| format!("{name}_{number}"));
            let mut names = std::iter::once(name.clone()).chain(numbered);
            let name = names.find(|it| taken.insert(it.clone())).unwrap_or_default();
            writeln!(out, "#define {name} {}", literal(value))?;
        }
    }
    let ([only], true) = (winners, is_one_group) else { return Ok(()) };
    // A macro would wreck a template's parameter of the same name.
    let flags = || only.row.kernels.iter().flat_map(|kernel| &kernel.flags);
    let was_macro = |it: &&&Coordinate| {
        identifier(&it.name) == *it.name
            && flags().any(|flag| flag.starts_with(&format!("-D{}=", it.name)))
    };
    for (place, Coordinate { name, value, .. }) in only.tuned.iter().filter(was_macro).enumerate() {
        if place == 0 {
            writeln!(out, "\n// The macros that the kernel was compiled with.")?;
        }
        writeln!(out, "#ifndef {name}\n#define {name} {}\n#endif", literal(value))?;
    }
    Ok(())
}

fn identifier(text: &str) -> String {
    let word = text.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    if word.starts_with(|first: char| first.is_ascii_digit()) { format!("_{word}") } else { word }
}

/// Text that can be a name or a sum stays bare, as a kernel gets it in a macro.
fn literal(value: &AxisValue) -> String {
    let is_code =
        |letter: char| letter.is_ascii_alphanumeric() || "_:<>,. +-*/()[]".contains(letter);
    match value {
        AxisValue::Int(value) if *value < 0 => format!("({value})"),
        AxisValue::Float(value) if *value < 0.0 => format!("({value:?})"),
        AxisValue::Int(_) | AxisValue::Bool(_) => value.to_string(),
        AxisValue::Float(value) => format!("{value:?}"),
        AxisValue::Text(text)
            if text.chars().all(is_code) && !text.contains("//") && !text.contains("/*") =>
        {
            text.to_string()
        }
        AxisValue::Text(text) => {
            let escaped = text.bytes().map(|byte| match byte {
                b' '..=b'~' if !b"\"\\?".contains(&byte) => char::from(byte).to_string(),
                _ => format!("\\{byte:03o}"),
            });
            format!("\"{}\"", String::from_iter(escaped))
        }
    }
}
