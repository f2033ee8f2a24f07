//! `moonwarp report` and `--html`. tests/system/ opens the page in a browser.

use serde_json::{Value, json};

use crate::support::result_files::{file, in_rounds, not_ok, once, untimed, with_figure};
use crate::support::{Scratch, project};

fn page(files: &[&Value]) -> String {
    let scratch = Scratch::new();
    let names: Vec<String> = (0..files.len()).map(|number| format!("{number}.json")).collect();
    names.iter().zip(files).for_each(|(name, file)| drop(scratch.write(name, file.to_string())));
    scratch
        .run(["report", "-o", "-"].into_iter().chain(names.iter().map(String::as_str)))
        .succeeds()
        .stdout
}

#[track_caller]
fn assert_counts(page: &str, counts: &[(&str, usize)]) {
    for (text, count) in counts {
        assert_eq!(page.matches(text).count(), *count, "of {text:?}");
    }
}

#[test]
fn a_run_draws_the_page_that_its_json_gives() {
    let scratch = Scratch::new();
    let script = project("scripts/saxpy.lua");
    let flags =
        ["-a", "N[pow2]=[8,10]", "--timeout", "0.05", "--json", "r.json", "--html", "run.html"];
    scratch.run([script.to_str().unwrap()].iter().chain(&flags)).succeeds();
    scratch.run(["report", "r.json", "-o", "report.html"]).succeeds();
    let pages = ["run.html", "report.html"].map(|name| scratch.read(name));
    let [run, report] = pages
        .each_ref()
        .map(|page| &page[page.find("<section").unwrap()..page.find("<h2>Machine").unwrap()]);
    assert_eq!(run, report);
    assert_counts(
        run,
        &[
            ("Time against N", 1),
            ("Bandwidth against Block", 1),
            ("of the CPU emulation", 4),
            ("<polygon", 8),
            (r#"class="histogram""#, 4),
            ("peak", 0),
        ],
    );
    assert!(pages[0].contains("<dt>Compilers") && pages[0].contains("With one round"));
}

#[test]
fn a_line_follows_its_times() {
    let page = page(&[&file([3, 1, 2].map(|n| in_rounds(json!({ "N": n }), f64::from(n) * 1e-4)))]);
    let line = page.split(r#"<polyline points=""#).nth(1).unwrap().split('"').next().unwrap();
    let numbers: Vec<f64> = line.split([' ', ',']).map(|number| number.parse().unwrap()).collect();
    let [x1, y1, x2, y2, x3, y3] = numbers[..] else { panic!("{line}") };
    assert!(x1 < x2 && (x1 + x3 - 2.0 * x2).abs() < 0.3, "{line}");
    assert!(y1 > y2 && (y1 + y3 - 2.0 * y2).abs() < 0.3, "{line}");
    assert!(page.contains(&format!(r#"y="{y2:?}" dy="4">200 us<"#)), "{page}");
}

#[test]
fn bandwidth_is_at_the_time_shown_and_set_against_the_peak() {
    let figures = [
        ("time/gpu/q1", 1e-4),
        ("time/gpu/median", 1e-4),
        ("time/gpu/q3", 2e-4),
        ("bw/global/bytes_per_second", 1e9),
    ];
    let state = |n: i64| {
        let add = |state, (tag, value)| with_figure(state, &format!("nv/cold/{tag}"), value);
        figures.into_iter().fold(once(json!({ "N": n }), 2e-4), add)
    };
    let mut results = file([1, 2].map(state));
    results["devices"][0]["global_memory_bus_bandwidth"] = 8e9.into();
    assert_counts(
        &page(&[&results]),
        &[("<td>2.000 GB&#x2f;s</td><td>25.00%", 2), ("peak 8 GB&#x2f;s", 1)],
    );
}

#[test]
fn zipped_axes_make_one_line() {
    let page = page(&[&file((1..6).map(|n| once(json!({ "M": n, "K": 2 * n }), 1e-4)))]);
    assert_counts(&page, &[("<svg class=\"chart\"", 2), ("<polyline", 2)]);
}

#[test]
fn axes_that_are_not_drawn_are_named() {
    let at = |n: i64| Value::from_iter(('A'..='H').map(|axis| (axis, n)));
    let page = page(&[&file([1, 2].map(|n| once(at(n), 1e-4)))]);
    assert_counts(&page, &[("<polyline", 6), ("no room for plots against G, H.", 1)]);
}

#[test]
fn a_failed_state_has_its_reason_and_no_time() {
    let failed = not_ok(in_rounds(json!({ "N": 2 }), 7.77e-4), "failed", "wrong answer");
    let page = page(&[&file([in_rounds(json!({ "N": 1 }), 1e-4), failed])]);
    assert_counts(
        &page,
        &[("<pre>wrong answer</pre>", 1), ("777.000", 0), ("2 states, 1 failed", 1)],
    );
}

#[test]
fn two_tuned_axes_make_a_heat_map() {
    let at = |block: i64, items: i64| json!({ "Block": block, "Items": items });
    let mut best = in_rounds(at(64, 1), 1e-4);
    best["moonwarp"]["rank"] = "best".into();
    let pruned = not_ok(once(at(128, 1), 3e-4), "pruned", "slower");
    let failed = not_ok(untimed(&at(128, 2)), "failed", "crashed");
    let mut tuned = file([best, pruned, in_rounds(at(64, 2), 1.2e-4), failed]);
    tuned["benchmarks"][0]["moonwarp"] = json!({ "tune": ["Block", "Items"] });
    assert_counts(
        &page(&[&tuned]),
        &[
            ("<strong>Block=64 Items=1</strong>: 100.000 us", 1),
            ("(best)\">1.00<", 1),
            ("Block=64 Items=2: 120.000 us (ok)\">1.20<", 1),
            ("(pruned)\">3.00<", 1),
            ("crashed\">failed<", 1),
        ],
    );
}

#[test]
fn two_files_are_compared_unless_their_devices_differ() {
    let taking = |seconds| file([in_rounds(json!({ "N": 1 }), seconds)]);
    let (before, mut after) = (taking(1e-4), taking(2e-4));
    assert_counts(
        &page(&[&before, &after]),
        &[("1 slower", 1), ("<td>2.000</td>", 1), ("<h2>Machine", 2)],
    );
    after["devices"][0]["name"] = "Other GPU".into();
    assert_counts(&page(&[&before, &after]), &[("the devices differ", 1), ("<td>2.000</td>", 0)]);
}

#[test]
fn users_text_stays_text() {
    let text = "\"><q id='mine'>{{ 7 * 7 }}&amp;";
    let (axis, other) = (format!("A{text}"), format!("B{text}"));
    let at = |n: i64, value: &str| json!({ &axis: n, &other: format!("{value}{text}") });
    let states = [(1, "a"), (2, "a"), (1, "b")].map(|(n, value)| in_rounds(at(n, value), 1e-4));
    let mut results =
        file(states.into_iter().chain([not_ok(untimed(&at(2, "b")), "failed", text)]));
    results["benchmarks"][0]["name"] = text.into();
    results["benchmarks"][0]["moonwarp"] = json!({ "tune": [axis, other] });
    results["devices"][0]["name"] = text.into();
    results["meta"]["argv"] = json!([text]);
    results["meta"]["moonwarp"]["host"] = text.into();
    let page = page(&[&results, &results]);
    assert_counts(&page, &[("<q", 0), ("'mine'", 0), ("}}&amp;<", 0)]);
    assert_eq!(page.matches("&lt;q").count(), page.matches("{{ 7 * 7 }}&amp;amp;").count());
    assert!(page.matches("&lt;q").count() > 50);
}

#[test]
fn odd_figures_are_drawn_without_nonsense() {
    let mut flat = in_rounds(json!({ "X": -1e300 }), 0.0);
    flat["moonwarp"]["cold"]["quantiles"] = json!([0, 0, 0]);
    for results in [file([]), file([flat, once(json!({ "X": 1e300 }), 0.0)])] {
        assert_counts(&page(&[&results, &results]), &[("NaN", 0), ("</html>", 1)]);
    }
}

#[test]
fn a_large_sweep_makes_a_page_of_bounded_size() {
    let state = |n: i64| {
        let axes = json!({ "A": n % 20, "B": n / 20 % 20, "C": n / 400 });
        if n % 4 == 0 {
            not_ok(untimed(&axes), "failed", &format!("fault {n}"))
        } else {
            once(axes, 1e-4)
        }
    };
    let page = page(&[&file((0..12_000).map(state))]);
    assert!(page.len() < 1 << 20, "{} bytes", page.len());
    assert_counts(
        &page,
        &[("1000 of 9000 states", 1), ("2800 more reasons", 1), ("Drawn, evenly", 3)],
    );
}

#[test]
fn the_page_never_replaces_its_input() {
    let scratch = Scratch::new();
    scratch.write("r.json", file([]).to_string());
    scratch.run(["report", "r.json", "-o", "r.json"]).exits(2).warns("is an input");
    assert_eq!(scratch.read("r.json"), file([]).to_string());
}
