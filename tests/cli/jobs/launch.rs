//! `moonwarp launch`: the workers' environment, failures, GPUs and logs.

use std::io::{BufRead, BufReader, Read};
use std::net::TcpListener;
use std::process::{Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::background::launch;
use crate::support::standin::Standin;
use crate::support::{Run, Scratch, eventually};

fn run(flags: &str, script: &str) -> Run {
    Run::of(&mut launch(&Scratch::new(), flags, script))
}

fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

#[test]
fn workers_get_torchruns_and_paddles_variables() {
    let scratch = Scratch::new();
    let script = r#"test "$PADDLE_MASTER" = "$MASTER_ADDR:$MASTER_PORT" &&
        test "$(echo $PADDLE_TRAINER_ENDPOINTS | cut -d, -f$((RANK + 1)))" = $PADDLE_CURRENT_ENDPOINT &&
        echo $RANK $LOCAL_RANK $WORLD_SIZE $LOCAL_WORLD_SIZE $GROUP_RANK $PADDLE_TRAINER_ID $A \
            ${TORCHELASTIC_USE_AGENT_STORE-unset}"#;
    let output = |flags| {
        let mut command = launch(&scratch, flags, script);
        Run::of(command.env("TORCHELASTIC_USE_AGENT_STORE", "True")).succeeds().stdout
    };
    assert_eq!(
        sorted(&output("--standalone -n 2 --env A=b=c")),
        ["[0] 0 0 2 2 0 0 b=c unset", "[1] 1 1 2 2 0 1 b=c unset"]
    );
}

#[test]
fn paddles_ports_stay_in_range_beside_the_highest_master_port() {
    for (master, first, second) in [(65533, 65534, 65535), (65535, 65534, 65533)] {
        let run = run(&format!("-n 2 --dry-run --master-port {master}"), "").succeeds();
        run.prints(&format!("ENDPOINTS=127.0.0.1:{first},127.0.0.1:{second}"));
    }
}

#[test]
fn the_command_is_passed_untouched() {
    let run =
        Scratch::new().run(["launch", "printf", "%s|", "$$", "{{ rank }}", "-n", "--", "a b", ""]);
    assert_eq!(run.succeeds().stdout, "[0] $$|{{ rank }}|-n|--|a b||\n");
}

#[test]
fn the_first_failure_is_named_and_its_code_is_ours() {
    let script =
        "[ $RANK = 2 ] || exec sleep 300; echo Traceback >&2; echo out of memory >&2; exit 7";
    let failed = run("-n 4 --local-ranks-filter 0", script).exits(7).warns("rank 2 (pid ");
    let failed =
        failed.warns("code 7. Its last lines of stderr:\n    Traceback\n    out of memory\n");
    assert!(!failed.stderr.contains("[2]"));
    run("", "kill -SEGV $$").exits(139).warns("killed by SIGSEGV");
    run("--allow-failure", "exit 3").succeeds().warns("code 3");
}

#[test]
fn restarts_start_the_whole_job_again_with_new_logs() {
    let scratch = Scratch::new();
    let script = "n=$TORCHELASTIC_RESTART_COUNT; echo out $n; echo err $RANK >&2; touch $n.$RANK
        until [ -e $n.0 ] && [ -e $n.1 ]; do sleep 0.01; done; [ $RANK$n != 10 ]";
    let flags = "-n 2 --max-restarts 3 --log-dir logs --name a/b";
    Run::of(&mut launch(&scratch, flags, script)).succeeds().warns("restart 1 of 3");
    assert_eq!(scratch.read("logs/a%2Fb/attempt1/rank0.out"), "out 1\n");
    assert_eq!(scratch.read("logs/a%2Fb/attempt0/rank1.err"), "err 1\n");
    assert!(!scratch.path("logs/a%2Fb/attempt2").exists());
    run("--restarts 2", "exit 4").exits(4).warns("after 3 attempts");
}

#[test]
fn what_cannot_start_is_refused() {
    let scratch = Scratch::new();
    scratch.run(["launch", "-n", "2", "no-such-program"]).exits(127).warns("no such program");
    scratch.write("text", "");
    scratch.run(["launch", "--", "text"]).exits(127).warns("put its interpreter");
    scratch.run(["launch", "--", "./text"]).exits(126).warns("Permission denied");
    scratch.run(["launch", "--cwd", "/", "--", "./text"]).exits(127).warns("starts from 'cwd'");
    run("--env PATH=/nowhere", "").exits(127).warns("check its name and PATH");
    run("--cwd nowhere", "").exits(2).warns("no directory 'nowhere'");
    run("-n 0", "").exits(2).warns("from 1 to 4096");
    run("--nnodes 2 --node-rank 2", "").exits(2).warns("node rank 2");
    run("-n gpu", "").exits(2).warns("needs 1 GPU");
    let busy = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = busy.local_addr().unwrap().port();
    run(&format!("--master-port {port}"), "").exits(2).warns(&format!("port {port} is in use"));
}

#[test]
fn gpus_come_from_the_inherited_list() {
    let scratch = Scratch::new();
    let script = "echo $CUDA_VISIBLE_DEVICES $LOCAL_RANK $FLAGS_selected_gpus";
    let with = |flags| {
        Run::of(launch(&scratch, flags, script).env("CUDA_VISIBLE_DEVICES", "6,GPU-ab,-1,2"))
    };
    assert_eq!(sorted(&with("-n gpu").stdout), ["[0] 6,GPU-ab 0 0", "[1] 6,GPU-ab 1 1"]);
    assert_eq!(sorted(&with("-n gpu --isolate-gpus").stdout), ["[0] 6 0 0", "[1] GPU-ab 0 0"]);
    assert_eq!(with("--gpus 1").stdout, "[0] 6 0 0\n");
    assert_eq!(with("").stdout, "[0] 6,GPU-ab,-1,2 0 0\n");
    with("--gpus 3").exits(2).warns("needs 3 GPUs").warns("names 2");
    let repeated = Run::of(launch(&scratch, "-n gpu", script).env("CUDA_VISIBLE_DEVICES", "0,1,0"));
    repeated.exits(2).warns("takes none if one is repeated");
}

/// The counts are those of PyTorch's `device_count`, which torchrun goes by.
#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn the_driver_tells_where_the_inherited_list_ends() {
    let scratch = Scratch::new();
    let with = |settings, list, flags: &str| {
        let script = ["--", "sh", "-c", "echo $WORLD_SIZE $CUDA_VISIBLE_DEVICES"];
        let args = ["launch"].into_iter().chain(flags.split(' ')).chain(script);
        Run::of(Standin::new(&scratch, settings).command(args).env("CUDA_VISIBLE_DEVICES", list))
    };
    for (list, seen) in [
        ("0,1,2,3", "2 0,1"),
        ("1, 5, 0", "1 1"),
        ("0,two,1", "1 0"),
        ("+1,-0", "2 +1,-0"),
        ("GPU-a1,GPU-a0112233,GPU-ff", "2 GPU-a1,GPU-a0112233"),
        ("GPU-a1,GPU-a,GPU-a0", "1 GPU-a1"),
    ] {
        with("devices=2", list, "-n gpu").succeeds().prints(&format!("[0] {seen}\n"));
    }
    for list in ["2", "all", "0,1,0", "GPU-a0,GPU-a011"] {
        with("devices=2", list, "-n gpu").exits(2).warns("names 0; CUDA stops at the first");
    }
    with("devices=2", "0,1,2,3", "--gpus 3").exits(2).warns("needs 3 GPUs").warns("names 2");
    with("driver=11080", "0,1", "-n gpu").succeeds().prints("[0] 1 0\n");
    // The workers may find another driver than the one that does not start here.
    with("init_error=34", "0,1", "-n gpu").succeeds().prints("[0] 2 0,1\n");
    with("", "MIG-a,MIG-b", "-n gpu --isolate-gpus").succeeds().prints("[1] 2 MIG-b\n");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn without_a_list_the_driver_tells_the_gpus_and_their_cpus() {
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "devices=3");
    let args = ["launch", "-n", "gpu", "--bind", "numa", "--dry-run", "true"];
    let run = Run::of(standin.command(args).env_remove("CUDA_VISIBLE_DEVICES")).succeeds();
    run.prints("rank 2\ntaskset -c ").prints("0,1,2");
    standin.run(["launch", "--bind", "numa", "true"]).succeeds();
}

#[test]
fn a_dry_run_prints_commands_that_a_shell_can_run() {
    let scratch = Scratch::new();
    let script = "echo \"it's $RANK $MOONWARP_AXIS_lr\" >>out";
    let printed = Run::of(&mut launch(&scratch, "-n 2 --axis lr=1,2 --dry-run", script)).succeeds();
    assert!(!scratch.path("out").exists());
    Run::of(Command::new("sh").args(["-c", &printed.stdout]).current_dir(scratch.path("")))
        .succeeds();
    assert_eq!(scratch.read("out"), "it's 0 1\nit's 1 1\nit's 0 2\nit's 1 2\n");
}

#[test]
fn only_the_first_worker_gets_stdin() {
    let scratch = Scratch::new();
    let input = std::fs::File::open(scratch.write("input", "typed\n")).unwrap();
    assert_eq!(Run::of(launch(&scratch, "-n 3", "cat").stdin(input)).stdout, "[0] typed\n");
}

#[test]
fn lines_stay_whole_and_streams_apart() {
    let script =
        "for i in $(seq 300); do printf a$RANK; printf b$RANK >&2; echo c; echo d >&2; done";
    let run = run("-n 4", script).succeeds();
    for (text, first, last) in [(&run.stdout, 'a', 'c'), (&run.stderr, 'b', 'd')] {
        let expected = (0..4).flat_map(|rank| vec![format!("[{rank}] {first}{rank}{last}"); 300]);
        assert_eq!(sorted(text), expected.collect::<Vec<_>>());
    }
}

#[test]
fn progress_bars_and_raw_bytes_pass() {
    let script = r"printf '1%%\r2%%\r\n\377\000\n\nend'";
    let output = launch(&Scratch::new(), "", script).output().unwrap();
    assert_eq!(output.stdout, b"[0] 1%\r[0] 2%\r\n[0] \xff\0\n[0] \n[0] end\n");
}

#[test]
fn a_huge_line_takes_little_memory() {
    let script = r#"
        assert(proc.launch { { command = { "head", "-c", 100e6, "/dev/zero" } } })
        io.stderr:write(io.open("/proc/self/status"):read("a"):match("VmHWM:%s*(%d+)"))"#;
    let run = Scratch::new().script(script, &[]).succeeds();
    assert_eq!(run.stdout.len(), "[0] \n".len() + 100_000_000);
    assert!(run.stderr.parse::<u32>().unwrap() < 50_000, "{} KiB", run.stderr);
}

#[test]
fn a_closed_pipe_ends_the_job_unless_it_has_log_files() {
    let scratch = Scratch::new();
    for (flags, script, code) in [("-n 2", "exec yes", 141), ("--log-dir .", "seq 1000000", 0)] {
        let mut command = launch(&scratch, flags, script);
        let mut host = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        BufReader::new(host.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        assert_eq!(Run::from(host.wait_with_output().unwrap()).exits(code).stderr, "");
    }
    assert!(scratch.read("sh/attempt0/rank0.out").ends_with("\n1000000\n"));
}

#[test]
fn a_stalled_reader_does_not_hold_up_a_signal() {
    let scratch = Scratch::new();
    let mut host = launch(&scratch, "", "exec yes")
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    host.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    kill(Pid::from_raw(host.id() as i32), Signal::SIGTERM).unwrap();
    eventually("the host ends", || host.try_wait().unwrap().is_some());
    assert_eq!(host.wait().unwrap().code(), Some(143));
}

#[test]
fn many_workers_fit_in_a_low_file_limit_and_inherit_it() {
    let script = r#"ulimit -Sn 256; exec "$0" launch -n 200 sh -c 'ulimit -Sn'"#;
    let run = Run::of(Command::new("sh").args(["-c", script, env!("CARGO_BIN_EXE_moonwarp")]));
    assert_eq!(run.succeeds().stdout.matches("] 256\n").count(), 200);
}
