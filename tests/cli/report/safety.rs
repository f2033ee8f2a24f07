//! Outputs destroy nothing, leave nothing behind and give nothing away.

use std::os::unix::fs::MetadataExt;
use std::process::{Child, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::support::git::commit_all;
use crate::support::outputs::{json, states};
use crate::support::pty::Terminal;
use crate::support::{Run, Scratch, eventually};

/// Waits at its second state if the file `stall` is there.
const THREE: &str = "
bench.register { 'b', bench.axis.int64('N', { 1, 2, 3 }), bench.option.is_cpu_only(),
  bench.option.run_once(), function(state)
    if state.axes.N == 2 and os.rename('stall', 'stalled') then timer.sleep(60) end
    state:exec(function() end)
  end }";

/// With it, `--spread` has devices to share the states among.
const ON_A_DEVICE: &str = "\nbench.register { 'idle', function(state) state:skip 'x' end }";

fn three() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("b.lua", THREE);
    scratch
}

fn stalled(scratch: &Scratch, words: &str) -> Child {
    scratch.write("stall", "");
    let host = scratch.command(words.split(' ')).stdout(Stdio::null()).spawn().unwrap();
    eventually("the run stalls", || std::fs::remove_file(scratch.path("stalled")).is_ok());
    host
}

fn end(mut host: Child, signal: Signal) {
    kill(Pid::from_raw(host.id() as i32), signal).unwrap();
    host.wait().unwrap();
}

fn names(scratch: &Scratch) -> Vec<String> {
    let entries = std::fs::read_dir(scratch.path("")).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[test]
fn no_output_replaces_what_the_run_reads() {
    let scratch = three();
    for (name, reading) in
        [("k.cu", ""), ("sizes.csv", "io.open 'sizes.csv'"), ("m.txt", "dofile 'm.txt'")]
    {
        scratch.write(name, "return 1");
        scratch
            .script(&format!("{reading}\n{THREE}"), &["--csv", name])
            .exits(2)
            .warns("name another file");
        assert_eq!(scratch.read(name), "return 1");
    }
    let late = THREE.replace("state:exec", "io.open 'sizes.csv' state:exec");
    scratch.script(&late, &["--csv", "sizes.csv"]).exits(2).warns("are in sizes.csv.results");
    assert_eq!(scratch.read("sizes.csv"), "return 1");
    assert_eq!(scratch.read("sizes.csv.results").lines().count(), 4);
}

#[test]
fn finished_times_outlast_reruns_that_are_cut_short_or_only_verify() {
    let scratch = three();
    let words = "b.lua --jsonbin r.json --csv r.csv";
    scratch.run(words.split(' ')).succeeds();
    let read = |names: [&str; 3]| names.map(|name| std::fs::read(scratch.path(name)).unwrap());
    let finished = read(["r.json", "r.csv", "r.json-bin/0.bin"]);
    let kept = || {
        read([
            "r.json.moonwarp-earlier",
            "r.csv.moonwarp-earlier",
            "r.json.moonwarp-earlier-bin/0.bin",
        ])
    };
    for _ in 0..2 {
        end(stalled(&scratch, words), Signal::SIGTERM);
        assert_eq!((states(&json(&scratch, "r.json")).len(), kept()), (1, finished.clone()));
    }
    scratch.run(words.split(' ').chain(["--resume"])).succeeds();
    assert!(!names(&scratch).iter().any(|name| name.contains("earlier")));

    let finished = read(["r.json", "r.csv", "r.json-bin/0.bin"]);
    scratch.run(words.split(' ').chain(["--verify-only"])).succeeds().warns("kept in");
    assert_eq!(kept(), finished);
}

#[test]
fn a_script_that_ends_early_leaves_its_file_marked_and_the_earlier_one_kept() {
    let scratch = three();
    scratch.run(["b.lua", "--json", "r.json"]).succeeds();
    let finished = scratch.read("r.json");
    scratch
        .script(&format!("{THREE} bench.run_all_benchmarks() error 'x'"), &["--json", "r.json"])
        .exits(1);
    assert_eq!(scratch.read("r.json.moonwarp-earlier"), finished);
    let words = ["compare", "r.json.moonwarp-earlier", "r.json", "--threshold", "1e9"];
    scratch.run(words).exits(3).prints("r.json is unfinished");
}

#[test]
fn two_runs_share_no_output_and_a_killed_one_leaves_nothing_for_long() {
    let scratch = three();
    scratch.run(["b.lua", "--json", "b.json"]).succeeds();
    std::os::unix::fs::symlink("both.md", scratch.path("link.md")).unwrap();
    scratch.write("both.md", "");
    let first = stalled(&scratch, "b.lua --json a.json --csv both.csv --md both.md");
    for words in
        ["b.lua --json b.json --csv both.csv", "b.lua --md link.md", "report b.json -o both.md"]
    {
        scratch.run(words.split(' ')).exits(2).warns("another run is writing");
    }
    end(first, Signal::SIGKILL);
    let has_hidden = || names(&scratch).iter().any(|name| name.starts_with(".moonwarp-"));
    assert!(has_hidden());
    scratch.run(["b.lua", "--csv", "other.csv"]).succeeds();
    assert!(!has_hidden(), "{:?}", names(&scratch));
}

#[test]
fn data_on_stdout_has_it_to_itself() {
    let scratch = Scratch::new();
    let script = r#"
        local chatty = gpu.kernel { source = '__global__ void chatty() { printf("kernel\\n"); }' }
        gpu.buffer("f32", 1)
        bench.register { "b", bench.option.run_once(), function(state)
          print "print" io.write "write\n" os.execute "echo child"
          state:exec(function() chatty:launch { grid = 1, block = 1 } end)
        end }"#;
    let in_script = format!("{script} bench.run_all_benchmarks {{ '--json', '-' }} print 'after'");
    let spread = ["--json", "stdout", "--spread", "--cpu-devices", "2", "-d", "cpu:0,cpu:1"];
    for (script, flags) in [(script, &spread[..2]), (script, &spread), (&in_script, &[])] {
        let run = scratch.script(script, flags).succeeds();
        assert_eq!(states(&serde_json::from_str::<Value>(&run.stdout).unwrap()).len(), 1);
        run.warns("kernel\n").warns("print\n").warns("write\n").warns("child\n");
    }
}

#[test]
fn arguments_and_variables_are_kept_only_as_digests() {
    let scratch = Scratch::new();
    let check = "assert(arg[1] == '--token=' .. os.getenv 'KEY' and arg[2] == '')";
    scratch.write(
        "b.lua",
        THREE.replace(
            "state:exec",
            &format!("{check} io.popen('echo ' .. arg[1]):close() state:exec"),
        ) + ON_A_DEVICE,
    );
    let words =
        "b.lua --spread --cpu-devices 2 -d cpu:0,cpu:1 --json out/r.json --html out/r.html --";
    for words in [words.into(), words.replace("--spread ", "").replace("r.", "plain.")] {
        let mut command = scratch.command(words.split(' ').chain(["--token=sec ret", ""]));
        Run::of(command.env("KEY", "sec ret")).succeeds();
    }
    for file in glob::glob(&format!("{}/**/*", scratch.path("out").display()))
        .unwrap()
        .flatten()
        .filter(|it| it.is_file())
    {
        assert!(!std::fs::read_to_string(&file).unwrap().contains("sec ret"), "{file:?}");
    }
    for private in ["out/r.json.journal", "out/r.json.shards/1"].map(|it| scratch.path(it)) {
        assert!(private.metadata().is_ok_and(|found| found.mode() & 0o77 == 0), "{private:?}");
    }
}

#[test]
fn control_characters_do_not_reach_a_terminal() {
    let scratch = Scratch::new();
    let script = r#"
        bench.register { "a\27[2J", bench.axis.string("S\7", { "\27]0;title\7", "\u{9b}2J" }), bench.option.is_cpu_only(),
          function(state) assert(#state.axes["S\7"] < 6, "\27[2J\r") state:skip "\27[2J" end }"#;
    let is_clean = |text: &str| !text.contains(|it: char| it.is_control() && it != '\n');
    for flags in [&["--json", "r.json"][..], &["--list"], &["-b", "\x1b[2J"]] {
        let run = scratch.script(script, flags);
        assert!(
            is_clean(&run.stdout) && is_clean(&run.stderr),
            "{:?} {:?}",
            run.stdout,
            run.stderr
        );
    }
    assert!(is_clean(&scratch.run(["compare", "r.json", "r.json"]).stdout));
    scratch.write("p.toml", r#"job = [{ name = "\u001b[2J", axes = { A = ["\u0007"] }, command = ["false", "\u001b[2J"] }]"#);
    for words in [&["p.toml"][..], &["p.toml", "--dry-run"], &["p.toml", "--list"]] {
        let run = scratch.run(words);
        assert!(
            is_clean(&run.stdout) && is_clean(&run.stderr),
            "{:?} {:?}",
            run.stdout,
            run.stderr
        );
    }
    Terminal::start(&scratch, &["script.lua", "--csv", "stdout"]).shows(r#""a\u{1b}[2J""#).exits(1);
}

#[test]
fn results_name_the_commit_and_say_whether_the_tree_differed_from_it() {
    let scratch = three();
    let commit = commit_all(&scratch);
    let revision = |script: &str| {
        scratch.run([script, "--json", "r.json"]).succeeds();
        let own = &json(&scratch, "r.json")["meta"]["moonwarp"];
        assert_eq!(own["commit"], commit);
        own["dirty"].as_bool().unwrap()
    };
    scratch.write("untracked.lua", THREE);
    assert_eq!(["b.lua", "b.lua", "untracked.lua"].map(revision), [false, false, true]);
    scratch.write("b.lua", format!("{THREE}\n"));
    assert!(revision("b.lua"));
}

#[test]
fn a_kill_in_a_later_call_or_a_failing_exit_leaves_the_file_marked() {
    let scratch = Scratch::new();
    let first = THREE.replace("'b'", "'a'").replace("== 2", "== 0");
    let between = "bench.run_all_benchmarks() if os.remove 'exit' then os.exit(false) end";
    scratch.write(
        "b.lua",
        format!("{first} {between} {THREE} bench.run_all_benchmarks() os.exit(true)"),
    );
    let run = || scratch.run(["b.lua", "--json", "r.json"]);
    let gate = || scratch.run(["compare", "r.json", "r.json"]);
    run().succeeds();
    gate().succeeds();
    end(stalled(&scratch, "b.lua --json r.json"), Signal::SIGKILL);
    gate().exits(3);
    scratch.write("exit", "");
    run().exits(1);
    gate().exits(3);
    assert_eq!(states(&json(&scratch, "r.json.moonwarp-earlier")).len(), 6);
}

#[test]
fn a_shards_input_is_spared_and_a_scripts_own_results_are_not() {
    let scratch = Scratch::new();
    scratch.write("sizes.csv", "1");
    let script = format!(
        "io.popen 'date +%N':read 'a' {}",
        THREE.replace("state:exec", "io.open(arg[1]) state:exec")
    );
    let script = script + ON_A_DEVICE;
    let run = |file: &str| {
        scratch.script(
            &script,
            &["--spread", "--cpu-devices", "2", "-d", "cpu:0,cpu:1", "--csv", file, "--", file],
        )
    };
    run("sizes.csv").exits(2).warns("is an input too");
    assert_eq!(scratch.read("sizes.csv"), "1");
    scratch.write("r.csv", scratch.read("sizes.csv.results"));
    run("r.csv").succeeds();
}
