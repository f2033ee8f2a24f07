//! `moonwarp compare`, and the reading of result files.

use serde_json::{Value, json};

use crate::support::result_files::{
    file, in_rounds, not_ok, once, untimed, with_figure, with_time,
};
use crate::support::standin::Standin;
use crate::support::{Run, Scratch, project};

fn compare(before: &Value, after: &Value, flags: &[&str]) -> Run {
    let scratch = Scratch::new();
    scratch.write("a.json", before.to_string());
    scratch.write("b.json", after.to_string());
    scratch.run(["compare", "a.json", "b.json"].iter().chain(flags))
}

/// State N takes the Nth factor of 100 us.
fn sweep(state: fn(Value, f64) -> Value, factors: &[f64]) -> Value {
    file(factors.iter().enumerate().map(|(n, factor)| state(json!({ "N": n }), factor * 1e-4)))
}

#[test]
fn gives_each_verdict_and_lists_each_event() {
    let at = |n: i64| json!({ "N": n });
    let mut unsteady = in_rounds(at(3), 1e-4);
    unsteady["moonwarp"]["cold"]["rounds"] = json!([0.9e-4, 1e-4, 1.2e-4, 1.1e-4, 1e-4]);
    let before = (0..7).map(|n| in_rounds(at(n), 1e-4));
    let before = file(before.chain([not_ok(untimed(&at(8)), "failed", "crashed")]));
    let after = file([
        in_rounds(at(0), 1.01e-4),
        in_rounds(at(1), 0.9e-4),
        in_rounds(at(2), 1.1e-4),
        unsteady,
        not_ok(in_rounds(at(4), 1e-5), "failed", "wrong answer"),
        not_ok(untimed(&at(5)), "skipped", "too large"),
        in_rounds(at(7), 1e-4),
        in_rounds(at(8), 1e-4),
    ]);
    insta::assert_snapshot!(compare(&before, &after, &[]).exits(3).stdout, @"
    ## Comparison of a.json (before) and b.json (after)

    **1 slower, 1 faster, 1 undecided, 1 same, of 4 times in 4 paired states. 1 state began to fail. 1 state no longer measured. 1 state vanished. 1 state appeared. 1 state now measured.**

    > In 7 states of a.json, the answer is unchecked.

    > In 6 states of b.json, the answer is unchecked.

    ### Began to fail

    - copy [N=4] on [0] Made-up GPU: wrong answer

    ### No longer measured

    - copy [N=5] on [0] Made-up GPU: too large

    ### Vanished

    - copy [N=6] on [0] Made-up GPU

    ### Appeared

    - copy [N=7] on [0] Made-up GPU

    ### Now measured

    - copy [N=8] on [0] Made-up GPU

    ### copy on [0] Made-up GPU

    | State | Time |     Before |      After | Ratio |       Interval |   Verdict |
    |------:|-----:|-----------:|-----------:|------:|---------------:|----------:|
    |   N=2 | cold | 100.000 us | 110.000 us | 1.100 | 1.097 to 1.103 |    SLOWER |
    |   N=1 | cold | 100.000 us |  90.000 us | 0.900 | 0.897 to 0.903 |    FASTER |
    |   N=0 | cold | 100.000 us | 101.000 us | 1.010 | 1.008 to 1.012 |      same |
    |   N=3 | cold | 100.000 us | 103.505 us | 1.035 | 0.849 to 1.262 | undecided |

    A ratio is after over before. Slower and faster need a change beyond 2%, and an interval that excludes 1. Those intervals allow for the 4 times compared: all hold together with 95% confidence. Same needs the time's own 95% interval, which is the one shown, to lie within 2%.
    ");
}

#[test]
fn the_threshold_decides_what_is_a_regression() {
    let (before, after) = (sweep(in_rounds, &[1.0, 1.0]), sweep(in_rounds, &[1.0, 1.04]));
    compare(&before, &after, &[]).exits(3).prints("1 slower, 0 faster, 0 undecided, 1 same");
    for threshold in ["10%", "10"] {
        compare(&before, &after, &["--threshold", threshold]).succeeds().prints("2 same");
    }
    compare(&after, &before, &[]).succeeds().prints("0 slower, 1 faster");
    compare(&before, &after, &["--threshold=-1"]).exits(2).warns("a percentage from 0");
}

#[test]
fn only_a_new_failure_is_a_regression() {
    let fine = sweep(in_rounds, &[1.0, 1.0]);
    let mut broken = fine.clone();
    // As NVBench writes it.
    broken["benchmarks"][0]["states"][1]["is_skipped"] = true.into();
    broken["benchmarks"][0]["states"][1]["skip_reason"] = "Unexpected error: no memory".into();
    compare(&fine, &broken, &[]).exits(3).prints("1 state began to fail").prints("no memory");
    compare(&broken, &broken, &[]).succeeds().prints("1 state still failing");
}

#[test]
fn one_round_is_enough_only_for_a_large_change() {
    let before = sweep(once, &[1.0, 1.0]);
    let small = compare(&before, &sweep(once, &[1.0, 1.025]), &[]).succeeds();
    small.prints("2 undecided").prints("One round is too little").prints("--rounds 5");
    compare(&before, &sweep(once, &[1.0, 1.1]), &[]).exits(3);
    compare(&before, &sweep(in_rounds, &[1.0, 1.1]), &[]).exits(3).prints("One round");
}

#[test]
fn one_shifted_round_hides_no_change() {
    let mut after = sweep(in_rounds, &[1.05]);
    after["benchmarks"][0]["states"][0]["moonwarp"]["cold"]["rounds"][2] = 1.3e-4.into();
    compare(&sweep(in_rounds, &[1.0]), &after, &[]).exits(3).prints("| 1.050 |");
}

#[test]
fn medians_that_stick_to_a_timers_steps_give_way_to_means() {
    let taking = |mean: f64, median: f64| {
        let quartile =
            |state, name| with_figure(state, &format!("nv/cold/time/gpu/{name}"), median);
        file([["q1", "median", "q3"].into_iter().fold(once(json!({}), mean), quartile)])
    };
    compare(&taking(10.7e-6, 10.24e-6), &taking(10.8e-6, 11.264e-6), &[]).succeeds();
    compare(&taking(9.8e-6, 10.24e-6), &taking(10.7e-6, 10.24e-6), &[]).exits(3);
}

#[test]
fn covers_batch_graph_and_cpu_only_times() {
    let kinds = [
        ("nv/batch/time/gpu", "batch"),
        ("moonwarp/graph/time/gpu", "graph"),
        ("nv/cpu_only/time/cpu", "CPU-only"),
    ];
    for (prefix, kind) in kinds {
        let taking = |seconds| file([with_time(untimed(&json!({})), prefix, seconds)]);
        compare(&taking(1e-4), &taking(2e-4), &[])
            .exits(3)
            .prints(&format!("| {kind} | 100.000 us"));
    }
}

#[test]
fn on_a_cpu_the_fastest_samples_must_have_changed_too() {
    let run = |kind: &str, seconds: f64, fastest: f64| {
        let state = in_rounds(json!({}), seconds);
        let mut file = file([with_figure(state, "nv/cold/time/gpu/min", fastest)]);
        file["devices"][0]["kind"] = kind.into();
        file
    };
    let before = run("cpu", 1e-4, 0.9e-4);
    let disturbed = compare(&before, &run("cpu", 1.5e-4, 0.9e-4), &[]).succeeds();
    disturbed.prints("| 1.500 | 0.998 to 1.503 | undecided |");
    compare(&run("cpu", 1.5e-4, 0.9e-4), &before, &[]).succeeds().prints("1 undecided");
    compare(&before, &run("cpu", 1.1e-4, 0.99e-4), &[]).exits(3);
    compare(&run("gpu", 1e-4, 0.9e-4), &run("gpu", 1.5e-4, 0.9e-4), &[]).exits(3);
}

#[test]
fn says_when_all_times_moved_alike() {
    let before = sweep(in_rounds, &[1.0, 1.0, 1.0]);
    let after = |factors| compare(&before, &sweep(in_rounds, factors), &[]);
    after(&[1.2, 1.3, 1.4]).exits(3).prints("moved the same way, typically by a ratio of 1.30");
    after(&[0.5, 0.5, 0.6]).succeeds().prints("moved the same way");
    assert!(!after(&[1.0, 1.3, 1.4]).exits(3).stdout.contains("the same way"));
}

#[test]
fn pairs_by_values_whatever_their_order_or_last_digits() {
    let before = [(0.1 + 0.2, 1e-4), (1.000001, 2e-4), (1.000002, 3e-4)];
    let after = [(1.000002, 3e-4), (0.3, 1e-4), (1.000001, 2e-4)];
    let before = file(before.map(|(x, time)| in_rounds(json!({ "X": x, "T": "f32" }), time)));
    let after = file(after.map(|(x, time)| in_rounds(json!({ "T": "f32", "X": x }), time)));
    compare(&before, &after, &[]).succeeds().prints("3 same, of 3 times in 3 paired states.**");
}

#[test]
fn refuses_another_device_but_not_another_index() {
    let before = sweep(in_rounds, &[1.0]);
    let mut after = before.clone();
    after["devices"] = json!([{ "id": 0, "name": "Idle GPU" }, { "id": 1, "name": "Made-up GPU" }]);
    after["benchmarks"][0]["states"][0]["device"] = 1.into();
    compare(&before, &after, &[]).succeeds().prints("1 same");

    after["devices"][1]["name"] = "Other GPU".into();
    compare(&before, &after, &[]).exits(2).warns("Made-up GPU").warns("--ignore-devices");
    let told = compare(&before, &after, &["--ignore-devices"]).succeeds();
    told.prints("[0] Made-up GPU → [1] Other GPU");
}

#[test]
fn comparing_nothing_is_not_a_success() {
    let other = file([in_rounds(json!({ "M": 1 }), 1e-4)]);
    let run = compare(&sweep(in_rounds, &[1.0]), &other, &[]).exits(2);
    run.warns("nothing to compare").prints("1 state vanished. 1 state appeared.");
}

#[test]
fn a_large_comparison_fits_a_pull_request_and_keeps_its_worst() {
    let long = |slowest: f64| {
        let time = |n| if n == 777 { slowest } else { 1e-4 };
        file((0..1000).map(|n| in_rounds(json!({ "N": n, "T": "x".repeat(400) }), time(n))))
    };
    let run = compare(&long(1e-4), &long(2e-4), &[]).exits(3).prints("N=777 ").prints("`--all`");
    assert!(run.stdout.len() < 65_536);
    let all = compare(&long(1e-4), &long(2e-4), &["--all"]).exits(3);
    assert_eq!(all.stdout.matches("| cold |").count(), 1000);
}

#[test]
fn users_text_stays_text() {
    let axes = json!({ "T": "a|b <img src=x> [c](d) @e `#1|www.f.g https://h" });
    let named = |state| {
        let mut file = file([in_rounds(axes.clone(), 1e-4), state]);
        file["benchmarks"][0]["name"] = "# *big*".into();
        file
    };
    let failed = not_ok(untimed(&json!({ "T": "u8" })), "failed", "one\n## two");
    let run = compare(&named(once(json!({ "T": "u8" }), 1e-4)), &named(failed), &[]).exits(3);
    run.prints(r"| T=a\|b \<img src=x> [c]\(d) `@e` \``#1`\|`www.f.g` `https://h` |")
        .prints(r"- \# \*big\* [T=u8]")
        .prints("one ## two");
}

#[test]
fn writes_the_markdown_to_a_file_but_never_over_an_input() {
    let scratch = Scratch::new();
    let json = sweep(in_rounds, &[1.0]).to_string();
    scratch.write("a.json", &json);
    let run = scratch.run(["compare", "a.json", "a.json", "--md", "out/pr.md"]).succeeds();
    assert_eq!(scratch.read("out/pr.md"), run.stdout);
    scratch.run(["compare", "a.json", "a.json", "--md", "./a.json"]).exits(2).warns("is an input");
    assert_eq!(scratch.read("a.json"), json);
}

#[test]
fn a_bad_file_is_named_with_its_cause() {
    let scratch = Scratch::new();
    let good = sweep(once, &[1.0]).to_string();
    scratch.write("good.json", format!("\u{feff}{good}\r\n"));
    let cases = [
        (String::new(), "is empty"),
        (good[..good.len() / 2].into(), "is truncated"),
        ("Benchmark,Device\n".into(), "is not JSON"),
        (r#"{"context": {}, "benchmarks": []}"#.into(), "missing field `meta`"),
        (
            "{\n    \"meta\":\n    oops".into(),
            "is not JSON: expected value at line 3 column 5; give",
        ),
        ("42".into(), "is not a result file"),
        (good.replace(r#""format":1"#, r#""format":2"#), "meta.moonwarp.format is 2"),
        (good.replace("1.0.0", "2.0.0"), "meta.version.json is 2.0.0"),
        (good.replace("0.0001", "fast"), r#"in nv/cold/time/gpu/mean, "fast" is not a number"#),
        (good.replace("0.0001", "-1"), "-1 is negative"),
        (good.replace(r#""device":0"#, r#""device":7"#), "device 7, which it does not list"),
    ];
    for (content, cause) in cases {
        scratch.write("bad.json", content);
        scratch.run(["compare", "good.json", "bad.json"]).exits(2).warns("bad.json ").warns(cause);
        scratch
            .run(["report", "bad.json", "-o", "r.html"])
            .exits(2)
            .warns("bad.json ")
            .warns(cause);
    }
    scratch.run(["compare", "good.json", "none.json"]).exits(2).warns("cannot read none.json");
    assert!(!scratch.path("r.html").exists());
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn tells_a_rerun_from_a_slowdown_in_measured_files() {
    let scratch = Scratch::new();
    let script = project("scripts/saxpy.lua");
    for (name, settings) in [("a", "seed=1"), ("b", "seed=2"), ("slow", "seed=3 scale=1.05")] {
        let flags = ["-a", "N[pow2]=10", "--rounds", "3", "--graph", "--json", name];
        let standin = Standin::new(&scratch, &format!("kernel.saxpy=100us noise=0.005 {settings}"));
        standin.run([script.to_str().unwrap()].iter().chain(&flags)).succeeds();
    }
    scratch.run(["compare", "a", "b"]).succeeds().prints("6 same, of 6 times in 2 paired states");
    scratch.run(["compare", "a", "slow"]).exits(3).prints("6 slower").prints("| graph |");
}

#[test]
fn the_gate_fails_when_the_later_run_shows_less_than_the_earlier() {
    let at = |n: i64| in_rounds(json!({ "N": n }), 1e-4);
    let ours = |states: Vec<Value>, planned: usize| {
        let mut results = file(states);
        results["meta"]["moonwarp"] = json!({ "format": 1 });
        results["benchmarks"][0]["moonwarp"] = json!({ "state_count": planned });
        results
    };
    let mut checked = at(1);
    checked["moonwarp"]["checked_elements"] = 8.into();
    let before = ours(vec![at(0), checked.clone()], 2);
    let skipped = not_ok(untimed(&json!({ "N": 0 })), "skipped", "too large");
    compare(&before, &ours(vec![checked.clone()], 1), &[]).succeeds().prints("1 state vanished");
    compare(&before, &ours(vec![checked.clone()], 2), &[]).exits(3).prints("b.json is unfinished");
    compare(&before, &ours(vec![skipped, checked], 2), &[]).exits(3).prints("no longer measured");
    compare(&before, &ours(vec![at(0), at(1)], 2), &[]).exits(3).prints("no longer checked");
    compare(&ours(vec![at(0)], 2), &before, &[]).succeeds().prints("a.json is unfinished");
}
