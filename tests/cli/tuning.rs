//! Rounds, `baseline` and `tune`.

use crate::cuda::with_kernels;
use crate::results::{csv_column, json, states};
use crate::standin::Standin;
use crate::support::Scratch;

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
    standin
        .run(["script.lua", "-a", "Impl=new"])
        .exits(2)
        .warns("baseline: unknown value of Impl 'old'");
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
