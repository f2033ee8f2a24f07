//! Which target a kernel is compiled for, and which compiler suits a GPU and its driver.
//! tests/system/older_cuda.rs has the cases that need CUDA 12.

use crate::support::compiling::{check, check_text, kernel};
use crate::support::standin::Standin;
use crate::support::{Run, Scratch};

const PLAIN: &str = "__global__ void k() {}";
const TCGEN05: &str =
    r#"__global__ void k() { asm volatile("tcgen05.fence::before_thread_sync;"); }"#;
const SETMAXNREG: &str = r#"__global__ void __launch_bounds__(384, 1) k() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
}"#;
const FP4: &str = r#"#include <cuda_fp4.h>
    static_assert(__CUDA_FP8_INTERNAL_CAN_RELY_ON_PTX_FOR_SHORTTYPESCVT__, "it would be emulated");
    __global__ void k() {}"#;

/// Launches the kernel of `file` with these further keys, and prints what it was compiled for.
fn launch(scratch: &Scratch, settings: &str, file: &str, keys: &str) -> Run {
    let script = format!(
        "local k = gpu.kernel {{ file = '{file}', {keys} }}
        k:launch {{ grid = 1, block = 1 }} gpu.synchronize() print(k:info().arch)"
    );
    Standin::new(scratch, settings).script(&script, &[])
}

fn assert_own_instructions_compile(compiler: &str) {
    let scratch = Scratch::new();
    for (source, gpus) in
        [(TCGEN05, &[100, 103, 110][..]), (SETMAXNREG, &[90, 120]), (FP4, &[100, 121])]
    {
        scratch.write("k.cu", source);
        for sm in gpus {
            let run = launch(&scratch, &format!("sm={sm}"), "k.cu", compiler).succeeds();
            assert_eq!((run.stdout, run.stderr), (format!("sm_{sm}a\n"), String::new()));
        }
    }
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn nvrtc_compiles_each_gpus_own_instructions() {
    assert_own_instructions_compile("compiler = 'nvrtc'");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn nvcc_compiles_each_gpus_own_instructions() {
    assert_own_instructions_compile("compiler = 'nvcc'");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_gpu_that_is_newer_than_the_compiler_gets_the_nearest_ptx() {
    let scratch = Scratch::new();
    scratch.write("family.cu", TCGEN05);
    scratch.write("plain.cu", PLAIN);
    for compiler in ["compiler = 'nvrtc'", "compiler = 'nvcc'"] {
        for (gpu, file, arch) in
            [("sm=107", "family.cu", "sm_103f"), ("sm=130", "plain.cu", "sm_121")]
        {
            let run = launch(&scratch, gpu, file, compiler).succeeds();
            run.prints(&format!("{arch}\n")).warns("13.0 is older than gpu:0");
        }
        let run = launch(&scratch, "sm=130", "family.cu", compiler).exits(1);
        run.warns("13.0 is older than the GPU and compiled for sm_121");
        let run = launch(&scratch, "sm=107", "plain.cu", &format!("{compiler}, arch = 'sm_107'"));
        run.exits(1).warns("cannot compile for sm_107; it knows sm_75");
    }
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_named_arch_is_kept_and_one_that_lacks_an_instruction_is_pointed_out() {
    let run = check_text(TCGEN05, &["--arch=sm_100"], &[]).exits(1);
    run.warns("does not fit this GPU").warns("only sm_100a has all");
    let scratch = Scratch::new();
    scratch.write("k.cu", TCGEN05);
    launch(&scratch, "sm=103", "k.cu", "arch = 'sm_100f'").succeeds().prints("sm_100f\n");
    launch(&scratch, "sm=103", "k.cu", "arch = 'sm_100a'")
        .exits(1)
        .warns("cannot run on an sm_103");
    launch(&scratch, "sm=110", "k.cu", "arch = 'sm_100f'")
        .exits(1)
        .warns("cannot run on an sm_110");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_cubin_for_one_gpu_is_not_taken_for_its_familys() {
    let scratch = Scratch::new();
    scratch.write("k.cu", PLAIN);
    for (arch, code) in [("sm_100a", 1), ("sm_100", 0)] {
        let compiled = kernel(check(&scratch, "k.cu", &["--arch", arch], &[]));
        std::fs::copy(compiled["image"].as_str().unwrap(), scratch.path("k.cubin")).unwrap();
        assert_eq!(kernel(check(&scratch, "k.cubin", &[], &[]))["arch"], arch);
        check(&scratch, "k.cubin", &["--arch=sm_103"], &[]).exits(code);
    }
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_gpu_that_cuda_13_dropped_is_told_to_use_cuda_12() {
    let scratch = Scratch::new();
    scratch.write("k.cu", PLAIN);
    let why = "cannot compile for sm_70, which needs CUDA 12";
    launch(&scratch, "sm=70", "k.cu", "").exits(1).warns(why).warns("nvidia-cuda-nvrtc-cu12");
    launch(&scratch, "sm=70", "k.cu", "compiler = 'nvcc'")
        .exits(1)
        .warns(why)
        .warns("cuda-version=12");

    let run = Standin::new(&scratch, "sm=61").run(["doctor"]).exits(1).prints("missing NVRTC");
    assert!(!run.prints("nvidia-cuda-nvrtc-cu12").stdout.contains("==13"));
    let mut bare = Standin::new(&scratch, "sm=70").command(["doctor"]);
    let run = Run::of(bare.env("MOONWARP_CUDA_HOME", scratch.path("nowhere"))).exits(1);
    assert!(!run.prints("nvidia-cuda-nvrtc-cu12").stdout.contains("==13"));

    let run = Standin::new(&scratch, "devices=3 sm@1=70").run(["doctor"]).exits(1);
    run.prints("ok      NVRTC            for gpu:0, gpu:2: NVRTC 13.0")
        .prints("missing NVRTC            for gpu:1: NVRTC 13.0");
    Standin::new(&scratch, "sm=75").run(["doctor"]).succeeds();
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_ptx_file_that_is_newer_than_the_driver_says_so() {
    let scratch = Scratch::new();
    let ptx = ".version 9.1\n.target sm_80\n.address_size 64\n.visible .entry k()\n{ ret; }";
    scratch.write("k.ptx", ptx);
    launch(&scratch, "driver=13010", "k.ptx", "").succeeds();
    launch(&scratch, "driver=13000", "k.ptx", "").exits(1).warns("PTX is newer than the driver");
}
