//! NVBench's own result files in our tools, and our files in NVBench's.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::browser;
use crate::support::{Run, Scratch, project};

/// NVBench's python/scripts/test_ref.json and test_cmp.json, which are not ours to ship.
fn real_file(name: &str) -> PathBuf {
    let path = project("../shared/data/nvbench").join(name);
    assert!(path.exists(), "put NVBench's python/scripts/{name} at {}", path.display());
    path
}

fn compare_with_reference(scratch: &Scratch, after: PathBuf) -> Run {
    scratch.run(["compare".into(), real_file("test_ref.json"), after])
}

#[test]
#[ignore = "needs NVBench's files: run tests/run-system"]
fn a_real_rerun_is_paired_in_full_and_is_not_slower() {
    let run = compare_with_reference(&Scratch::new(), real_file("test_cmp.json")).succeeds();
    run.prints("**0 slower, 0 faster")
        .prints("176 times in 88 paired states.**")
        .prints("One round");
}

#[test]
#[ignore = "needs NVBench's files: run tests/run-system"]
fn a_copy_slowed_by_a_tenth_is_a_regression() {
    fn items<'a>(value: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
        value[key].as_array_mut().into_iter().flatten()
    }
    let text = std::fs::read_to_string(real_file("test_cmp.json")).unwrap();
    let mut file: Value = serde_json::from_str(&text).unwrap();
    let states = items(&mut file, "benchmarks").flat_map(|benchmark| items(benchmark, "states"));
    let summaries = states.flat_map(|state| items(state, "summaries"));
    for summary in summaries.filter(|summary| summary["hint"] == "duration") {
        let value = &mut summary["data"][0]["value"];
        *value = (value.as_str().unwrap().parse::<f64>().unwrap() * 1.1).to_string().into();
    }
    let scratch = Scratch::new();
    let run =
        compare_with_reference(&scratch, scratch.write("slow.json", file.to_string())).exits(3);
    assert!(run.stdout.matches("SLOWER").count() >= 170, "{}", run.stdout);
}

#[test]
#[ignore = "needs NVBench's files and Chromium: run tests/run-system"]
fn the_real_files_are_drawn() {
    let scratch = Scratch::new();
    let [before, after] = ["test_ref.json", "test_cmp.json"].map(real_file);
    scratch.run(["report".into(), before, after, "-o".into(), "r.html".into()]).succeeds();
    let (page, console) = browser::open(&scratch, "r.html");
    // In each of two files, on each of two devices: one plot of Duration, and four of the grid.
    assert_eq!(page.matches(r#"<svg class="chart""#).count(), 20);
    assert_eq!(page.matches("peak 870.4 GB/s").count(), 4);
    assert_eq!(page.matches(r#"<svg class="interval""#).count(), 176);
    assert_eq!(console, [""; 0]);
}

const MIXED: &str = r#"
local spin = gpu.kernel { file = arg[1], name = "spin" }
bench.register {
  "spin",
  bench.axis.power_of_two("N", { 16, 17, 18 }),
  bench.axis.float64("Share", { 1 / 3 }),
  bench.axis.string("T", { "f32" }),
  function(state)
    assert(state.axes.N < 2 ^ 18, "too large")
    state:add_global_memory_reads(state.axes.N)
    state:exec(function() spin:launch({ grid = 1, block = 1 }, state.axes.N) end)
  end,
}
bench.register {
  "host",
  bench.option.is_cpu_only(true),
  bench.option.timeout(0.1),
  function(state) state:exec(function() return ("x"):rep(1000) end) end,
}
"#;

#[test]
#[ignore = "needs cuda-bench and NVRTC: run tests/run-system"]
fn nvidias_tools_read_our_files_and_see_a_slowdown() {
    let scratch = Scratch::new();
    scratch.write("mixed.lua", MIXED);
    let standin = Path::new(env!("CARGO_TARGET_TMPDIR")).join("standin");
    Run::of(Command::new(project("tests/standin/build")).arg(&standin)).succeeds();
    for output in ["--json", "--jsonbin"] {
        for (name, scale) in [("a.json", 1), ("b.json", 2)] {
            let mut command = scratch.command(["mixed.lua", output, name, "--"]);
            command.arg(project("tests/standin/kernels.cu")).env_remove("CUDA_VISIBLE_DEVICES");
            command
                .env("LD_LIBRARY_PATH", &standin)
                .env("STANDIN", format!("noise=0.002 scale={scale}"));
            Run::of(&mut command).exits(1).warns("too large").prints("Stand-in GPU");
        }
        assert_eq!(scratch.path("a.json-bin").exists(), output == "--jsonbin");
        // The older tool exits with the number of changes.
        for (tool, code) in [("nvbench-compare-robust", 0), ("nvbench-compare-legacy", 2)] {
            let mut command =
                Command::new(project("target/system-parts/cuda-bench/bin").join(tool));
            command.args(["--no-color", "a.json", "b.json"]).current_dir(scratch.path(""));
            let run = Run::of(&mut command).exits(code);
            let is_slow = |line: &&str| line.starts_with('|') && line.contains("SLOW");
            assert_eq!(run.stdout.lines().filter(is_slow).count(), 2, "{tool}:\n{}", run.stdout);
            assert_eq!(run.stderr, "", "{tool}");
        }
    }
}
