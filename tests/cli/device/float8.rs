//! The 8-bit floats, held against NVIDIA's own header. tests/lua/float8.lua has their uses.

use std::process::Command;

use crate::support::standin::Standin;
use crate::support::{Run, Scratch, project};

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn the_cpu_device_converts_as_nvidias_header_does() {
    let (scratch, file) = (Scratch::new(), project("tests/oracle/float8.cu"));
    let include = std::env::var("MOONWARP_CUDA_HOME").unwrap() + "/include";
    let mut compiler = Command::new("c++");
    compiler.args(["-std=c++17", "-w", "-DORACLE", "-I", &include, "-I"]);
    compiler.arg(include + "/cccl").args(["-x", "c++"]).arg(&file);
    Run::of(compiler.arg("-o").arg(scratch.path("oracle"))).succeeds();
    let theirs = Run::of(&mut Command::new(scratch.path("oracle"))).succeeds().stdout;
    let script = format!(
        "local words = gpu.buffer('u32', 1 << 18)
        gpu.kernel {{ file = {file:?} }}:launch({{ grid = 1, block = 1 }}, words)
        print(table.concat(words:read(0, words:read(0, 1)[1]), '\\n'))"
    );
    let ours = scratch.script(&script, &[]).succeeds().stdout;
    assert!(theirs.lines().count() > 100_000 && ours.lines().count() == theirs.lines().count());
    assert_eq!(ours.lines().zip(theirs.lines()).position(|(our, their)| our != their), None);
}

/// That header stands for NVIDIA's here, as the test above shows it may.
#[test]
fn buffers_read_and_write_every_value_as_a_kernel_does() {
    let script = r#"
        for _, format in ipairs { "e4m3", "e5m2" } do
          local type, source = "f8" .. format, ([[#include <cuda_fp8.h>
            __global__ void k(__nv_fp8_%s* all, double* wide) {
              all[threadIdx.x].__x = threadIdx.x, wide[threadIdx.x] = double(all[threadIdx.x]);
            }]]):format(format)
          local all, wide = gpu.buffer(type, 256), gpu.buffer("f64", 256)
          gpu.kernel { source = source }:launch({ grid = 1, block = 256 }, all, wide)
          all:save "all.npy"
          local want = wide:read()
          for _, buffer in ipairs { all, gpu.buffer("f32", 256, { fill = all }), gpu.buffer { file = "all.npy" },
              gpu.buffer(type, 256, { fill = wide }), gpu.buffer(type, 256, { fill = want }) } do
            for i, got in ipairs(buffer:read()) do
              assert(got == want[i] and 1 / got == 1 / want[i] or got ~= got and want[i] ~= want[i], i)
            end
          end
        end"#;
    Scratch::new().script(script, &[]).succeeds();
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_gpu_takes_them_as_numbers_and_as_bits() {
    let script = format!(
        "local k = gpu.kernel {{ file = {:?}, name = 'gather' }}
        local out, one, S = gpu.buffer('f32', 7), {{ grid = 1, block = 1 }}, gpu.struct
        local pair, bytes = gpu.buffer('f8e4m3', 2, {{ fill = gpu.buffer('f32', 2, {{ fill = 19 }}) }}), gpu.buffer('u8', 2)
        k:launch(one, out, 1.5, {{ 1, 2, 3, 4 }}, pair, S {{ one = 0.5, two = {{ 1, 3 }}, more = pair }})
        k:launch(one, out, S {{ __x = 1 }}, S {{ __x = 1 }}, bytes, S {{ {{ 'u8', 1 }}, {{ 'u16', 1 }}, {{ 'ptr', bytes }} }})
        print(pair:sum(), pcall(k.launch, k, one, out, 1, {{ 1, 2, 3, 4 }}, pair, S {{ one = 500, two = 0, more = 0 }}))",
        project("tests/lua/kernels/float8.cu")
    );
    let scratch = Scratch::new();
    let run = Standin::new(&scratch, "").script(&script, &[]).succeeds();
    run.prints("40.0\tfalse").prints("member 'one': 500 does not fit in f8e4m3");
}
