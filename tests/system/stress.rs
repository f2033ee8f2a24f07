//! Kills at random moments, long runs, and machines that are short of something.

use std::process::{Command, Stdio};
use std::time::Instant;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use crate::support::{Run, Scratch, eventually, project};

const STATES: usize = 20;

/// Logs each state that it starts. With an argument, its kernel is new to the cache.
const SWEEP: &str = r#"
    local store = gpu.kernel { source = "__global__ void store(int* x) { *x = 7; } //" .. (arg[1] or "") }
    local values = {}
    for i = 1, 20 do values[i] = i end
    bench.register(bench.axis.int64("I", values), bench.option.run_once(), function(state)
      io.open("visits", "a"):write(state.axes.I, "\n"):close()
      local x = gpu.buffer("i32", 1)
      state:expect(x, 7)
      state:exec(function() store:launch({ grid = 1, block = 1 }, x) end)
      timer.sleep(0.002)
    end)
"#;

/// The live processes that descend from this test's runs in `scratch`, with their first argument.
fn our_processes(scratch: &Scratch) -> Vec<(i32, String)> {
    let is_ours = |process: &procfs::process::Process| {
        process.environ().is_ok_and(|all| {
            all.get("STRESS_FOLDER".as_ref() as &std::ffi::OsStr) == Some(&scratch.path("").into())
        })
    };
    let processes = procfs::process::all_processes().unwrap().flatten().filter(is_ours);
    processes
        .filter_map(|process| Some((process.pid, process.cmdline().ok()?.get(1)?.clone())))
        .collect()
}

fn states_in(scratch: &Scratch, file: &str) -> Vec<Value> {
    let results: Value = serde_json::from_str(&scratch.read(file)).unwrap();
    results["benchmarks"][0]["states"].as_array().unwrap().clone()
}

fn all_are_ok(scratch: &Scratch, file: &str) -> bool {
    states_in(scratch, file).iter().map(|state| &state["status"]).eq(["ok"; STATES])
}

#[test]
#[ignore = "slow: run tests/run-system"]
fn a_job_leaves_no_orphan_after_200_kills_at_random_moments() {
    let (scratch, mut random) = (Scratch::new(), StdRng::seed_from_u64(1));
    let worker = "setsid sleep 300 & (sleep 300 &); sleep 300";
    for number in 0..200 {
        let mut command =
            scratch.command(["launch", "-n", "8", "--grace", "0.2", "sh", "-c", worker]);
        command.env("STRESS_FOLDER", scratch.path("")).env("TMPDIR", scratch.path(""));
        let mut host = command.stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(random.random_range(0..80)));
        let keeper = our_processes(&scratch).into_iter().find(|(_, role)| role == "--keeper");
        let victim = keeper.filter(|_| number % 4 == 0).map_or(host.id() as i32, |(pid, _)| pid);
        let signal =
            [Signal::SIGKILL, Signal::SIGKILL, Signal::SIGTERM, Signal::SIGINT][number % 4];
        kill(Pid::from_raw(victim), signal).unwrap();
        host.wait().unwrap();
        eventually("no process is left", || our_processes(&scratch).is_empty());
    }
}

#[test]
#[ignore = "takes minutes: run tests/run-system"]
fn sigkill_at_200_random_moments_leaves_no_orphan_and_loses_no_state() {
    let (scratch, mut random) = (Scratch::new(), StdRng::seed_from_u64(1));
    scratch.write("sweep.lua", SWEEP);
    let sweep = |variant: &str, flags: &[&str]| {
        let mut command = scratch.command(
            ["sweep.lua", "--json", "r.json", "-q"].iter().chain(flags).chain(&["--", variant]),
        );
        command
            .env("STRESS_FOLDER", scratch.path(""))
            .env("MOONWARP_CACHE_DIR", scratch.path("cache"));
        command
    };
    let timed = |variant| {
        let start = Instant::now();
        Run::of(&mut sweep(variant, &[])).succeeds();
        start.elapsed()
    };
    let [_, compiling, cached] = ["harness", "warm", "warm"].map(timed);

    let (mut kills, mut attempts) = (0, 0);
    while kills < 200 {
        attempts += 1;
        let role = ["sweep.lua", "__device", "--keeper"][kills % 3];
        let (variant, length) = if attempts % 4 == 0 {
            (attempts.to_string(), compiling)
        } else {
            ("warm".into(), cached)
        };
        std::fs::remove_file(scratch.path("r.json.journal")).unwrap();
        scratch.write("visits", "");
        let host = sweep(&variant, &[]).stderr(Stdio::piped()).spawn().unwrap();
        std::thread::sleep(length.mul_f64(random.random()));
        let mut targets = our_processes(&scratch);
        targets.retain(|(_, argument)| argument == role);
        let victim = targets.choose(&mut random).map(|(pid, _)| Pid::from_raw(*pid));
        kills += usize::from(victim.is_some_and(|victim| kill(victim, Signal::SIGKILL).is_ok()));

        let run = Run::from(host.wait_with_output().unwrap());
        assert!(
            [0, 1, -9].contains(&run.code) && !run.stderr.contains("panicked"),
            "{role}: {run:?}"
        );
        eventually("no process is left", || our_processes(&scratch).is_empty());
        assert_eq!(
            states_in(&scratch, "r.json").len(),
            STATES,
            "the result file is old or new, and whole"
        );

        // All but the last state that was started had finished, and only a failure is tried again.
        let started = scratch.read("visits").lines().count();
        let resumed = Run::of(&mut sweep(&variant, &["--resume"]));
        let again = scratch.read("visits").lines().count() - started;
        let failed = run.stderr.matches(" failed: ").count();
        assert!(
            again <= STATES - started.saturating_sub(1) + failed,
            "{role}: {again} after {started}"
        );
        let ok =
            states_in(&scratch, "r.json").iter().filter(|state| state["status"] == "ok").count();
        assert!(ok >= STATES - 1, "{role}: {resumed:?}");
    }
    timed("warm");
    assert!(all_are_ok(&scratch, "r.json"));
}

/// Defines `assert_no_growth`, over the open descriptors and resident KiB of a process.
const USAGE: &str = r#"
    local function usage(pid)
      local descriptors = select(2, proc.run({ "ls", "/proc/" .. pid .. "/fd" }).stdout:gsub("\n", ""))
      local file <close> = io.open("/proc/" .. pid .. "/status")
      return descriptors, tonumber(file:read("a"):match "VmRSS:%s*(%d+)")
    end
    local host = io.open("/proc/self/stat"):read "n"
    local function assert_no_growth(pid, allowed_kib, work)
      collectgarbage()
      local descriptors, kib = usage(pid)
      work()
      collectgarbage()
      local descriptors_after, kib_after = usage(pid)
      print(descriptors, descriptors_after, kib, kib_after)
      assert(descriptors_after <= descriptors and kib_after <= kib + allowed_kib)
    end
    local store = gpu.kernel { source = "__global__ void store(int* x) { *x = 7; }" }
    local one = { grid = 1, block = 1 }
"#;

#[test]
#[ignore = "takes a minute: run tests/run-system"]
fn a_thousand_worker_restarts_leak_nothing() {
    let script = r#"
        local function crash(times)
          for _ = 1, times do
            store:launch(one, nil)
            assert(select(2, pcall(gpu.synchronize)).kind == "device")
          end
        end
        crash(100)
        assert_no_growth(host, 512, function() crash(1000) end)
    "#;
    Scratch::new().script(&[USAGE, script].concat(), &[]).succeeds();
}

#[test]
#[ignore = "takes a minute: run tests/run-system"]
fn ten_thousand_states_leak_nothing() {
    let script = r#"
        local getpid = gpu.kernel { source = '#include <unistd.h>\n__global__ void k(int* x) { *x = getpid(); }' }
        local pid = gpu.buffer("i32", 1)
        getpid:launch(one, pid)
        local values = {}
        for i = 1, 1000 do values[i] = i end
        bench.register("sweep", bench.axis.int64("I", values), bench.option.run_once(), function(state)
          local x, stream = gpu.buffer("i32", 1), gpu.stream()
          state:expect(x, 7)
          state:exec(function() store:launch({ grid = 1, block = 1, stream = stream }, x) end)
        end)
        local function sweeps(count)
          for _ = 1, count do
            assert(bench.run_all_benchmarks({ "-q", "-b", "sweep" })[1000].status == "ok")
            collectgarbage()
          end
        end
        sweeps(2)
        assert_no_growth(pid:read()[1], 512, function()
          assert_no_growth(host, 2048, function() sweeps(10) end)
        end)
    "#;
    Scratch::new().script(&[USAGE, script].concat(), &[]).succeeds();
}

#[test]
#[ignore = "slow: run tests/run-system"]
fn eight_runs_share_an_empty_cache() {
    let scratch = Scratch::new();
    scratch.write("sweep.lua", SWEEP);
    let start = |run| {
        let mut command = scratch.command(["sweep.lua", "-q", "--json", &format!("{run}.json")]);
        command
            .env("MOONWARP_CACHE_DIR", scratch.path("cache"))
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    for (run, child) in [0, 1, 2, 3, 4, 5, 6, 7].map(start).into_iter().enumerate() {
        Run::from(child.wait_with_output().unwrap()).succeeds();
        assert!(all_are_ok(&scratch, &format!("{run}.json")));
    }
}

/// Runs a shell script in which `disk/` is a file system of its own, mounted with `options`.
fn with_small_disk(scratch: &Scratch, options: &str, script: &str) -> Run {
    let moonwarp = scratch.command([""; 0]);
    let mut command = Command::new("unshare");
    command.args([
        "--mount",
        "sh",
        "-ec",
        &format!("mkdir -p disk; mount -t tmpfs -o {options} tmpfs disk; {script}"),
    ]);
    command.envs(moonwarp.get_envs().filter_map(|(name, value)| Some((name, value?))));
    Run::of(command.env("MOONWARP", moonwarp.get_program()).current_dir(scratch.path("")))
}

#[test]
#[ignore = "needs root: run tests/run-system"]
fn a_full_disk_costs_neither_the_older_file_nor_the_table() {
    let scratch = Scratch::new();
    scratch.write("sweep.lua", SWEEP);
    let script = r#"echo older >disk/r.json; "$MOONWARP" sweep.lua --json disk/r.json --csv r.csv || echo "exit $?"; cat disk/r.json; ls -A disk"#;
    let run = with_small_disk(&scratch, "size=16k", script).warns("No space left on device");
    assert!(
        run.stdout.ends_with("exit 1\nolder\nr.json\nr.json.journal\nr.json.moonwarp-earlier\n"),
        "{}",
        run.stdout
    );
    assert_eq!(scratch.read("r.csv").lines().count(), 1 + scratch.read("visits").lines().count());

    let script = r#"MOONWARP_CACHE_DIR=$PWD/disk/cache "$MOONWARP" sweep.lua -q"#;
    with_small_disk(&scratch, "size=16k", script).exits(1).warns("No space left on device");
}

#[test]
#[ignore = "needs root: run tests/run-system"]
fn a_read_only_or_absent_home_is_no_obstacle() {
    let scratch = Scratch::new();
    let example = project("scripts/saxpy.lua");
    for home in ["HOME=$PWD/disk", "-u HOME"] {
        let script = format!(
            r#"env -u MOONWARP_CACHE_DIR -u XDG_CACHE_HOME {home} TMPDIR=$PWD "$MOONWARP" {example:?} --verify-only"#
        );
        with_small_disk(&scratch, "ro", &script).succeeds().prints("elements right");
    }
}

#[test]
#[ignore = "needs root: run tests/run-system"]
fn an_ordinary_user_can_benchmark() {
    let scratch = Scratch::new();
    scratch.write("sweep.lua", SWEEP);
    let mut command = crate::users::as_nobody(&scratch, &["sweep.lua", "--json", "r.json"]);
    Run::of(
        command
            .env("HOME", "/nonexistent")
            .env("TMPDIR", scratch.path(""))
            .env("CUDA_VISIBLE_DEVICES", ""),
    )
    .succeeds();
    assert!(all_are_ok(&scratch, "r.json"));
}
