//! The files of each released format stay in tests/formats, as that release wrote them. The GPU in
//! them is the stand-in.

use serde_json::Value;

use crate::support::outputs::{json, states};
use crate::support::standin::Standin;
use crate::support::{Scratch, project};

/// A copy of each format's folder.
fn each_format() -> impl Iterator<Item = Scratch> {
    std::fs::read_dir(project("tests/formats")).unwrap().map(|folder| {
        let scratch = Scratch::new();
        for file in std::fs::read_dir(folder.unwrap().path()).unwrap().map(Result::unwrap) {
            scratch.write(file.file_name().to_str().unwrap(), std::fs::read(file.path()).unwrap());
        }
        scratch
    })
}

/// Every state of the `old` files is in `new`, with its status and each of its figures.
#[track_caller]
fn assert_whole(scratch: &Scratch, old: &[&str], new: &str) {
    let new = json(scratch, new);
    let old = Vec::from_iter(old.iter().map(|file| json(scratch, file)));
    let (old, new) = (Vec::from_iter(old.iter().flat_map(states)), states(&new));
    assert_eq!(old.len(), new.len());
    let summaries = |state: &Value| state["summaries"].as_array().unwrap().clone();
    for old in old {
        let new = new.iter().find(|new| new["name"] == old["name"]).unwrap();
        assert_eq!(new["status"], old["status"]);
        // A journal holds rounds, and the interval across them is worked out anew.
        for old in summaries(old).iter().filter(|old| old["tag"] != "moonwarp/error") {
            let new = summaries(new).into_iter().find(|new| new["tag"] == old["tag"]);
            assert_eq!(new.map(|new| new["data"].clone()).as_ref(), Some(&old["data"]), "{old}");
        }
    }
}

#[test]
fn results_can_be_compared_and_drawn() {
    for scratch in each_format() {
        for (file, code) in [("r.json", 0), ("gpu.json", 0), ("tuned.json", 0), ("shard0.json", 3)]
        {
            scratch.run(["compare", file, file]).exits(code).prints("0 slower");
            scratch.run(["report", file, "-o", "page.html"]).succeeds();
        }
    }
}

#[test]
fn shards_merge_whole() {
    for scratch in each_format() {
        scratch.run(["merge", "shard0.json", "shard1.json", "-o", "all.json"]).succeeds();
        assert_whole(&scratch, &["shard0.json", "shard1.json"], "all.json");
    }
}

#[test]
fn a_journal_resumes_whole() {
    for scratch in each_format() {
        scratch.write("old.json", scratch.read("r.json"));
        scratch.run(["sweep.lua", "--json", "r.json", "--resume"]).exits(1);
        assert!(!scratch.path("ran").exists());
        assert_whole(&scratch, &["old.json"], "r.json");
    }
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_gpus_journal_resumes_whole_if_its_kernel_compiles_the_same() {
    for (scratch, stem) in
        ["gpu", "tuned"].into_iter().flat_map(|stem| each_format().map(move |it| (it, stem)))
    {
        let [script, result, journal] =
            ["lua", "json", "json.journal"].map(|extension| format!("{stem}.{extension}"));
        let standin = Standin::new(&scratch, "");
        standin.run([&script, "-d", "0", "--json", "today.json"]).succeeds();
        std::fs::remove_file(scratch.path("ran")).unwrap();
        // Another release prepares a kernel in another way, which rightly makes its times stale.
        let digest = |journal: &str| {
            let line: Value = serde_json::from_str(journal.lines().nth(1).unwrap()).unwrap();
            line["kernel"]["version"]["digest"].as_str().unwrap().to_owned()
        };
        let (old, today) = (scratch.read(&journal), scratch.read("today.json.journal"));
        scratch.write(&journal, old.replace(&digest(&old), &digest(&today)));
        scratch.write("old.json", scratch.read(&result));
        standin.run([&script, "-d", "0", "--json", &result, "--resume"]).succeeds();
        assert!(!scratch.path("ran").exists());
        assert_whole(&scratch, &["old.json"], &result);
    }
}
