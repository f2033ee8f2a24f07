//! What `--slurm` does with no Slurm: batch scripts and refusals. tests/system/ has the real thing.

use crate::support::{Run, Scratch};

const SWEEP: &str =
    r#"bench.register(bench.axis.int64("N", { 1, 2, 3, 4, 5 }), function() error("measured") end)"#;

/// No program is in reach, so no test can submit anything.
fn run(scratch: &Scratch, flags: &str, rest: &[&str]) -> Run {
    let mut command = scratch.command(flags.split(' ').chain(rest.iter().copied()));
    let mut run = Run::of(command.env("PATH", scratch.path("empty")));
    let folder = scratch.path("").canonicalize().unwrap();
    run.stdout = run.stdout.replace(env!("CARGO_BIN_EXE_moonwarp"), "moonwarp");
    run.stdout = run.stdout.replace(folder.to_str().unwrap(), "/here");
    run
}

#[test]
fn a_plan_becomes_batch_scripts_in_the_order_of_its_dependencies() {
    let scratch = Scratch::new();
    let plan = r#"proc.launch {
        { name = "train", after = { "prepare" }, nodes = 2, workers = "gpu", gpus = 8, timeout = "2h",
          command = { "python", "train.py", "it's" }, env = { NOTE = "a b" },
          slurm = { partition = "gpu", mail_type = "END", exclusive = true, comment = 'say "hi"' } },
        { name = "prepare", command = { "true" } },
    }"#;
    scratch.write("plan.lua", plan);
    let scripts =
        run(&scratch, "plan.lua --slurm --dry-run --sbatch account=lab", &[]).succeeds().stdout;
    let (prepare, train) = scripts.split_once("# (this is JOB1)\n\n").unwrap();
    assert!(prepare.contains("--job-name=prepare\n") && prepare.contains("--account=lab\n"));
    let expected = r#"#!/bin/bash
#SBATCH --job-name=train
#SBATCH --open-mode=append
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --gres=gpu:8
#SBATCH --time=122
#SBATCH --output=/here/moonwarp-slurm/DATE/1.out
#SBATCH --error=/here/moonwarp-slurm/DATE/1.err
#SBATCH --comment="say \"hi\""
#SBATCH --exclusive
#SBATCH --mail-type=END
#SBATCH --partition=gpu
#SBATCH --account=lab
#SBATCH --dependency=afterok:JOB1
#SBATCH --kill-on-invalid-dep=yes
for name in SLURM_CPUS_PER_TASK "#;
    assert_eq!(&train[..expected.len()], expected);
    assert!(train.contains("\ndone\nexec srun --nodes=2 "), "{train}");
    assert!(train.contains(r"1.commands -- python train.py 'it'\''s'"), "{train}");
    assert!(!train.contains("a b"), "{train}");
    assert!(!scratch.path("moonwarp-slurm").exists());
}

#[test]
fn a_run_that_may_be_skipped_does_not_lift_max_parallel() {
    let scratch = Scratch::new();
    let plan = r#"proc.launch { max_parallel = 1,
        { name = "first", command = "false" },
        { command = "long" },
        { after = "first", command = "skipped", axes = { bench.axis.int64("N", { 1, 2 }) } },
        { command = "next" },
        { command = "last" },
    }"#;
    scratch.write("plan.lua", plan);
    let scripts = run(&scratch, "plan.lua --slurm --dry-run", &[]).succeeds().stdout;
    let conditions = scripts.lines().filter_map(|line| line.strip_prefix("#SBATCH --dependency="));
    let expected = [
        "afterany:JOB1",
        "afterok:JOB1,afterany:JOB2",
        "afterok:JOB1,afterany:JOB2,afterany:JOB3",
        "afterany:JOB2,afterany:JOB4",
        "afterany:JOB5",
    ];
    assert_eq!(Vec::from_iter(conditions), expected);
}

#[test]
fn a_sweep_becomes_an_array_and_needs_no_gpu_here() {
    let scratch = Scratch::new();
    scratch.write("a b.lua", SWEEP);
    let flags = "--slurm --shards 4 --dry-run -d gpu --json R.json --detach --sbatch gpus=h100:1";
    let run = run(&scratch, flags, &["a b.lua"]).succeeds().prints("#SBATCH --array=0-3\n");
    let run = run
        .prints("--gpus=h100:1\n")
        .prints("h100:1 'a b.lua'\n")
        .prints("--dependency=afterany:JOB1\n");
    let run = run.prints("moonwarp merge --quiet --json=R.json /here/R.json.shards/1/{0..3}.json");
    assert!(!run.stdout.contains("--gres") && !scratch.path("R.json.shards").exists());
}

#[test]
fn a_line_break_never_starts_a_line() {
    let scratch = Scratch::new();
    let text = "x\r\n#SBATCH --hold\nreboot";
    let [variable, axis] = ["--env", "--axis"].map(|flag| format!("{flag}=A={text}"));
    let words = ["--name", text, "--cwd", text, &variable, &axis, "--", "echo", text];
    let script = run(&scratch, "launch --slurm --dry-run", &words).succeeds().stdout;
    assert!(script.contains(r"echo $'x\r\n#SBATCH --hold\nreboot'"), "{script}");
    assert!(
        !script.contains(['\r'])
            && !script.contains("\n#SBATCH --hold")
            && !script.contains("\nreboot")
    );

    let option = format!("--sbatch=comment={text}");
    run(&scratch, "launch --slurm --dry-run", &[&option, "true"])
        .exits(2)
        .warns("has a line break");
    let option = format!("--sbatch={text}");
    run(&scratch, "launch --slurm --dry-run", &[&option, "true"])
        .exits(2)
        .warns("is not the long name");
}

#[test]
fn a_missing_sbatch_is_explained() {
    let scratch = Scratch::new();
    scratch.write("sweep.lua", SWEEP);
    for flags in ["launch --slurm true", "sweep.lua --slurm --shards 2"] {
        run(&scratch, flags, &[]).exits(127).warns("sbatch is not in PATH");
    }
    assert!(!scratch.path("moonwarp-slurm").exists());
}

#[test]
fn what_slurm_cannot_do_is_refused() {
    let scratch = Scratch::new();
    scratch.write("sweep.lua", SWEEP);
    scratch
        .write("server.lua", r#"proc.launch { { command = { "true" }, ready = { port = 80 } } }"#);
    let cases = [
        ("launch --slurm -n gpu true", "Slurm needs 'gpus'"),
        ("launch --slurm --nnodes 2 --node-rank 1 true", "Slurm chooses the nodes"),
        ("launch --slurm --sbatch ntasks=4 true", "one task on each node"),
        ("launch --detach true", "--detach needs --slurm"),
        ("server.lua --slurm", "cannot wait for a server"),
        ("sweep.lua --slurm --detach --dry-run", "add --json PATH"),
    ];
    for (flags, why) in cases {
        run(&scratch, flags, &[]).exits(2).warns(why);
    }
}

#[test]
fn launch_reads_its_place_from_sruns_variables() {
    let scratch = Scratch::new();
    let preview = |flags: &str, tasks| {
        let mut command = scratch.command(format!("launch --dry-run -n 2 {flags}true").split(' '));
        let step = [("JOB_ID", "9"), ("STEP_ID", "0"), ("STEP_NUM_NODES", "3"), ("NODEID", "2")];
        let more = [("STEP_NUM_TASKS", tasks), ("STEP_NODELIST", "n[07-09]")];
        Run::of(
            command.envs(
                step.iter().chain(&more).map(|(name, value)| (format!("SLURM_{name}"), value)),
            ),
        )
    };
    preview("", "3")
        .succeeds()
        .prints(" RANK=5 ")
        .prints(" WORLD_SIZE=6 ")
        .prints(" MASTER_ADDR=n07 ");
    preview("--nnodes 1 ", "3").succeeds().prints(" WORLD_SIZE=2 ");
    preview("--standalone ", "3").succeeds().prints(" WORLD_SIZE=2 ");
    preview("--nnodes 2 --node-rank 1 ", "3").succeeds().prints(" RANK=3 ");
    preview("--nnodes 2 ", "3").exits(2).warns("srun gave 3");
    preview("", "6").exits(2).warns("--ntasks-per-node=1");
}

#[test]
fn a_specs_options_may_use_its_axes() {
    let scratch = Scratch::new();
    let spec = r#"[[job]]
        command = ["true"]
        axes = { size = [1, 2] }
        slurm = { mem = "{{ size * 8 }}G", exclusive = true, requeue = false }"#;
    scratch.write("plan.toml", spec);
    let scripts = run(&scratch, "plan.toml --slurm --dry-run", &[]).succeeds();
    let scripts = scripts.prints("--mem=8G\n#SBATCH --exclusive\nfor ").prints("--mem=16G\n");
    scripts.prints(" --at size 2 -- true\n");
    scratch.write("plan.toml", spec.replace("mem", "nodes"));
    run(&scratch, "plan.toml", &[]).exits(2).warns("plan.toml:4").warns("use the job's 'nodes'");
}
