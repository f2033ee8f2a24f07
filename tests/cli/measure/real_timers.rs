//! Times and verdicts under the timers and the noise of real GPUs, as the stand-in acts them.

use serde_json::Value;

use crate::support::Scratch;
use crate::support::outputs::{json, states};
use crate::support::standin::Standin;
use crate::support::standin_scripts::{NOTES, measured, with_kernels};

/// A state on the axis Ns for each true time, measured into `r.json`.
fn sweep(
    scratch: &Scratch,
    settings: &str,
    times: &[u32],
    modifier: &str,
    flags: &[&str],
) -> Value {
    let times = Vec::from_iter(times.iter().map(u32::to_string)).join(", ");
    let script = format!(
        "local spin = kernel 'spin' \
         bench.register(bench.axis.int64('Ns', {{ {times} }}), {modifier} function(state) \
           local time = state:get_int64 'Ns' \
           state:exec(function() spin:launch(one, time - 2000) end) \
         end)"
    );
    let flags = [&["--json", "r.json", "--batch-target-time", "1ms"], flags].concat();
    Standin::new(scratch, settings).script(&with_kernels(&script), &flags).succeeds();
    json(scratch, "r.json")
}

fn interval(of: &Value) -> std::ops::RangeInclusive<f64> {
    of["interval"][0].as_f64().unwrap()..=of["interval"][1].as_f64().unwrap()
}

/// How many of the states' intervals for `kind` hold their true time.
fn held(results: &Value, kind: &str, times: &[u32]) -> usize {
    let holds = |(state, time): &(&Value, &u32)| {
        interval(&state["moonwarp"][kind]).contains(&(f64::from(**time) / 1e9))
    };
    states(results).into_iter().zip(times).filter(holds).count()
}

/// The readings of 600 samples of a 100 us kernel, in nanoseconds.
fn readings(settings: &str) -> Vec<f64> {
    let scratch = Scratch::new();
    let flags = ["--target-samples", "600", "--jsonbin", "raw.json"];
    sweep(&scratch, settings, &[100_000], "", &flags);
    let bytes = std::fs::read(scratch.path("raw.json-bin/0.bin")).unwrap();
    let reading = |bytes: &[u8; 4]| (f64::from(f32::from_le_bytes(*bytes)) * 1e9).round();
    bytes.as_chunks().0.iter().map(reading).collect()
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn the_stand_in_strays_wanders_spikes_and_shifts() {
    let share = |settings, counts: fn(&[f64]) -> bool| {
        readings(settings).windows(2).filter(|pair| counts(pair)).count() as f64 / 600.0
    };
    let strays = "tick=2048ns off_tick=0.25";
    assert!((0.2..0.3).contains(&share(strays, |pair| pair[0] % 2048.0 != 0.0)));
    assert_eq!(share(strays, |pair| pair[0] % 32.0 != 0.0), 0.0);
    let same_side = |pair: &[f64]| (pair[0] > 1e5) == (pair[1] > 1e5);
    assert!(share("noise=0.01", same_side) < 0.56);
    assert!(share("noise=0.01 correlation=0.7", same_side) > 0.7);
    assert!((0.06..0.14).contains(&share("spikes=0.1", |pair| pair[0] > 1e5)));
    let shifts = "shift=0.1 shift_every=5ms shift_lasts=5ms";
    assert!((0.2..0.8).contains(&share(shifts, |pair| pair[0] != 1e5)));
    assert!(share(shifts, |pair| pair[0] != pair[1]) < 0.05);
    // The first launch of all was the warm-up run.
    assert_eq!(readings("first=1.16")[..2], [104_000.0, 101_000.0]);
    assert!(readings("tick=2048ns ends_on_tick=1").iter().all(|time| *time == 100_352.0));
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn the_interval_holds_short_kernels_whatever_the_timer() {
    let scratch = Scratch::new();
    let times: Vec<u32> = (0..20).map(|state| 9_000 + 371 * state).collect();
    for (settings, step) in [("off_tick=0.44", 1.024e-6), ("tick=2048ns", 2.048e-6)] {
        let settings = format!("preset=realistic shift=0 {settings}");
        let results = sweep(&scratch, &settings, &times, "", &["--max-time", "10"]);
        assert!(held(&results, "cold", &times) >= 18, "{settings}");
        let converged = states(&results).into_iter().filter(|it| it["stop_reason"] == "converged");
        assert!(converged.count() >= 18, "{settings}");
        assert_eq!(states(&results)[0]["moonwarp"]["timer"]["step"], step);
    }
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn kernels_that_end_on_a_step_are_resolved_only_in_a_graph() {
    let scratch = Scratch::new();
    // The second is read as two steps by turns, so its readings alone look well resolved.
    let (times, settings) = ([8_300, 40_960], "tick=2048ns ends_on_tick=1 noise=0.003");
    let results = sweep(&scratch, settings, &times, "", &["--graph", "--rounds", "2"]);
    for kind in ["cold", "batch"] {
        assert_eq!(held(&results, kind, &times), 2, "{kind}");
    }
    let state = states(&results)[0];
    assert_eq!(state["stop_reason"], "resolution");
    let graph = interval(&state["moonwarp"]["graph"]);
    assert!(*graph.start() > 8.1e-6 && *graph.end() < 8.5e-6, "{graph:?}");

    let body = "state:exec(function() spin:launch(one, 6300) end)";
    let run = measured(&Standin::new(&scratch, settings), body, NOTES, &[]).succeeds();
    run.prints("timer step 2.048 us").prints("\tstep").warns("judge by the --graph time");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn only_timed_launches_on_a_coarse_timer_can_end_late() {
    let scratch = Scratch::new();
    let body = "state:exec(function(_, timer) \
                  for _ = 1, 20 do spin:launch(one, 0) end \
                  timer:start() spin:launch(one, 28000) timer:stop() spin:launch(one, 0) \
                end, { timer = true })";
    let width = "us(row.interval[2] - row.interval[1])";
    for (settings, printed) in [("tick=2048ns ends_on_tick=1", "\t5."), ("tick=32ns", "\t0.0")] {
        measured(&Standin::new(&scratch, settings), body, width, &[]).succeeds().prints(printed);
    }
    let selftest = Standin::new(&scratch, "tick=2048ns ends_on_tick=1").run(["selftest"]);
    selftest.prints("pass  10 us spin").prints("pass  cold and warm read");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn no_verdict_is_finer_than_the_timer() {
    // 2 ns apart, but on both sides of a step.
    let (scratch, settings) = (Scratch::new(), "tick=2048ns ends_on_tick=1");
    let modifiers = "bench.baseline('Ns', 10239), bench.tune 'Ns',";
    let results = sweep(&scratch, settings, &[10_239, 10_241], modifiers, &[]);
    let slower = &states(&results)[1]["moonwarp"];
    assert!(interval(&slower["speedup"]).contains(&1.0) && slower["rank"] == "tie", "{slower}");

    for (name, scale) in [("a.json", 1.0), ("b.json", 1.001)] {
        let flags = ["--rounds", "5", "--json", name];
        sweep(&scratch, &format!("{settings} scale={scale}"), &[10_239], "", &flags);
    }
    scratch.run(["compare", "a.json", "b.json"]).succeeds().prints("2 undecided");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_replayed_series_is_warmed_up_until_it_settles() {
    let scratch = Scratch::new();
    let series = |parts: &[(u32, usize)]| {
        String::from_iter(parts.iter().map(|(time, count)| format!("{time}\n").repeat(*count)))
    };
    let boosted = series(&[(900_000, 7), (1_000_000, 200)]);
    let restless = series(&[(1_000_000, 9), (1_100_000, 9)]);
    scratch.write("series.txt", format!("{boosted}\n{restless}"));
    let results = sweep(&scratch, "replay=series.txt tick=1024ns", &[3000, 4000], "", &[]);
    let [boosted, restless] = states(&results)[..] else { panic!() };
    assert_eq!(boosted["moonwarp"]["unsettled_samples"], 6);
    assert!(*interval(&boosted["moonwarp"]["cold"]).start() > 0.999e-3);
    assert_eq!(restless["stop_reason"], "max_time");
    assert_eq!(restless["moonwarp"]["notes"][0], "max_time");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn one_round_that_lay_on_another_level_decides_nothing() {
    let scratch = Scratch::new();
    // A pass of the tuner is a warm-up run and eight samples. The best has 20% added to its first.
    let pass = |time: u32| format!("{time}\n").repeat(9);
    let others = [1_100_000, 1_110_000, 1_120_000, 1_130_000];
    let first_passes = [pass(1_200_000)].into_iter().chain(others.map(pass));
    let later = vec![pass(1_000_000); 200];
    scratch.write("series.txt", Vec::from_iter(first_passes.chain(later)).join("\n"));
    let times = [3000, 4000, 5000, 6000, 7000];
    let results = sweep(&scratch, "replay=series.txt", &times, "bench.tune 'Ns',", &[]);
    assert_eq!(states(&results)[0]["status"], "ok");

    for (name, scale) in [("a.json", 1.0), ("b.json", 1.12), ("c.json", 1.5)] {
        sweep(&scratch, &format!("scale={scale}"), &[100_000], "", &["--json", name]);
    }
    let shifted = scratch.run(["compare", "a.json", "b.json"]).succeeds();
    shifted.prints("2 undecided").prints("--rounds 5");
    scratch.run(["compare", "a.json", "c.json"]).exits(3);
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn telemetry_is_of_the_time_of_the_samples() {
    let scratch = Scratch::new();
    // The warm-up takes 51 probes, so the GPU is throttled from the 5th sample to the 14th of 20.
    let settings = "throttle=0.9 throttle_after=55 throttle_probes=10 throttle_reasons=0x4 \
                    power=400 mean_power=90";
    let results = sweep(&scratch, settings, &[100_000], "", &[]);
    let telemetry = &states(&results)[0]["moonwarp"]["telemetry"];
    assert_eq!(telemetry["throttle_reasons"][0], "sw_power_cap");
    assert_eq!(telemetry["sm_clock_hz"], 1782e6);
    assert_eq!(telemetry["power_watts"], 400.0);
}
