//! A word of `launch`'s command line, and the script that it names.

use std::ffi::OsString;

use moonwarp::fuzzed::{
    Axis, AxisKind, AxisValue, Budget, Gpus, Nodes, Space, StreamChoice, Surroundings, Templates,
    Variables, Watcher, Workers,
};

use crate::{scratch, written};

pub fn check(word: &str) {
    _ = (Budget::parse(word), word.parse::<Gpus>(), word.parse::<Nodes>());
    _ = (word.parse::<StreamChoice>(), word.parse::<Workers>());

    let mut space = Space::default();
    let values = vec![AxisValue::Text("3".into())];
    space.add(Axis::new("n", AxisKind::String, values).unwrap()).unwrap();
    let (templates, point) = (Templates::of(&space), &space.point(0));
    let worker = Variables { rank: 1, local_rank: 1, world_size: 2, attempt: 0, point };
    let filled = templates.word::<OsString>(word.into()).render(&worker);
    if !word.contains("{{") {
        assert_eq!(filled.unwrap(), word, "a word with no template is passed as it is");
    }
    _ = templates.filter(word).and_then(|holds| holds(point));

    let script = written("train.py", word.as_bytes());
    let around = Surroundings { cwd: scratch(""), python_path: Vec::new() };
    let inputs = Watcher::default().of_command(&["python".into(), script.into()], &around);
    assert!(!inputs.sources.is_empty(), "the script itself is watched");
}
