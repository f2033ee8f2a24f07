//! The command line of `run`, and what it writes.

use serde_json::Value;

use crate::support::outputs::{csv_column, json, states};
use crate::support::{Scratch, project};

const TWO_BENCHMARKS: &str = r#"
    for _, name in ipairs { "alpha", "beta" } do
      bench.register(name, bench.option.is_cpu_only(), bench.option.min_samples(11),
        bench.axis.int64("N", { 1, 2 }), bench.axis.string("S", { "s" }),
        function(state)
          io.open("ran", "w"):close()
          state:exec(function() end)
        end)
    end
"#;

#[test]
fn the_example_runs_on_cpu_and_says_so() {
    let (scratch, example) = (Scratch::new(), project("scripts/saxpy.lua"));
    let run = scratch.run([&example]).succeeds().prints("CPU emulation").warns("using cpu:0");
    assert_eq!(run.stdout.matches("| 1000003 |").count(), 2);
    assert!(!run.stdout.contains("GPU"));
    scratch.run([example.to_str().unwrap(), "-d", "gpu"]).exits(1).warns("-d gpu needs a GPU, but");
    scratch
        .run([example.to_str().unwrap(), "--verify-only", "--in-process"])
        .succeeds()
        .prints("65003 elements right");
}

#[test]
fn devices_doctor_and_selftest_work_with_no_gpu() {
    let scratch = Scratch::new();
    let listed: Value =
        serde_json::from_str(&scratch.run(["devices", "--json", "--cpu-devices", "2"]).stdout)
            .unwrap();
    assert_eq!((&listed[1]["id"], &listed[1]["kind"]), (&"cpu:1".into(), &"cpu".into()));
    scratch.run(["doctor"]).succeeds().prints("ok      C++ compiler");
    scratch.run(["selftest"]).succeeds().prints("skip  10 us spin").prints("pass  overlong kernel");
}

#[test]
fn scoped_flags_belong_to_the_last_benchmark_before_them() {
    let scratch = Scratch::new();
    let flags = "--stopping-criterion sample-count --target-samples 1 -a S=t \
                 -b beta -a N[pow2]=[2:4:2] --min-samples 12 -b 0 -b al* -a N=7 --csv r.csv";
    scratch.script(TWO_BENCHMARKS, &flags.split_whitespace().collect::<Vec<_>>()).succeeds();
    let column = |heading| csv_column(&scratch, "r.csv", heading).join(" ");
    assert_eq!(column("Benchmark"), "beta beta alpha alpha alpha");
    assert_eq!(column("N"), "4 16 1 2 7");
    assert_eq!(column("S"), "t t t t t");
    assert_eq!(column("Samples"), "12 12 11 11 11");
}

#[test]
fn bad_input_is_refused_before_anything_runs() {
    for (flags, cause) in [
        ("-b alpha -b beta -a N=[]", "axis 'N' is empty"),
        ("-a N=[1,2,1]", "repeats N=1"),
        ("-a N=[1:4:0]", "the step is 0"),
        ("-a n=1", "did you mean 'N'"),
        ("-a N=[1:100000000]", "more than 10 million"),
        ("-a N=[1:4000000] -a S=[a,b,c]", "more than 10 million"),
        ("--stopping-criterion stdrell", "did you mean 'stdrel'"),
        ("--stopping-criterion entropy --max-noise 1", "a parameter of the stdrel criterion"),
        ("--max-noize 1", "--max-noise"),
        ("--min-samples 0", "a whole number from 1"),
        ("-b alpha -b gamma", "-b matches nothing"),
        ("-d gpu1", "not a device name"),
        ("--lgc base", "never changes a GPU's settings"),
        ("--json script.lua/r.json", "cannot write script.lua/r.json"),
        ("--csv .", "cannot write ."),
        ("--json r --csv ./r", "two kinds of output"),
        ("--md script.lua", "is an input too"),
        ("--resume", "--json PATH"),
    ] {
        let scratch = Scratch::new();
        scratch.script(TWO_BENCHMARKS, &flags.split(' ').collect::<Vec<_>>()).exits(2).warns(cause);
        assert!(!scratch.path("ran").exists(), "{flags}");
    }
}

#[test]
fn a_registration_with_no_function_is_pointed_out() {
    Scratch::new()
        .run(["-e", "bench.register { 'x' }"])
        .succeeds()
        .warns("never given its function");
}

#[test]
fn listing_measures_nothing() {
    let scratch = Scratch::new();
    let run =
        scratch.script(TWO_BENCHMARKS, &["--list", "-a", "N=[1:3]", "--json", "r.json"]).succeeds();
    run.prints("[1] beta (3 states, CPU only)").prints("N (int64): 1, 2, 3");
    assert!(!scratch.path("ran").exists() && !scratch.path("r.json").exists());
    let on_device = scratch.script("bench.register('k', print)", &["--list", "--slurm"]);
    on_device.succeeds().prints("[0] k (1 states, under Slurm)");
}

#[test]
fn a_cpu_only_benchmark_starts_no_process_and_loads_no_driver() {
    let script = r#"
        bench.register(bench.option.is_cpu_only(), function(state) state:exec(function() end) end)
        assert(bench.run_all_benchmarks()[1].status == "ok")
        assert(io.open("/proc/thread-self/children"):read "a" == "")
    "#;
    assert!(!Scratch::new().script(script, &[]).succeeds().stderr.contains("driver"));
}

#[test]
fn json_is_nvbenchs_with_more_keys() {
    let scratch = Scratch::new();
    let script = r#"
        bench.register("mixed", bench.axis.power_of_two("N", { 4, 5, 6 }), function(state)
          local x = gpu.buffer("f32", 16)
          state:add_summary("Odd", 0 / 0)
          if state.axes.N == 32 then return state:skip "too big" end
          state:exec(function() x:fill(1) end)
          assert(state.axes.N ~= 64, "late")
        end)
    "#;
    scratch.script(script, &["--jsonbin", "out/r.json", "--target-samples", "12"]).exits(1);
    let results = json(&scratch, "out/r.json");
    assert_eq!(results["meta"]["version"]["json"]["string"], "1.0.0");
    assert_eq!(results["meta"]["moonwarp"]["format"], 1);
    assert_eq!(results["benchmarks"][0]["axes"][0]["values"][0]["description"], "2^4 = 16");
    let [ok, skipped, failed] = states(&results)[..] else { panic!() };
    assert_eq!(
        [&ok["name"], &ok["criterion"], &ok["stop_reason"]],
        ["Device=0 N=2^4", "sample-count", "converged"]
    );
    assert_eq!([&skipped["status"], &skipped["skip_reason"]], ["skipped", "too big"]);
    assert_eq!([&failed["status"], &failed["reason"]], ["failed", "script.lua:7: late"]);
    assert!(failed["is_skipped"] == true && !failed.to_string().contains("/time/"));

    let datum = |tag: &str, position: usize| {
        let summary = ok["summaries"]
            .as_array()
            .unwrap()
            .iter()
            .find(|summary| summary["tag"] == tag)
            .unwrap();
        summary["data"][position]["value"].as_str().unwrap()
    };
    let samples =
        std::fs::read(scratch.path("out").join(datum("nv/json/bin:nv/cold/sample_times", 0)))
            .unwrap();
    let samples: Vec<f32> =
        samples.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect();
    assert_eq!((samples.len(), datum("nv/cold/sample_size", 0)), (12, "12"));
    let mean: f32 = datum("nv/cold/time/gpu/mean", 0).parse().unwrap();
    assert!((samples.iter().sum::<f32>() / 12.0 / mean - 1.0).abs() < 1e-4);
}

#[test]
fn users_text_stays_text_and_column_names_stay_unique() {
    let scratch = Scratch::new();
    let script = r#"
        bench.register("=cmd()", bench.option.is_cpu_only(), bench.axis.float64("Samples", { -1.5 }),
          bench.axis.string("T", { 'a,"b"\n|<i>', "@x" }),
          function(state) state:exec(function() end) end)
    "#;
    scratch.script(script, &["--csv", "r.csv", "--md", "r.md"]).succeeds();
    assert_eq!(csv_column(&scratch, "r.csv", "Benchmark"), ["'=cmd()", "'=cmd()"]);
    assert_eq!(csv_column(&scratch, "r.csv", "T"), ["a,\"b\"\n|<i>", "'@x"]);
    assert_eq!(csv_column(&scratch, "r.csv", "Samples"), ["-1.5", "-1.5"]);
    assert!(csv_column(&scratch, "r.csv", "Samples (2)")[0].parse::<u64>().unwrap() >= 10);
    assert!(scratch.read("r.md").contains(r#"a,"b" \|\<i>"#));
}

#[test]
fn a_file_holds_every_run_of_a_script() {
    let scratch = Scratch::new();
    let script = format!(
        "{TWO_BENCHMARKS} bench.run_all_benchmarks {{ '-b', 'beta' }} bench.run_all_benchmarks()"
    );
    scratch.script(&script, &["--csv", "r.csv", "-q"]).succeeds();
    assert_eq!(csv_column(&scratch, "r.csv", "Benchmark").join(" "), "beta beta alpha alpha");
    let piped: Value =
        serde_json::from_str(&scratch.script(TWO_BENCHMARKS, &["--json", "stdout"]).stdout)
            .unwrap();
    assert_eq!(states(&piped).len(), 4);
}

#[test]
fn on_a_terminal_the_table_fits_and_a_bar_shows_progress() {
    use std::io::Read;

    let scratch = Scratch::new();
    let size = nix::pty::Winsize { ws_row: 24, ws_col: 60, ws_xpixel: 0, ws_ypixel: 0 };
    let pty = nix::pty::openpty(&size, None).unwrap();
    let mut command = scratch.command([
        project("scripts/saxpy.lua").to_str().unwrap(),
        "-a",
        "Block=128",
        "-d",
        "cpu",
    ]);
    command.env("NO_COLOR", "1").env("TERM", "xterm");
    // With no terminal of its own, the size is that of its stdout.
    // SAFETY: `setsid` is async-signal-safe.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(&mut command, || {
            Ok(nix::unistd::setsid().map(drop)?)
        })
    };
    let mut child =
        command.stdout(pty.slave.try_clone().unwrap()).stderr(pty.slave).spawn().unwrap();
    drop(command);
    let mut screen = Vec::new();
    // The read ends in an error, once the last writer has gone.
    let _ = std::fs::File::from(pty.master).read_to_end(&mut screen);
    assert!(child.wait().unwrap().success());

    let screen = String::from_utf8_lossy(&screen);
    let (bar, table) = screen.split_once("Block = 128\r\n").unwrap();
    assert!(bar.contains("0/2"), "{bar}");
    let table: Vec<_> = table.lines().take(3).collect();
    assert!(
        table[0].contains("CPU Time")
            && !table[0].contains("Block")
            && table[2].contains("1000003"),
        "{table:?}"
    );
    assert!(table.iter().all(|line| line.chars().count() <= 60), "{table:?}");
}
