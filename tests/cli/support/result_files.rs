//! Result files with chosen figures, for the tests of what reads them.

use serde_json::{Value, json};

fn named(name: &str, value: &Value) -> Value {
    match value {
        Value::String(text) => json!({ "name": name, "type": "string", "value": text }),
        _ if value.is_i64() => json!({ "name": name, "type": "int64", "value": value.to_string() }),
        _ => json!({ "name": name, "type": "float64", "value": value.to_string() }),
    }
}

/// A state on device 0 with no time. `axes` is an object.
pub fn untimed(axes: &Value) -> Value {
    let values = axes.as_object().unwrap().iter().map(|(name, value)| named(name, value));
    json!({ "device": 0, "axis_values": values.collect::<Vec<_>>(), "summaries": [], "is_skipped": false })
}

pub fn with_figure(mut state: Value, tag: &str, value: f64) -> Value {
    let summary = json!({ "tag": tag, "data": [named("value", &json!(value))] });
    state["summaries"].as_array_mut().unwrap().push(summary);
    state
}

/// Adds a time as an old NVBench writes it: a mean and its noise.
pub fn with_time(state: Value, prefix: &str, seconds: f64) -> Value {
    let state = with_figure(state, &format!("{prefix}/mean"), seconds);
    with_figure(state, &format!("{prefix}/stdev/relative"), 0.005)
}

pub fn once(axes: Value, seconds: f64) -> Value {
    with_time(untimed(&axes), "nv/cold/time/gpu", seconds)
}

/// With five rounds that differ by about 0.15%.
pub fn in_rounds(axes: Value, seconds: f64) -> Value {
    let mut state = once(axes, seconds);
    let rounds = [0.998, 1.001, 1.0, 1.002, 0.999].map(|factor| factor * seconds);
    let quantiles: Vec<f64> =
        (0..=20).map(|step| seconds * (0.99 + f64::from(step) / 1e3)).collect();
    let interval = [seconds * 0.998, seconds * 1.002];
    state["moonwarp"] =
        json!({ "cold": { "rounds": rounds, "interval": interval, "quantiles": quantiles } });
    state
}

pub fn not_ok(mut state: Value, status: &str, reason: &str) -> Value {
    state["is_skipped"] = true.into();
    state["status"] = status.into();
    state["reason"] = reason.into();
    state
}

/// One benchmark, "copy", on one made-up GPU.
pub fn file(states: impl IntoIterator<Item = Value>) -> Value {
    json!({
        "meta": { "version": { "json": { "string": "1.0.0" } }, "moonwarp": { "format": 1 } },
        "devices": [{ "id": 0, "name": "Made-up GPU" }],
        "benchmarks": [{ "name": "copy", "devices": [0], "states": states.into_iter().collect::<Vec<_>>() }],
    })
}
