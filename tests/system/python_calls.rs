//! Python functions, with real PyTorch, Triton, NumPy and JAX, and cuBLAS as far as linking it.

use std::path::Path;
use std::process::Command;

use crate::standin;
use crate::support::{Run, Scratch, eventually, project};

fn with_python<'a>(scratch: &Scratch, args: impl IntoIterator<Item = &'a str>) -> Command {
    let mut command = scratch.command(args);
    command
        .env("VIRTUAL_ENV", project("target/system-parts/python-calls"))
        .env_remove("MOONWARP_PYTHON");
    command
}

/// Runs a script in which `f(name)` is a function of callees.py.
fn script(scratch: &Scratch, text: &str, flags: &[&str]) -> Run {
    let file = project("tests/system/callees.py");
    let start = format!(
        "local function f(name) return gpu.callable {{ file = {file:?}, name = name }} end"
    );
    scratch.write("script.lua", format!("{start} {text}"));
    Run::of(&mut with_python(scratch, ["script.lua"].into_iter().chain(flags.iter().copied())))
}

/// Prints a line for each of `names`, which are to double their input.
fn doubling(scratch: &Scratch, names: &str, flags: &[&str]) -> Run {
    let text = format!(
        "bench.register(bench.axis.string('F', {{ {names} }}), function(state)
           local x, y, want = gpu.buffer('f32', 64), gpu.buffer('f32', 64), gpu.buffer('f32', 64)
           f 'slowly':into(want)(x)
           local timed = f(state.axes.F):into(y)
           state:expect(y, want)
           state:exec(function() timed(x) end)
         end)
         for _, row in ipairs(bench.run_all_benchmarks {{ '-q' }}) do
           print(row.axes.F, row.status, row.median and (row.median > 0.019 and 'slow' or 'fast'), row.reason)
         end"
    );
    script(scratch, &text, &[&["--target-samples", "5", "--no-batch"], flags].concat())
}

#[test]
#[ignore = "needs PyTorch: run tests/run-system"]
fn the_examples_are_checked_and_skip_what_needs_a_gpu() {
    let scratch = Scratch::new();
    for (folder, ending) in [("scripts", "lua"), ("configs", "toml")] {
        for name in ["matmul", "softmax"] {
            let file = project(&format!("{folder}/callables/{name}.{ending}"));
            let run = Run::of(&mut with_python(&scratch, [file.to_str().unwrap()])).succeeds();
            assert_eq!(run.stdout.matches("% of tol").count(), 3, "{}", run.stdout);
            assert_eq!(run.stdout.contains("needs a GPU: cuBLAS"), name == "matmul");
        }
    }
}

#[test]
#[ignore = "needs cuBLAS: run tests/run-system"]
fn nvcc_links_cublas_from_its_wheel() {
    let scratch = Scratch::new();
    let spec = project("configs/callables/matmul.toml");
    let check = || scratch.command([Path::new("check"), &spec]);
    Run::of(&mut check()).exits(1).warns("pip install nvidia-cublas");
    let environment = project("target/system-parts/cublas");
    let run = Run::of(check().env_remove("MOONWARP_CUDA_HOME").env("VIRTUAL_ENV", environment));
    run.succeeds().prints("cublas_matmul");
}

#[test]
#[ignore = "needs PyTorch: run tests/run-system"]
fn arguments_and_results_pass_whole_and_earlier_buffers_survive() {
    let text = "local x = gpu.buffer('f32', { 2, 3 }, { fill = 'iota' })
        local part, y, sum = x:slice(2, 2), gpu.buffer('f64', 6), gpu.buffer('f32', 1)
        local odd = { gpu.buffer('bf16', 1), gpu.buffer('f8e4m3', 2), gpu.buffer('u16', 0) }
        f 'describe' (x, part, odd[1], odd[2], odd[3], 1, 2.0, 1 / 0, 'é', true, nil, { 1, { a = 2 } }, { k = 1 })
        f 'both':into(y, sum)(x)
        print(y:sum(), sum:sum(), part:sum())
        for _ = 1, 2 do f 'transposed_in_place':into(y)(x) end
        print(table.concat(y:read(), ' '))
        gpu.callable { module = 'torch', name = 'Tensor.zero_' } (part)
        print(x:sum())
        for _, target in ipairs { sum, y:reshape { 3, 2 }, gpu.buffer('i32', 6) } do
          print(select(2, pcall(f 'slowly':into(target), x)))
        end";
    let run = script(&Scratch::new(), text, &[]).succeeds();
    assert_eq!(run.stdout.matches("imported").count(), 1);
    run.prints("torch.float32[2, 3] torch.float32[2] torch.bfloat16[1] torch.float8_e4m3fn[2] torch.uint16[0] ")
        .prints(" 1 2.0 inf 'é' True None [1, {'a': 2}] {'k': 1}\n")
        .prints("21.0\t15.0\t5.0\n0.0 3.0 1.0 4.0 2.0 5.0\n10.0\n")
        .prints("the shape [2, 3], for a buffer of [1]")
        .prints("the shape [2, 3], for a buffer of [3, 2]")
        .prints("floats, for a buffer of i32");
}

#[test]
#[ignore = "needs PyTorch: run tests/run-system"]
fn no_trick_gets_a_time() {
    let names =
        "'slowly', 'by_address', 'by_contents', 'on_a_thread', 'lazy', 'generator', 'empty'";
    let run = doubling(&Scratch::new(), names, &[]).exits(1);
    assert_eq!(run.stdout.matches("\tfailed\tnil\t").count(), 6, "{}", run.stdout);
    assert_eq!(run.stdout.matches("imported").count(), 1);
    run.prints("slowly\tok\tslow")
        .prints("stays the same when its inputs change")
        .prints("as if it kept its answers")
        .prints("it returned a Lazy")
        .prints("it returned a generator");
}

#[test]
#[ignore = "needs PyTorch: run tests/run-system"]
fn each_failure_costs_one_state_and_leaves_no_process() {
    let scratch = Scratch::new();
    let names = "'raises', 'missing', 'crashes', 'exits', 'hangs', 'slowly'";
    doubling(&scratch, names, &["--launch-timeout", "2"])
        .exits(1)
        .prints("raises in callees.py raised RuntimeError: shape '[7, 7]' is invalid")
        .prints("in raises\n    return x.reshape(7, 7)")
        .prints("has no attribute 'missing'")
        .prints("a null pointer")
        .prints("exit status: 4")
        .prints("timed out")
        .prints("slowly\tok\tslow");
    let child = Path::new("/proc").join(scratch.read("child"));
    eventually("the function's child has gone", || !child.exists());
}

#[test]
#[ignore = "needs PyTorch: run tests/run-system"]
fn compiling_is_outside_the_time_and_the_timeout() {
    let scratch = Scratch::new();
    doubling(&scratch, "'compiled'", &["--launch-timeout", "6", "--run-once"])
        .succeeds()
        .prints("compiled\tok\tfast");
}

#[test]
#[ignore = "needs NumPy and JAX: run tests/run-system"]
fn numpy_works_on_a_gpu_through_a_copy_and_jax_on_cpu() {
    let scratch = Scratch::new();
    let text = "local function f(module, arrays) return gpu.callable { module = module, name = 'add', arrays = arrays } end
        local x, y = gpu.buffer('f32', 5, { fill = 'iota' }), gpu.buffer('f32', 5)
        f('numpy', 'numpy')(x, x, { out = y })
        print(y:sum())
        local add = f(arg[1], arg[2]):into(y)
        bench.register(function(state)
          state:expect(y, { 1, 2, 3, 4, 5 })
          state:exec(function() add(x, 1) end)
        end)";
    scratch.write("a.lua", text);
    let on_cpu =
        |module, arrays| Run::of(&mut with_python(&scratch, ["a.lua", "--", module, arrays]));
    on_cpu("jax.numpy", "jax").succeeds().prints("20.0\n").prints("exact");
    on_cpu("cupy", "cupy").prints("needs a GPU: CuPy");
    let mut on_gpu = with_python(&scratch, ["a.lua", "--", "numpy", "numpy"]);
    on_gpu.env("LD_LIBRARY_PATH", standin::libraries()).env("CUDA_VISIBLE_DEVICES", "0");
    let run = Run::of(&mut on_gpu).succeeds().prints("20.0\n").prints("gpu:0").prints("call-waits");
    assert!(!run.stderr.contains("VIOLATION"), "{}", run.stderr);
}

const SPEC: &str = r#"[[bench]]
    axes.N = [8, 16]
    buffers.x = { type = "f32", count = "N", expect = 1 }
    launch = { file = "mine.py", call = "fill", arrays = "numpy", args = ["x"] }
    options = { criterion_params.target_samples = 5, batched = false }"#;

fn write_project(scratch: &Scratch, folder: &str, pause: &str) {
    scratch.write(&format!("{folder}/spec.toml"), SPEC);
    let mine = "import time\ndef fill(x):\n    from parts import pause\n    time.sleep(pause.SECONDS)\n    x[:] = 1\n";
    scratch.write(&format!("{folder}/mine.py"), mine);
    scratch.write(&format!("{folder}/parts/pause.py"), format!("SECONDS = {pause}"));
}

#[test]
#[ignore = "needs NumPy: run tests/run-system"]
fn resume_shards_and_against_follow_what_python_imports() {
    let scratch = Scratch::new();
    let run = |flags: &str| {
        Run::of(&mut with_python(&scratch, ["new/spec.toml"].into_iter().chain(flags.split(' '))))
    };
    write_project(&scratch, "new", "0.001");
    let resume = || {
        run("--json r.json --csv r.csv --resume").succeeds();
        scratch.read("r.csv")
    };
    let first = resume();
    assert_eq!(resume(), first);
    write_project(&scratch, "new", "0.009");
    assert_ne!(resume(), first);
    assert!(scratch.read("r.json").contains("numpy 2."));
    run("--cpu-devices 2 -d cpu:* --spread").succeeds().prints("exact");

    write_project(&scratch, "old", "0.001");
    run("--against old").exits(3).prints("slower");
    assert!(!scratch.path("new/parts/__pycache__").exists());
    run("--csv new/parts/pause.py").exits(2);
}

#[test]
#[ignore = "needs NumPy: run tests/run-system"]
fn a_session_picks_up_an_edited_file() {
    let scratch = Scratch::new();
    let lines =
        "local function say(n) io.open('a.py', 'w'):write('def f(): print(', n, ' * 11)'):close()
        gpu.callable { file = 'a.py', name = 'f', arrays = 'numpy' } () end say(1) say(2)";
    let input = std::fs::File::open(scratch.write("input", lines)).unwrap();
    Run::of(with_python(&scratch, []).stdin(input)).succeeds().prints("11\n22\n");
}

#[test]
#[ignore = "needs PyTorch: run tests/run-system"]
fn a_cache_is_found_in_every_kind_of_state_and_honest_functions_pass() {
    let text = "local zeros = gpu.callable { module = 'torch', name = 'zeros_like' }
        local function case(name, reference, timed, options)
          bench.register(name, function(state)
            local x, y, want = gpu.buffer('f32', 64), gpu.buffer('f32', 64), gpu.buffer('f32', 64)
            local indices = gpu.buffer('i32', 4)
            reference:into(want)(x)
            if name == 'in_place' then y = x state:restore(x) end
            if name == 'allowed' then state:set_check_shortcuts(false) end
            state:expect(y, want)
            state:exec(function() timed(x, y, indices) end, options)
          end)
        end
        local slowly, noise, cached = f 'slowly', f 'noise', f 'by_address'
        local with_indices, in_place = f 'with_indices', f 'in_place'
        case(arg[1], slowly, ({
          indices = function(x, y, indices) with_indices:into(y)(x, indices) end,
          in_place = function(x) in_place(x) end,
          waits = function(x, y) cached:into(y)(x) y:sum() end,
        })[arg[1]], { sync = arg[1] == 'waits' })
        case('zeros', zeros, function(x, y) zeros:into(y)(x) end)
        case('allowed', noise, function(x, y) noise:into(y)(x) end)
        for _, row in ipairs(bench.run_all_benchmarks { '-q', '--target-samples', '5' }) do print(row.reason) end";
    for case in ["indices", "in_place", "waits"] {
        script(&Scratch::new(), text, &["--", case])
            .exits(1)
            .prints("check_shortcuts to false\nnil\nnil\n");
    }
}

#[test]
#[ignore = "needs PyTorch: run tests/run-system"]
fn each_shape_of_a_sweep_is_compiled_for() {
    let text =
        "bench.register(bench.axis.int64('N', { 2, 3, 4, 5, 6, 7, 8, 9, 10, 11 }), function(state)
          local traced, x = f 'traced', gpu.buffer('f32', state.axes.N)
          state:exec(function() traced(x) end)
        end)
        bench.run_all_benchmarks { '-q', '--run-once' }
        f 'recompilations' ()";
    script(&Scratch::new(), text, &[]).succeeds().prints("10 graphs");
}

#[test]
#[ignore = "needs PyTorch: run tests/run-system"]
fn against_keeps_whole_trees_apart_and_refuses_a_shared_operator() {
    let scratch = Scratch::new();
    let run = |mine: &str| {
        for (side, pause) in [("new", "0.009"), ("old", "0.001")] {
            scratch.write(&format!("{side}/bench/spec.toml"), SPEC);
            scratch.write(&format!("{side}/bench/mine.py"), mine);
            scratch.write(&format!("{side}/lib/pause.py"), format!("SECONDS = {pause}"));
        }
        let mut command = with_python(&scratch, ["bench/spec.toml", "--against", "../old"]);
        Run::of(command.current_dir(scratch.path("new")).env("PYTHONPATH", scratch.path("new/lib")))
    };
    let fill = "import pause, time\ndef fill(x):\n    time.sleep(pause.SECONDS)\n    x[:] = 1\n";
    run(fill).exits(3).prints("slower");
    let operator = "import torch\n@torch.library.custom_op('my::op', mutates_args=())\n\
                    def op(x: torch.Tensor) -> torch.Tensor: return x + 1\n";
    let clash = run(&format!("{fill}{operator}"));
    assert!(clash.code != 0 && (clash.stdout + &clash.stderr).contains("both versions define"));
}

#[test]
#[ignore = "needs PyTorch: run tests/run-system"]
fn resume_notices_an_extensions_header_and_an_endless_import_times_out() {
    let scratch = Scratch::new();
    scratch.write("spec.toml", SPEC);
    scratch.write("a.cu", "#include \"inner/a.h\"");
    let mine = "import pathlib\npathlib.Path('a.cu').read_text()\nprint('imported')\ndef fill(x): x[:] = 1";
    scratch.write("mine.py", mine);
    let run = |flags: &str| Run::of(&mut with_python(&scratch, flags.split(' ')));
    let imports = |header: &str| {
        scratch.write("inner/a.h", header);
        run("spec.toml --json r.json --resume").succeeds().stdout.contains("imported")
    };
    assert_eq!([imports("1"), imports("1"), imports("22")], [true, false, true]);
    scratch.write("mine.py", "while True: pass");
    run("spec.toml -a N=8 --launch-timeout 0.3").exits(1).warns("launch_timeout");
}
