//! A file of runs and a plan's journal, damaged anywhere.

use moonwarp::fuzzed::{Format, RunJournal, Runs, closing_table, write_format};

use crate::{scratch, written};

pub fn check(bytes: &[u8]) {
    let path = written("runs.json.runs-journal", bytes);
    match RunJournal::beside(&scratch("runs.json"), true, "id".into()) {
        Ok(journal) => drop(journal.points_of("train")),
        Err(_) => assert_eq!(std::fs::read(path).unwrap(), bytes, "what is refused is left alone"),
    }

    let Ok(runs) = Runs::merge(&[written("runs.json", bytes)]) else { return };
    closing_table(&runs.rows);
    let text = |runs: &Runs, format| {
        let mut text = Vec::new();
        write_format(runs, format, None, &mut text).map(|()| text).unwrap()
    };
    [Format::Csv, Format::Markdown, Format::Html].iter().for_each(|it| drop(text(&runs, *it)));
    let json = text(&runs, Format::Json);
    let again = Runs::merge(&[written("runs.json", &json)]).unwrap();
    assert_eq!(text(&again, Format::Json), json, "what was written reads back");
}
