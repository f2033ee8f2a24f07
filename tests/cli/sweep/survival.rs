//! A sweep outlives its kernels, Ctrl-C and SIGKILL.

use std::io::Write;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::outputs::{csv_column, json, states};
use crate::support::standin::Standin;
use crate::support::standin_scripts::with_kernels;
use crate::support::{Run, Scratch, eventually};

/// Of 20 states, 3 crash and 1 hangs. The output comes from `setup`, so that must run again.
const SWEEP: &str = r#"
    local misbehave, out = kernel "misbehave", nil
    local how = { [3] = 1, [4] = 2, [11] = 3, [20] = 1 }
    local values = {}
    for i = 1, 20 do values[i] = i end
    bench.register("sweep", bench.axis.int64("I", values),
      bench.setup(function() out = gpu.buffer("i32", 1) end),
      function(state)
        if state.axes.I == 11 then state:set_launch_timeout(0.3) end
        state:expect(out, 1)
        state:exec(function() misbehave:launch(one, how[state.axes.I] or 0, out) end)
      end)
"#;
const SWEEP_FLAGS: &[&str] = &["--csv", "r.csv", "--target-samples", "10", "--no-batch"];

fn assert_16_results_and_4_reasons(scratch: &Scratch, run: Run) {
    run.exits(1).warns("sweep [I=11]");
    let (times, reasons) =
        (csv_column(scratch, "r.csv", "GPU Time (sec)"), csv_column(scratch, "r.csv", "Reason"));
    assert_eq!(times.iter().filter(|time| time.parse::<f64>().is_ok()).count(), 16);
    for (state, words) in [(3, "illegal"), (4, "assert"), (11, "timed out"), (20, "illegal")] {
        assert!(reasons[state - 1].contains(words) && times[state - 1].is_empty(), "{reasons:?}");
    }
}

#[test]
fn a_sweep_survives_its_kernels_on_cpu() {
    let scratch = Scratch::new();
    assert_16_results_and_4_reasons(&scratch, scratch.script(&with_kernels(SWEEP), SWEEP_FLAGS));
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_sweep_survives_its_kernels_on_the_stand_in() {
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "trace=1");
    assert_16_results_and_4_reasons(&scratch, standin.script(&with_kernels(SWEEP), SWEEP_FLAGS));
    assert_eq!(standin.trace().iter().filter(|operation| operation.kind == "context").count(), 4);
}

#[test]
fn a_state_fails_alone_however_it_goes_wrong() {
    let script = r#"
        bench.register(bench.axis.int64("I", { 1, 2, 3, 4, 5 }), bench.option.run_once(),
          bench.prepare(function(axes) assert(axes.I ~= 4, "not prepared") end),
          function(state)
            if state.axes.I == 1 then error { message = "a table" } end
            if state.axes.I == 2 then return end
            state:exec(function() end)
            if state.axes.I == 3 then kernel("misbehave"):launch(one, 1, nil) end
          end)
    "#;
    let scratch = Scratch::new();
    let run = scratch.script(&with_kernels(script), &["--csv", "r.csv"]).exits(1);
    run.warns("a table")
        .warns("neither state:exec nor state:skip")
        .warns("illegal")
        .warns("not prepared");
    assert_eq!(csv_column(&scratch, "r.csv", "Status").join(" "), "failed failed failed failed ok");
}

#[test]
fn a_kernel_that_hangs_in_setup_fails_the_states() {
    let script = "bench.register(bench.setup(function() kernel('misbehave'):launch(one, 3, nil) end), print)";
    Scratch::new()
        .script(&with_kernels(script), &["--launch-timeout", "0.2"])
        .exits(1)
        .warns("setup: a kernel on cpu:0 timed out");
}

#[test]
fn a_constant_is_never_silently_missing() {
    let script = r#"
        local k = gpu.kernel { source = "__constant__ int c; __global__ void k(int* out) { *out = c; }" }
        k:set_constant("c", "i32", { 1 })
        gpu.set_device "cpu:1"
        print(pcall(k.launch, k, one, nil))
        gpu.set_device "cpu:0"
        k:launch(one, nil)
        pcall(gpu.synchronize)
        print(pcall(k.launch, k, one, nil))
    "#;
    let run = Scratch::new().script(&with_kernels(script), &["--cpu-devices", "2"]).succeeds();
    run.prints("'c' was set on another device").prints("'c' was lost with its worker");
}

#[test]
fn a_fault_in_a_scripts_last_launch_is_reported() {
    Scratch::new()
        .script(&with_kernels("kernel('misbehave'):launch(one, 1, nil)"), &[])
        .exits(1)
        .warns("illegal");
}

#[test]
fn a_benchmark_of_which_no_state_fits_fails_the_run() {
    let script = "bench.register(function(state) \
                    state:exec(function() kernel('misbehave'):launch({ grid = 1, block = 4096 }, 0, nil) end) end)";
    Scratch::new().script(&with_kernels(script), &[]).exits(1).warns("can take none of its states");
}

/// Logs each state that it visits. While the file `hold` exists, the fourth hangs in its kernel.
const STOPPABLE: &str = r#"
    local kernels = { gpu.kernel { file = "a.cu" }, gpu.kernel { file = "b.cu" } }
    bench.register(bench.axis.int64("I", { 1, 2, 3, 4, 5 }), bench.option.run_once(), function(state)
      local i = state.axes.I
      state:add_summary("Odd", 1 / 0)
      io.open("visits", "a"):write(i):close()
      local hangs = i == 4 and io.open "hold"
      state:exec(function()
        if hangs then kernel("misbehave"):launch(one, 3, nil) end
        kernels[i % 2 + 1]:launch(one)
      end)
    end)
"#;

fn stopped_in_the_fourth_state(scratch: &Scratch, signal: Signal) -> Run {
    scratch.write("script.lua", with_kernels(STOPPABLE));
    scratch.write("a.cu", "__global__ void a() {}");
    scratch.write("b.cu", "__global__ void b() {}");
    scratch.write("hold", "");
    scratch.write("visits", "");
    let mut command = scratch.command(["script.lua", "--json", "r.json"]);
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    eventually("the fourth state starts", || scratch.read("visits") == "1234");
    kill(Pid::from_raw(child.id() as i32), signal).unwrap();
    std::fs::remove_file(scratch.path("hold")).unwrap();
    child.wait_with_output().unwrap().into()
}

fn visits_on_resuming(scratch: &Scratch) -> String {
    scratch.write("visits", "");
    scratch.run(["script.lua", "--json", "r.json", "--resume"]).succeeds();
    assert!(states(&json(scratch, "r.json")).iter().map(|state| &state["status"]).eq(["ok"; 5]));
    scratch.read("visits")
}

#[test]
fn ctrl_c_writes_what_is_finished() {
    let scratch = Scratch::new();
    stopped_in_the_fourth_state(&scratch, Signal::SIGINT).exits(130).prints("| 3 |");
    assert_eq!(states(&json(&scratch, "r.json")).len(), 3);
    assert_eq!(visits_on_resuming(&scratch), "45");
}

#[test]
fn after_sigkill_resume_measures_only_the_rest_and_what_changed() {
    let scratch = Scratch::new();
    scratch.write("r.json", "an older result");
    stopped_in_the_fourth_state(&scratch, Signal::SIGKILL).exits(-9);
    assert_eq!(scratch.read("r.json"), "an older result");

    let mut journal =
        std::fs::File::options().append(true).open(scratch.path("r.json.journal")).unwrap();
    journal.write_all(br#"{"measurement":{"key":"torn"#).unwrap();
    assert_eq!(visits_on_resuming(&scratch), "45");
    assert_eq!(visits_on_resuming(&scratch), "");

    scratch.write("a.cu", "__global__ void a() { __syncthreads(); }");
    assert_eq!(visits_on_resuming(&scratch), "24");
    scratch.write("script.lua", with_kernels(STOPPABLE) + "-- edited");
    assert_eq!(visits_on_resuming(&scratch), "12345");
}

#[test]
fn forgetting_resume_does_not_lose_the_journal() {
    let scratch = Scratch::new();
    stopped_in_the_fourth_state(&scratch, Signal::SIGKILL).exits(-9);
    let journal = scratch.read("r.json.journal");
    scratch.run(["script.lua", "--json", "r.json"]).succeeds().warns("r.json.journal.1.old");
    assert_eq!(scratch.read("r.json.journal.1.old"), journal);
}

#[test]
fn resume_notices_what_setup_and_files_bring_in_and_retries_passing_failures() {
    let script = r#"
        local text = gpu.kernel { source = io.open("text.cu"):read "a" }
        bench.register(bench.option.run_once(),
          bench.setup(function() gpu.kernel({ file = "setup.cu" }):launch(one) end),
          function(state)
            io.open("visits", "a"):write("x"):close()
            gpu.buffer { file = "input.npy" }
            state:exec(function() text:launch(one) end)
          end)
    "#;
    let scratch = Scratch::new();
    let is_visited = |code| {
        scratch.write("visits", "");
        scratch.script(&with_kernels(script), &["--json", "r.json", "--resume"]).exits(code);
        !scratch.read("visits").is_empty()
    };
    let save = |count| {
        scratch.run(["-e", &format!("gpu.buffer('f32', {count}):save 'input.npy'")]).succeeds()
    };
    for file in ["text.cu", "setup.cu"] {
        scratch.write(file, "__global__ void k() {}");
    }
    assert!(is_visited(1), "the input is missing");
    save(1);
    assert!(is_visited(0) && !is_visited(0));
    save(2);
    assert!(is_visited(0));
    for file in ["text.cu", "setup.cu"] {
        scratch.write(file, "__global__ void k() { __syncthreads(); }");
        assert!(is_visited(0) && !is_visited(0), "{file}");
    }
    scratch.run(["script.lua", "--json", "r.json", "--verify-only"]).succeeds();
    assert!(!is_visited(0));
}

#[test]
fn what_setup_and_prepare_make_is_the_same_after_a_crash() {
    let script = r#"
        local shared
        bench.register(bench.axis.int64("How", { 0, 4, 1, 8 }), bench.option.run_once(),
          bench.setup(function() shared = gpu.buffer("f32", 8) end),
          bench.prepare(function() return gpu.buffer("f32", 8), gpu.buffer("i32", 1) end),
          function(state, own, out)
            state:add_summary("Sums", shared:sum() .. " " .. own:sum())
            state:restore(shared)
            state:exec(function()
              shared:fill(0)
              kernel("misbehave"):launch(one, state.axes.How % 4, out)
            end)
          end)
    "#;
    let scratch = Scratch::new();
    scratch.script(&with_kernels(script), &["--csv", "r.csv"]).exits(1);
    assert_eq!(csv_column(&scratch, "r.csv", "Status").join(" "), "ok ok failed ok");
    let sums = csv_column(&scratch, "r.csv", "Sums");
    assert!(sums.iter().all(|sum| *sum == sums[0]), "{sums:?}");
}
