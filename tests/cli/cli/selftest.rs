//! `selftest` on GPUs that are unlike the stand-in's default, an H100 that nobody shares.

use crate::support::Scratch;
use crate::support::standin::Standin;

/// An eighth of the memory is copied, so 250 GB/s.
const SLOW_COPY: &str = "realtime=1 memory=256MiB kernel.selftest_copy=268us";

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_gb10s_memory_clock_is_its_data_rate() {
    let scratch = Scratch::new();
    let settings = format!("sm=121 integrated=1 memory_clock=8533000 bus_bits=256 {SLOW_COPY}");
    let standin = Standin::new(&scratch, &settings);
    standin
        .run(["-e", "print(gpu.get_device_properties().peak_bandwidth)"])
        .prints("273056000000\n");
    standin.run(["selftest"]).succeeds().prints("pass  copy bandwidth");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_jetson_is_given_no_peak() {
    let scratch = Scratch::new();
    let settings = format!("sm=87 integrated=1 memory_clock=1300000 bus_bits=128 {SLOW_COPY}");
    let standin = Standin::new(&scratch, &settings);
    let run = standin.run(["selftest"]).succeeds().prints("256.000 MiB, L2");
    run.prints("skip  copy bandwidth").prints("peak is not known");

    let script = "local k = gpu.kernel { source = '__global__ void k() {}' }
        bench.register(function(state)
          state:add_global_memory_reads(1 << 20)
          state:exec(function() k:launch { grid = 1, block = 1 } end)
        end)";
    let run = standin.script(script, &["--html", "r.html", "--no-batch"]).succeeds().prints("GB/s");
    assert!(!run.stdout.contains("BWUtil") && !run.stderr.contains("peak"), "{run:?}");
    assert!(scratch.read("r.html").contains("256.000 MiB, L2"));
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn under_mps_nothing_faults_and_no_worker_is_killed() {
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "trace=1 memory=256MiB mps=1");
    let run = standin.run(["selftest"]).succeeds();
    run.prints("skip  illegal address     under MPS").prints("skip  overlong kernel     under MPS");
    let count = |kind| standin.trace().iter().filter(|line| line.kind == kind).count();
    assert_eq!((count("context"), count("release")), (1, 1));
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_spin_may_be_off_by_two_of_blackwells_steps() {
    let scratch = Scratch::new();
    // The floor is 2 us, so 6.2 us are allowed.
    for (duration, verdict) in [("16us", "pass"), ("16.5us", "FAIL")] {
        let settings = format!("memory=256MiB kernel.selftest_spin={duration}");
        Standin::new(&scratch, &settings)
            .run(["selftest"])
            .prints(&format!("{verdict}  10 us spin"));
    }
}
