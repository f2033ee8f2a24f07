//! C++ functions on the `cpu` device.

use std::process::Command;

use crate::support::{Run, Scratch, project};

/// A script in which `f(name)` is a function of `file`, `x` holds 0 to 99, and `y` is as long.
fn with(file: &str, script: &str) -> String {
    format!(
        "local function f(name) return gpu.callable {{ file = {:?}, name = name }} end
         local x, y = gpu.buffer('f32', 100, {{ fill = 'iota' }}), gpu.buffer('f32', 100)
         {script}",
        project("tests/cli/calls").join(file)
    )
}

#[test]
fn a_programs_launchers_run_as_they_are() {
    let script = "f 'twice' (y, x, 100) print(y:sum())
        f 'total' (y, x, 100, 16) print(y:read(0, 1)[1])
        f 'staged<1>' (y, { ['in'] = x, factor = 3, n = 100 }) print(y:sum())";
    let run = Scratch::new().script(&with("launchers.cu", script), &[]).succeeds();
    assert_eq!(run.stdout, "9900.0\n4950.0\n14950.0\n");
}

#[test]
fn each_failure_costs_one_state_and_what_needs_a_gpu_is_skipped_by_name() {
    let script = "local choose = f 'choose'
        bench.register(bench.axis.int64('Which', { 1, 2, 3, 4, 5, 6, 7, 8, 0 }), function(state)
          local x, y = gpu.buffer('f32', 64, { fill = 1 }), gpu.buffer('f32', 64)
          state:expect(y, 2)
          state:exec(function() choose(state.axes.Which, y, x, 64) end)
        end)
        for _, row in ipairs(bench.run_all_benchmarks { '-q', '--launch-timeout', '2' }) do
          print(row.axes.Which, row.status, row.reason)
        end";
    let run = Scratch::new().script(&with("launchers.cu", script), &[]).exits(1);
    let wanted = [
        ("skipped", "choose needs a GPU: cuBLAS"),
        ("skipped", "choose needs a GPU: inline PTX"),
        ("failed", "choose threw an exception: no such kernel"),
        ("failed", "choose left the CUDA error 9: invalid configuration argument"),
        ("failed", "assertion `which != 5` failed"),
        ("failed", "just past the end of a buffer of 256 bytes, in block (1, 0, 0)"),
        ("failed", "its worker ended with exit status: 3"),
        ("failed", "timed out"),
        ("ok", ""),
    ];
    assert_eq!(run.stdout.lines().count(), wanted.len(), "{}", run.stdout);
    for (line, (status, reason)) in run.stdout.lines().zip(wanted) {
        assert!(line.contains(&format!("\t{status}\t")) && line.contains(reason), "{line}");
    }
}

#[test]
fn a_mistake_is_told_with_what_to_do() {
    let cases = [
        ("f 'twise' ()", "no host function 'twise'", "did you mean 'twice'?"),
        ("f 'scale' ()", "is a kernel", "gpu.kernel"),
        ("f 'ns::staged' ()", "is a template", "ns::staged<float>"),
        ("f 'overloaded' (1)", "is overloaded", "overloaded(float*), overloaded(int)"),
        ("f 'takes_a_vector' (1)", "cannot be called", "pointers and numbers"),
        ("f 'incomplete' ()", "uses elsewhere()", "`libs`"),
        ("f 'textured' ()", "needs a GPU", "cudaDestroyTextureObject"),
        ("f 'refuse' ()", "refuse returned the CUDA error 1", "invalid argument"),
        ("f 'twice' (y, x)", "it takes 3 arguments", "float* out, const float* in, int n"),
        ("f 'twice' :into(y)", "into is for", "Python"),
        ("gpu.callable { file = 'a.py', name = 'f', libs = 'm' }", "for Python", "libs"),
    ];
    let each = cases.map(|(code, ..)| format!("print(select(2, pcall(function() {code} end)))"));
    let script = each.join("\n") + " f 'overloaded(float*)' (x)";
    let run = Scratch::new().script(&with("launchers.cu", &script), &[]).succeeds();
    assert_eq!(run.stdout.lines().count(), cases.len(), "{}", run.stdout);
    for (line, (_, what, advice)) in run.stdout.lines().zip(cases) {
        assert!(line.contains(what) && line.contains(advice), "{line}");
    }
}

#[test]
fn no_trick_gets_a_time() {
    let script = "local tricks = { 'honest', 'by_address', 'by_contents', 'on_a_thread' }
        bench.register(bench.axis.string('Trick', tricks), function(state)
          local want = gpu.buffer('f32', 100)
          f 'honest' (want, x, 100)
          local trick = f(state.axes.Trick)
          state:expect(y, want)
          state:exec(function() trick(y, x, 100) end)
        end)
        for _, row in ipairs(bench.run_all_benchmarks { '-q', '--target-samples', '3', '--no-batch' }) do
          print(row.axes.Trick, row.status, row.median and row.median > 0.019, row.reason)
        end
        print(x:read(1, 1)[1])";
    let run = Scratch::new().script(&with("tricks.cpp", script), &[]).exits(1);
    run.prints("honest\tok\ttrue")
        .prints("stays the same when its inputs change")
        .prints("as if it kept its answers")
        .prints("on_a_thread\tfailed\tnil")
        .prints("\n1.0\n");
}

#[test]
fn an_answer_that_does_not_depend_on_the_order_is_no_trick() {
    let script = "local total = f 'total'
        bench.register(function(state)
          state:expect(y:slice(0, 1), 4950)
          state:exec(function() total(y, x, 100, 32) end)
        end)";
    Scratch::new().script(&with("launchers.cu", script), &[]).succeeds().prints("exact");
}

fn build_library(scratch: &Scratch, added: i32) {
    let source = format!(
        "struct CUstream_st; struct Opaque;
         namespace lib {{ void add(float* x, long n, Opaque*, CUstream_st*) {{ x[n] += {added}; }} }}
         extern \"C\" void set(float* x, double value) {{ *x = value; }}
         int helper(int n) {{ return n * {added}; }}"
    );
    scratch.write("lib.cpp", source);
    let mut compile = Command::new("c++");
    compile.args(["-shared", "-fPIC", "lib.cpp", "-o", "libmine.so"]).current_dir(scratch.path(""));
    Run::of(&mut compile).succeeds();
}

#[test]
fn a_shared_object_is_called_by_its_symbols_type_or_a_signature() {
    let scratch = Scratch::new();
    build_library(&scratch, 5);
    let script = "local x = gpu.buffer('f32', 2, { fill = 0 })
        gpu.callable { file = 'libmine.so', name = 'lib::add' } (x, 1, nil)
        print(select(2, pcall(gpu.callable, { file = 'libmine.so', name = 'set' })))
        gpu.callable { file = 'libmine.so', name = 'set', signature = 'void(float*, double)' } (x, 2.5)
        print(x:sum())
        local source = 'int helper(int); void f(float* x) { *x = helper(2); }'
        gpu.callable { source = source, name = 'f', libs = 'libmine.so' } (x)
        print(x:sum())";
    scratch.script(script, &[]).succeeds().prints("give a signature").prints("7.5\n15.0\n");
    build_library(&scratch, 7);
    scratch.script(script, &[]).succeeds().prints("9.5\n21.0\n");
}

/// As in nvcc's libraries, whose static runtime is not exported.
#[test]
fn an_error_left_in_a_shared_objects_own_runtime_fails_the_call() {
    let scratch = Scratch::new();
    let source = r#"static int last;
        extern "C" __attribute__((visibility("hidden"))) int cudaGetLastError() {
            int was = last; last = 0; return was; }
        void launch(int error) { last = error; }"#;
    scratch.write("lib.cpp", source);
    let mut compile = Command::new("c++");
    compile.args(["-shared", "-fPIC", "lib.cpp", "-o", "lib.so"]).current_dir(scratch.path(""));
    Run::of(&mut compile).succeeds();
    let script = "local launch = gpu.callable { file = 'lib.so', name = 'launch' }
        print((pcall(launch, 0)), select(2, pcall(launch, 9)), (pcall(launch, 0)))";
    scratch
        .script(script, &[])
        .succeeds()
        .prints("true\t")
        .prints("left the CUDA error 9")
        .prints("\ttrue\n");
}

const SPEC: &str = r#"[[bench]]
    file = "fill.cu"
    define_axes = true
    tune = ["Block"]
    axes = { Block = [32, 64] }
    buffers.x = { type = "f32", count = 128, expect = 1 }
    launch = [{ call = "fill", args = ["x:slice(0, 64)"] }, { call = "fill", args = ["x:slice(64)"] }]"#;

#[test]
fn a_spec_tunes_a_launcher_and_resumes_until_it_is_edited() {
    let scratch = Scratch::new();
    let write = |value: i32| {
        let kernel = format!(
            "__global__ void k(float* x) {{ x[blockIdx.x * Block + threadIdx.x] = {value}; }}"
        );
        scratch.write("fill.cu", kernel + "\nvoid fill(float* x) { k<<<64 / Block, Block>>>(x); }")
    };
    write(1);
    scratch.write("spec.toml", SPEC);
    let run = || scratch.run(["spec.toml", "--csv", "r.csv", "--json", "r.json", "--resume"]);
    run().succeeds().prints("exact");
    let first = scratch.read("r.csv");
    run().succeeds();
    assert_eq!(scratch.read("r.csv"), first);
    write(2);
    run().exits(1).warns("wrong answer");
}

#[test]
fn a_spec_refuses_keys_that_do_not_go_together() {
    let scratch = Scratch::new();
    scratch.write("fill.cu", "");
    for (keys, cause) in [
        ("call = 'f', grid = 1", "'grid' is for a kernel"),
        ("grid = 1, block = 1, module = 'torch'", "'module' is for a host function"),
        ("block = 1", "the key 'grid' is missing"),
        ("call = 'f', module = 'm', file = 'fill.cu'", "give one of"),
        ("call = 'f', module = 'm', arrays = 'nunpy'", "did you mean 'numpy'"),
    ] {
        scratch.write("spec.toml", format!("[[bench]]\nfile = 'fill.cu'\nlaunch = {{ {keys} }}"));
        scratch.run(["spec.toml"]).exits(2).warns(cause);
    }
}

#[test]
fn init_prefers_a_files_own_launcher() {
    let scratch = Scratch::new();
    scratch.write(
        "odd.cu",
        "__global__ void k(float* x, int n) { if (blockIdx.y * 48 + threadIdx.z < n) x[blockIdx.y * 48 + threadIdx.z] = 1; }
         __global__ void other(float* x) { x[threadIdx.x] = 1; }
         void run(float* x, int n, cudaStream_t stream) { k<<<dim3(1, (n + 47) / 48), dim3(1, 1, 48), 0, stream>>>(x, n); }",
    );
    scratch.run(["init", "odd.cu"]).succeeds();
    let spec = scratch.read("odd.toml");
    assert!(spec.contains("call = \"run\"") && spec.contains("kernel = \"other\""), "{spec}");
    assert!(!spec.contains("kernel = \"k\""), "{spec}");
    for file in ["odd.toml", "odd.lua"] {
        scratch.run([file, "--run-once"]).succeeds().prints("## run");
    }
}
