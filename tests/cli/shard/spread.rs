//! `--spread`, and the lock on each GPU.

use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::outputs::json;
use crate::support::standin::Standin;
use crate::support::{Run, Scratch, eventually};

/// Each state adds a line to `visits`. While the file `hold` exists, N=8 waits.
const SWEEP: &str = r#"
    local kernel = gpu.kernel { source = "__global__ void k(float *x) {}" }
    local function body(state)
        local visits <close> = io.open("visits", "a")
        visits:write(state.axes.N, "\n"):flush()
        while state.axes.N == 8 and io.open("hold") do
            io.open("holding", "w"):close()
            timer.sleep(0.05)
            collectgarbage()
        end
        state:exec(function() kernel:launch({ grid = 1, block = 1 }, nil) end)
    end
    bench.register("sweep", bench.axis.int64("N", { 1, 2, 3, 4, 5, 6, 7, 8 }), bench.option.run_once(true), body)
"#;
const ON_TWO_CPUS: [&str; 7] =
    ["--spread", "--cpu-devices", "2", "-d", "cpu:*", "--json", "R.json"];
const LOCK: &str = ".locks/moonwarp-GPU-a0112233-4455-6677-8899-aabbccddeeff.lock";

fn visits(scratch: &Scratch) -> String {
    let text = std::fs::read_to_string(scratch.path("visits")).unwrap_or_default();
    let mut visits = Vec::from_iter(text.lines());
    visits.sort_unstable();
    visits.concat()
}

fn states(scratch: &Scratch) -> Vec<serde_json::Value> {
    json(scratch, "R.json")["benchmarks"][0]["states"].as_array().unwrap().clone()
}

/// Starts `command`, and returns once its last state waits.
fn start_and_hold(scratch: &Scratch, mut command: Command) -> Child {
    scratch.write("script.lua", SWEEP);
    scratch.write("hold", "");
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    eventually("the last state waits", || scratch.path("holding").exists());
    child
}

fn signal(child: Child, signal: Signal) -> Run {
    kill(Pid::from_raw(child.id() as i32), signal).unwrap();
    child.wait_with_output().unwrap().into()
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn each_state_is_measured_once_and_records_its_gpu() {
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "devices=2 identical=1");
    // A buffer from the top level must be on each follower's own GPU.
    let script =
        format!("local buffer = gpu.buffer('f32', 4) {}", SWEEP.replace(", nil)", ", buffer)"));
    let run =
        standin.script(&script, &["--spread", "--json", "R.json", "--csv", "R.csv"]).succeeds();
    assert_eq!(run.prints("### gpu:0, gpu:1 Stand-in GPU A").stdout.matches("###").count(), 1);
    assert_eq!(visits(&scratch), "12345678");
    let (states, csv) = (states(&scratch), scratch.read("R.csv"));
    assert_eq!((states.len(), csv.lines().count()), (8, 9));
    for (index, (state, line)) in states.iter().zip(csv.lines().skip(1)).enumerate() {
        let gpu = [0, 1, 1, 0][index % 4];
        assert_eq!(state["name"], format!("Device=0 N={}", index + 1));
        assert_eq!(state["moonwarp"]["device"], format!("gpu:{gpu}"));
        assert!(state["moonwarp"]["uuid"].as_str().unwrap().starts_with(&format!("GPU-a{gpu}")));
        assert!(line.starts_with(&format!("\"sweep\",{gpu},")), "{line}");
    }
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn devices_of_different_models_are_refused() {
    let scratch = Scratch::new();
    let run = Standin::new(&scratch, "devices=2").script(SWEEP, &["--spread"]).exits(2);
    run.warns("gpu:1 is Stand-in GPU B").warns("choose some with -d");
}

#[test]
fn one_device_makes_an_ordinary_run_and_stdin_is_refused() {
    let scratch = Scratch::new();
    scratch.script(SWEEP, &["--spread"]).succeeds().warns("no second device").prints("## sweep");
    let mut command = scratch.command(["-"].iter().chain(&ON_TWO_CPUS));
    Run::of(command.stdin(File::open(scratch.path("script.lua")).unwrap()))
        .exits(2)
        .warns("save it in a file");
    let typed = scratch.write("typed", "dofile 'script.lua' bench.run_all_benchmarks()");
    Run::of(scratch.command(ON_TWO_CPUS).stdin(File::open(typed).unwrap()))
        .warns("save it in a file");
}

#[test]
fn a_benchmark_that_the_shards_lack_is_an_error_and_the_rest_is_kept() {
    let scratch = Scratch::new();
    let script = format!(
        r#"{SWEEP}
        if not io.open("seen") then bench.register("once", body) end
        io.open("seen", "w"):close()"#
    );
    let run = scratch.script(&script, &ON_TWO_CPUS).exits(1);
    run.warns("'once' has 1 states here, but the shards did not have it");
    assert_eq!(states(&scratch).len(), 8);
}

#[test]
fn a_script_gets_all_rows_and_its_jobs_and_its_end_run_once() {
    let scratch = Scratch::new();
    let script = format!(
        r#"print("start")
        assert(proc.launch {{ {{ command = {{ "sh", "-c", "echo job >>log" }} }} }})
        {SWEEP}
        local rows = bench.run_all_benchmarks()
        bench.register("second", bench.axis.int64("N", {{ #rows + 1, rows[2].axes.N }}), bench.option.run_once(true), body)
        print(#rows, #bench.run_all_benchmarks(), rows[2].device)
        io.open("log", "a"):write("end\n"):close()"#
    );
    let run = scratch.script(&script, &ON_TWO_CPUS).succeeds().prints("8\t2\tcpu:1");
    assert_eq!(run.stdout.matches("start").count(), 1);
    assert_eq!((scratch.read("log"), visits(&scratch)), ("job\nend\n".into(), "1223456789".into()));
    assert_eq!(json(&scratch, "R.json")["benchmarks"][1]["name"], "second");
}

#[test]
fn a_call_cannot_be_spread_after_one_that_was_not() {
    let script =
        format!("{SWEEP} bench.run_all_benchmarks() bench.run_all_benchmarks {{ '--spread' }}");
    Scratch::new().script(&script, &[]).exits(1).warns("an earlier call ran without --spread");
}

#[test]
fn ctrl_c_keeps_what_was_measured_and_resume_goes_on() {
    for (how, code) in [(Signal::SIGINT, 130), (Signal::SIGKILL, -9)] {
        let scratch = Scratch::new();
        let leader =
            start_and_hold(&scratch, scratch.command(["script.lua"].iter().chain(&ON_TWO_CPUS)));
        eventually("the other shard ends", || scratch.path("R.json.shards/1/1.json").exists());
        signal(leader, how).exits(code);
        if how == Signal::SIGINT {
            assert_eq!(states(&scratch).len(), 7);
            let shards = ["merge", "R.json.shards/1/0.json", "R.json.shards/1/1.json"];
            scratch.run(shards).exits(2).warns("0.json was interrupted");
        }
        std::fs::remove_file(scratch.path("hold")).unwrap();
        scratch.script(SWEEP, &[&ON_TWO_CPUS[..], &["--resume"]].concat()).succeeds();
        assert_eq!((states(&scratch).len(), visits(&scratch)), (8, "123456788".into()));
    }
}

#[test]
fn a_shard_that_dies_is_named_and_the_other_finishes() {
    let scratch = Scratch::new();
    let script =
        SWEEP.replace("while state", "if state.axes.N == 2 then os.exit(5) end while state");
    let run = scratch.script(&script, &ON_TWO_CPUS).exits(1);
    run.warns("shard 1/2 (on cpu:1, exit status: 5) did not finish; --resume");
    assert_eq!(states(&scratch).len(), 4);
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_second_run_waits_for_the_gpu_and_says_for_whom() {
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "devices=2");
    let holder = start_and_hold(&scratch, standin.command(["script.lua", "-d", "0"]));
    let waiter = |devices| {
        let mut command = standin.command(["script.lua", "-a", "N=9", "-d", devices]);
        let waiter = command
            .stderr(File::create(scratch.path("err")).unwrap())
            .stdout(Stdio::null())
            .spawn();
        let text = format!("waiting for gpu:0, on which pid {} of ", holder.id());
        eventually("it waits", || scratch.read("err").contains(&text));
        waiter.unwrap()
    };
    signal(waiter("0"), Signal::SIGINT).exits(130);
    assert_eq!(visits(&scratch), "12345678");

    // While it waits for one GPU, it does not hold the other.
    let mut waiter = waiter("1,0");
    standin.run(["script.lua", "-a", "N=0", "-d", "1"]).succeeds();
    signal(holder, Signal::SIGKILL);
    assert!(waiter.wait().unwrap().success());
    assert_eq!(visits(&scratch), "01234567899");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_run_inside_a_benchmark_does_not_wait_for_its_own_parent() {
    let scratch = Scratch::new();
    scratch.write("inner.lua", SWEEP);
    let script = r#"bench.register(function(state)
        assert(proc.run({ arg[1], "inner.lua" }).ok)
        state:skip("done")
    end)"#;
    Standin::new(&scratch, "").script(script, &["--", env!("CARGO_BIN_EXE_moonwarp")]).succeeds();
    assert_eq!(visits(&scratch), "12345678");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_link_or_a_pipe_in_the_locks_place_is_left_alone() {
    let scratch = Scratch::new();
    let (standin, lock) = (Standin::new(&scratch, ""), scratch.write(LOCK, ""));
    std::fs::remove_file(&lock).unwrap();
    std::os::unix::fs::symlink(scratch.path("target"), &lock).unwrap();
    standin.script(SWEEP, &[]).succeeds().warns("only your own runs will wait for gpu:0");
    assert!(!scratch.path("target").exists());

    std::fs::remove_file(&lock).unwrap();
    nix::unistd::mkfifo(&lock, nix::sys::stat::Mode::S_IRWXU).unwrap();
    standin.script(SWEEP, &[]).succeeds().warns("cannot lock");
}

#[test]
fn a_specs_jobs_run_once_and_before_its_shards() {
    let scratch = Scratch::new();
    let spec = r#"[[job]]
        command = ["sh", "-c", "echo job >>log; echo '__global__ void k() {}' >k.cu"]
        [[bench]]
        file = "k.cu"
        axes = { N = [1, 2, 3] }
        launch = [{ grid = 1, block = "N" }]"#;
    scratch.write("spec.toml", spec);
    scratch.run(["spec.toml", "--run-once"].iter().chain(&ON_TWO_CPUS)).succeeds();
    assert_eq!(scratch.read("log"), "job\n");
    let devices = states(&scratch).into_iter().map(|state| state["moonwarp"]["device"].clone());
    assert_eq!(Vec::from_iter(devices), ["cpu:0", "cpu:1", "cpu:1"]);
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn other_users_can_take_the_lock_whatever_the_umask() {
    let scratch = Scratch::new();
    scratch.write("inner.lua", SWEEP);
    let script = r#"assert(proc.run({ "sh", "-c", 'umask 077; exec "$0" inner.lua', arg[1] }).ok)"#;
    Standin::new(&scratch, "").script(script, &["--", env!("CARGO_BIN_EXE_moonwarp")]).succeeds();
    let lock = std::fs::metadata(scratch.path(LOCK)).unwrap();
    assert_eq!((lock.permissions().mode() & 0o777, lock.len()), (0o666, 0));
}
