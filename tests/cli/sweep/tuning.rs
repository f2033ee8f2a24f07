//! Rounds, `baseline` and `tune`.

use crate::support::Scratch;
use crate::support::outputs::{csv_column, json, states};
use crate::support::standin::Standin;
use crate::support::standin_scripts::with_kernels;

#[test]
fn rounds_are_interleaved_in_a_shuffled_order_that_repeats() {
    let script = r#"
        bench.register(bench.option.is_cpu_only(), bench.axis.int64("I", { 1, 2, 3, 4, 5, 6 }), function(state)
          io.write(state.axes.I)
          state:exec(function() end)
        end)
    "#;
    let scratch = Scratch::new();
    let order = || {
        scratch
            .script(script, &["--rounds", "3", "-q", "--json", "r.json", "--target-samples", "10"])
            .stdout
    };
    let first = order();
    assert_eq!(order(), first);
    let rounds: Vec<_> = first.as_bytes().chunks(6).collect();
    assert!(rounds.len() == 3 && rounds[0] != rounds[1], "{first}");
    assert!(
        rounds.iter().all(|round| b"123456".iter().all(|state| round.contains(state))),
        "{first}"
    );
    assert_eq!(
        states(&json(&scratch, "r.json"))[0]["moonwarp"]["cold"]["rounds"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_baseline_gives_each_state_a_speed_up_with_an_interval() {
    let script = r#"
        local spin = kernel "spin"
        bench.register(bench.axis.string("Impl", { "old", "new" }), bench.axis.int64("N", { 100, 200 }),
          bench.baseline("Impl", "old"), function(state)
            local microseconds = state.axes.Impl == "old" and 400 or state.axes.N
            state:exec(function() spin:launch(one, microseconds * 1000 - 2000) end)
          end)
        local rows = bench.run_all_benchmarks()
        for i, truth in ipairs { 1, 4, 1, 2 } do
          local low, high = table.unpack(rows[i].speedup_interval)
          assert(math.abs(rows[i].speedup / truth - 1) < 0.01 and low <= rows[i].speedup and high / low < 1.03)
        end
    "#;
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "noise=0.02");
    standin.script(&with_kernels(script), &[]).succeeds().prints("Speed-up").prints("x [");
    standin.run(["script.lua", "-a", "Impl=new", "--list"]).warns("-a leaves out the baseline");
}

#[test]
fn the_baseline_keeps_its_value_under_other_axis_values() {
    let listed = |baseline: u32, axis: &str| {
        let script = format!(
            "bench.register(bench.option.is_cpu_only(), bench.axis.power_of_two('N', {{ 2, 3 }}), \
               bench.baseline('N', {baseline}), print)"
        );
        Scratch::new().script(&script, &["--jsonlist-benches", "-a", axis]).succeeds()
    };
    listed(4, "N[pow2]=[4,5]").warns("-a leaves out the baseline").prints(r#""baseline": null"#);
    assert_eq!(listed(3, "N=[3,8]").prints("\"value\": 8\n        }\n      }").stderr, "");
}

#[test]
fn a_baseline_that_where_leaves_out_is_pointed_out() {
    let script = r#"
        bench.register(bench.option.is_cpu_only(), bench.axis.string("Impl", { "old", "new", "newer" }),
          bench.axis.int64("N", { 1, 2 }), bench.baseline("Impl", "old"),
          bench.where(function(axes) return axes.Impl ~= "old" or axes.N == 1 end),
          function(state) state:exec(function() end) end)
    "#;
    let scratch = Scratch::new();
    let run = scratch.script(script, &["--list"]).succeeds();
    run.warns("the baseline Impl=old, as at [N=2], so there is no speed-up for 2 states");
    assert_eq!(scratch.script(script, &["--list", "-a", "N=1"]).succeeds().stderr, "");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn tuning_names_winners_and_ties_and_never_a_broken_configuration() {
    let script = r#"
        local microseconds = { slow = 300, fast = 100, twin = 100, near = 103 }
        bench.register(bench.axis.string("Config", { "slow", "fast", "twin", "near", "wrong", "crash", "unfit", "typo" }),
          bench.axis.int64("N", { 1, 2 }), bench.tune "Config", function(state)
            local config, out = state.axes.Config, gpu.buffer("i32", 1)
            if config == "typo" then gpu.kernel({ source = "__global__ void k() { typo; }" }):launch(one) end
            state:expect(out, config == "wrong" and 2 or 1)
            state:exec(function()
              kernel("spin"):launch({ grid = 1, block = config == "unfit" and 2048 or 1 }, (microseconds[config] or 1) * 1000)
              kernel("misbehave"):launch(one, config == "crash" and 1 or 0, out)
            end)
          end)
    "#;
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "");
    standin
        .script(&with_kernels(script), &["--csv", "r.csv", "--json", "r.json"])
        .succeeds()
        .prints("best [Config=fast N=2]");
    let statuses = csv_column(&scratch, "r.csv", "Status");
    assert_eq!(
        [&statuses[..3], &statuses[4..8]].concat().join(" "),
        "pruned ok ok failed failed skipped failed"
    );
    let results = json(&scratch, "r.json");
    let ranks: Vec<_> = states(&results)
        .iter()
        .map(|state| state["moonwarp"]["rank"].as_str().unwrap_or("-"))
        .collect();
    assert_eq!(ranks.join(" "), "- best tie - - - - - - best tie - - - - -");
    standin
        .run(["script.lua", "-a", "Config=[wrong,unfit]"])
        .exits(1)
        .warns("no configuration works for [N=2]");
}

/// `Time` is zipped with `Impl`. With the argument `flaky`, the fastest fails when it is measured in full.
const ZIPPED: &str = r#"
    local spin, visits = kernel "spin", 0
    local other = gpu.kernel { file = "other.cu" }
    bench.register(
      bench.axis.zip(bench.axis.string("Impl", { "a", "b", "c", "typo" }), bench.axis.int64("Time", { 400, 100, 200, 0 })),
      bench.baseline("Impl", "a"), bench.tune "Impl",
      function(state)
        io.open("visits", "a"):write(state.axes.Impl):close()
        if state.axes.Impl == "c" then other:launch(one) end
        if state.axes.Impl == "b" then visits = visits + 1 end
        assert(arg[1] ~= "flaky" or state.axes.Impl ~= "b" or visits == 1)
        state:exec(function()
          if state.axes.Time > 0 then spin:launch(one, state.axes.Time * 1000 - 2000) end
        end)
      end)
"#;

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn tuning_follows_zipped_axes_and_outlives_its_leader() {
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "");
    scratch.write("other.cu", "__global__ void other() {}");
    let run = standin
        .script(&with_kernels(ZIPPED), &[])
        .succeeds()
        .prints("best [Impl=b")
        .prints("4.000x");
    assert_eq!(run.warns("launches nothing").stdout.matches("best [").count(), 1);
    standin.run(["script.lua", "--", "flaky"]).succeeds().prints("best [Impl=c").prints("2.000x");

    scratch.write("visits", "");
    standin.run(["script.lua", "--profile", "-a", "Impl=[a,b]", "-a", "Time=[400,100]"]).succeeds();
    assert_eq!(scratch.read("visits"), "ab");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn states_that_are_compared_are_resumed_together_or_not_at_all() {
    let scratch = Scratch::new();
    let visits_with = |other: &str| {
        scratch.write("other.cu", other);
        scratch.write("visits", "");
        Standin::new(&scratch, "")
            .script(&with_kernels(ZIPPED), &["--json", "r.json", "--resume"])
            .succeeds();
        scratch.read("visits")
    };
    let all = visits_with("__global__ void other() {}");
    assert_eq!(visits_with("__global__ void other() { __syncthreads(); }"), all);
    assert_eq!(visits_with("__global__ void other() { __syncthreads(); }"), "");
}
