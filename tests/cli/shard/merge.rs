//! `--shard` and `moonwarp merge`.

use serde_json::Value;

use crate::support::outputs::json;
use crate::support::standin::Standin;
use crate::support::{Run, Scratch, project};

const TWO_BENCHMARKS: &str = r#"
    local kernel = gpu.kernel { file = "kernels.cu", name = "spin" }
    local function spin(state)
        local time = state.axes.N * state.axes.Block * 1000
        state:add_element_count(state.axes.N, "Elements")
        if state.axes.N == 3 and state.axes.Block == 4 then return state:skip("odd") end
        state:exec(function() kernel:launch({ grid = 1, block = 1 }, time) end)
    end
    local function axes() return bench.axis.int64("Block", { 1, 2, 4 }), bench.axis.int64("N", { 1, 2, 3, 4, 5 }) end
    bench.register("against", bench.baseline("Block", 2), spin, axes())
    bench.register("tuned", bench.tune("Block"), spin, axes())
    bench.register("plain", spin, axes())"#;

const CPU_ONLY: &str = r#"
    bench.register("idle", bench.option.is_cpu_only(true), bench.option.run_once(true),
        bench.axis.int64("N", { 1, 2, 3 }), function(state)
            assert(not (state.axes.N == 2 and os.getenv("BREAK")), "broken")
            state:exec(function() end)
        end)"#;

/// Without what differs between two runs on the stand-in: where and when, and wall times.
fn steady(mut json: Value) -> Value {
    json["meta"]["argv"].take();
    json["meta"]["moonwarp"]["date"].take();
    for benchmark in json["benchmarks"].as_array_mut().unwrap() {
        for state in benchmark["states"].as_array_mut().unwrap() {
            state["moonwarp"].as_object_mut().unwrap().shift_remove("host");
            for summary in state["summaries"].as_array_mut().unwrap() {
                let tag = summary["tag"].as_str().unwrap();
                if tag.contains("/cpu/") || tag.contains("walltime") {
                    summary["data"].take();
                }
            }
        }
    }
    json
}

/// The lines, each without its numbers and padding.
fn form(text: &str) -> Vec<String> {
    let figure = regex::Regex::new(r"[\d.]+(e-?\d+)?( [num]?s)?|[ -]").unwrap();
    text.lines().map(|line| figure.replace_all(line, "").into()).collect()
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn merged_shards_give_an_unsharded_runs_outputs() {
    let scratch = Scratch::new();
    scratch.write("kernels.cu", std::fs::read(project("tests/standin/kernels.cu")).unwrap());
    let standin = Standin::new(&scratch, "devices=2");
    let run = |flags: &str| {
        let flags =
            format!("--stopping-criterion sample-count --target-samples 12 --no-batch {flags}");
        standin.script(TWO_BENCHMARKS, &Vec::from_iter(flags.split(' '))).succeeds()
    };
    let whole = run("--jsonbin whole/R.json --csv whole/R.csv --md whole/R.md --html whole/R.html");
    (0..3).for_each(|index| drop(run(&format!("--shard {index}/3 --jsonbin shards/{index}.json"))));
    for index in 0..3 {
        std::fs::rename(
            scratch.path(&format!("shards/{index}.json")),
            scratch.path(&format!("{index}.json")),
        )
        .unwrap();
    }
    std::fs::remove_dir_all(scratch.path("shards")).unwrap();

    // With no driver, as on a login node.
    let merged = scratch.run(
        "merge 2.json 0.json 1.json --jsonbin R.json --csv R.csv --md R.md --html R.html"
            .split(' '),
    );
    assert_eq!(form(&merged.succeeds().stdout), form(&whole.stdout));
    assert_eq!(steady(json(&scratch, "R.json")), steady(json(&scratch, "whole/R.json")));
    for name in ["R.csv", "R.md"] {
        assert_eq!(form(&scratch.read(name)), form(&scratch.read(&format!("whole/{name}"))));
    }
    let plots = |name| {
        let page = scratch.read(name);
        ["<svg", "<table", "<tr", "<path", "<circle"].map(|tag| page.matches(tag).count())
    };
    assert!(plots("R.html") == plots("whole/R.html") && plots("R.html")[0] > 0);
    let samples = |name| std::fs::read(scratch.path(name)).unwrap();
    assert_eq!(samples("R.json-bin/40.bin"), samples("whole/R.json-bin/40.bin"));
}

fn shard(scratch: &Scratch, shard: &str, file: &str, flags: &[&str]) {
    scratch.script(CPU_ONLY, &[&["--shard", shard, "--json", file], flags].concat()).succeeds();
}

fn refused(scratch: &Scratch, files: &str) -> Run {
    let run = scratch.run(["merge", "-o", "R.json"].into_iter().chain(files.split(' '))).exits(2);
    assert!(!scratch.path("R.json").exists());
    run
}

#[test]
fn more_shards_than_states_merge_too() {
    let scratch = Scratch::new();
    (0..5).for_each(|index| shard(&scratch, &format!("{index}/5"), &format!("{index}.json"), &[]));
    scratch.run("merge 0.json 1.json 2.json 3.json 4.json -o R.json".split(' ')).succeeds();
    let states = &json(&scratch, "R.json")["benchmarks"][0]["states"];
    let names = states.as_array().unwrap().iter().map(|state| state["name"].as_str().unwrap());
    assert_eq!(Vec::from_iter(names), ["N=1", "N=2", "N=3"]);
}

#[test]
fn merge_names_what_is_missing_or_doubled() {
    let scratch = Scratch::new();
    shard(&scratch, "1/3", "a.json", &[]);
    shard(&scratch, "1/3", "b.json", &[]);
    refused(&scratch, "a.json b.json")
        .warns("missing: shard 0/3, 2/3; doubled: shard 1/3 (a.json, b.json)");
}

#[test]
fn merge_refuses_shards_of_different_sweeps() {
    let scratch = Scratch::new();
    shard(&scratch, "0/2", "a.json", &[]);
    let others: [(&str, &[&str], &str); 4] = [
        ("1/3", &[], "they are shards 0/2 and 1/3"),
        ("1/2", &["--", "argument"], "different sources"),
        ("1/2", &["-a", "N=[4,5,6]"], "different axes"),
        ("1/2", &["--rounds", "2"], "different options"),
    ];
    for (which, flags, why) in others {
        shard(&scratch, which, "b.json", flags);
        refused(&scratch, "a.json b.json")
            .warns("a.json and b.json are not shards of one sweep")
            .warns(why);
    }
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn merge_refuses_other_device_models_and_edited_kernels() {
    let scratch = Scratch::new();
    let script = r#"bench.register(bench.axis.int64("N", { 1, 2 }), function(state)
        local kernel = gpu.kernel { file = "k.cu" }
        state:exec(function() kernel:launch { grid = 1, block = 1 } end)
    end)"#;
    let shard = |settings, shard, file| {
        Standin::new(&scratch, settings)
            .script(script, &["--run-once", "--shard", shard, "--json", file])
            .succeeds()
    };
    scratch.write("k.cu", "__global__ void k() {}");
    shard("", "0/2", "a.json");
    shard("suffix=B", "1/2", "b.json");
    refused(&scratch, "a.json b.json").warns("different device models: Stand-in GPU A");
    scratch.write("k.cu", "__global__ void k() { __syncthreads(); }");
    shard("", "1/2", "b.json");
    refused(&scratch, "a.json b.json").warns("k.cu differs");
}

#[test]
fn merge_compares_headers_wherever_the_shards_ran() {
    let scratch = Scratch::new();
    let shard = |kernel: &str, index: usize, value: u32| {
        let script = format!(
            r#"local kernel = gpu.kernel {{ {kernel}, include = {{ "include" }} }}
            bench.register(bench.axis.int64("N", {{ 1, 2 }}), function(state)
                state:exec(function() kernel:launch {{ grid = 1, block = 1 }} end)
            end)"#
        );
        let write = |name, text: &str| scratch.write(&format!("checkout{index}/{name}"), text);
        write("k.cu", "#include \"outer.cuh\"");
        write("outer.cuh", "#include <inner.h>\n__global__ void k() {}");
        write("include/inner.h", &format!("#define TILE {value}"));
        write("script.lua", &script);
        let flags =
            format!("checkout{index}/script.lua --run-once --shard {index}/2 --json {index}.json");
        scratch.run(flags.split(' ')).succeeds();
    };
    for kernel in ["file = 'k.cu'", "source = '#include \"outer.cuh\"'"] {
        shard(kernel, 0, 16);
        shard(kernel, 1, 16);
        scratch.run(["merge", "0.json", "1.json"]).succeeds();
        shard(kernel, 1, 32);
        refused(&scratch, "0.json 1.json").warns("include/inner.h differs");
    }
}

#[test]
fn merge_takes_a_header_that_the_script_writes_for_each_state() {
    let scratch = Scratch::new();
    scratch.write("k.cu", "#include \"tile.h\"\n__global__ void k() {}");
    scratch.write("1.h", "#define TILE 1");
    scratch.write("2.h", "#define TILE 2");
    let script = r#"bench.register(bench.axis.int64("N", { 1, 2 }), function(state)
        timer.sleep(0.02) -- A file's time is only as fine as the system's tick.
        assert(os.execute(("%s %d.h tile.h"):format(arg[1], state.axes.N)))
        local kernel = gpu.kernel { file = "k.cu" }
        state:exec(function() kernel:launch { grid = 1, block = 1 } end)
    end)"#;
    for how in ["cp -p", "ln -sf"] {
        for index in 0..2 {
            let (shard, json) = (format!("{index}/2"), format!("{index}.json"));
            let flags = ["--run-once", "--shard", &shard, "--json", &json, "--", how];
            scratch.script(script, &flags).succeeds();
        }
        scratch.run(["merge", "0.json", "1.json"]).succeeds().prints("CPU Time");
    }
}

#[test]
fn merge_refuses_shards_that_kept_different_states_though_as_many() {
    let scratch = Scratch::new();
    let filter = "bench.where(function(axes) return axes.N ~= tonumber(os.getenv('OMIT')) end),";
    scratch.write("script.lua", CPU_ONLY.replace("\"idle\",", filter));
    for (index, omitted) in [(0, "2"), (1, "1")] {
        let flags = format!("script.lua --shard {index}/2 --json {index}.json");
        Run::of(scratch.command(flags.split(' ')).env("OMIT", omitted)).succeeds();
    }
    refused(&scratch, "0.json 1.json").warns("its 'where' must answer alike in every shard");
}

#[test]
fn merge_refuses_files_that_are_not_shards() {
    let scratch = Scratch::new();
    scratch.script(CPU_ONLY, &["--json", "whole.json"]).succeeds();
    refused(&scratch, "whole.json").warns("whole.json is not a shard;");
    refused(&scratch, "absent.json").warns("cannot read absent.json");
    shard(&scratch, "0/1", "a.json", &[]);
    scratch.write("cut.json", &scratch.read("a.json")[..500]);
    refused(&scratch, "cut.json").warns("cut.json is not a shard's JSON");
    scratch.run(["merge", "a.json", "-o", "./a.json"]).exits(2).warns("a.json is an input too");
}

#[test]
fn a_failed_state_fails_the_merge_as_it_would_the_run() {
    let scratch = Scratch::new();
    scratch.write("script.lua", CPU_ONLY);
    let mut command = scratch.command("script.lua --shard 0/1 --json a.json".split(' '));
    Run::of(command.env("BREAK", "1")).exits(1);
    scratch.run(["merge", "a.json", "-o", "R.json"]).exits(1).prints("failed [N=2]");
    assert_eq!(json(&scratch, "R.json")["benchmarks"][0]["states"][1]["status"], "failed");
}

#[test]
fn bad_flags_are_explained() {
    let cases = [
        ("--shard 4/4", "the last of 4 is 3/4"),
        ("--shard 1", "write it as I/N"),
        ("--shard 0/0", "from 1 to"),
        ("--shards 2", "--shards needs --slurm"),
        ("--detach", "--detach needs --slurm"),
        ("--spread --shard 0/2", "cannot be used with"),
    ];
    for (flags, why) in cases {
        Scratch::new().script(CPU_ONLY, &Vec::from_iter(flags.split(' '))).exits(2).warns(why);
    }
}
