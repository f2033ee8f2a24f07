//! One file is one program on a GPU too, and its modules go when no state needs them.

use crate::support::Scratch;
use crate::support::standin::{Standin, Traced};

const SOURCE: &str = "__device__ float value; __constant__ float scale;
    __global__ void put() { value = 7; }
    __global__ void get(float* y) { *y = value; }
    template <int N> __global__ void scaled(float* y) { *y = N * scale; }";

fn count(trace: &[Traced], kind: &str) -> usize {
    trace.iter().filter(|each| each.kind == kind).count()
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn the_kernels_of_a_sample_run_from_one_module_with_no_copy_between() {
    for compiler in ["nvrtc", "nvcc"] {
        let scratch = Scratch::new();
        scratch.write("k.cu", SOURCE);
        let standin = Standin::new(&scratch, "trace=1 kernel.put=1ms");
        let script = format!(
            "local function kernel(name) return gpu.kernel {{ file = 'k.cu', name = name, compiler = '{compiler}' }} end
            local put, get, y, one = kernel 'put', kernel 'get', gpu.buffer('f32', 1), {{ grid = 1, block = 1 }}
            bench.time(function() put:launch(one) get:launch(one, y) end)"
        );
        standin.script(&script, &[]).succeeds();
        let trace = standin.trace();
        let before = |at: usize| &trace[..at];
        let first =
            trace.iter().position(|each| each.name == "put" && each.kind == "kernel").unwrap();
        // The harness's two, each kernel's own, and the one that has both.
        assert_eq!(count(before(first), "module_load"), 5);
        assert_eq!(count(&trace[first..], "dtod") + count(&trace[first..], "htod"), 0);
    }
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_sweep_unloads_its_modules_and_each_gets_the_constant() {
    let scratch = Scratch::new();
    scratch.write("k.cu", SOURCE);
    let standin = Standin::new(&scratch, "trace=1");
    let script = "
        local function scaled(n) return gpu.kernel { file = 'k.cu', name = 'scaled<' .. n .. '>' } end
        scaled(0):set_constant('scale', 2)
        bench.register(bench.axis.int64('N', { 1 }), function(state)
          local kernel, y = scaled(state.axes.N), gpu.buffer('f32', 1)
          state:exec(function() kernel:launch({ grid = 1, block = 1 }, y) end)
        end)";
    standin.script(script, &["-a", "N=[1:24]", "--run-once"]).succeeds();
    let trace = standin.trace();
    assert_eq!(count(&trace, "module_unload"), 24 - 17);
    let is_the_constant = |each: &&Traced| each.kind == "htod" && each.bytes == 4;
    assert_eq!(trace.iter().filter(is_the_constant).count(), 1 + 24);
}

#[test]
fn a_program_keeps_its_values_while_it_is_unloaded() {
    let scratch = Scratch::new();
    let script = "
        local source = '__device__ int runs; __global__ void k(int* out) { *out = ++runs; }'
        local values = {}
        for i = 1, 19 do values[i] = i end
        bench.register(bench.axis.int64('I', values), function(state)
          local kernel, out = gpu.kernel { source = source, defines = { I = state.axes.I % 18 } }, gpu.buffer('i32', 1)
          kernel:launch({ grid = 1, block = 1 }, out)
          io.write(out:read()[1])
          state:skip 'it has been read'
        end)";
    let expected = format!("{}2", "1".repeat(18));
    scratch.script(script, &["-q"]).succeeds().prints(&expected);
}
