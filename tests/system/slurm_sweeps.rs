//! Sweeps on a real Slurm. Its GPUs are fakes with no driver, so the shards measure on `cpu`
//! unless they are given the stand-in.

use std::process::Child;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::cluster::Cluster;
use crate::standin;
use crate::support::{Run, eventually};

/// Each state adds a line to `visits`. While the file `hold` exists, N=12 waits in its shard.
const SWEEP: &str = r#"
    proc.launch { { command = { "sh", "-c", "echo once >>jobs" } } }
    local kernel = gpu.kernel { source = "__global__ void k() {}" }
    local sizes = {}
    for n = 1, 12 do sizes[n] = n end
    bench.register("sweep", bench.axis.int64("N", sizes), bench.option.run_once(true), function(state)
        local visits <close> = io.open("visits", "a")
        visits:write(state.axes.N, "\n"):flush()
        if state.axes.N == 12 and io.open("hold") then
            io.open("holding", "w"):write(os.getenv("SLURM_ARRAY_JOB_ID"), "_", os.getenv("SLURM_ARRAY_TASK_ID")):close()
            timer.sleep(600)
        end
        state:exec(function() kernel:launch { grid = 1, block = 1 } end)
    end)"#;
const SUBMIT: &str = "sweep.lua --slurm --shards 4 --json R.json";

fn start() -> Cluster {
    let cluster = Cluster::start();
    cluster.work.write("sweep.lua", SWEEP);
    cluster
}

/// Returns the submitter and the task that waits.
fn submit_and_hold(cluster: &Cluster) -> (Child, String) {
    let hold = cluster.work.write("hold", "");
    let submitter = cluster.moonwarp(SUBMIT, &[]).spawn().unwrap();
    let task = || std::fs::read_to_string(cluster.work.path("holding")).unwrap_or_default();
    eventually("one shard waits, and the others have ended", || cluster.queue() == [task()]);
    std::fs::remove_file(hold).unwrap();
    (submitter, task())
}

fn states(cluster: &Cluster, file: &str) -> Vec<Value> {
    let json: Value = serde_json::from_str(&cluster.work.read(file)).unwrap();
    json["benchmarks"][0]["states"].as_array().unwrap().clone()
}

fn assert_only_the_held_state_ran_twice(cluster: &Cluster) {
    let mut visits: Vec<u32> =
        cluster.work.read("visits").lines().map(|n| n.parse().unwrap()).collect();
    visits.sort_unstable();
    assert_eq!(visits, Vec::from_iter((1..=12).chain([12])));
}

#[test]
#[ignore = "needs Slurm: run tests/run-system"]
fn four_shards_merge_to_a_local_runs_states_though_one_is_requeued() {
    let cluster = start();
    let (submitter, task) = submit_and_hold(&cluster);
    cluster.run(&["scontrol", "requeue", &task]).succeeds();
    // Slurm holds a requeued job back for two minutes.
    eventually("it runs again", || {
        cluster.run(&["scontrol", "update", &format!("JobId={task}"), "StartTime=now"]);
        std::thread::sleep(std::time::Duration::from_millis(500));
        cluster.queue().is_empty()
    });
    Run::from(submitter.wait_with_output().unwrap())
        .succeeds()
        .warns("shards: 4 completed")
        .prints("## sweep");
    assert_only_the_held_state_ran_twice(&cluster);
    assert_eq!(cluster.work.read("jobs"), "once\n");

    Run::of(&mut cluster.moonwarp("sweep.lua --json local.json", &[])).succeeds();
    let [merged, local] = ["R.json", "local.json"].map(|file| states(&cluster, file));
    let outline = |state: &Value| ["name", "axis_values", "status"].map(|key| state[key].clone());
    assert_eq!(
        Vec::from_iter(merged.iter().map(outline)),
        Vec::from_iter(local.iter().map(outline))
    );
    for host in ["n1", "n2"] {
        assert!(merged.iter().any(|state| state["moonwarp"]["host"] == host), "none ran on {host}");
    }
}

#[test]
#[ignore = "needs Slurm: run tests/run-system"]
fn ctrl_c_cancels_the_array_and_resume_goes_on() {
    let cluster = start();
    let (submitter, _) = submit_and_hold(&cluster);
    kill(Pid::from_raw(submitter.id() as i32), Signal::SIGINT).unwrap();
    Run::from(submitter.wait_with_output().unwrap()).exits(130);
    assert_eq!(cluster.queue(), [""; 0]);
    assert_eq!(states(&cluster, "R.json").len(), 11);
    Run::of(&mut cluster.moonwarp(SUBMIT, &["--resume"])).succeeds();
    assert_eq!(states(&cluster, "R.json").len(), 12);
    assert_only_the_held_state_ran_twice(&cluster);
}

#[test]
#[ignore = "needs Slurm: run tests/run-system"]
fn a_scripts_arguments_reach_its_shards_and_no_batch_script() {
    let cluster = Cluster::start();
    let script = "assert(arg[1] == 'se' .. 'cret')
        bench.register(bench.axis.int64('N', { 1, 2 }), bench.option.is_cpu_only(), function(state)
            state:exec(function() end)
        end)";
    cluster.work.write("a.lua", script);
    let flags = "a.lua --slurm --shards 2 --run-once --json R.json --sbatch export=NONE -- secret";
    Run::of(&mut cluster.moonwarp(flags, &[])).succeeds();
    assert_eq!(states(&cluster, "R.json").len(), 2);
    for file in ["R.json", "R.json.shards/1/shards.sh"] {
        assert!(!cluster.work.read(file).contains("secret"), "{file}");
    }
}

#[test]
#[ignore = "needs Slurm: run tests/run-system"]
fn a_cancelled_shard_is_named() {
    let cluster = start();
    let (submitter, task) = submit_and_hold(&cluster);
    cluster.run(&["scancel", &task]).succeeds();
    let run = Run::from(submitter.wait_with_output().unwrap()).exits(1);
    run.warns("/4 (cancelled) did not finish; --resume measures what is missing");
}

#[test]
#[ignore = "needs Slurm: run tests/run-system"]
fn a_detached_sweep_merges_itself_after_the_scripts_jobs() {
    let cluster = start();
    let run = Run::of(&mut cluster.moonwarp(SUBMIT, &["--detach", "--csv", "R.csv"])).succeeds();
    assert_eq!(run.stdout.lines().count(), 3, "the ids of the job, the array and the merge");
    assert!(cluster.work.read("R.json.shards/1/shards.sh").contains("--dependency=afterok:1\n"));
    eventually("the queue is empty", || cluster.queue().is_empty());
    assert_eq!(states(&cluster, "R.json").len(), 12);
    assert_eq!(cluster.work.read("R.csv").lines().count(), 13);
}

#[test]
#[ignore = "needs Slurm: run tests/run-system"]
fn a_second_submission_leaves_a_running_sweeps_folder_alone() {
    let cluster = start();
    cluster.work.write("hold", "");
    let submit = |more| Run::of(&mut cluster.moonwarp(SUBMIT, more));
    let ids = submit(&["--detach"]).succeeds().stdout;
    cluster.await_files(&["holding"]);
    let ids = Vec::from_iter(ids.lines().skip(1));
    for more in [&["--detach"], &["--resume"]] {
        submit(more).exits(2).warns(&format!("end them with `scancel {}`", ids.join(" ")));
    }
    std::fs::remove_file(cluster.work.path("hold")).unwrap();
    cluster.run(&[&["scancel"], &ids[..]].concat()).succeeds();
    eventually("the queue is empty", || cluster.queue().is_empty());
    submit(&["--resume"]).succeeds();
    assert_eq!(states(&cluster, "R.json").len(), 12);
}

#[test]
#[ignore = "needs Slurm: run tests/run-system"]
fn the_nodes_gpus_decide_the_states_of_a_spec_that_asks_for_its_device() {
    let cluster = Cluster::start();
    let spec = r#"[[bench]]
        source = "__global__ void k() {}"
        where = "(N > 1) == (device.kind == 'gpu')"
        axes = { N = [1, 2, 3, 4] }
        launch = [{ grid = 1, block = "N" }]"#;
    cluster.work.write("spec.toml", spec);
    // Here CUDA_VISIBLE_DEVICES hides every GPU, and on the nodes Slurm sets it.
    let flags = "spec.toml --slurm --shards 3 -d gpu --run-once --json R.json";
    let mut command = cluster.moonwarp(flags, &[]);
    command.env("LD_LIBRARY_PATH", standin::libraries()).env("STANDIN", "devices=2 identical=1");
    Run::of(&mut command).succeeds().warns("in 3 shards");
    let names = states(&cluster, "R.json").into_iter().map(|state| state["name"].clone());
    assert_eq!(Vec::from_iter(names), ["Device=0 N=2", "Device=0 N=3", "Device=0 N=4"]);
}
