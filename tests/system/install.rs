//! The crate's archive builds a wheel, which works with no checkout in reach and no environment
//! active. So does its binary alone, as `cargo install` leaves it.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Run, Scratch, project};

fn build_wheel(scratch: &Scratch, tools: &Path) -> PathBuf {
    let name = concat!("moonwarp-", env!("CARGO_PKG_VERSION"));
    let mut package = Command::new(env!("CARGO"));
    package.args(["package", "--locked", "--no-verify", "--allow-dirty", "--target-dir"]);
    Run::of(package.arg(scratch.path("")).current_dir(project(""))).succeeds();
    let archive = scratch.path(&format!("package/{name}.crate"));
    Run::of(Command::new("tar").arg("-xmf").arg(archive).current_dir(scratch.path(""))).succeeds();

    let inherited = std::env::var_os("PATH").unwrap();
    let path = std::env::join_paths(
        [tools.to_owned()].into_iter().chain(std::env::split_paths(&inherited)),
    );
    let mut build = Command::new(tools.join("hatchling"));
    build.args(["build", "--target", "wheel", "--directory"]).arg(scratch.path("dist"));
    // The profile that users get, but for the minutes that optimising takes.
    build.env("PATH", path.unwrap()).env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0");
    build.env("CARGO_TARGET_DIR", project("target/wheel")).env("CARGO_INCREMENTAL", "0");
    Run::of(build.current_dir(scratch.path(name))).succeeds();
    std::fs::remove_dir_all(scratch.path(name)).unwrap();
    std::fs::read_dir(scratch.path("dist")).unwrap().next().unwrap().unwrap().path()
}

#[test]
#[ignore = "builds the crate again: run tests/run-system"]
fn the_wheel_is_manylinux_and_calls_python_and_its_binary_works_alone() {
    let (scratch, tools) = (Scratch::new(), project("target/system-parts/wheel-tools/bin"));
    let wheel = build_wheel(&scratch, &tools);
    let audit = Run::of(Command::new(tools.join("auditwheel")).arg("show").arg(&wheel)).succeeds();
    assert!(
        audit.stdout.split_whitespace().any(|word| word.starts_with("\"manylinux_2_28")),
        "{}",
        audit.stdout
    );

    let outside = |program: &str| {
        let mut command = Command::new(scratch.path("").join(program));
        for name in [
            "MOONWARP_CUDA_HOME",
            "MOONWARP_PYTHON",
            "VIRTUAL_ENV",
            "CONDA_PREFIX",
            "LD_LIBRARY_PATH",
        ] {
            command.env_remove(name);
        }
        command.env("MOONWARP_CACHE_DIR", scratch.path("cache")).env("CUDA_VISIBLE_DEVICES", "");
        command.current_dir(scratch.path(""));
        command
    };
    let call = "local x = gpu.buffer('f32', 4, { fill = 3 })
        gpu.callable { module = 'numpy', name = 'square', arrays = 'numpy' }:into(x)(x) print(x:sum())";

    Run::of(Command::new("python3").args(["-m", "venv"]).arg(scratch.path("env"))).succeeds();
    let with_nvrtc = format!("{}[nvrtc]", wheel.display());
    Run::of(outside("env/bin/pip").args(["install", "--quiet", &with_nvrtc, "numpy"])).succeeds();
    Run::of(outside("env/bin/moonwarp").args(["-e", call])).succeeds().prints("36.0");
    Run::of(outside("env/bin/python").args(["-m", "moonwarp", "-e", call]))
        .succeeds()
        .prints("36.0");
    scratch.write("k.cu", "#include <cuda_fp16.h>\n__global__ void k(__half* x) { *x = 1; }");
    Run::of(outside("env/bin/moonwarp").args(["check", "k.cu"])).succeeds().prints("NVRTC 13.");

    // uv links the command from an environment of its own, so the function comes from the active one.
    let mut uv = outside(tools.join("uv").to_str().unwrap());
    uv.args(["tool", "install", "--offline", "--no-cache", "--python", "env/bin/python"])
        .arg(&wheel);
    Run::of(
        uv.env("UV_TOOL_DIR", scratch.path("tools")).env("UV_TOOL_BIN_DIR", scratch.path("bin")),
    )
    .succeeds();
    Run::of(outside("bin/moonwarp").args(["-e", call]).env("VIRTUAL_ENV", scratch.path("env")))
        .succeeds()
        .prints("36.0");

    std::fs::create_dir(scratch.path("alone")).unwrap();
    std::fs::copy(scratch.path("env/bin/moonwarp"), scratch.path("alone/moonwarp")).unwrap();
    let alone = |word: &str| {
        Run::of(outside("alone/moonwarp").arg(word).current_dir(scratch.path("alone"))).succeeds()
    };
    alone("init");
    let written = std::fs::read_dir(scratch.path("alone")).unwrap();
    let written = written.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let runnable =
        Vec::from_iter(written.filter(|it| it.ends_with(".lua") || it.ends_with(".toml")));
    assert_eq!(runnable.len(), 2, "{runnable:?}");
    runnable.iter().for_each(|file| drop(alone(file).prints("CPU Time")));
    alone("doctor")
        .prints("Python calls need the worker's library, and libmoonwarp.so was not found");
}
