//! Several launchers on loopback, as the nodes of one job.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicU16, Ordering};

use nix::sys::signal::Signal;

use crate::support::background::{Background, launch};
use crate::support::{Scratch, eventually};

/// Below the ports that the kernel hands out, so that no other test takes it meanwhile.
fn port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let first = 10_000 + (std::process::id() % 90) as u16 * 100;
    let ports = std::iter::repeat_with(|| first + NEXT.fetch_add(1, Ordering::Relaxed));
    ports.into_iter().find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

fn pair<'a>(scratch: &'a Scratch, flags: [&str; 2], script: &str) -> [Background<'a>; 2] {
    let port = port();
    [0, 1].map(|rank| {
        let flags = format!("--nnodes 2 --node-rank {rank} --master-port {port} {}", flags[rank]);
        Background::launch(scratch, &flags, script)
    })
}

fn elastic(nodes: &str, more: &str) -> String {
    format!("--nnodes {nodes} --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:{} {more}", port())
}

const UNTIL_DONE: &str = "echo attempt $TORCHELASTIC_RESTART_COUNT of $WORLD_SIZE
    until [ -e done ]; do [ $RANK = 0 ] && rm crash 2>/dev/null && exit 3; sleep 0.02; done";

#[test]
fn nodes_of_different_sizes_restart_together_on_a_new_port_and_share_their_logs() {
    let scratch = Scratch::new();
    let script = "n=$TORCHELASTIC_RESTART_COUNT; echo $RANK/$WORLD_SIZE $GROUP_RANK $ROLE_RANK/$ROLE_WORLD_SIZE
        echo $MASTER_PORT >port$n.$RANK; [ $n = 1 ] && exit; [ $RANK = 2 ] || exec sleep 300
        until [ -s port0.0 ]; do sleep 0.01; done; echo the cause >&2; exit 7";
    let flags = ["--restarts 1 --log-dir l", "--restarts 1 --log-dir l -n 2 --role other"];
    let [first, second] = pair(&scratch, flags, script);
    first.finish().succeeds().prints("[0] 0/3 0 0/1").warns("rank 2 (pid").warns("    the cause");
    second.finish().succeeds().prints("[2] 2/3 1 1/2");
    assert_eq!(scratch.read("port1.0"), scratch.read("port1.2"));
    assert_ne!(scratch.read("port1.0"), scratch.read("port0.0"));
    assert!(
        ["rank0.out", "rank2.out"]
            .iter()
            .all(|it| scratch.path(&format!("l/sh/attempt1/{it}")).exists())
    );
}

#[test]
fn nodes_with_no_ranks_can_share_one_output_file() {
    let (scratch, flags) = (Scratch::new(), elastic("2", "--json r.json --csv r.csv"));
    for node in [(); 2].map(|()| Background::launch(&scratch, &flags, "true")) {
        node.finish().succeeds();
    }
    assert!(scratch.read("r.json").contains("\"ok\"") && scratch.read("r.csv").contains("ok"));
}

#[test]
fn a_failure_or_a_loss_ends_all_nodes() {
    let scratch = Scratch::new();
    for node in pair(&scratch, ["", ""], "[ $RANK = 1 ] && exit 5; sleep 300") {
        node.finish().exits(5).warns("rank 1");
    }
    for (lost, signal, words) in [
        (0, Signal::SIGKILL, "node 0 was lost"),
        (1, Signal::SIGTERM, "node 1 was stopped by SIGTERM"),
    ] {
        let mut nodes = Vec::from(pair(&scratch, ["--restarts 3"; 2], "echo up; sleep 300"));
        nodes.iter().for_each(|node| _ = node.shows("up"));
        nodes[lost].signal(signal);
        nodes.remove(1 - lost).finish().exits(1).warns(words);
    }
}

#[test]
fn a_job_stalls_only_when_all_its_nodes_are_silent() {
    let scratch = Scratch::new();
    let script = "[ $RANK = 0 ] && for i in $(seq 15); do echo step $i; sleep 0.2; done; sleep 300";
    let [first, second] = pair(&scratch, ["--stall-timeout 2s"; 2], script);
    second.finish().exits(124).warns("s before: step 15").warns("it had printed nothing");
    first.finish().exits(124);
}

#[test]
fn an_elastic_job_goes_on_without_a_node_and_takes_one_in_at_a_restart() {
    let scratch = Scratch::new();
    let flags =
        elastic("1:2", "--restarts 1 --rdzv-conf last_call_timeout=300,keep_alive_interval=1");
    let node = || Background::launch(&scratch, &flags, UNTIL_DONE);
    let first = node();
    let address = flags.split(' ').nth(5).unwrap();
    eventually("the first node listens", || TcpStream::connect(address).is_ok());
    let frozen = node();
    frozen.shows("attempt 0 of 2").signal(Signal::SIGSTOP);
    first.shows("node 1 was lost; going on with 1").shows("attempt 1 of 1");
    frozen.signal(Signal::SIGKILL);

    let late = node();
    late.shows("at its next restart");
    scratch.write("crash", "");
    late.shows("attempt 2 of 2");
    first.signal(Signal::SIGKILL);
    late.shows("attempt 3 of 1");
    scratch.write("done", "");
    late.finish().succeeds();
}

#[test]
fn strangers_neither_join_nor_stop_a_job() {
    let scratch = Scratch::new();
    let flags = elastic("2", "--rdzv-id mine");
    let address = flags.split(' ').nth(5).unwrap();
    let node = |flags: &str, token, script| {
        Background::start(&scratch, launch(&scratch, flags, script).env("MOONWARP_TOKEN", token))
    };
    let first = node(&flags, "secret", UNTIL_DONE);
    eventually("the first node listens", || TcpStream::connect(address).is_ok());
    let _silent = TcpStream::connect(address).unwrap();
    let send_junk = || {
        for junk in
            [&b"GET / HTTP/1.0\r\n\r\n"[..], &[0; 100_000], b"{\"Failing\":{\"hangs\":false}}\n"]
        {
            _ = TcpStream::connect(address).unwrap().write_all(junk);
        }
    };
    send_junk();
    for (flags, token) in [(&*flags, "guess"), (&flags.replace("mine", "other"), "secret")] {
        node(flags, token, "touch joined").shows("another --rdzv-id, run or MOONWARP_TOKEN");
    }
    node(&flags.replace("--nnodes 2", "--nnodes 3"), "secret", "touch joined")
        .finish()
        .exits(2)
        .warns("--nnodes 2:2");
    let second = node(&flags, "secret", UNTIL_DONE);
    second.shows("attempt 0 of 2");
    send_junk();
    scratch.write("done", "");
    assert_eq!(first.finish().succeeds().stderr, "");
    second.finish().succeeds();
    assert!(!scratch.path("joined").exists());
}

#[test]
fn nodes_that_do_not_come_are_waited_for_only_so_long() {
    let scratch = Scratch::new();
    let alone = Background::launch(&scratch, &elastic("2", "--rdzv-conf join_timeout=0.2"), "true");
    alone.finish().exits(124).warns("only 1 of 2 nodes came");
}

#[test]
fn a_sweep_pairs_its_runs_across_nodes() {
    let scratch = Scratch::new();
    let script = r#"echo "{\"rank$RANK\": {{ n }} }" >>$MOONWARP_REPORT"#;
    let [first, second] = pair(&scratch, ["--axis n=1,2,3 --csv r.csv", "--axis n=1,2,3"], script);
    first.finish().succeeds();
    second.finish().succeeds();
    assert_eq!(crate::support::outputs::csv_column(&scratch, "r.csv", "rank1"), ["1", "2", "3"]);
}

#[test]
fn a_node_that_goes_between_two_attempts_ends_a_job_of_fixed_size() {
    let scratch = Scratch::new();
    let script =
        "trap 'echo saving; until [ -e gone ]; do sleep 0.02; done; exit' TERM; touch up$RANK
        until [ -e up0 ]; do sleep 0.02; done; [ $RANK = 1 ] && exit 3; sleep 300 & wait";
    let [first, second] = pair(&scratch, ["--restarts 2 --grace 1h"; 2], script);
    first.shows("saving");
    second.signal(Signal::SIGTERM);
    second.finish().exits(143);
    scratch.write("gone", "");
    first.finish().exits(1);
}
