//! Plans from TOML specs.

use crate::support::specs::{SAXPY, folder_with};
use crate::support::{Run, Scratch, project};

fn job(keys: &str) -> Run {
    folder_with(&format!("[[job]]\n{keys}")).run(["s.toml"])
}

#[test]
fn the_example_makes_the_same_runs_as_its_lua_twin() {
    let labels = |file: &str| {
        let run = Scratch::new().run([project(file)]).succeeds();
        let mut labels: Vec<_> =
            run.stdout.lines().map(|line| line.split(']').next().unwrap().to_owned()).collect();
        labels[1..].sort();
        labels
    };
    assert_eq!(labels("configs/plan.toml").len(), 5);
    assert_eq!(labels("configs/plan.toml"), labels("scripts/plan.lua"));
    Scratch::new().run([project("configs/plan.toml")]).prints("rank 1 of 2 trains at 0.01");
}

#[test]
fn a_value_stays_inside_its_one_argument() {
    let command = r#"command = "printf <%s> 'a b' x{{ word }}y \"{{ 'q q' }}\" {{ 2^3 }} $HOME""#;
    job(&format!("{command}\naxes.word = \"; it's *\""))
        .succeeds()
        .prints("<a b><x; it's *y><q q><8><$HOME>");
    job("command = \"echo {{ '{{' }} a }} {{ '}}' }} ${{{ 1 }}}\"").prints("{{ a }} }} ${1}");
    job("command = \"echo a > b\"").succeeds().prints("a > b").warns("no shell runs");
}

#[test]
fn numbers_become_text_as_they_were_meant() {
    job("command = ['sh', '-c', 'echo $V $R $0 $@', 1e6, 1_000, 1e-3, true]\n\
         env = { V = 3.10, R = '{{ rank + 1 }}/{{ world_size }}' }\nworkers = '1 + 1'")
    .succeeds()
    .prints("3.10 2/2 1000000 1000 1e-3 true");
}

#[test]
fn an_axis_or_a_variable_may_share_a_keys_name() {
    job("command = 'echo {{ timeout }}'\naxes.timeout = 7\nenv.workers = 2")
        .succeeds()
        .prints("] 7")
        .warns("s.toml:4: 'workers' is an environment variable here");
}

#[test]
fn a_key_that_slipped_among_sbatchs_options_is_pointed_out() {
    job("command = 'true'\ntimeout = '10 * 60'\n[job.slurm]\nrestarts = 2")
        .succeeds()
        .warns("s.toml:5: 'restarts' is an option for sbatch here");
}

#[test]
fn text_that_all_runs_share_cannot_name_an_axis() {
    job("command = 'true'\naxes.port = 80\nready.log = 'on {{ port }}'")
        .exits(2)
        .warns("s.toml:4: this key has one value for all runs");
}

#[test]
fn servers_restarts_logs_and_timeouts_arrive() {
    let scratch = folder_with(
        r#"
        [[job]]
        name = "server"
        command = ["sh", "-c", "echo up; exec sleep 600"]
        ready = { log = "up" }
        [[job]]
        command = ["sh", "-c", "pwd; test {{ attempt }} = 1"]
        after = "server"
        cwd = "kernels"
        restarts = 1
        log_dir = "logs"
        [[job]]
        command = "false"
        allow_failure = true
        after = "job2"
        "#,
    );
    scratch.run(["s.toml"]).succeeds().prints("/kernels");
    assert!(scratch.path("logs").is_dir());
    job("command = 'sleep 600'\ntimeout = '50ms'\ngrace = 1").exits(124);
}

#[test]
fn a_failed_job_gives_its_code_and_no_benchmark_runs() {
    let run = job(&format!("command = ['sh', '-c', 'exit 7']\n{SAXPY}")).exits(7);
    assert!(!run.stdout.contains("saxpy"));
}

#[test]
fn listing_checking_and_a_dry_run_start_nothing() {
    let scratch = folder_with("[[job]]\ncommand = 'touch ran{{ n }}'\naxes.n = [1, 2]");
    scratch.run(["s.toml", "--dry-run"]).succeeds().prints("touch ran2");
    scratch.run(["s.toml", "--list"]).succeeds().prints("job 'job1 n=2' is planned");
    scratch.run(["check", "s.toml"]).succeeds().warns("job runs: 2");
    scratch.run(["s.toml", "-a", "n=3", "--list"]).succeeds().prints("n=3");
    assert!(!scratch.path("ran1").exists());
}

#[test]
fn a_mistake_in_a_later_job_stops_the_first() {
    for (keys, line, advice) in [
        ("command = 'echo {{ rnak }}'", 5, "did you mean 'rank'?"),
        ("command = 'echo {{ 1 // rank }}'", 5, "divide by zero"),
        ("command = \"echo 'a\"", 5, "not closed"),
        ("command = []", 5, "is empty"),
        ("command = 'true'\nafter = 'frist'", 6, "did you mean 'first'?"),
        ("command = 'true'\nafter = 'job2'", 6, "makes a cycle"),
        ("command = 'true'\nname = 'first'", 6, "two jobs are called"),
        ("command = 'true'\nworker = 2", 6, "did you mean 'workers'?"),
        ("command = 'true'\nworkers = 'gpus'", 6, "give a number, gpu"),
        ("command = 'true'\nrestarts = 'n'\naxes.n = 2", 6, "cannot use 'n'"),
        ("command = 'true'\nworkers = 0", 4, "0 workers is out of range"),
        ("command = 'true'\ntimeout = 00:10:00", 6, "put it in quotes"),
        ("command = 'true'\nmax_parallel = 2", 6, "goes at the top of the file"),
        ("command = 'true'\n[job.axes]\nrestarts = 2", 7, "'restarts' is an axis here"),
        ("command = 'true'\nready = {}", 6, "give either"),
    ] {
        let run = job(&format!("name = 'first'\ncommand = 'echo started'\n[[job]]\n{keys}"));
        let run = run.exits(2).warns(&format!("s.toml:{line}: ")).warns(advice);
        assert_eq!(run.stdout, "");
    }
}
