//! `tune` under a budget.

use std::collections::HashSet;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::outputs::{csv_column, json, states};
use crate::support::standin::Standin;
use crate::support::standin_scripts::with_kernels;
use crate::support::{Run, Scratch, eventually, project};

/// 3,600 configurations for each size, with the fastest at X=21 Y=9 Z=2. Each call of the function
/// adds a line to the file `calls`.
fn bowl(sizes: &str, more: &str, body: &str) -> String {
    with_kernels(&format!(
        "local spin, values = kernel 'spin', {{}}
         for value = 1, 30 do values[value] = value end
         local calls = io.open('calls', 'a')
         calls:setvbuf 'line'
         bench.register('bowl', bench.axis.int64('N', {{ {sizes} }}), bench.axis.int64('X', values),
           bench.axis.int64('Y', values), bench.axis.int64('Z', {{ 1, 2, 3, 4 }}), bench.tune('X', 'Y', 'Z'), {more}
           function(state)
             local n, x, y, z = state.axes.N, state.axes.X, state.axes.Y, state.axes.Z
             calls:write(('%d %d %d %d\\n'):format(n, x, y, z))
             {body}
             local cost = 10 + (x - 21) ^ 2 + (y - 9) ^ 2 + 20 * math.abs(z - 2)
             state:exec(function() spin:launch(one, n * cost * 10000) end)
           end)"
    ))
}

/// Takes the lines that `calls` has gained.
fn take_calls(scratch: &Scratch) -> Vec<String> {
    let calls = scratch.read("calls").lines().map(Into::into).collect();
    scratch.write("calls", "");
    calls
}

fn trials(results: &Value) -> Vec<(&str, u64)> {
    let trial = |state: &&'_ Value| state["moonwarp"]["trial"]["number"].as_u64();
    let all = states(results).into_iter();
    all.filter_map(|state| Some((state["name"].as_str()?, trial(&state)?))).collect()
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_search_finds_the_fastest_and_the_next_size_starts_from_it() {
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "");
    let script = bowl("1, 3", "bench.option.budget(80),", "if x == 20 then error 'broken' end");
    let run =
        standin.script(&script, &["--json", "r.json", "--csv", "r.csv", "--winners", "w.json"]);
    let run = run.succeeds().prints("best [N=1 X=21 Y=9 Z=2]").prints("best [N=3 X=21 Y=9 Z=2]");
    run.prints("160 tried, in a search of 3600 configurations").warns(" left; best so far ");
    let results = json(&scratch, "r.json");
    assert!(trials(&results).contains(&("Device=0 N=3 X=21 Y=9 Z=2", 1)));
    let statuses = csv_column(&scratch, "r.csv", "Status");
    assert!(statuses.len() == 160 && statuses.iter().filter(|it| *it == "ok").count() <= 6);
    assert!(csv_column(&scratch, "r.csv", "Samples").contains(&"1".into()), "none was cut short");
    let winners = &json(&scratch, "w.json")["winners"];
    assert_eq!(
        (&winners[1]["axes"], &winners[1]["best"]),
        (&json!({ "N": 3 }), &json!({ "X": 21, "Y": 9, "Z": 2 }))
    );
    assert_eq!(winners[0]["finished"], true);

    standin.run(["script.lua", "--list"]).prints("with a budget of 80 and seed 0, in each of 2");
    take_calls(&scratch);
    let order = |seed| {
        standin.run(["script.lua", "-a", "N=1", "--budget", "20", "--seed", seed]).succeeds();
        take_calls(&scratch)
    };
    assert!(order("5") == order("5") && order("5") != order("6"));
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn resume_measures_no_trial_again_also_with_a_larger_budget() {
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "noise=0.05");
    let flags = |budget| ["script.lua", "-q", "--json", "r.json", "--resume", "--budget", budget];
    scratch.write("script.lua", bowl("1, 2", "", ""));
    standin.run(flags("22")).succeeds();
    let (first, before) = (json(&scratch, "r.json"), take_calls(&scratch));
    standin.run(flags("22")).succeeds();
    assert_eq!(take_calls(&scratch), [""; 0]);

    standin.run(flags("40")).succeeds();
    let second = json(&scratch, "r.json");
    assert!(trials(&first).iter().all(|trial| trials(&second).contains(trial)));
    assert_eq!(trials(&second).len(), 80);
    let again: HashSet<_> =
        take_calls(&scratch).into_iter().filter(|it| before.contains(it)).collect();
    assert!(again.len() <= 16, "more than the finalists ran again: {again:?}");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn ctrl_c_gives_the_best_so_far() {
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "");
    scratch.write("script.lua", bowl("1", "", "count = (count or 0) + 1 while count == 30 do end"));
    let mut command = standin.command(["script.lua", "--budget", "1h", "--winners", "w.json"]);
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let calls =
        || std::fs::read_to_string(scratch.path("calls")).unwrap_or_default().lines().count();
    eventually("30 trials have begun", || calls() == 30);
    // SAFETY: the process is our child, and has not been reaped.
    unsafe { libc::kill(child.id() as i32, libc::SIGINT) };
    Run::from(child.wait_with_output().unwrap())
        .exits(130)
        .prints("best so far [N=1")
        .prints("29 tried");
    assert_eq!(json(&scratch, "w.json")["winners"][0]["finished"], false);
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn spread_shares_one_search_and_shards_share_its_groups() {
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "devices=2 identical=1");
    let flags = ["--budget", "60", "--spread", "--json", "r.json", "--resume", "-a", "N=1"];
    standin
        .script(&bowl("1, 2", "", ""), &flags)
        .succeeds()
        .prints("best [N=1")
        .warns("best so far");
    let results = json(&scratch, "r.json");
    assert_eq!(Vec::from_iter(trials(&results).iter().map(|it| it.1)), Vec::from_iter(1..=60));
    let on_second = states(&results).into_iter().filter(|it| it["moonwarp"]["device"] == "gpu:1");
    assert!((22..=30).contains(&on_second.count()));
    take_calls(&scratch);
    standin.run(["script.lua"].iter().chain(&flags)).succeeds();
    assert_eq!(take_calls(&scratch), [""; 0]);

    for (shard, file) in [("0/2", "a.json"), ("1/2", "b.json")] {
        standin
            .run(["script.lua", "-d", "0", "--budget", "9", "--shard", shard, "--json", file])
            .succeeds();
    }
    scratch.run(["merge", "b.json", "a.json"]).succeeds().prints("18 tried").prints("best [N=2");

    let dies = "if state:get_device() == 1 then os.exit(9) end";
    let run = standin.script(&bowl("1", "", dies), &["--budget", "60", "--spread"]);
    run.exits(1).warns("the search cannot go on, as shard 1 has ended");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn finalists_that_fail_make_way_and_winners_get_their_baseline() {
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "");
    let fails_when_raced = "seen, raced = seen or {}, raced or 0
        local key = x .. ' ' .. y .. ' ' .. z
        seen[key] = (seen[key] or 0) + 1
        if seen[key] == 2 then raced = raced + 1; assert(raced > 8, 'wrong after all') end";
    let run =
        standin.script(&bowl("1", "", fails_when_raced), &["--budget", "20", "--csv", "r.csv"]);
    run.succeeds().prints("best [N=1");
    assert_eq!(
        csv_column(&scratch, "r.csv", "Status").iter().filter(|it| *it == "failed").count(),
        8
    );

    let script =
        bowl("1", "bench.baseline('X', 1), bench.option.start { X = 21, Y = 9, Z = 2 },", "")
            + "\nfor _, row in ipairs(bench.run_all_benchmarks()) do
               if row.best then print(('trial %d, %.0f times'):format(row.trial, row.speedup)) end
             end";
    standin.script(&script, &["--budget", "5"]).succeeds().prints("trial 1, 40 times");
    standin.run(["script.lua", "--budget", "5", "--verify-only"]).succeeds().prints("5 tried");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn against_compares_the_finalists_of_both_searches() {
    let scratch = Scratch::new();
    scratch.write("old/script.lua", bowl("1", "", ""));
    let run = Standin::new(&scratch, "noise=0.002")
        .script(&bowl("1", "", "n = 2"), &["--budget", "16", "--against", "old"]);
    run.exits(3).prints("slower");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_spec_of_a_trillion_points_is_searched_and_its_winner_compiles() {
    let axes = String::from_iter((1..=12).map(|at| format!("A{at} = {{ from = 1, to = 10 }}\n")));
    let names = Vec::from_iter((1..=12).map(|at| format!("A{at}")));
    let spec = format!(
        "[[bench]]\nname = 'vast'\nfile = {:?}\ntune = {names:?}\nbudget = 12\ndefine_axes = ['A3']\nstart = {{ A1 = 4, A2 = 2 }}\n\
         where = ['A1 > A2', 'Share == 4']\n[bench.axes]\n{axes}\
         [bench.values]\nCycles = 'Share * A3 * 10000'\nShare = '8 // (A1 - A2)'\n\
         [[bench.launch]]\nkernel = 'spin'\ngrid = 1\nblock = 1\nargs = ['Cycles']\n",
        project("tests/standin/kernels.cu")
    );
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "");
    let run = |spec: &str, flags: &[&str]| {
        scratch.write("s.toml", spec);
        standin.run(["s.toml"].iter().chain(flags))
    };
    run(&spec, &["--winners", "best.h", "--json", "r.json"])
        .succeeds()
        .prints("1.0e12 configurations");
    assert!(trials(&json(&scratch, "r.json"))[0].0.contains("A1=4 A2=2"));
    let larger = spec.replace("budget = 12", "budget = 14");
    run(&larger, &["--winners", "best.h", "--json", "r.json", "--resume"])
        .succeeds()
        .warns("from the journal: 1");
    scratch.write(
        "use.cpp",
        "#include \"best.h\"\nstatic_assert(VAST_A1 - VAST_A2 == 2 && VAST_A3 == A3, \"\"); int A1;",
    );
    Run::of(Command::new("c++").arg("-fsyntax-only").arg(scratch.path("use.cpp"))).succeeds();
    scratch.run(["check", "s.toml"]).succeeds();

    scratch.write("mine.h", "// mine\n");
    run(&spec, &["--winners", "mine.h"]).exits(2).warns("looks like an input");
    run(&spec, &["--budget", "none"]).exits(2).warns("search them under a budget");
    run(&spec.replace("A1 = 4", "A1 = 40"), &[]).exits(2).warns("s.toml:7").warns("value of A1");
    run(&spec.replace("8 // (A1 - A2)", "Cycles"), &[]).exits(2).warns("Share -> Cycles -> Share");
}

#[test]
fn a_time_ends_a_search_and_a_long_tuning_suggests_a_budget() {
    let script = r#"
        local values = {}
        for value = 1, 100 do values[value] = value end
        bench.register(bench.option.is_cpu_only(), bench.axis.int64("X", values), bench.axis.int64("Y", values),
          bench.tune("X", "Y"), function(state)
            local start = os.clock()
            repeat until os.clock() - start > 0.02
            if state.axes.X == 80 and arg[1] then os.exit(0) end
            state:exec(function() end)
          end)
    "#;
    let scratch = Scratch::new();
    scratch
        .script(script, &["--budget", "200ms", "--target-samples", "10", "--csv", "r.csv"])
        .succeeds();
    assert!((1..=16).contains(&csv_column(&scratch, "r.csv", "Trial").len()));
    let run = scratch.script(script, &["--", "stop"]);
    run.warns("all 10000 configurations will take about").warns("--budget 100");
}

#[test]
fn winners_never_replace_results_or_a_header_with_nothing() {
    let script = r#"bench.register("b", bench.option.is_cpu_only(), bench.tune("X", "Y"),
        bench.axis.zip(bench.axis.string("X", { "1.0f/3", "1.0f/3" }), bench.axis.int64("Y", { 1, 2 })),
        bench.option.start { X = "1.0f/3", Y = 2 }, bench.option.budget(1),
        function(state) assert(not arg[1]) state:exec(function() end) end)"#;
    let scratch = Scratch::new();
    scratch
        .script(script, &["--target-samples", "10", "--winners", "w.h", "--json", "r.json"])
        .succeeds();
    let header = scratch.read("w.h");
    assert!(
        header.contains("#define B_X 1.0f/3\n") && header.contains("#define B_Y 2\n"),
        "{header}"
    );
    scratch.script(script, &["--winners", "w.h", "--", "fail"]).exits(1).warns("left as it is");
    assert_eq!(scratch.read("w.h"), header);
    scratch.write("other.json", scratch.read("r.json"));
    scratch.run(["report", "--winners", "other.json", "r.json"]).exits(2).warns("holds results");
}
