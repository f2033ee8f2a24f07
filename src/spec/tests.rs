//! No damage to a spec makes the loader panic or hang, and each refusal names its line.

use std::path::Path;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::Config;

use super::{Source, Spec};
use crate::device::{self, DeviceKind};

const SPECS: [&str; 5] = [
    include_str!("../../configs/saxpy.toml"),
    include_str!("../../configs/plan.toml"),
    include_str!("../../configs/tune_sum.toml"),
    include_str!("../../configs/matmul.toml"),
    include_str!("../../configs/bandwidth.toml"),
];

#[rustfmt::skip]
const VALUES: &[&str] = &[
    "0", "-1", "1.5", "nan", "-inf", "1e308", "9223372036854775807", "true", "1979-05-27",
    "170141183460469231731687303715884105727", "''", "'é日本'", "'{{'", "'{{ }}'", "'{{ N }'",
    "'x'", "'N'", "'#x'", "'1 // 0'", "'0 / 0'", "'nil'", "'device'", "'math.huge'", "'a.npy'",
    "'(function() while true do end end)()'", "\"\\u0000\"", "\"'\"", "[]", "[[]]", "[1, 'a']",
    "[[1, 2], [3]]", "{}", "{ pow2 = 63 }", "{ from = 1, to = 1e18 }", "{ struct = [1] }",
    "{ from = 0, to = 1, step = nan }", "{ copy = 'x' }", "{ type = 'u8', fill = [256] }",
];

#[rustfmt::skip]
const KEYS: &[&str] = &[
    "axes", "zip", "tune", "baseline", "where", "define_axes", "buffers", "options", "launch",
    "args", "constants", "cluster", "source", "defines", "ready", "env", "after", "rank", "x", "N",
];

#[derive(Debug, Clone)]
enum Change {
    Value(&'static str),
    Key(&'static str),
    Add(&'static str, &'static str),
    Letter(Index, char),
    Cut(Index),
    MoveTo(Index),
    CopyTo(Index),
}

fn change() -> impl Strategy<Value = Change> {
    prop_oneof![
        4 => select(VALUES).prop_map(Change::Value),
        1 => select(KEYS).prop_map(Change::Key),
        3 => (select(KEYS), select(VALUES)).prop_map(|(key, value)| Change::Add(key, value)),
        1 => any::<(Index, char)>().prop_map(|(at, letter)| Change::Letter(at, letter)),
        1 => any::<Index>().prop_map(Change::Cut),
        1 => any::<Index>().prop_map(Change::MoveTo),
        1 => any::<Index>().prop_map(Change::CopyTo),
    ]
}

fn apply(lines: &mut Vec<String>, at: Index, change: Change) {
    let (at, count) = (at.index(lines.len()), lines.len());
    let line = lines[at].clone();
    let column = |index: Index| line.floor_char_boundary(index.index(line.len() + 1));
    let (key, value) = line.split_once('=').unwrap_or(("name", "1"));
    match change {
        Change::Value(value) => lines[at] = format!("{key} = {value}"),
        Change::Key(key) => lines[at] = format!("{key} = {value}"),
        Change::Add(key, value) => lines.insert(at, format!("{key} = {value}")),
        Change::Letter(index, letter) => lines[at].insert(column(index), letter),
        Change::Cut(index) => lines[at].truncate(column(index)),
        Change::MoveTo(other) => lines.swap(at, other.index(count)),
        Change::CopyTo(other) => lines.insert(other.index(count), line),
    }
}

/// The error, if the text is refused.
fn load(text: &str) -> Option<String> {
    device::choose(device::by_index(DeviceKind::Cpu, 0).ok());
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("configs/changed.toml");
    let source = Source::new(&path, text);
    let spec = Spec::parse(&source).map_err(|error| source.quote(error));
    spec.and_then(|spec| spec.kernels()).err().map(|error| error.to_string())
}

#[test]
fn the_unchanged_specs_load() {
    assert_eq!(SPECS.map(load), [const { None }; SPECS.len()]);
}

proptest! {
    #![proptest_config(Config { cases: 3000, ..crate::model::seeded_proptest() })]

    #[test]
    fn a_changed_spec_loads_or_is_refused_with_its_line(
        spec in select(&SPECS[..]),
        changes in prop::collection::vec((any::<Index>(), change()), 1..4),
    ) {
        let mut lines: Vec<String> = spec.lines().map(Into::into).collect();
        for (at, change) in changes {
            apply(&mut lines, at, change);
        }
        if let Some(error) = load(&lines.join("\n")) {
            prop_assert!(error.contains("changed.toml:"), "{error}");
        }
    }
}
