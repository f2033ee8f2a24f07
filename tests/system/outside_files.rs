//! Files that other tools write and read: NumPy's, and those of the oldest NVRTC that has a wheel.

use std::process::Command;

use crate::support::{Run, Scratch, project};

#[test]
#[ignore = "needs NumPy: run tests/run-system"]
fn npy_files_go_both_ways() {
    let scratch = Scratch::new();
    let numpy = |code: &str| {
        let mut python = Command::new(project("target/system-parts/cuda-bench/bin/python"));
        Run::of(
            python
                .args(["-c", &format!("import numpy as np\n{code}")])
                .current_dir(scratch.path("")),
        )
        .succeeds()
    };
    numpy(
        "x = np.arange(6).reshape(2, 3)\n\
         for name in ['i1', 'u2', '>i4', 'i8', 'f2', 'f4', '>f8', 'c8']: np.save(name.strip('>'), x.astype(name))\n\
         np.save('flags', x > 3)\n\
         np.save('fortran', np.asfortranarray(x))",
    );
    let script = r#"
        for _, name in ipairs { "i1", "u2", "i4", "i8", "f2", "f4", "f8" } do
          gpu.buffer({ file = name .. ".npy" }):save(name .. ".out.npy")
        end
        assert(gpu.buffer({ file = "flags.npy" }):sum() == 2)
        print(pcall(gpu.buffer, { file = "fortran.npy" }))
        print(pcall(gpu.buffer, { file = "c8.npy" }))
    "#;
    scratch.script(script, &[]).succeeds().prints("Fortran order").prints("'<c8' is not a plain");
    numpy(
        "for name in ['i1', 'u2', 'i4', 'i8', 'f2', 'f4', 'f8']: \
           y = np.load(name + '.out.npy'); assert y.dtype == name and y.tolist() == list(range(6))",
    );
}

#[test]
#[ignore = "needs NVRTC 12.1: run tests/run-system"]
fn nvrtc_12_1_compiles_the_harness() {
    let scratch = Scratch::new();
    let pattern = project("target/system-parts/nvrtc-12.1/lib/*/site-packages/nvidia/cuda_nvrtc");
    let home = glob::glob(pattern.to_str().unwrap()).unwrap().next().unwrap().unwrap();
    for file in
        ["src/device/harness/buffer.cu", "src/device/harness/timing.cu", "src/cli/selftest.cu"]
    {
        let mut check =
            scratch.command(["check", project(file).to_str().unwrap(), "--arch", "sm_80"]);
        Run::of(check.env("MOONWARP_CUDA_HOME", &home)).succeeds().prints("NVRTC 12.1");
    }
}
