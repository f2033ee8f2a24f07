//! Plans: order, servers, and sharing out GPUs.

use std::net::TcpListener;

use crate::support::{Run, Scratch, project};

const PRELUDE: &str = r#"
local function sh(script) return { "sh", "-c", script } end
local function show(ok, runs)
  for _, run in ipairs(runs) do io.write(run.name, "=", run.status, " ") end
  print(ok)
end
"#;

fn plan(scratch: &Scratch, jobs: &str) -> Run {
    scratch.write("plan.lua", format!("{PRELUDE} show(proc.launch {{ {jobs} }})"));
    Run::of(scratch.command(["plan.lua"]).env("CUDA_VISIBLE_DEVICES", "a,b"))
}

#[test]
fn a_failure_skips_only_what_depends_on_it() {
    let jobs = r#"
        { name = "last", after = "next", command = "true" },
        { name = "next", after = { "broken" }, command = "true" },
        { name = "broken", command = "false" },
        { name = "then", after = { "flaky" }, command = sh "test -e flaked" },
        { name = "flaky", allow_failure = true, command = sh "touch flaked; exit 1" }"#;
    let run = plan(&Scratch::new(), jobs).warns("job 'last' was skipped: job 'broken' failed");
    run.prints("last=skipped next=skipped broken=failed then=ok flaky=failed false");
}

#[test]
fn a_bad_plan_is_refused_before_anything_starts() {
    for (jobs, reason) in [
        (
            "{ name = 'a', after = 'b', command = 'true' }, { name = 'b', after = 'a', command = 'true' }",
            "a after b after a",
        ),
        ("{ after = 'frist', command = 'true' }", "did you mean 'first'"),
        ("{ name = 'first', command = 'true' }", "two jobs are called 'first'"),
        ("{ gpus = 3, command = 'true' }", "needs 3 GPUs"),
        ("{ nodes = 2, command = 'true' }", "needs 'node_rank'"),
        (
            "{ name = 's', gpus = 1, ready = { log = 'up' }, command = 'true' }, { after = 's', gpus = 2, command = 'true' }",
            "servers hold",
        ),
    ] {
        let scratch = Scratch::new();
        let jobs = format!("{{ name = 'first', command = sh 'touch started' }}, {jobs}");
        plan(&scratch, &jobs).exits(2).warns(reason);
        assert!(!scratch.path("started").exists());
    }
}

#[test]
fn runs_fill_the_gpus_and_reuse_one_only_when_it_is_free() {
    // Each run leaves a daemon that outlasts SIGTERM, and holds a lock on its GPU until SIGKILL.
    let jobs = r#"{
        gpus = 1, grace = 0.2, axes = { bench.axis.int64("i", { 1, 2, 3, 4, 5, 6 }) },
        command = sh [[
            exec 9>lock.$CUDA_VISIBLE_DEVICES; flock -n 9 || exit 1
            trap '' TERM; setsid sleep 300 &
            echo $MASTER_PORT >port.$MOONWARP_AXIS_i
            until [ -s port.1 ] && [ -s port.2 ]; do sleep 0.01; done]] }"#;
    let scratch = Scratch::new();
    plan(&scratch, jobs).prints(&format!("{}true", "job1=ok ".repeat(6)));
    assert_ne!(scratch.read("port.1"), scratch.read("port.2"));
}

#[test]
fn other_runs_go_one_at_a_time_unless_more_are_allowed() {
    let alone = r#"{ command = sh "mkdir lock && sleep 0.05 && rmdir lock" },"#;
    plan(&Scratch::new(), &alone.repeat(3)).prints("true");
    let together = r#"max_parallel = 2,
        { command = sh "touch a; until [ -e b ]; do sleep 0.01; done; echo done" },
        { command = sh "touch b; until [ -e a ]; do sleep 0.01; done" }"#;
    plan(&Scratch::new(), together).prints("[job1:0] done").prints("true");
}

#[test]
fn a_server_runs_from_before_its_dependents_until_after_them() {
    let jobs = r#"
        { name = "server", ready = { log = "listening" }, command = sh [[
            trap 'echo stopped >>events; exit 1' TERM
            printf listen; sleep 0.1; echo ready >>events; printf ing; sleep 300 & wait]] },
        { after = "server", command = sh "echo client >>events" },
        { after = "server", command = sh "echo client >>events" }"#;
    let scratch = Scratch::new();
    plan(&scratch, jobs).prints("server=ok job2=ok job3=ok true");
    assert_eq!(scratch.read("events"), "ready\nclient\nclient\nstopped\n");

    let quitter = "{ name = 's', ready = { log = 'up' }, command = 'true' }, { after = 's', command = 'true' }";
    plan(&scratch, quitter).prints("s=failed job2=skipped false").warns("before it was ready");
}

#[test]
fn a_server_may_be_ready_by_its_port() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let address = format!("('127.0.0.1', {port})");
    let jobs = format!(
        r#"{{ name = "server", ready = {{ port = {port} }}, command = {{ "python3", "-c",
             "import socket, time; s = socket.create_server({address}); time.sleep(300)" }} }},
           {{ after = "server", command = {{ "python3", "-c",
             "import socket; socket.create_connection({address})" }} }}"#
    );
    plan(&Scratch::new(), &jobs).prints("server=ok job2=ok true");
}

#[test]
fn servers_leave_gpus_for_their_dependents() {
    let jobs = r#"
        { name = "a", gpus = 1, ready = { log = "up" }, command = sh "echo up; exec sleep 300" },
        { name = "b", gpus = 1, ready = { log = "up" }, command = sh "echo up; exec sleep 300" },
        { after = "a", gpus = 1, command = "true" },
        { after = "b", gpus = 1, command = "true" }"#;
    plan(&Scratch::new(), jobs).prints("a=ok b=ok job3=ok job4=ok true");
}

#[test]
fn the_example_runs_and_can_be_previewed() {
    let (scratch, example) = (Scratch::new(), project("scripts/plan.lua"));
    let example = example.to_str().unwrap();
    scratch.run([example]).succeeds().prints("[train lr=0.01:1] rank 1 trains at 0.01");
    let preview = scratch.run([example, "--dry-run"]).succeeds().prints("# train lr=0.01, rank 1");
    assert!(!preview.stdout.contains("[train"));
    assert!(!scratch.run([example, "--list"]).succeeds().stdout.contains("trains"));
}
