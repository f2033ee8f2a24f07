//! The CUDA back end, through real cudarc and real NVRTC, against the stand-in driver.

use crate::support::outputs::{csv_column, json};
use crate::support::standin::Standin;
use crate::support::standin_scripts::{NOTES, SPIN_100, label, measured, with_kernels};
use crate::support::{Run, Scratch, project};

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn the_example_reads_100_us_however_slow_the_launch_call_is() {
    for settings in ["", "launch_cost=5ms", "elapsed_v2=0"] {
        let scratch = Scratch::new();
        let standin = Standin::new(&scratch, &format!("kernel.saxpy=100us {settings}"));
        let example = project("scripts/saxpy.lua");
        let run =
            standin.run([example.to_str().unwrap(), "-d", "gpu", "--csv", "r.csv"]).succeeds();
        assert!(!run.stderr.contains("cpu"), "{}", run.stderr);
        let times = csv_column(&scratch, "r.csv", "GPU Time (sec)");
        assert_eq!(times.len(), 4);
        assert!(
            times.iter().all(|time| (time.parse::<f64>().unwrap() - 1e-4).abs() < 1e-9),
            "{times:?}"
        );
    }
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn without_the_gate_the_launch_call_is_timed_and_the_row_says_so() {
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "launch_cost=5ms trace=1");
    let report = format!("row.median > 5e-3, {NOTES}");
    measured(&standin, SPIN_100, &report, &["--disable-blocking-kernel"])
        .succeeds()
        .prints("true\tungated");

    let standin = Standin::new(&scratch, "trace=1");
    let mut blocking = standin.command(["script.lua"]);
    Run::of(blocking.env("CUDA_LAUNCH_BLOCKING", "1")).succeeds().prints("ungated");
    // The one gate is the open one that loads its kernel.
    assert_eq!(
        standin.trace().iter().filter(|operation| label(operation) == "moonwarp_gate").count(),
        1
    );
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_cold_sample_keeps_restore_and_flush_outside_its_events() {
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "trace=1 kernel.add_one=40us");
    let body = "local x, add_one = gpu.buffer('f32', 1000, { fill = 1 }), kernel 'add_one' \
                state:restore(x) state:expect(x, 2) \
                state:exec(function() add_one:launch({ grid = 4, block = 256 }, x, 1000) end)";
    measured(&standin, body, "us(row.median), row.checked", &[])
        .succeeds()
        .prints("nil\t40.0\t1000");

    let trace = standin.trace();
    let last = trace.iter().rposition(|operation| operation.name == "add_one").unwrap();
    let sample = &trace[last - 4..last + 3];
    let expected =
        ["dtod", "memset", "moonwarp_gate", "event", "add_one", "event", "moonwarp_clock"];
    assert_eq!(sample.iter().map(label).collect::<Vec<_>>(), expected);
    assert_eq!((sample[0].bytes, sample[1].bytes), (4000, 50 << 20));
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_kernel_first_met_in_a_late_sample_is_not_loaded_behind_the_gate() {
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "trace=1");
    let body = "local calls, x = 0, gpu.buffer('f32', 1) state:exec(function() \
                  calls = calls + 1 spin:launch(one, 1000) \
                  if calls == 5 then kernel('add_one'):launch({ grid = 1, block = 1, shared = 100000 }, x, 1) end \
                end)";
    measured(&standin, body, "row.status", &[]).succeeds().prints("ok");
    assert!(
        standin
            .trace()
            .iter()
            .any(|operation| operation.kind == "kernel" && operation.name == "add_one")
    );
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_first_launch_that_grows_the_stack_finds_the_gate_open() {
    let scratch = Scratch::new();
    let body = "local deep = gpu.kernel { source = [[__global__ void deep(int* x) { \
                  volatile int local[4096]; local[*x] = 1; *x = local[*x + 1]; }]] } \
                local calls, x = 0, gpu.buffer('i32', 2) state:exec(function() \
                  calls = calls + 1 spin:launch(one, 98000) \
                  if calls == 5 then deep:launch(one, x) end \
                end)";
    for settings in ["", "elapsed_v2=0"] {
        measured(&Standin::new(&scratch, settings), body, NOTES, &[])
            .succeeds()
            .prints("gate-early");
    }
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_graph_that_could_fill_the_queue_is_not_gated() {
    let scratch = Scratch::new();
    let body = "state:exec(function() for _ = 1, 1200 do spin:launch(one, 0) end end)";
    measured(&Standin::new(&scratch, ""), body, "us(row.graph.median)", &["--graph"])
        .succeeds()
        .prints("nil\t2400.0");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn printf_reaches_a_pipe_by_the_end_of_the_wait() {
    let scratch = Scratch::new();
    let script = "kernel('greet'):launch(one, gpu.buffer('i32', 1)) gpu.synchronize() \
                  print 'after' io.stdout:flush()";
    Standin::new(&scratch, "").script(&with_kernels(script), &[]).succeeds().prints("hello\nafter");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn other_processes_are_counted_on_a_driver_with_wide_records() {
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "wide_records=40");
    let body = "state:exec(function() spin:launch(one, 101000) end)";
    measured(&standin, body, "row.status", &[]).succeeds().warns("another process was on the GPU");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn two_devices_are_told_apart() {
    let scratch = Scratch::new();
    let settings =
        "devices=2 sm@1=80 scale@1=2 nvml_reversed=1 other_process@1=4242 power@1=300 peer=1";
    let standin = Standin::new(&scratch, settings);
    let report = format!("row.device, row.median // 1e-5, {NOTES}:find 'shared' ~= nil");
    let body = "state:exec(function() spin:launch(one, 101000) end)";
    let run = measured(&standin, body, &report, &["--json", "r.json"]).succeeds();
    run.prints("gpu:0\t10.0\tfalse\nnil\tgpu:1\t20.0\ttrue")
        .warns("another process was on the GPU");
    let results = json(&scratch, "r.json");
    assert_eq!(results["devices"][1]["sm_version"], 800);
    let watts = |state: usize| {
        &results["benchmarks"][0]["states"][state]["moonwarp"]["telemetry"]["power_watts"]
    };
    assert_eq!((watts(0), watts(1)), (&150.0.into(), &300.0.into()));

    standin.run([project("tests/lua/devices.lua")]).succeeds();
    standin
        .run(["-e", "print(gpu.get_device_localities({ 0 })[1].links[1].device_id)"])
        .prints("1");
    let mut second_only = standin.command(["-e", "print(gpu.device_count(), gpu.device(0).name)"]);
    Run::of(second_only.env("CUDA_VISIBLE_DEVICES", "1")).prints("1\tStand-in GPU B");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn each_start_up_error_is_a_sentence() {
    let scratch = Scratch::new();
    for (settings, words) in [
        ("init_error=34", "stub"),
        ("init_error=46", "exclusive mode"),
        ("init_error=803", "different versions"),
        ("init_error=804", "forward-compatibility"),
        ("init_error=999", "nvidia-smi"),
        ("driver=11080", "needs CUDA 12"),
        ("fail=cuDevicePrimaryCtxRetain:2", "cannot open gpu:0"),
    ] {
        let standin = Standin::new(&scratch, settings);
        let run = standin.run(["-e", "gpu.synchronize()"]).exits(1).warns(words);
        assert!(
            !run.stderr.contains("panicked") && !run.stderr.contains("using cpu"),
            "{}",
            run.stderr
        );
        standin.run(["-e", "gpu.synchronize()", "-d", "cpu"]).succeeds();
    }
    let no_device = Standin::new(&scratch, "init_error=100");
    no_device.run(["-e", "print(gpu.device())"]).prints("cpu:0").warns("the driver finds no GPU");
    no_device.run(["-e", "", "-d", "gpu"]).exits(1).warns("-d gpu needs a GPU");
    let mut on_slurm = no_device.command(["-e", "print(gpu.device())"]);
    on_slurm.env("SLURM_GPUS_ON_NODE", "1").env("CUDA_VISIBLE_DEVICES", "0");
    Run::of(&mut on_slurm).exits(1).warns("exclude the node");
    Standin::new(&scratch, "init_error=803").run(["doctor"]).exits(1).prints("different versions");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn limits_give_clear_errors() {
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "nvml=0");
    for (code, words) in [
        ("gpu.buffer('f32', 1 << 30)", "cannot allocate 4.00 GiB"),
        ("gpu.buffer('u8', (1 << 30) - 1024)", "out of memory"),
        ("kernel('spin'):launch({ grid = 1, block = 2048 }, 1)", "2048 threads"),
        (
            "kernel('spin'):launch({ grid = 3, block = 1, cluster = 2 }, 1)",
            "not a multiple of the cluster",
        ),
        (
            "kernel('spin'):launch({ grid = 1 << 20, block = 1, cooperative = true }, 1)",
            "COOPERATIVE",
        ),
    ] {
        standin.script(&with_kernels(code), &[]).exits(1).warns(words);
    }
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn buffers_behave_as_on_cpu() {
    let scratch = Scratch::new();
    Standin::new(&scratch, "").run([project("tests/lua/buffers.lua")]).succeeds();
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn clusters_cooperative_launches_and_tensor_maps_reach_the_driver() {
    let scratch = Scratch::new();
    let script = r#"
        local load = gpu.kernel { source = [[
            #include <cuda.h>
            __global__ void load(const __grid_constant__ CUtensorMap map) {}
        ]] }
        local map = gpu.tensor_map { buffer = gpu.buffer("bf16", 128 * 64), dims = { 64, 128 }, box = { 64, 8 }, swizzle = 128 }
        load:launch({ grid = 32, block = 128, cluster = 16 }, map)
        load:launch({ grid = 2, block = 128, cooperative = true }, map)
        print(load:info().arch, load:info().registers > 0)
    "#;
    let standin = Standin::new(&scratch, "trace=1");
    standin.script(script, &[]).succeeds().prints("sm_90a\ttrue");
    assert_eq!(standin.trace().iter().filter(|operation| label(operation) == "load").count(), 2);
    Standin::new(&scratch, "sm=80").script(script, &[]).exits(1).warns("needs a GPU of sm_90");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn other_streams_are_joined_into_every_kind_of_time() {
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "trace=1");
    let body = "local side, x, y = gpu.stream(), gpu.buffer('f32', 8), gpu.buffer('f32', 8) \
                state:expect(y, x) \
                state:exec(function() \
                  spin:launch(one, 3000) \
                  spin:launch({ grid = 1, block = 1, stream = side }, 238000) \
                  kernel('copy'):launch({ grid = 1, block = 8, stream = side }, y, x, 8) \
                end)";
    let report = "us(row.median), us(row.batch.median), us(row.graph.median)";
    measured(&standin, body, report, &["--graph"]).succeeds().prints("nil\t250.0\t250.0\t250.0");
    assert!(standin.trace().iter().any(|operation| operation.kind == "graph"));
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_timer_sums_its_running_spans() {
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "launch_cost=1ms");
    let body = "state:exec(function(_, timer) \
                  spin:launch(one, 500000) timer:start() spin:launch(one, 28000) timer:pause() \
                  spin:launch({ grid = 1, block = 1, stream = gpu.stream() }, 700000) \
                  timer:resume() spin:launch(one, 38000) timer:stop() spin:launch(one, 900000) \
                end, { timer = true })";
    measured(&standin, body, "us(row.median), row.batch", &[]).succeeds().prints("nil\t70.0\tnil");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn waits_and_long_samples_are_measured_and_flagged() {
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "");
    let waits = "state:exec(function() spin:launch(one, 48000) gpu.synchronize() spin:launch(one, 48000) end";
    let report = format!("us(row.median), {NOTES}");
    measured(&standin, &format!("{waits}, {{ sync = true }})"), &report, &[])
        .succeeds()
        .prints("100.0\tround-trips ungated");
    measured(&standin, &format!("{waits})"), "row.status", &[]).exits(1).warns("sync = true");

    let many =
        |count| format!("state:exec(function() for _ = 1, {count} do spin:launch(one, 0) end end)");
    assert!(!measured(&standin, &many(32), NOTES, &[]).succeeds().stdout.contains("gate-early"));
    measured(&standin, &many(1200), &report, &[]).succeeds().prints("2400.0\tgate-early");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn the_clock_is_warmed_and_watched() {
    let scratch = Scratch::new();
    let report = format!("us(row.max), {NOTES}:find 'throttled' ~= nil");
    let flags = ["--throttle-recovery-delay", "1ms", "--json", "r.json"];
    let body = "local idle = gpu.kernel { source = '__global__ void idle() {}' } \
                state:exec(function() idle:launch(one) end)";
    let run = |settings| {
        let standin = Standin::new(&scratch, &format!("slow_with_clock=1 {settings}"));
        measured(&standin, body, &report, &flags).succeeds()
    };
    run("clock_ramp=200ms").prints("10.0\tfalse");
    // The warm-up takes 51 probes, so these fall among the samples.
    run("throttle=0.5 throttle_after=54 throttle_probes=3").prints("10.0\tfalse");
    run("throttle=0.5 throttle_reasons=0x4").prints("20.0\ttrue").warns("check its cooling");
    let results = json(&scratch, "r.json");
    assert_eq!(
        results["benchmarks"][0]["states"][0]["moonwarp"]["telemetry"]["throttle_reasons"][0],
        "sw_power_cap"
    );
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn doubtful_figures_come_with_advice() {
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "tick=1024ns noise=0.02");
    let body =
        "state:add_global_memory_reads(1 << 30) state:exec(function() spin:launch(one, 500) end)";
    let run = measured(&standin, body, "row.status", &[]).succeeds();
    run.warns("empty-kernel floor").warns("above the device's peak").warns("of the mean");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_profiler_sees_the_kernel_once() {
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "trace=1");
    measured(&standin, SPIN_100, "row.samples, row.batch", &["--profile"])
        .succeeds()
        .prints("1\tnil");
    let trace = standin.trace();
    let seen: Vec<_> =
        trace.iter().map(label).skip_while(|label| *label != "profiler_start").collect();
    let stop = seen.iter().position(|label| *label == "profiler_stop").unwrap();
    assert_eq!(
        seen[..stop]
            .iter()
            .filter(|label| ["spin", "moonwarp_gate"].contains(label))
            .collect::<Vec<_>>(),
        [&"spin"]
    );
    assert_eq!(trace.iter().filter(|operation| label(operation) == "spin").count(), 1);
    assert_eq!(seen.last(), Some(&"release"));
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn each_criterion_and_limit_ends_the_sampling() {
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "");
    let report = "row.samples, row.stop_reason, row.batch and row.batch.samples >= 4999";
    for (flags, printed) in [
        (
            &["--stopping-criterion", "sample-count", "--target-samples", "37"][..],
            "37\tconverged\ttrue",
        ),
        (&["--min-time", "0.01005"], "101\tconverged\ttrue"),
        (&["--stopping-criterion", "entropy", "--no-batch"], "10\tconverged\tnil"),
        (&["--min-samples", "1e9", "--timeout", "1ms", "--no-batch"], "timeout"),
        (&["--skip-time", "1ms"], "less than skip_time"),
        (&["--verify-only"], "nil\tnil\tnil\tnil"),
    ] {
        measured(&standin, SPIN_100, report, flags).succeeds().prints(printed);
    }
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn selftest_passes_a_sound_device_and_fails_a_wrong_timer() {
    let scratch = Scratch::new();
    // The floor reads low, as a median of a coarse timer's steps can.
    let sound = "realtime=1 kernel.moonwarp_empty=0.5us";
    let run = Standin::new(&scratch, sound).run(["selftest"]).succeeds();
    assert_eq!(run.stdout.matches("  pass  ").count(), 10, "{}", run.stdout);
    let run = Standin::new(&scratch, "scale=1.05").run(["selftest"]).exits(1);
    run.prints("pass  10 us spin").prints("FAIL  10 ms spin");
}
