//! Sweeps of jobs: their axes, metrics, outputs, journal and GPUs.

use nix::sys::signal::Signal;

use crate::support::background::{Background, launch};
use crate::support::outputs::{csv_column, json};
use crate::support::standin::Standin;
use crate::support::{Run, Scratch};

/// Each run notes its start. One hangs while a file has its name, and exits with 0 when told to stop.
const PLAN: &str = r#"
[[job]]
name = "prepare"
command = "sh run.sh prepare"

[[job]]
name = "train"
after = "prepare"
command = "sh run.sh train{{ n }}"
axes.n = [1, 2, 3]
metrics.loss = 'loss=(\S+)'
minimize = "loss"
log_dir = "logs"

[[job]]
name = "test"
after_each = "train"
command = "sh run.sh test{{ n }}"
"#;

const RUN: &str = "trap 'exit 0' TERM USR1; echo $1 >>starts; echo \"loss=$((5 - ${MOONWARP_AXIS_n:-0})), done\"
    [ -e $1.fails ] && exit 4; [ -e $1.hangs ] || exit 0; echo hanging; while :; do sleep 0.02; done";

fn plan() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("plan.toml", PLAN);
    scratch.write("run.sh", RUN);
    scratch
}

fn take_starts(scratch: &Scratch) -> String {
    let starts = std::fs::read_to_string(scratch.path("starts")).unwrap_or_default();
    scratch.write("starts", "");
    Vec::from_iter(starts.lines()).join(" ")
}

fn remove(scratch: &Scratch, name: &str) {
    std::fs::remove_file(scratch.path(name)).unwrap();
}

#[test]
fn every_output_has_the_runs_and_a_follower_goes_with_each() {
    let scratch = plan();
    scratch.write("train2.fails", "");
    let flags = "plan.toml --json r.json --csv r.csv --md r.md --html r.html --title <b>";
    scratch.run(flags.split(' ')).exits(4).warns("Runs: 5 ok, 1 failed, 1 skipped").warns("best");
    assert_eq!(take_starts(&scratch), "prepare train1 test1 train2 train3 test3");
    assert_eq!(csv_column(&scratch, "r.csv", "loss")[..4], ["", "4", "3", "2"]);
    assert_eq!(csv_column(&scratch, "r.csv", "n"), ["", "1", "2", "3", "1", "2", "3"]);
    let best = &json(&scratch, "r.json")["runs"][3];
    assert!(best["best"] == true && best["axes"]["n"] == 3 && best["metrics"]["loss"] == 2.0);
    assert!(scratch.read("r.md").contains("exited with code 4"));
    assert!(scratch.read("r.html").contains("<h1>&lt;b&gt;</h1>"));
    assert_eq!(scratch.run(["report", "r.json", "--csv"]).succeeds().stdout, scratch.read("r.csv"));
}

#[test]
fn resume_starts_only_what_has_not_succeeded() {
    for signal in [Signal::SIGTERM, Signal::SIGKILL, Signal::SIGUSR1] {
        let (scratch, flags) = (plan(), ["plan.toml", "--csv", "r.csv", "--resume"]);
        scratch.write("train2.hangs", "");
        let host = Background::start(&scratch, &mut scratch.command(flags));
        host.shows("hanging").signal(signal);
        host.finish();
        if signal == Signal::SIGTERM {
            assert_eq!(
                csv_column(&scratch, "r.csv", "Status")[..4],
                ["ok", "ok", "stopped", "planned"]
            );
        }
        remove(&scratch, "train2.hangs");
        take_starts(&scratch);
        scratch.run(flags).succeeds();
        let rest = if signal == Signal::SIGUSR1 { "" } else { " train3 test3" };
        assert_eq!(take_starts(&scratch), format!("train2 test2{rest}"));
        assert_eq!(csv_column(&scratch, "r.csv", "loss")[..4], ["", "4", "3", "2"]);
        assert!(!scratch.path("logs/train.2").exists());

        scratch.write("plan.toml", PLAN.replace("run.sh prepare", "run.sh anew"));
        scratch.run(flags.iter().chain(&["-a", "n=1"])).succeeds();
        assert_eq!(take_starts(&scratch), "anew train1 test1");
    }
}

#[test]
fn resume_starts_again_what_an_edited_file_bears_on() {
    let scratch = Scratch::new();
    let plan = r#"
        [[job]]
        name = "train"
        command = "python3 -B -m app.train --config=c{{ n }}.json --out out{{ n }}.json"
        axes.n = [1, 2]
        [[job]]
        after_each = "train"
        command = "sh test.sh {{ n }}"
        [[job]]
        after = "train"
        command = ["sh", "-c", "echo summary >>starts; test ! -e summary.fails"]"#;
    let train = "import os, sys\nfrom . import (\n    layers,\n)\n# See plot.py.
print('train' + os.environ['MOONWARP_AXIS_n'], file=open('starts', 'a'))
print(os.getpid(), file=open(sys.argv[-1], 'w'))";
    scratch.write("plan.toml", plan);
    scratch.write("app/train.py", train);
    scratch.write("app/layers.py", "if True: import ops.fused as fused");
    scratch.write("test.sh", "sh $(dirname $0)/inner.sh; echo test$1 >>starts");
    for name in ["ops/fused.py", "plot.py", "inner.sh", "c1.json", "c2.json", "out1.json", "starts"]
    {
        scratch.write(name, "");
    }
    let resume = || scratch.run(["plan.toml", "--json", "r.json", "--resume"]);
    let starts_after = |name: &str, text: &str| {
        scratch.write(name, text);
        resume().succeeds();
        let starts = take_starts(&scratch);
        resume().succeeds();
        assert_eq!(take_starts(&scratch), "", "after {name}");
        starts
    };
    let all = "train1 test1 train2 test2 summary";
    assert_eq!(starts_after("plot.py", "1"), all);
    assert_eq!(starts_after("plot.py", "2"), "");
    assert_eq!(starts_after("out1.json", "edited"), "");
    assert_eq!(starts_after("app/train.py", train), "");
    assert_eq!(starts_after("inner.sh", ":"), "test1 test2");
    assert_eq!(starts_after("c2.json", "{}"), "train2 test2 summary");
    assert_eq!(starts_after("ops/fused.py", "x = 1"), all);

    // What came after a run that was replaced stays stale, though its own files are the same.
    scratch.write("c1.json", "{}");
    scratch.write("summary.fails", "");
    resume().exits(1).warns("as a file such as c1.json has changed");
    take_starts(&scratch);
    remove(&scratch, "summary.fails");
    assert_eq!(starts_after("plot.py", "3"), "summary");
}

#[test]
fn an_edit_is_seen_however_the_script_reaches_the_file() {
    let python = "python3 -B s/t.py";
    for (command, script, edited) in [
        (python, "from p import (a,  # (first)\n b)", "s/p/b.py"),
        (python, "from p import a, \\\n b", "s/p/b.py"),
        (python, "import sys; sys.path.insert(0, sys.path[0] + '/p'); import b", "s/p/b.py"),
        (python, "import importlib; importlib.import_module('p.b')", "s/p/b.py"),
        (python, "import importlib; importlib.import_module('p.' + 'b')", "s/p/b.py"),
        (python, "open('c.json')", "c.json"),
        ("cd s && python3 -B t.py", "import p.b", "s/p/b.py"),
        ("python3 -B s/t.py c.yaml", "", "s/p/a.py"),
        ("python3 -B s/t.py absent.yaml", "", "absent.yaml"),
    ] {
        let scratch = Scratch::new();
        ["s/p/a.py", "s/p/b.py", "c.json"].iter().for_each(|name| drop(scratch.write(name, "")));
        scratch.write("c.yaml", "_target_: s.p.a.Net");
        scratch.write("s/t.py", format!("{script}\nprint('ran')"));
        let has_run = || {
            let run = Run::of(&mut launch(&scratch, "--json r.json --resume", command));
            run.succeeds().stdout.contains("ran")
        };
        assert!(has_run() && !has_run(), "{script}");
        scratch.write(edited, "x = 1");
        assert!(has_run(), "{command}: {script}");
    }
}

#[test]
fn a_link_that_moves_counts_and_settings_that_the_runs_write_do_not() {
    let scratch = Scratch::new();
    scratch.write("run.sh", "echo $2 >hparams.yaml; echo $2 >>starts; ! grep -q fail ${1#*=}");
    let starts_with = |text: &str| {
        _ = std::fs::remove_file(scratch.path("lr=1.yaml"));
        std::os::unix::fs::symlink(scratch.write(text, text), scratch.path("lr=1.yaml")).unwrap();
        scratch
            .run("launch -a n=[1:3] --csv r.csv --resume sh run.sh -c=lr=1.yaml {{n}}".split(' '));
        take_starts(&scratch)
    };
    // The last is as the third, but the failed runs between may have replaced what those made.
    let starts = ["a", "a", "b", "fail", "b"].map(starts_with);
    assert_eq!(starts, ["1 2 3", "", "1 2 3", "1 2 3", "1 2 3"]);
}

#[test]
fn a_servers_clients_start_again_with_its_build_or_its_data() {
    let scratch = plan();
    let plan = r#"
        [[job]]
        name = "build"
        command = "sh build.sh"
        [[job]]
        name = "serve"
        after = "build"
        command = ["sh", "-c", "cat model.bin; echo up; exec sleep 300"]
        ready.log = "up"
        [[job]]
        after = "serve"
        command = "sh run.sh client""#;
    scratch.write("plan.toml", plan);
    scratch.write("model.bin", "");
    for (name, starts) in [
        ("build.sh", "client"),
        ("other", ""),
        ("model.bin", "client"),
        ("build.sh", "client"),
        ("other", ""),
    ] {
        scratch
            .write(name, std::fs::read_to_string(scratch.path(name)).unwrap_or_default() + ":\n");
        scratch.run(["plan.toml", "--csv", "r.csv", "--resume"]).succeeds();
        assert_eq!(take_starts(&scratch), starts, "after {name}");
    }
}

#[test]
fn a_long_chain_of_followers_is_refused() {
    let script = "local jobs = {}
        for i = 1, 10000 do jobs[i] = { command = { 'true' }, after_each = i > 1 and 'job' .. i - 1 or nil } end
        proc.launch(jobs)";
    Scratch::new().script(script, &[]).exits(2).warns("job 'job102': it ends a chain of over 100");
}

#[test]
fn a_script_that_is_edited_while_it_runs_starts_again() {
    let scratch = Scratch::new();
    scratch
        .write("run.sh", "echo run >>starts; [ -e edited ] || { : >edited; echo : >>run.sh; }\n");
    for starts in ["run", "run", ""] {
        scratch.run("launch --json r.json --resume sh run.sh".split(' ')).succeeds();
        assert_eq!(take_starts(&scratch), starts);
    }
}

#[test]
fn resume_repeats_what_came_after_an_allowed_failure_or_was_read_by_other_rules() {
    let scratch = plan();
    let plan = r#"
        [[job]]
        name = "train"
        command = "sh run.sh train{{ n }}"
        axes.n = [1, 2]
        allow_failure = true
        timer.global_bs = 256
        [[job]]
        after = "train"
        command = "sh run.sh summary""#;
    let starts = |plan: &str| {
        scratch.write("plan.toml", plan);
        scratch.run(["plan.toml", "--json", "r.json", "--resume"]).succeeds();
        take_starts(&scratch)
    };
    scratch.write("train2.fails", "");
    assert_eq!(starts(plan), "train1 train2 summary");
    scratch.run(["merge", "r.json"]).succeeds();
    remove(&scratch, "train2.fails");
    assert_eq!(starts(plan), "train2 summary");
    assert_eq!(starts(&plan.replace("256", "512")), "train1 train2 summary");
}

#[test]
fn shards_of_runs_merge_with_their_best_unless_they_are_of_two_sweeps() {
    let scratch = plan();
    let shard =
        |flags: &str| scratch.run(format!("plan.toml --shard {flags}").split(' ')).succeeds();
    shard("0/2 --json 0.json");
    shard("1/2 --json 1.json");
    scratch.run("merge 1.json 0.json --csv r.csv".split(' ')).succeeds();
    let columns = ["Best", "n"].map(|name| csv_column(&scratch, "r.csv", name));
    let best = columns[0].iter().zip(&columns[1]).filter(|(best, _)| !best.is_empty());
    assert_eq!(Vec::from_iter(best.map(|(_, n)| n)), ["3"]);

    let merge = |other| scratch.run(["merge", "0.json", other]).exits(2);
    merge("0.json").warns("0.json repeats shard 0/2");
    shard("1/2 --json 1.json -a n=[1,3,2]");
    merge("1.json").warns("not shards of one");
    scratch.write("run.sh", RUN.replace("5 -", "6 -"));
    shard("1/2 --json 1.json");
    merge("1.json").warns("different versions of run.sh");
    shard("0/2 --json 0.json --resume");
    scratch.run(["merge", "0.json", "1.json"]).succeeds();
}

#[test]
fn winners_never_replace_runs_and_nothing_never_replaces_winners() {
    let scratch = plan();
    scratch.run("plan.toml --json runs.json --csv runs.csv".split(' ')).succeeds();
    let script = "bench.register(bench.option.is_cpu_only(), function(state) state:exec(function() end) end)";
    scratch.script(script, &["--json", "r.json", "--run-once"]).succeeds();
    for taken in ["runs.json", "runs.csv"] {
        scratch.run(["report", "r.json", "--winners", taken]).exits(2).warns("holds results");
    }
    let header = "// Written by moonwarp --winners\n#define BLOCK 64\n";
    scratch.write("best.h", header);
    for untuned in ["r.json", "runs.json"] {
        scratch.run(["report", untuned, "--winners", "best.h"]).succeeds().warns("left as it is");
        assert_eq!(scratch.read("best.h"), header);
    }
}

#[test]
fn flags_choose_runs_or_are_refused() {
    let scratch = plan();
    let starts = |flags: &str| {
        scratch.run(["plan.toml"].into_iter().chain(flags.split(' '))).succeeds();
        take_starts(&scratch)
    };
    assert_eq!(starts("-b prep*"), "prepare");
    assert_eq!(starts("-b train -a n=[7,8]"), "prepare train7 test7 train8 test8");
    assert_eq!(starts("--shard 0/2 --json 0.json"), "prepare train1 test1 train3 test3");
    assert_eq!(starts("--shard 1/2 --json 1.json"), "prepare train2 test2");
    scratch.run(["merge", "1.json", "0.json"]).succeeds().prints("Runs: 8 ok");
    scratch.run(["merge", "1.json"]).exits(2).warns("each shard once");
    for flags in ["-b trian", "-a m=1", "--rounds 3", "--spread", "--verify-only", "--winners w.h"]
    {
        scratch.run(["plan.toml"].into_iter().chain(flags.split(' '))).exits(2);
    }
    assert_eq!(take_starts(&scratch), "");
}

#[test]
fn two_sweeps_logs_never_mix() {
    let scratch = Scratch::new();
    for word in ["first", "second"] {
        Run::of(&mut launch(&scratch, "--log-dir l", &format!("echo {word}"))).succeeds();
    }
    assert_eq!(
        ["sh", "sh.2"].map(|it| scratch.read(&format!("l/{it}/attempt0/rank0.out"))),
        ["first\n", "second\n"]
    );
}

#[test]
fn runs_go_beside_the_results_of_a_scripts_benchmarks_and_builds_are_repeated() {
    let scratch = plan();
    let script = r#"
        proc.launch { { command = { "sh", "run.sh", "build" } },
          { name = "sweep", axes = { amp = { true, false }, n = { 1, 2 }, m = { 3, 4 } }, zip = { "n", "m" },
            where = function(axes) return axes.amp or axes.n == 1 end,
            workers = function(axes) return axes.n end,
            command = function(it) return it.rank > 0 and { "true" } or { "sh", "run.sh", tostring(it.amp) .. it.m .. it.world_size } end } }
        bench.register(bench.option.is_cpu_only(), function(state) state:exec(function() end) end)"#;
    let flags = ["--json", "r.json", "--resume", "--target-samples", "10"];
    scratch.script(script, &flags).succeeds();
    assert_eq!(take_starts(&scratch), "build true31 false31 true42");
    assert_eq!(json(&scratch, "r.runs.json")["runs"][2]["axes"]["amp"], false);
    assert!(json(&scratch, "r.json")["benchmarks"].is_array());
    scratch.script(script, &flags).succeeds();
    assert_eq!(take_starts(&scratch), "build");
}

#[test]
fn a_report_gives_metrics_and_drives_the_timer() {
    let scratch = Scratch::new();
    let script = r#"say() { echo "$1" >>$MOONWARP_REPORT; }
        [ $RANK = 1 ] && { say '{"timer": "pause", "other": 7}'; exit; }
        say 'not json'; say '{"timer": "resume"}'; say '{"step": 10, "loss": NaN}'; sleep 0.5
        say '{"timer": "pause"}'; sleep 1; say '{"timer": "resume"}'; sleep 0.5; say '{"step": 30}'
        sleep 0.2; printf '{"acc": 1}\n{"acc": 0.5}' >>$MOONWARP_REPORT"#;
    let flags = "-n 2 --timer global_bs=4,example_type=token,warmup=1 --json r.json";
    let run = Run::of(&mut launch(&scratch, flags, script)).succeeds();
    run.warns("line 1 of rank 0's MOONWARP_REPORT, `not json`").warns("not paused");
    let metrics = &json(&scratch, "r.json")["runs"][0]["metrics"];
    let number = |name: &str| metrics[name].as_f64().unwrap();
    assert!(metrics["loss"].is_null() && metrics.get("loss").is_some());
    assert_eq!(["other", "acc", "examples_seen"].map(number), [7.0, 0.5, 120.0]);
    assert!(number("paused_time") > 0.0, "{metrics}");
    assert!((number("token/sec") * number("train_time") - 80.0).abs() < 1e-6, "{metrics}");
}

#[test]
fn a_budget_searches_the_axes_and_resumes_with_a_larger_one() {
    let scratch = Scratch::new();
    let spec = r#"[[job]]
        command = ["sh", "-c", "echo {{ x }},{{ y }} >>starts; echo score={{ 0 - (x - 21)^2 - (y - 9)^2 }}; test {{ y }} != 30"]
        axes = { x = { from = 1, to = 30 }, y = { from = 1, to = 30 }, z = { from = 1, to = 1 } }
        where = "x > y / 2"
        metrics = { score = 'score=(\S+)' }
        maximize = "score"
        budget = 20"#;
    scratch.write("s.toml", spec);
    scratch.run(["s.toml", "--json", "r.json"]).succeeds();
    assert_eq!(take_starts(&scratch).split(' ').count(), 20);
    let failed = json(&scratch, "r.json")["runs"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["code"] != 0)
        .count();
    scratch.run(["s.toml", "--json", "r.json", "--resume", "--budget", "60"]).succeeds();
    assert_eq!(take_starts(&scratch).split(' ').count(), 40 + failed);
    let runs = json(&scratch, "r.json")["runs"].take();
    let best = runs.as_array().unwrap().iter().find(|run| run["best"] == true).unwrap();
    assert_eq!(best["metrics"]["score"], 0.0);
    scratch.write("s.toml", spec.replace("echo score", "echo other"));
    scratch.run(["s.toml"]).exits(1).warns("no run gave a value for 'score'");
}

#[test]
fn launch_puts_axes_into_its_words() {
    let flags = "-a v=3.10,x -a n=1,2 --zip v,n -n {{n}} --where n<3";
    let run =
        Run::of(&mut launch(&Scratch::new(), flags, "echo {{ v }} {{ n * 10 + rank }} '{{.Id}}'"));
    run.succeeds().prints("] 3.10 10 {{.Id}}").prints("] x 21 ").warns("is left as it is");
}

#[test]
fn claims_hold_across_launches_and_runs_may_share_a_gpu() {
    let scratch = Scratch::new();
    let start = |flags| {
        let script = "echo on $CUDA_VISIBLE_DEVICES; until [ -e done ]; do sleep 0.02; done";
        Background::start(
            &scratch,
            launch(&scratch, flags, script).env("CUDA_VISIBLE_DEVICES", "a,b"),
        )
    };
    let whole = start("--gpus 1");
    whole.shows("on a");
    let halves = start("--gpus 0.5 --axis n=1,2");
    halves.shows("n=1:0] on b").shows("n=2:0] on b");
    let waiting = start("--gpus 1");
    waiting.shows("waiting for GPUs");
    whole.signal(Signal::SIGKILL);
    waiting.shows("on a");
    scratch.write("done", "");
    halves.finish().succeeds();
    waiting.finish().succeeds();

    let nested = format!("{} launch --gpus 1 true", env!("CARGO_BIN_EXE_moonwarp"));
    Run::of(launch(&scratch, "-n gpu", &nested).env("CUDA_VISIBLE_DEVICES", "a")).succeeds();
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn the_device_flag_chooses_gpus_and_busy_ones_are_taken_last() {
    let scratch = Scratch::new();
    let seen = |settings, flags: &str| {
        let args = ["launch"]
            .into_iter()
            .chain(flags.split(' '))
            .chain(["printenv", "CUDA_VISIBLE_DEVICES"]);
        Run::of(Standin::new(&scratch, settings).command(args).env_remove("CUDA_VISIBLE_DEVICES"))
            .succeeds()
            .stdout
    };
    assert_eq!(seen("devices=4", "-d 2,3 --gpus 1"), "[0] 2\n");
    assert_eq!(seen("devices=4", "-d 1,3"), "[0] 1,3\n");
    assert_eq!(seen("devices=4", "-d [1:2]"), "[0] 1,2\n");
    assert_eq!(seen("devices=3 other_process@0=1", "--gpus 2"), "[0] 1,2\n");

    // Also for a plan that a benchmark launches.
    let script = "bench.register(bench.option.is_cpu_only(), function(state)
        proc.launch { { command = { 'printenv', 'CUDA_VISIBLE_DEVICES' }, gpus = 1 } }
        state:exec(function() end) end)";
    scratch.write("s.lua", script);
    let mut command =
        Standin::new(&scratch, "devices=4").command(["s.lua", "-d", "2", "--run-once"]);
    Run::of(command.env_remove("CUDA_VISIBLE_DEVICES")).succeeds().prints("[0] 2\n");
}

#[test]
fn what_came_after_a_run_that_starts_again_starts_again() {
    let (scratch, flags) = (plan(), ["plan.toml", "--csv", "r.csv", "--resume", "-a", "n=1"]);
    let spec = format!("{PLAN}[[job]]\nafter = 'test'\ncommand = 'sh run.sh sum'");
    scratch.write("plan.toml", &spec);
    scratch.write("train1.hangs", "");
    let host = Background::start(&scratch, &mut scratch.command(flags));
    host.shows("hanging").signal(Signal::SIGUSR1);
    host.finish().succeeds();
    remove(&scratch, "train1.hangs");
    assert_eq!(take_starts(&scratch), "prepare train1 test1 sum");
    for (spec, starts) in [
        (&spec, "train1 test1 sum"),
        (&spec, ""),
        (&spec.replace("sh train", "sh new"), "new1 test1 sum"),
    ] {
        scratch.write("plan.toml", spec);
        scratch.run(flags).succeeds();
        assert_eq!(take_starts(&scratch), starts);
    }
}

#[test]
fn two_launches_servers_leave_room_for_their_clients() {
    let scratch = Scratch::new();
    let spec = "[[job]]\nname = 's'\ngpus = 0.25\naxes.n = [1, 2]\nready.log = 'up'\n\
                command = ['sh', '-c', 'sleep 0.3; echo up; sleep 300']\n\
                [[job]]\nafter = 's'\ngpus = 1\ncommand = 'true'";
    scratch.write("s.toml", spec);
    let start = |_| {
        Background::start(&scratch, scratch.command(["s.toml"]).env("CUDA_VISIBLE_DEVICES", "a,b"))
    };
    [0, 1].map(start).into_iter().for_each(|launch| _ = launch.finish().succeeds());
}
