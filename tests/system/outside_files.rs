//! Files that NumPy writes and reads.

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
           y = np.load(name + '.out.npy'); assert y.dtype == name and y.tolist() == [[0, 1, 2], [3, 4, 5]]",
    );
}
