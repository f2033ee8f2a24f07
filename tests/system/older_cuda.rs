//! The oldest NVRTC that is supported, alone and beside a newer one, against the stand-in driver.

use std::path::PathBuf;
use std::process::Command;

use crate::standin;
use crate::support::{Run, Scratch, project};

fn cuda_12() -> PathBuf {
    let pattern = project("target/system-parts/nvrtc-12.1/lib/*/site-packages/nvidia/cuda_nvrtc");
    glob::glob(pattern.to_str().unwrap()).unwrap().next().unwrap().unwrap()
}

fn with_cuda_12_alone(scratch: &Scratch, settings: &str, args: &[&str]) -> Command {
    let mut command = scratch.command(args);
    command.env("LD_LIBRARY_PATH", standin::libraries()).env("STANDIN", settings);
    command.env("MOONWARP_CUDA_HOME", cuda_12()).env_remove("CUDA_VISIBLE_DEVICES");
    command
}

/// A script that launches a kernel with these further keys, and prints how it was compiled.
fn launch(keys: &str) -> String {
    format!(
        "local k = gpu.kernel {{ source = '__global__ void k() {{}}', {keys} }}
        k:launch {{ grid = 1, block = 1 }} gpu.synchronize() print(k:info().compiler, k:info().arch)"
    )
}

#[test]
#[ignore = "needs NVRTC 12.1: run tests/run-system"]
fn nvrtc_12_1_compiles_the_harness() {
    let scratch = Scratch::new();
    for file in
        ["src/device/harness/buffer.cu", "src/device/harness/timing.cu", "src/cli/selftest.cu"]
    {
        let file = project(file);
        let args = ["check", file.to_str().unwrap(), "--arch", "sm_80"];
        Run::of(&mut with_cuda_12_alone(&scratch, "", &args)).succeeds().prints("NVRTC 12.1");
    }
}

#[test]
#[ignore = "needs NVRTC 12.1: run tests/run-system"]
fn each_gpu_gets_the_toolkit_that_knows_it() {
    let scratch = Scratch::new();
    let (old, new) = (cuda_12(), project("target/nvidia-wheels/nvidia/cu13"));
    for (first, second) in [(&old, &new), (&new, &old)] {
        let run = |settings, args: &[&str]| {
            let mut command = with_cuda_12_alone(&scratch, settings, args);
            command.env_remove("MOONWARP_CUDA_HOME");
            Run::of(command.env("CUDA_HOME", first).env("CUDA_PATH", second)).succeeds()
        };
        run("sm=70", &["-e", &launch("")]).prints("NVRTC 12.1\tsm_70\n");
        run("sm=120", &["-e", &launch("")]).prints("NVRTC 13.0\tsm_120a\n");
        let doctor = run("devices=2 sm@0=70 sm@1=120", &["doctor"]);
        doctor.prints("gpu:0: NVRTC 12.1").prints("gpu:1: NVRTC 13.0");
    }
}

#[test]
#[ignore = "needs NVRTC 12.1: run tests/run-system"]
fn a_toolkit_that_predates_the_gpu_works_and_is_pointed_out() {
    let scratch = Scratch::new();
    let run = |args: &[&str]| Run::of(&mut with_cuda_12_alone(&scratch, "sm=100", args));
    run(&["-e", &launch("")]).succeeds().prints("sm_90\n").warns("12.1 is older than gpu:0");
    run(&["-e", &launch("arch = 'sm_100a'")]).exits(1).warns("needs CUDA 12.8 or later");
    run(&["doctor"]).succeeds().prints("older than the GPU").prints("'nvidia-cuda-nvrtc==13.*'");
}

#[test]
#[ignore = "needs NVRTC 12.1: run tests/run-system"]
fn an_older_driver_gets_cubins_but_no_ptx() {
    let scratch = Scratch::new();
    let run = |driver, args: &[&str]| Run::of(&mut with_cuda_12_alone(&scratch, driver, args));
    run("driver=12000", &["-e", &launch("")]).succeeds().prints("sm_90a");
    run("driver=12000", &["doctor"]).succeeds().prints("(CUDA 12.0) cannot read its PTX");
    for arch in ["arch = 'compute_90'", "arch = 'sm_80'"] {
        // The first run fills the cache, which must not answer for the second.
        run("driver=12010", &["-e", &launch(arch)]).succeeds();
        let refused = run("driver=12000", &["-e", &launch(arch)]).exits(1);
        refused.warns("PTX that is newer than the driver").warns("'nvidia-cuda-nvrtc-cu12<12.1'");
    }
}

#[test]
#[ignore = "needs NVRTC 12.1: run tests/run-system"]
fn a_cubin_of_cuda_12_tells_that_it_is_for_one_gpu() {
    let scratch = Scratch::new();
    scratch.write("k.cu", "__global__ void k() {}");
    for arch in ["sm_90", "sm_90a"] {
        let args = ["check", "k.cu", "--json", "--arch", arch];
        let run = Run::of(&mut with_cuda_12_alone(&scratch, "", &args)).succeeds();
        let compiled: serde_json::Value = serde_json::from_str(&run.stdout).unwrap();
        std::fs::copy(compiled[0]["image"].as_str().unwrap(), scratch.path("k.cubin")).unwrap();
        scratch.run(["check", "k.cubin"]).succeeds().prints(&format!("| {arch} "));
    }
}

#[test]
#[ignore = "needs NVRTC 12.1: run tests/run-system"]
fn a_tensor_map_in_a_struct_follows_cuda_12s_header() {
    let scratch = Scratch::new();
    let run = |member: &str| {
        let script = format!(
            "local k = gpu.kernel {{ source = [[#include <cuda.h>
                struct Params {{ int n; {member}; }};
                __global__ void k(const __grid_constant__ Params params) {{}}]] }}
            local map = gpu.tensor_map {{ buffer = gpu.buffer('f32', 64), dims = 64, box = 16 }}
            k:launch({{ grid = 1, block = 1 }}, gpu.struct {{ {{ 'i32', 1 }}, map }}) gpu.synchronize()"
        );
        let mut command = with_cuda_12_alone(&scratch, "trace=1", &["-e", &script]);
        Run::of(command.env("STANDIN_LOG", scratch.write("log", "")))
    };
    run("CUtensorMap map").succeeds();
    assert!(scratch.read("log").contains("kind=tensor_map name=k bytes=64 "));
    run("alignas(128) CUtensorMap map").succeeds();
    assert!(scratch.read("log").contains("kind=tensor_map name=k bytes=128 "));
}

#[test]
#[ignore = "needs NVRTC 12.1: run tests/run-system"]
fn selftest_finds_mps_by_its_pipe_where_the_driver_cannot_tell() {
    let scratch = Scratch::new();
    scratch.write("pipes/control", "");
    let mut selftest = with_cuda_12_alone(&scratch, "driver=12020 memory=256MiB", &["selftest"]);
    let run = Run::of(selftest.env("CUDA_MPS_PIPE_DIRECTORY", scratch.path("pipes"))).succeeds();
    run.prints("skip  illegal address").prints("skip  overlong kernel");
}
