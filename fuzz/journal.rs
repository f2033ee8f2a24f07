//! Resuming from a journal that was damaged or cut anywhere.

use std::collections::BTreeMap;
use std::path::Path;

use moonwarp::fuzzed::{Inputs, Journal, Row, summaries};

use crate::written;

pub fn check(bytes: &[u8]) {
    let keys: Vec<_> = bytes.split(|byte| *byte == b'\n').filter_map(key_of).collect();
    let path = written("journal", bytes);
    let Some(rows) = resumed(&path, &keys) else {
        return assert_eq!(std::fs::read(&path).unwrap(), bytes, "what is refused is left alone");
    };
    use_as_a_run_does(&rows);

    let cut = bytes.iter().map(|byte| usize::from(*byte)).sum::<usize>() % (bytes.len() + 1);
    let whole = bytes[..cut].iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
    let mut expected = resumed(&written("journal", &bytes[..whole]), &keys).unwrap();
    let mut journal = Journal::open(&written("journal", &bytes[..cut]), true).unwrap();
    for (key, row) in rows.into_iter().step_by(2) {
        journal.append(key.clone(), &row, &Inputs::default(), None).unwrap();
        expected.insert(key, row);
    }
    drop(journal);
    let found = resumed(&path, &keys).unwrap();
    assert_eq!(format!("{found:?}"), format!("{expected:?}"), "whole lines stay, new ones follow");
}

fn key_of(line: &[u8]) -> Option<String> {
    let line: serde_json::Value = serde_json::from_slice(line).ok()?;
    Some(line["measurement"]["key"].as_str()?.into())
}

fn resumed(path: &Path, keys: &[String]) -> Option<BTreeMap<String, Row>> {
    let mut journal = Journal::open(path, true).ok()?;
    Some(keys.iter().filter_map(|key| Some((key.clone(), journal.take_earlier(key)?.1))).collect())
}

fn use_as_a_run_does(rows: &BTreeMap<String, Row>) {
    let has_samples = |row: &&Row| row.cold().is_some_and(|cold| !cold.raw.is_empty());
    let pooled = Row::of_rounds(rows.values().filter(has_samples).cloned().collect());
    for row in rows.values().chain(&pooled) {
        summaries(row, None, true);
    }
}
