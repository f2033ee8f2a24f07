//! What each value of `flush_l2` leaves in the cache, against the stand-in driver.

use crate::support::outputs::json;
use crate::support::standin::Standin;
use crate::support::standin_scripts::{SPIN_100, label, measured};
use crate::support::{Scratch, project};

/// A benchmark's function that reads 32 MiB, which fit in the L2.
fn reader(first: &str) -> String {
    format!(
        "{first} local read = gpu.kernel {{ file = {:?}, name = 'selftest_read' }} \
         local from, sink = gpu.buffer('f32', 1 << 23), gpu.buffer('f32', 1) \
         state:exec(function() read:launch({{ grid = 1 << 13, block = 256 }}, from, 1 << 21, sink) end)",
        project("src/cli/selftest.cu")
    )
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn only_the_default_flush_leaves_lines_to_write_back() {
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "");
    for (first, flags, printed) in [
        ("", &[][..], "true\t13.9"),
        ("", &["--flush-l2", "clean"], "clean\t13.1"),
        ("state:set_flush_l2 'clean'", &[], "clean\t13.1"),
        ("", &["--no-flush-l2"], "false\t5.7"),
        ("", &["--no-flush-l2", "--flush-l2=true"], "true\t13.9"),
        ("state:set_flush_l2(false)", &[], "false\t5.7"),
    ] {
        let body = reader(&format!("{first} how = state:get_flush_l2()"));
        measured(&standin, &body, "how, us(row.median)", flags).succeeds().prints(printed);
    }
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_clean_flush_comes_before_the_gate_and_is_recorded() {
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "trace=1");
    measured(&standin, SPIN_100, "row.status", &["--json", "dirty.json"]).succeeds();
    let flags = ["--flush-l2=clean", "--no-batch", "--json", "clean.json"];
    measured(&standin, SPIN_100, "row.status", &flags).succeeds();

    let trace = standin.trace();
    let last = trace.iter().rposition(|operation| operation.name == "spin").unwrap();
    let sample: Vec<_> = trace[last - 4..=last].iter().map(label).collect();
    assert_eq!(sample, ["moonwarp_clock", "moonwarp_read", "moonwarp_gate", "event", "spin"]);
    let results = json(&scratch, "clean.json");
    assert_eq!(results["benchmarks"][0]["states"][0]["moonwarp"]["flush_l2"], "clean");
    let comparison = scratch.run(["compare", "dirty.json", "clean.json"]).succeeds();
    comparison.prints("(true → clean)");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_clean_flush_with_no_room_says_what_it_needs() {
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "memory=128MiB");
    measured(&standin, SPIN_100, "row.status", &["--flush-l2=clean"])
        .exits(1)
        .prints("needs 4 times the L2's size");
}

#[test]
fn another_word_is_refused_with_the_choices() {
    let scratch = Scratch::new();
    let choices = r#"expected true, false or "clean", got 'cold'"#;
    scratch.run(["-e", "", "--flush-l2", "cold"]).exits(2).warns(choices);
    scratch.run(["-e", "bench.register(print):set_flush_l2 'cold'"]).exits(1).warns(choices);
}
