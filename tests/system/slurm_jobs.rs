//! Jobs and plans on a real Slurm.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::cluster::{Cluster, MOONWARP};
use crate::support::{Run, eventually, project};

const TWO_BY_TWO: &str = "launch --slurm --nnodes 2 -n 2";
const STARTED: [&str; 4] = ["started0", "started1", "started2", "started3"];
/// It leaves a process in a session of its own, which Slurm alone would not find.
const LINGERS: &str = "(setsid sleep 600 &); touch started$RANK; exec sleep 600";
const LAST_RANK_FAILS: &str = "[ $RANK = 3 ] || exec sleep 600; echo out of memory >&2; exit 7";

fn shell(cluster: &Cluster, flags: &str, script: &str) -> std::process::Command {
    cluster.moonwarp(flags, &["--", "sh", "-c", script])
}

fn assert_nothing_is_left(cluster: &Cluster) {
    eventually("the queue is empty", || cluster.queue().is_empty());
    eventually("no process is left", || cluster.job_processes().is_empty());
}

#[test]
#[ignore = "needs Slurm and PyTorch: run tests/run-system"]
fn two_nodes_of_two_workers_all_reduce() {
    let cluster = Cluster::start();
    let [python, program] =
        ["target/system-parts/pytorch/bin/python", "tests/system/all_reduce.py"]
            .map(|path| project(path).display().to_string());
    let mut command = cluster.moonwarp(TWO_BY_TWO, &["--", &python, &program, "no-fault"]);
    let run = Run::of(command.env("GLOO_SOCKET_IFNAME", "lo")).succeeds();
    (0..4).fold(run, |run, rank| run.prints(&format!("[{rank}] rank {rank} of 4 has 10\n")));
}

#[test]
#[ignore = "needs Slurm: run tests/run-system"]
fn a_failure_on_the_second_node_ends_the_job_with_its_code_and_stderr() {
    let cluster = Cluster::start();
    let run = Run::of(&mut shell(&cluster, TWO_BY_TWO, LAST_RANK_FAILS)).exits(7);
    run.warns("on n2, rank 3 (pid").warns("code 7. Its last lines of stderr:\n    out of memory\n");
    assert_nothing_is_left(&cluster);
}

#[test]
#[ignore = "needs Slurm: run tests/run-system"]
fn launch_finds_its_place_in_the_users_own_batch_script() {
    let cluster = Cluster::start();
    let worker = format!(
        "echo $RANK/$WORLD_SIZE $(hostname) $MASTER_ADDR; touch started$RANK
        until [ $(ls started* | wc -l) = 4 ]; do sleep 0.05; done; {LAST_RANK_FAILS}"
    );
    cluster.work.write("worker.sh", worker);
    for srun in ["srun", ""] {
        let script = format!("rm -f started*; {srun} {MOONWARP} launch -n 2 -- sh worker.sh");
        cluster.run(&["sbatch", "--wait", "-N2", "--output=log", "--wrap", &script]).exits(7);
        let log = cluster.work.read("log");
        for text in ["[0] 0/4 n1 n1", "[3] 3/4 n2 n1", "stderr:\n    out of memory"] {
            assert!(log.contains(text), "no {text:?} in:\n{log}");
        }
    }
}

#[test]
#[ignore = "needs Slurm: run tests/run-system"]
fn all_nodes_restart_together() {
    let cluster = Cluster::start();
    let script =
        format!("[ $TORCHELASTIC_RESTART_COUNT = 0 ] || exec echo again; {LAST_RANK_FAILS}");
    let run = Run::of(&mut shell(&cluster, &format!("{TWO_BY_TWO} --restarts 1"), &script));
    run.succeeds().warns("restart 1 of 1").prints("[0] again").prints("[3] again");
}

#[test]
#[ignore = "needs Slurm: run tests/run-system"]
fn the_loss_of_either_nodes_moonwarp_ends_the_job() {
    let cluster = Cluster::start();
    for rank in [0, 2] {
        // A worker's parent is its keeper, whose parent is the node's moonwarp.
        let script =
            format!("[ $RANK = {rank} ] && kill -9 $(cut -d' ' -f4 /proc/$PPID/stat); sleep 600");
        let run = Run::of(&mut shell(&cluster, &format!("{TWO_BY_TWO} --restarts 3"), &script));
        run.exits(1).warns(&format!("node {} was lost", rank / 2));
        assert_nothing_is_left(&cluster);
    }
}

#[test]
#[ignore = "needs Slurm: run tests/run-system"]
fn a_timeout_gives_124() {
    let cluster = Cluster::start();
    let flags = format!("{TWO_BY_TWO} --timeout 200ms");
    Run::of(&mut shell(&cluster, &flags, "sleep 600")).exits(124).warns("timed out");
}

#[test]
#[ignore = "needs Slurm: run tests/run-system"]
fn scancel_leaves_no_process_of_a_detached_job() {
    let cluster = Cluster::start();
    let run = Run::of(&mut shell(&cluster, &format!("{TWO_BY_TWO} --detach"), LINGERS)).succeeds();
    cluster.await_files(&STARTED);
    let sleepers =
        || cluster.job_processes().iter().filter(|words| *words == &["sleep", "600"]).count();
    eventually("all eight sleep", || sleepers() == 8);
    cluster.run(&["scancel", run.stdout.trim()]).succeeds();
    assert_nothing_is_left(&cluster);
}

#[test]
#[ignore = "needs Slurm: run tests/run-system"]
fn ctrl_c_cancels_running_and_pending_jobs() {
    let cluster = Cluster::start();
    let flags = format!("{TWO_BY_TWO} --axis seed=1,2 --max-parallel 1");
    let submitter = shell(&cluster, &flags, LINGERS).spawn().unwrap();
    cluster.await_files(&STARTED);
    eventually("both are submitted", || cluster.queue().len() == 2);
    kill(Pid::from_raw(submitter.id() as i32), Signal::SIGINT).unwrap();
    Run::from(submitter.wait_with_output().unwrap()).exits(130).warns("cancelling Slurm job 1, 2");
    assert_nothing_is_left(&cluster);
}

#[test]
#[ignore = "needs Slurm: run tests/run-system"]
fn the_warning_signal_reaches_the_workers() {
    let cluster = Cluster::start();
    let script = "trap 'trap \"\" USR1; echo warned; exit 0' USR1; touch started$RANK
        while :; do sleep 0.1; done";
    for (id, target) in [("1", "--quiet"), ("2", "--batch")] {
        let submitter = shell(&cluster, TWO_BY_TWO, script).spawn().unwrap();
        cluster.await_files(&STARTED);
        cluster.run(&["scancel", "--signal=USR1", target, id]).succeeds();
        let run = Run::from(submitter.wait_with_output().unwrap()).succeeds();
        (0..4).fold(run, |run, rank| run.prints(&format!("[{rank}] warned")));
        STARTED.iter().for_each(|name| std::fs::remove_file(cluster.work.path(name)).unwrap());
    }
}

#[test]
#[ignore = "needs Slurm: run tests/run-system"]
fn a_plan_keeps_its_order_and_gives_its_rows() {
    let cluster = Cluster::start();
    let plan = r#"
        local ok, rows = proc.launch {
            { name = "train", after = { "prepare", "flaky" }, nodes = 2, workers = "gpu", gpus = 2,
              axes = { bench.axis.float64("lr", { 0.5, 0.25 }) },
              command = function(worker)
                  return { "sh", "-c", "echo $(cat data) $CUDA_VISIBLE_DEVICES $0 $1", worker.lr, worker.rank }
              end },
            { name = "prepare", command = { "sh", "-c", "sleep 1; echo ready >data" } },
            { name = "flaky", command = { "false" }, allow_failure = true },
            { name = "broken", command = { "sh", "-c", "exit 9" } },
            { name = "optional", after = { "broken" }, command = { "touch", "ran" }, allow_failure = true },
            { name = "last", after = { "optional" }, command = { "touch", "ran" } },
        }
        for _, row in ipairs(rows) do io.write(row.name, " ", row.status, " ", row.code or "-", ", ") end
        print(ok)"#;
    cluster.work.write("plan.lua", plan);
    let run = Run::of(&mut cluster.moonwarp("plan.lua --slurm", &[])).succeeds();
    run.prints("[train lr=0.5] [0] ready 0,1 0.5 0\n").prints("[train lr=0.25] [3] ready 0,1 0.25 3\n").prints(
        "train ok 0, train ok 0, prepare ok 0, flaky failed 1, broken failed 9, optional skipped -, last skipped -, false",
    );
    assert!(!cluster.work.path("ran").exists());
}

#[test]
#[ignore = "needs Slurm: run tests/run-system"]
fn users_text_arrives_as_it_was_written() {
    let cluster = Cluster::start();
    let text = r#"a b" --hold 'c' #d \ $(touch made) `touch made` %j"#;
    let word = format!("{text}\r\n#SBATCH --hold\ntouch made");
    let script = r#"printf %s "$0" >word; printf %s "$SLURM_JOB_NAME" >name; scontrol show job $SLURM_JOB_ID"#;
    let comment = format!("--sbatch=comment={text}");
    let words = ["--name", text, &comment, "--", "sh", "-c", script, &word];
    let mut command = cluster.moonwarp("launch --slurm", &words);
    let folder = cluster.work.write("100%j 'sure'/word", "").with_file_name("");
    Run::of(command.current_dir(&folder)).succeeds().prints(&format!("Comment={text}"));
    assert_eq!(cluster.work.read("100%j 'sure'/word"), word);
    assert_eq!(cluster.work.read("100%j 'sure'/name"), text);
    assert!(!folder.join("made").exists());
}

#[test]
#[ignore = "needs Slurm: run tests/run-system"]
fn a_rejection_is_told_in_slurms_words_and_cancels_the_rest() {
    let cluster = Cluster::start();
    let plan = r#"proc.launch {
        { name = "fine", command = { "sleep", "600" } },
        { name = "lost", command = { "true" }, slurm = { partition = "nowhere" } },
    }"#;
    cluster.work.write("plan.lua", plan);
    let run = Run::of(&mut cluster.moonwarp("plan.lua --slurm", &[])).exits(1);
    run.warns("job 'lost': Slurm did not take").warns("invalid partition specified: nowhere");
    assert_nothing_is_left(&cluster);
}

#[test]
#[ignore = "needs Slurm: run tests/run-system"]
fn a_users_option_beats_sbatchs_variable() {
    let cluster = Cluster::start();
    let mut command = shell(&cluster, "launch --slurm --sbatch partition=test", "true");
    Run::of(command.env("SBATCH_PARTITION", "nowhere")).succeeds();
}

#[test]
#[ignore = "needs Slurm: run tests/run-system"]
fn nodes_with_different_numbers_of_gpus_share_out_the_ranks() {
    let cluster = Cluster::start();
    let script = format!("{MOONWARP} launch -n gpu -- sh -c 'echo $RANK/$WORLD_SIZE'");
    cluster
        .run(&["sbatch", "--wait", "-N2", "--gpus=3", "--output=log", "--wrap", &script])
        .succeeds();
    let log = cluster.work.read("log");
    let mut lines = Vec::from_iter(log.lines());
    lines.sort_unstable();
    assert_eq!(lines, ["[0] 0/3", "[1] 1/3", "[2] 2/3"]);
}

#[test]
#[ignore = "needs Slurm: run tests/run-system"]
fn each_job_has_its_own_token_on_all_nodes_and_in_no_script() {
    let cluster = Cluster::start();
    let tokens = [0, 1].map(|_| {
        let flags = "launch --slurm --nnodes 2 --sbatch export=NONE";
        let words = ["--", "/bin/sh", "-c", "echo $SLURM_MOONWARP_TOKEN"];
        let run = Run::of(&mut cluster.moonwarp(flags, &words)).succeeds();
        let tokens = Vec::from_iter(run.stdout.lines().map(|line| line["[0] ".len()..].to_owned()));
        assert!(tokens[0].len() >= 32 && tokens[0] == tokens[1], "{tokens:?}");
        cluster.run(&["grep", "-r", "--include=*.sh", &tokens[0], "."]).exits(1);
        tokens[0].clone()
    });
    assert_ne!(tokens[0], tokens[1]);
}

/// The second node's task first connects in other ways, and then as itself. A cluster's first job
/// meets on port 20031.
const STRAYS_COME_FIRST: &str = r#"
    if [ $SLURM_NODEID = 1 ]; then
        until exec 3<>/dev/tcp/n1/20031; do sleep 0.05; done 2>/dev/null
        printf 'GET / HTTP/1.0\r\n\r\n' >/dev/tcp/n1/20031
        head -c 40 /dev/zero >/dev/tcp/n1/20031
        for rank in 1 9; do echo "{\"step\":[1,0],\"rank\":$rank}" >/dev/tcp/n1/20031; done
        SLURM_MOONWARP_TOKEN=other timeout 2 "$0" launch -- touch joined
    fi
    exec timeout 120 "$0" launch -- echo ran"#;

#[test]
#[ignore = "needs Slurm: run tests/run-system"]
fn stray_connections_neither_join_nor_disturb_a_job() {
    let cluster = Cluster::start();
    let run = cluster.run(&["srun", "-N2", "bash", "-c", STRAYS_COME_FIRST, MOONWARP]);
    run.succeeds().prints("[0] ran").prints("[1] ran");
    assert!(!cluster.work.path("joined").exists());
}

#[test]
#[ignore = "needs Slurm: run tests/run-system"]
fn the_nodes_meet_elsewhere_if_another_program_has_their_port() {
    let cluster = Cluster::start();
    let holder = "import socket, subprocess, sys
with socket.create_server(('', 20031)): sys.exit(subprocess.call(sys.argv[1:]))";
    let words = ["python3", "-c", holder, "srun", "-N2", MOONWARP, "launch", "echo", "ran"];
    cluster.run(&words).succeeds().prints("[0] ran").prints("[1] ran");
}

#[test]
#[ignore = "needs Slurm: run tests/run-system"]
fn a_nodes_workers_get_all_of_the_jobs_cpus_there() {
    let (recent, installed) = (Cluster::start_with_slurm_24_11(), Cluster::start());
    recent.run(&["srun", "--version"]).succeeds().prints("24.11");
    for cluster in [&recent, &installed] {
        let report = "echo $SLURM_CPUS_ON_NODE of $SLURM_JOB_CPUS_PER_NODE, $SLURM_CPUS_PER_TASK";
        cluster.work.write("report.sh", report);
        let script = format!("{MOONWARP} launch -- /bin/sh report.sh");
        let mut cases = vec![
            ("--ntasks-per-node=4 --cpus-per-task=2", "8 of 8(x2), 2\n"),
            ("--exclusive --gres=gpu:2 --cpus-per-gpu=1", "8 of 8(x2),\n"),
        ];
        if std::ptr::eq(cluster, &recent) {
            cases.push(("--ntasks-per-node=2 --tres-per-task=cpu=3", "6 of 6(x2), 3\n"));
        }
        for (options, seen) in cases {
            let sbatch = ["sbatch", "--wait", "-N2", "--output=log", "--wrap", &script];
            cluster.run(&Vec::from_iter(sbatch.into_iter().chain(options.split(' ')))).succeeds();
            let log = cluster.work.read("log");
            assert_eq!(log.matches(seen).count(), 2, "{options}:\n{log}");
        }
        let submitted =
            Run::of(&mut shell(cluster, &format!("{TWO_BY_TWO} --sbatch exclusive"), report));
        submitted.succeeds().prints("[0] 8 of 8(x2), 2\n").prints("[3] 8 of 8(x2), 2\n");
    }
}

#[test]
#[ignore = "needs Slurm: run tests/run-system"]
fn the_users_own_srun_gets_a_secret_token_also_with_torchruns_flags() {
    let cluster = Cluster::start();
    // The second node sees the token's file before it joins.
    let task = r#"[ $SLURM_NODEID = 0 ] || until stat -c %a .moonwarp_token_* 2>/dev/null; do sleep 0.05; done
        exec "$0" launch "$@" echo ran"#;
    for flags in [&[][..], &["--nnodes=2", "--rdzv-backend=c10d", "--rdzv-endpoint=n1:29500"]] {
        let words = [&["srun", "-N2", "bash", "-c", task, MOONWARP], flags].concat();
        cluster.run(&words).succeeds().prints("600\n").prints("[0] ran").prints("[1] ran");
        cluster.run(&["sh", "-c", "ls .moonwarp_token_*"]).exits(2);
    }
}

#[test]
#[ignore = "needs Slurm: run tests/run-system"]
fn variables_are_on_no_command_line() {
    let cluster = Cluster::start();
    cluster.work.write(
        "look.sh",
        "sleep 0.5; echo got $KEY, shown $(grep -las \"[=]$KEY\" /proc/[0-9]*/cmdline | wc -l)",
    );
    cluster
        .work
        .write("plan.toml", "[[job]]\ncommand = 'sh look.sh'\nnodes = 2\nenv.KEY = 'hush1'");
    Run::of(&mut cluster.moonwarp("plan.toml --slurm", &[]))
        .succeeds()
        .prints("[1] got hush1, shown 0");
    cluster
        .work
        .write("job.sh", format!("#!/bin/sh\n{MOONWARP} launch --env KEY=hush2 sh look.sh"));
    cluster.run(&["sbatch", "--wait", "-N2", "--output=log", "job.sh"]).succeeds();
    assert!(
        cluster.work.read("log").contains("[1] got hush2, shown 0"),
        "{}",
        cluster.work.read("log")
    );
}

#[test]
#[ignore = "needs Slurm: run tests/run-system"]
fn a_submitted_sweep_has_metrics_and_followers_and_resumes() {
    let cluster = Cluster::start();
    let spec = r#"[[job]]
        name = "train"
        command = ["sh", "-c", "echo loss={{ n }}; test ! -e fail{{ n }}"]
        axes.n = [1, 2]
        metrics.loss = 'loss=(.+)'
        [[job]]
        after_each = "train"
        command = "echo tested {{ n }}""#;
    cluster.work.write("plan.toml", spec);
    cluster.work.write("fail2", "");
    let run = || Run::of(&mut cluster.moonwarp("plan.toml --slurm --csv r.csv --resume", &[]));
    run().exits(1).prints("tested 1").warns("2 ok, 1 failed, 1 skipped");
    std::fs::remove_file(cluster.work.path("fail2")).unwrap();
    assert!(!run().succeeds().prints("tested 2").stdout.contains("n=1"));
    assert!(cluster.work.read("r.csv").lines().nth(1).unwrap().contains(",1,1,"));
}
