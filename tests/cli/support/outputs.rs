//! Reading the files that a run writes.

use serde_json::Value;

use super::Scratch;

pub fn json(scratch: &Scratch, name: &str) -> Value {
    serde_json::from_str(&scratch.read(name)).unwrap()
}

pub fn csv_column(scratch: &Scratch, name: &str, heading: &str) -> Vec<String> {
    let mut reader = csv::Reader::from_path(scratch.path(name)).unwrap();
    let position = reader.headers().unwrap().iter().position(|found| found == heading).unwrap();
    reader.records().map(|record| record.unwrap()[position].into()).collect()
}

/// Every state of every benchmark in a result file.
pub fn states(results: &Value) -> Vec<&Value> {
    results["benchmarks"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|benchmark| benchmark["states"].as_array().unwrap())
        .collect()
}
