//! torchrun's command line. tests/system/ compares it with the real one's.

use crate::support::{Run, Scratch};

const SHOW: &str = "import os, sys
e = os.environ
print(e['RANK'], e['WORLD_SIZE'], e['ROLE_NAME'], e['TORCHELASTIC_RUN_ID'], sys.argv[1:])
print('apple, pear', file=sys.stderr)";

fn run(scratch: &Scratch, line: &str, variables: &[(&str, &str)]) -> Run {
    scratch.write("show.py", SHOW);
    let mut command = scratch.command(["launch"].into_iter().chain(line.split(' ')));
    Run::of(command.envs(variables.iter().copied()).env("TMPDIR", scratch.path("")))
}

#[test]
fn a_script_or_a_module_needs_no_interpreter() {
    let scratch = Scratch::new();
    for (line, shown) in [
        ("--nproc=2 show.py --size 3 -m", "1 2 default show.py ['--size', '3', '-m']"),
        ("-m --nproc_per_node 2 show -- -- a", "1 2 default show ['--', 'a']"),
        (
            "--nnodes 1:1 --role r --rdzv_id 7 -- show.py ${local_rank} $$ $x",
            "0 1 r 7 ['0', '$', '$x']",
        ),
        (
            "--rdzv-backend c10d --rdzv-endpoint localhost:0 --node-rank 3 --run-path show.py",
            "0 1 d",
        ),
        ("--standalone --node_rank 0 --no-python echo -- $local_rank", "[0] 0\n"),
        ("--monitor-interval 5 --start-method fork --rdzv-endpoint=[::1]:0 show.py", "0 1 d"),
    ] {
        run(&scratch, line, &[]).succeeds().prints(shown);
    }
    run(&scratch, "--dry-run show.py", &[("PYTHON_EXEC", "mine")]).prints(" mine -u show.py");
    let cpus = std::thread::available_parallelism().unwrap();
    run(&scratch, "--nproc-per-node auto show.py", &[]).prints(&format!("0 {cpus} default"));
    run(&scratch, "-n auto show.py", &[("CUDA_VISIBLE_DEVICES", "a,b,c")]).prints("2 3 default");
}

#[test]
fn variables_give_defaults_that_flags_override() {
    let scratch = Scratch::new();
    let variables = [
        ("PET_NPROC_PER_NODE", "3"),
        ("PET_MODULE", "1"),
        ("PET_NO_PYTHON", "0"),
        ("PET_ROLE", "r"),
    ];
    run(&scratch, "show", &variables).succeeds().prints("2 3 r show");
    run(&scratch, "-n 2 show", &variables).succeeds().prints("1 2 r show");
}

#[test]
fn streams_are_redirected_teed_and_filtered() {
    let scratch = Scratch::new();
    let line = "-n 2 --log-dir l -r 3 -t 1:1 --duplicate-stderr-filters e,,,plum show.py";
    let prefix = [("TORCHELASTIC_LOG_LINE_PREFIX_TEMPLATE", "${role_name}${rank}:")];
    let shown = run(&scratch, line, &prefix).succeeds();
    assert_eq!((&*shown.stdout, &*shown.stderr), ("default1:1 2 default show.py []\n", ""));
    assert!(scratch.read("l/show.py/attempt0/rank0.out").starts_with("0 2"));
    assert!(scratch.read("l/show.py/attempt0/filtered_stderr.log").contains("[1] apple, pear\n"));
    run(&scratch, "-r 3 show.py", &[]).succeeds().warns("the logs are in");
}

#[test]
fn what_cannot_be_had_is_refused_by_name() {
    for (flags, name) in [
        ("--rdzv-backend etcd-v2", "etcd-v2"),
        ("--nproc-per-node xpu", "xpu"),
        ("--logs-specs mine", "mine"),
        ("--signals-to-handle SIGWINCH", "SIGWINCH"),
        ("--rdzv-conf store_type=file", "file"),
        ("--nnodes 3:2", "MIN:MAX"),
        ("--tee 4", "3 for both"),
        ("--winners w.json", "--winners"),
    ] {
        run(&Scratch::new(), &format!("{flags} show.py"), &[]).exits(2).warns(name);
    }
}
