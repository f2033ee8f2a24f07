//! `moonwarp check` on specs and scripts.

use crate::support::specs::{SAXPY, folder_with, saxpy_with};
use crate::support::{Run, Scratch, files_in, project};

fn check(scratch: &Scratch, file: &str) -> Run {
    scratch.run(["check", file, "--arch", "cpu"])
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn every_example_spec_compiles_for_a_gpu() {
    for spec in files_in("configs", "toml") {
        Scratch::new().run(["check".as_ref(), spec.as_os_str()]).succeeds().warns("is valid");
    }
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_spec_and_its_twin_name_the_same_kernels() {
    let check = |file: &str, flags: &[&str]| {
        Run::of(Scratch::new().command(["check"]).arg(project(file)).args(flags)).succeeds()
    };
    let of_spec = check("configs/tune_sum.toml", &[]).warns("compiling for an sm_90 GPU");
    assert_eq!(of_spec.stdout, check("scripts/tune_sum.lua", &[]).stdout);
    of_spec.prints("Registers").prints("sum::shuffled<int, 1024>").prints("128 B");
    check("configs/tune_sum.toml", &["--arch", "sm_80"]).prints("sm_80");
}

#[test]
fn with_no_nvrtc_only_the_default_target_falls_back() {
    let scratch = folder_with(SAXPY);
    let check = |flags: &[&str]| {
        let mut command = scratch.command(["check", "s.toml"]);
        Run::of(command.args(flags).env("MOONWARP_CUDA_HOME", scratch.path("kernels")))
    };
    check(&[]).succeeds().warns("compiling for cpu").prints("| cpu ");
    check(&["--arch", "sm_90"]).exits(1).warns("no libnvrtc");
}

#[test]
fn arguments_are_held_against_the_signature() {
    check(&folder_with(SAXPY), "s.toml").succeeds().warns("benchmark states: 4");
    for (old, new, fault) in [
        ("2.0, ", "", "s.toml:21: saxpy takes 5 arguments"),
        ("x = { type = \"f32\"", "x = { type = \"f64\"", "takes a buffer of f32"),
        ("\"N\", 2.0", "\"N^3\", 2.0", "does not fit in i32"),
        ("2.0", "true", "it takes a number, not true"),
        ("2.0", "[1, 2]", "it takes a number, not a list of 2"),
        ("\"x\", \"y\"", "false, \"y\"", "it takes a buffer's name"),
        ("grid =", "constants.nope = \"x\"\ngrid =", "s.toml:19: unknown variable 'nope'"),
        ("kernel = \"saxpy\"", "kernel = \"saxpi\"", "s.toml:18: no kernel 'saxpi'"),
    ] {
        let run = check(&folder_with(&saxpy_with(old, new)), "s.toml").exits(2).warns(fault);
        assert_eq!(run.stderr.matches("moonwarp:").count(), 1, "{}", run.stderr);
    }
}

#[test]
fn what_would_stop_every_state_is_a_fault() {
    for (old, new, fault) in [
        ("fill = 1.5", "min = 2", "s.toml:13: with N=2^16 Block=128: min is 2 and max is 1"),
        ("x = {", "w = { type = 'u8', count = 1, max = 300 }\nx = {", "300 does not fit in u8"),
        ("[128, 256]", "[2048]", "s.toml:17: no state of 'saxpy' can run: with N=2^16 Block=2048"),
        ("block = \"Block\"", "block = [64, 64]", "4096 threads in a block are more than the 1024"),
        ("block = \"Block\"", "block = [1, 1, 65]", "65 threads in z are more than the 64"),
        ("\"cdiv(N, Block)\"", "[1, \"N\"]", "65536 blocks in y are more than the 65535"),
        ("grid =", "shared = 1e6\ngrid =", "1000000 bytes of shared memory"),
        ("grid =", "cluster = [1, 2]\ngrid =", "is not a multiple of the cluster [1, 2]"),
    ] {
        let scratch = folder_with(&saxpy_with(old, new));
        let run = check(&scratch, "s.toml").exits(2).warns(fault);
        assert_eq!(run.stderr.matches("moonwarp:").count(), 1, "{}", run.stderr);
        scratch.run(["s.toml", "--verify-only"]).exits(1);
    }
}

#[test]
fn a_struct_and_launch_bounds_are_held_against_the_kernel() {
    let check = |block: u32, fields: &str| {
        let spec = format!(
            "[bench]\nbuffers.x = {{ type = 'f32', count = 1 }}
             source = 'struct S {{ float* x; int n; }}; __global__ __launch_bounds__(64) void k(S s) {{}}'
             launch = {{ grid = 1, block = {block}, args = {{ struct = [{fields}] }} }}"
        );
        check(&folder_with(&spec), "s.toml")
    };
    check(64, "['ptr', 'x'], ['i32', 1]").succeeds();
    check(65, "['ptr', 'x'], ['i32', 1]")
        .exits(2)
        .warns("the 64 that the kernel's __launch_bounds__");
    check(64, "['ptr', 'x']").exits(2).warns("the fields end before 'n'");
}

#[test]
fn states_that_a_run_can_do_without_get_a_notice() {
    let tuned = saxpy_with("elements = \"N\"", "tune = 'Block'\noptions.rounds = 1");
    let ptx = "{\n#if Block > 128\nasm volatile(\"trap;\");\n#endif\n";
    for spec in [
        saxpy_with("[128, 256]", "[128, 2048]"),
        saxpy_with("elements = \"N\"", "define_axes = ['Block']"),
        tuned.replace("x = {", "w = { type = 'u8', count = 1, max = 'Block' }\nx = {"),
    ] {
        let scratch = folder_with(&spec.replace("[16, 20]", "[8, 9]"));
        scratch.write("kernels/saxpy.cu", scratch.read("kernels/saxpy.cu").replacen('{', ptx, 1));
        check(&scratch, "s.toml").succeeds().warns("a run leaves out 2 of the 4 states of 'saxpy'");
        scratch.run(["s.toml"]).succeeds();
    }
    let none = saxpy_with("elements = \"N\"", "where = 'N < 4'");
    check(&folder_with(&none), "s.toml").succeeds().warns("leave no state");
}

#[test]
fn each_variant_is_compiled_and_a_broken_one_fails() {
    let scratch = folder_with(&saxpy_with("elements = \"N\"", "define_axes = [\"Block\"]"));
    let kernel = scratch.read("kernels/saxpy.cu");
    scratch
        .write("kernels/saxpy.cu", format!("static_assert(Block < 200, \"too wide\");\n{kernel}"));
    check(&scratch, "s.toml").exits(1).prints("saxpy -DBlock=128").warns("too wide");
}

#[test]
fn a_script_is_prepared_and_nothing_else_runs() {
    let scratch = folder_with("");
    scratch.write(
        "s.lua",
        r#"
        assert(proc.launch { { command = { "touch", "ran" } } })
        bench.register {
          bench.axis.int64("K", { 1, 2, 3 }),
          bench.where(function(axes) return axes.K ~= 2 end),
          bench.prepare(function(axes)
            return gpu.kernel { file = "kernels/saxpy.cu", defines = { K = axes.K } }
          end),
          function() io.open("ran", "w"):close() end,
        }
        "#,
    );
    let run = check(&scratch, "s.lua").succeeds().prints("-DK=1").prints("-DK=3");
    assert!(!run.stdout.contains("-DK=2") && !scratch.path("ran").exists());
    scratch.run(["check", "s.lua", "-D", "K=4"]).exits(2).warns("give only --arch");
    scratch.write("s.lua", "bench.register(bench.prepare(function() error('oops') end), print)");
    check(&scratch, "s.lua").exits(1).warns("s.lua:1: oops");
}

#[test]
fn a_missing_file_that_a_job_may_write_is_pointed_out() {
    let spec = saxpy_with("saxpy.cu", "later.cu") + "[[job]]\ncommand = 'true'";
    check(&folder_with(&spec), "s.toml").succeeds().warns("not checked").warns("later.cu");
}

#[test]
fn a_key_that_slipped_among_the_macros_is_pointed_out() {
    let spec = saxpy_with("[bench.axes]", "[bench.defines]\nflops = 'N'\n[bench.axes]");
    check(&folder_with(&(spec + "[bench.launch.defines]\ncluster = 2")), "s.toml")
        .succeeds()
        .warns("s.toml:9: 'flops' is a macro here")
        .warns("'cluster' is a macro here");
}
