//! `--against`. Verdicts are tested on the stand-in, whose times are known.

use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::git::{commit_all, git};
use crate::support::outputs::{csv_column, json, states};
use crate::support::processes::assert_deserted;
use crate::support::standin::Standin;
use crate::support::{Run, Scratch, eventually, project};

/// No time on the `cpu` device changes by this much.
const LENIENT: [&str; 5] = ["--threshold", "1e9", "--max-time", "1ms", "--against"];

const KERNEL: &str = "#include \"value.h\"\n__global__ void put(float* z) { z[0] = VALUE; }";
const SPEC: &str = "
[[bench]]
file = 'k.cu'
axes = { N = [1, 2] }
buffers.z = { type = 'f32', count = 1, expect = 1 }
launch = { grid = 1, block = 'N', args = ['z'] }";

fn committed_spec() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("sub/k.cu", KERNEL);
    scratch.write("sub/value.h", "#define VALUE 1");
    scratch.write("sub/b.toml", SPEC);
    commit_all(&scratch);
    scratch
}

fn against(scratch: &Scratch, file: &str, other: &str, flags: &[&str]) -> Run {
    scratch.run([file].iter().chain(&LENIENT).chain(&[other]).chain(flags))
}

fn spins(scratch: &Scratch, modifiers: &str, durations: &str) {
    let kernels = project("tests/standin/kernels.cu");
    let script = format!(
        "local spin = gpu.kernel {{ file = {kernels:?}, name = 'spin' }}
         local durations = dofile 'durations.lua'
         bench.register('spins', bench.axis.int64('I', {{ 1, 2, 3 }}), {modifiers} function(state)
           state:exec(function() spin:launch({{ grid = 1, block = 1 }}, 1000 * durations[state.axes.I]) end)
         end)"
    );
    scratch.write("b.lua", script);
    scratch.write("durations.lua", format!("return {{ {durations} }}"));
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn tells_small_changes_apart_although_processes_differ_by_far_more() {
    let scratch = Scratch::new();
    spins(&scratch, "bench.baseline('I', 1),", "500, 500, 500");
    commit_all(&scratch);
    let standin = Standin::new(&scratch, "noise=0.002 process_noise=0.2");
    let run = |flags: &[&str]| standin.run(["b.lua", "--against", "main"].iter().chain(flags));
    run(&[]).succeeds().prints("0 slower, 0 faster, 0 undecided, 6 same");

    spins(&scratch, "bench.baseline('I', 1),", "500, 520, 480");
    let outputs = ["--csv", "r.csv", "--json", "r.json", "--md", "r.md", "--html", "r.html"];
    let printed = run(&outputs).exits(3).prints("2 slower, 2 faster, 0 undecided, 2 same").stdout;
    assert_eq!(csv_column(&scratch, "r.csv", "Verdict"), ["same", "slower", "faster"]);
    assert_eq!(scratch.read("r.md"), printed);
    assert!(scratch.read("r.html").contains("2 slower, 2 faster"));
    let speedup = states(&json(&scratch, "r.json"))[2]["moonwarp"]["speedup"]["ratio"].as_f64();
    assert!((speedup.unwrap() - 502.0 / 482.0).abs() < 0.01);
    run(&["--threshold", "10"]).succeeds().prints("6 same");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn compares_only_what_the_tuner_keeps_on_either_side() {
    let scratch = Scratch::new();
    spins(&scratch, "bench.tune 'I',", "100, 200, 900");
    commit_all(&scratch);
    spins(&scratch, "bench.tune 'I',", "100, 50, 990");
    let run = Standin::new(&scratch, "").run(["b.lua", "--against", "HEAD", "--json", "r.json"]);
    run.succeeds()
        .prints("0 slower, 2 faster, 0 undecided, 2 same")
        .prints("1 state pruned in both");
    assert_eq!(states(&json(&scratch, "r.json"))[1]["moonwarp"]["rank"], "best");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn both_sides_kernels_and_buffers_take_the_same_place() {
    let scratch = committed_spec();
    let standin = Standin::new(&scratch, "trace=1");
    scratch.write("sub/b.toml", SPEC.replace(", expect = 1", ""));
    commit_all(&scratch);
    standin.run(["sub/b.toml", "--against", "HEAD"]).succeeds();
    let (mut held, mut levels) = ([0, 0], Vec::new());
    for event in standin.trace() {
        match &*event.kind {
            "alloc" => held[0] += 1,
            "free" => held[0] -= 1,
            "module_load" => held[1] += 1,
            "module_unload" => held[1] -= 1,
            "kernel" if event.name.contains("put") => levels.push(held),
            _ => {}
        }
    }
    // The first block runs before the harness has all of its own.
    let later = &levels[levels.len() / 8..];
    assert!(later.iter().all(|level| *level == later[0]), "{levels:?}");
}

#[test]
fn each_side_is_checked_on_its_own_files_and_the_repository_is_left_alone() {
    let scratch = committed_spec();
    scratch.write("sub/value.h", "#define VALUE 2");
    git(&scratch, "add sub/value.h");
    scratch.write("untracked", "");
    let state = || {
        (
            git(&scratch, "--no-optional-locks status --short"),
            std::fs::read(scratch.path(".git/index")).unwrap(),
        )
    };
    let before = state();
    against(&scratch, "sub/b.toml", "main", &[]).exits(3).prints("2 states began to fail");
    assert_eq!(state(), before);

    scratch
        .write("sub/b.toml", SPEC.replace("expect = 1", "expect = 2").replace("[1, 2]", "[2, 3]"));
    let run = against(&scratch, "sub/b.toml", "main", &["--json", "r.json"]).succeeds();
    run.prints("in 1 paired state. 1 state vanished. 1 state appeared.");
    let results = json(&scratch, "r.json");
    assert!(states(&results).iter().all(|state| state["moonwarp"]["checked"] == true));

    scratch.write("sub/b.toml", SPEC.replace(", expect = 1", ""));
    against(&scratch, "sub/b.toml", "main", &[]).exits(3).prints("no longer checked");
}

#[test]
fn a_folder_stands_for_the_repository_or_for_the_scripts_own() {
    let (scratch, other) = (committed_spec(), committed_spec());
    for folder in [other.path(""), other.path("sub")] {
        against(&scratch, "sub/b.toml", folder.to_str().unwrap(), &[])
            .succeeds()
            .prints("2 paired states");
    }
}

#[test]
fn a_submodule_is_at_the_commit_that_the_revision_records() {
    let (scratch, library) = (Scratch::new(), Scratch::new());
    library.write("value.h", "#define VALUE 1");
    commit_all(&library);
    git(&scratch, "init -q -b main");
    git(
        &scratch,
        &format!(
            "-c protocol.file.allow=always submodule add -q {} lib",
            library.path("").display()
        ),
    );
    scratch.write("k.cu", KERNEL.replace("value.h", "lib/value.h"));
    scratch.write("b.toml", SPEC);
    commit_all(&scratch);
    scratch.write("lib/value.h", "#define VALUE 2");
    against(&scratch, "b.toml", "main", &[]).exits(3).prints("2 states began to fail");
}

const KEEPS_BUFFERS: &str = "
local put = gpu.kernel { file = 'k.cu' }
local z, x = gpu.buffer('f32', 1), gpu.buffer('f32', 8)
io.open(arg[1], 'a'):write(SIDE, ' ', x:sum(), '\\n'):close()
for call = 1, 2 do
  bench.register { 'b' .. call, bench.axis.int64('N', { 1, 2 }), function(state)
    state:expect(z, 1)
    state:exec(function() put:launch({ grid = 1, block = 1 }, (CRASHES and state.axes.N == 1 and {} or { z })[1]) end)
  end }
  assert(#bench.run_all_benchmarks() == 2)
end
print 'the end'";

fn keeping_buffers(old: &str) -> (Scratch, Run) {
    let scratch = Scratch::new();
    scratch.write("k.cu", KERNEL);
    scratch.write("value.h", "#define VALUE 1");
    scratch.write("b.lua", format!("{old}{KEEPS_BUFFERS}"));
    commit_all(&scratch);
    scratch.write("b.lua", format!("SIDE = 'new'{KEEPS_BUFFERS}"));
    let run = against(&scratch, "b.lua", "main", &["--", scratch.path("log").to_str().unwrap()]);
    (scratch, run)
}

#[test]
fn buffers_from_the_top_level_are_made_in_both_orders_with_the_same_data() {
    let (scratch, run) = keeping_buffers("SIDE = 'old'");
    assert_eq!(run.succeeds().prints("### b2 on").stdout.matches("the end").count(), 1);
    let log = scratch.read("log");
    let (sides, sums): (Vec<_>, Vec<_>) =
        log.lines().map(|line| line.split_once(' ').unwrap()).unzip();
    assert_eq!(sides[..4], ["new", "old", "old", "new"]);
    assert!(sums.iter().all(|sum| *sum == sums[0]), "{sums:?}");
}

#[test]
fn a_crash_of_the_other_version_does_not_fail_this_one() {
    let (_, run) = keeping_buffers("SIDE, CRASHES = 'old', true");
    run.succeeds().warns("b1 in main [N=1]").prints("in 1 paired state. 1 state now measured.");
}

#[test]
fn a_version_that_reads_the_working_trees_file_is_refused() {
    let scratch = committed_spec();
    scratch.write("sub/b.toml", SPEC.replace("k.cu", scratch.path("sub/k.cu").to_str().unwrap()));
    commit_all(&scratch);
    scratch.write("sub/value.h", "#define VALUE 1.0f");
    against(&scratch, "sub/b.toml", "main", &[]).exits(2).warns("read the working tree's");
}

#[test]
fn a_later_gitattributes_does_not_change_the_revisions_files() {
    let scratch = Scratch::new();
    scratch.write("data.txt", "1\n");
    let script = "assert(io.open('data.txt', 'rb'):read('a') == '1\\n')
        bench.register(bench.option.is_cpu_only(), function(state) state:exec(function() end) end)";
    scratch.write("b.lua", script);
    commit_all(&scratch);
    scratch.write(".gitattributes", "*.txt text eol=crlf");
    against(&scratch, "b.lua", "main", &[]).succeeds();
}

#[test]
fn what_cannot_be_compared_is_refused_with_the_cause() {
    let scratch = committed_spec();
    scratch.write("new.toml", SPEC);
    against(&scratch, "new.toml", "main", &[]).exits(2).warns("it has no new.toml");
    against(&scratch, "sub/b.toml", "mian", &[]).exits(2).warns("neither a folder nor a revision");
    against(&scratch, "sub/b.toml", "main", &["--spread"]).exits(2).warns("does not go with");
    scratch.write("sub/b.toml", SPEC.replace("[1, 2]", "[3]"));
    against(&scratch, "sub/b.toml", "main", &[]).exits(2).warns("nothing to compare with main");
    git(&scratch, "branch sub");
    against(&scratch, "sub/b.toml", "sub", &[]).exits(2).warns("both a folder and a revision");
}

#[test]
fn ctrl_c_stops_a_loop_in_the_other_version() {
    let scratch = Scratch::new();
    let script = "bench.register { 'b', bench.option.is_cpu_only(), function(state) BODY state:exec(function() end) end }";
    let endless = format!("io.open({:?}, 'w'):close() while true do end", scratch.path("looping"));
    scratch.write("b.lua", script.replace("BODY", &endless));
    commit_all(&scratch);
    scratch.write("b.lua", script.replace("BODY", ""));
    let mut host =
        scratch.command(["b.lua", "--against", "main"]).stderr(Stdio::null()).spawn().unwrap();
    eventually("the other version loops", || scratch.path("looping").exists());
    kill(Pid::from_raw(host.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!(host.wait().unwrap().code(), Some(130));
    assert_deserted(&scratch, "after Ctrl-C");
}

#[test]
fn neither_an_exit_nor_calls_that_are_out_of_step_get_past_the_gate() {
    let call = |name: &str, body: &str| {
        format!(
            "bench.register {{ '{name}', bench.option.is_cpu_only(), function(state) {body} state:exec(function() end) end }}
             if not pcall(bench.run_all_benchmarks) then os.exit(1) end "
        )
    };
    let (a, b, exit) = (call("a", ""), call("b", ""), "os.exit(0)");
    let cases = [
        (a.clone() + exit, a.clone() + &b + exit, 0, ""),
        (a.clone(), call("a", "error 'x'") + exit, 3, "a failed"),
        (exit.into(), a.clone() + exit, 2, "nothing to compare"),
        ("os.exit(5)".into(), a.replace("os.exit(1)", "error 'stopped'"), 1, "stopped"),
        (a.clone(), "bench.time(function() end)".into(), 2, "nothing to compare"),
    ];
    let run = |old: &str, new: &str| {
        let scratch = Scratch::new();
        scratch.write("b.lua", old);
        commit_all(&scratch);
        scratch.write("b.lua", new);
        against(&scratch, "b.lua", "main", &[])
    };
    for (old, new, code, warning) in cases {
        run(&old, &new).exits(code).warns(warning);
    }
    let plainly = |script: String| {
        script.replace("pcall(bench.run_all_benchmarks)", "bench.run_all_benchmarks()")
    };
    let shifted = plainly(a.clone() + &call("new", "") + &b);
    run(&(a + &b), &shifted).exits(2).warns("'b' was not compared");
}
