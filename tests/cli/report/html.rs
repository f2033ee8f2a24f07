//! `moonwarp report` and `--html`. tests/system/ opens the page in a browser.

use serde_json::{Value, json};

use crate::support::outputs::csv_column;
use crate::support::result_files::{file, in_rounds, not_ok, once, untimed, with_figure};
use crate::support::standin::Standin;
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
fn bandwidth_is_set_against_a_peak_that_never_flattens_it() {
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
    results["devices"][0]["global_memory_bus_bandwidth"] = 4e9.into();
    let (near, line) = (page(&[&results]), r#"<path class="peak""#);
    assert_counts(&near, &[("<td>1.000 GB/s</td><td>25.00%", 2), (": 2.000 GB/s<", 2), (line, 1)]);
    results["devices"][0]["global_memory_bus_bandwidth"] = 4e11.into();
    assert_counts(
        &page(&[&results]),
        &[("far below the peak 400 GB", 1), (line, 0), (">2 GB/s<", 1)],
    );
}

#[test]
fn a_roofline_has_only_the_ceilings_that_are_known() {
    let state = |n: i64| {
        let state =
            with_figure(once(json!({ "N": n }), 1e-3), "moonwarp/flop_rate", n as f64 * 1e12);
        with_figure(state, "nv/cold/bw/global/bytes_per_second", 5e11)
    };
    let (mut results, line) = (file([1, 8].map(state)), r#"<path class="peak""#);
    let roofline =
        |results: &Value| page(&[results]).split("<h3>Roofline").nth(1).unwrap().to_owned();
    assert_counts(
        &roofline(&results),
        &[("No ceiling is known", 1), (line, 0), ("N=8: 8.000 TFLOP", 1)],
    );
    // An A100, whose data sheet says 19.5 TFLOP/s.
    results["devices"][0] = json!({ "id": 0, "name": "A100", "sm_version": 800, "number_of_sms": 108,
        "sm_default_clock_rate": 1.41e9, "global_memory_bus_bandwidth": 1.555e12 });
    assert_counts(
        &roofline(&results),
        &[("tensor cores, 19.492 TFLOP", 1), ("memory, 1.555 TB", 1), (line, 2)],
    );
    results["devices"][0]["sm_version"] = 1500.into();
    assert_counts(&roofline(&results), &[("tensor cores", 0), (line, 1)]);
}

#[test]
fn a_tuning_says_which_parameters_matter_and_maps_those() {
    let state = |n: i64| {
        let (idle, minor, major, slight) = (n % 6, n / 6 % 3, n / 18 % 2, n / 36);
        let seconds = 1e-4
            * [1.5, 1.0, 2.0][minor as usize]
            * (4.0 - 3.0 * major as f64)
            * (1.0 + 0.2 * slight as f64);
        once(json!({ "Idle": idle, "Minor": minor, "Major": major, "Slight": slight }), seconds)
    };
    let mut results = file((0..72).map(state));
    results["benchmarks"][0]["moonwarp"] = json!({ "tune": ["Idle", "Minor", "Major", "Slight"] });
    let page = page(&[&results]);
    let places = ["Major</td><td>84%", "Minor</td><td>14%", "Slight</td><td>1%", "Idle</td><td>0%"];
    assert!(places.map(|text| page.find(text).expect(text)).is_sorted());
    assert_counts(
        &page,
        &[(r#"class="heat""#, 3), ("Minor against Major", 1), ("Idle against", 0)],
    );
    assert_counts(&page, &[("<h3>Against", 0), ("Time against evaluations", 1)]);
}

#[test]
fn nvbenchs_own_columns_reach_the_page_and_the_tables() {
    let mut state = with_figure(once(json!({ "N": 1 }), 1e-3), "nv/cold/bw/item_rate", 2e9);
    let value = |value| json!([{ "name": "value", "type": "float64", "value": value }]);
    state["summaries"].as_array_mut().unwrap().extend([
        json!({ "tag": "nv/cupti/hits", "name": "L2HitRate", "hint": "percentage", "data": value("0.25") }),
        json!({ "tag": "mine", "name": "Secret", "hide": "why not", "data": value("1") }),
    ]);
    let scratch = Scratch::new();
    scratch.write("r.json", file([state]).to_string());
    for flags in [&["-o", "-"][..], &["--md"]] {
        let run = scratch.run(["report", "r.json"].iter().chain(flags)).succeeds();
        assert_counts(
            &run.stdout,
            &[("L2HitRate", 1), ("25.00%", 1), ("2.000G", 1), ("Secret", 0)],
        );
    }
    scratch.run(["report", "--csv", "r.json"]).succeeds().prints("0.25,").prints("2000000000");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_report_repeats_the_runs_own_tables_with_each_kernels_footprint() {
    let script = format!(
        "local spin = gpu.kernel {{ file = {:?}, name = 'spin', flags = {{ '--use_fast_math' }} }}
         bench.register(bench.axis.int64('Shared', {{ 0, 100000 }}), bench.baseline('Shared', 0), function(state)
           state:add_flops(1e9 / 3)
           state:add_element_count(1000, 'Items')
           state:add_global_memory_reads(4096, 'Read')
           state:add_summary('Mine', 'text')
           state:exec(function() spin:launch({{ grid = 1, block = 256, shared = state.axes.Shared }}, 98000) end)
         end)",
        project("tests/standin/kernels.cu")
    );
    let scratch = Scratch::new();
    let flags = [
        "--json", "r.json", "--md", "r.md", "--csv", "r.csv", "--html", "r.html", "--title",
        "A <b>",
    ];
    Standin::new(&scratch, "noise=0.01").script(&script, &flags).succeeds();
    assert_eq!(csv_column(&scratch, "r.csv", "Occupancy"), ["1", "0.25"]);
    assert_eq!(csv_column(&scratch, "r.csv", "Shared (bytes)"), ["0", "100000"]);
    for format in ["md", "csv"] {
        let again = scratch.run(["report", "r.json", &format!("--{format}")]).succeeds();
        assert_eq!(again.stdout, scratch.read(&format!("r.{format}")));
    }
    let page = scratch.read("r.html");
    let table = scratch.read("r.md");
    for heading in
        table.lines().find(|line| line.starts_with('|')).unwrap().split('|').map(str::trim)
    {
        let heading = format!(">{heading}</th>");
        assert!(page.contains(&heading) || heading == "></th>", "no {heading}");
    }
    assert_counts(
        &page,
        &[
            ("<h1>A &lt;b&gt;</h1>", 1),
            ("spin in kernels.cu -arch=sm_90", 1),
            ("--use_fast_math", 1),
            ("<th>Regs", 1),
            ("<th>Spills", 1),
        ],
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
