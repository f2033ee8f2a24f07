//! Whatever changes what a compiler reads gives a new kernel, and a damaged cache heals.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use crate::support::compiling::{CPU, GPU, kernel, on_both_targets};
use crate::support::{Run, Scratch};

const NVCC: &[&str] = &["--compiler=nvcc"];

/// The size of the one parameter of k.cu's kernel.
fn size(scratch: &Scratch, flags: &[&str], variables: &[(&str, &OsStr)]) -> u64 {
    // A header that has only just been written keeps its kernel out of the cache anyway.
    std::thread::sleep(Duration::from_millis(50));
    let mut command = scratch.command(["check", "k.cu", "--json"].iter().chain(flags));
    command.env("MOONWARP_CACHE_DIR", scratch.path("cache")).envs(variables.iter().copied());
    kernel(Run::of(&mut command))["parameters"][0]["size"].as_u64().unwrap()
}

fn with_source(before: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("k.cu", format!("{before}\n__global__ void k(Param x) {{}}"));
    scratch
}

fn files_under(folder: &Path) -> Vec<std::path::PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

on_both_targets! {
    fn a_header_that_a_macro_names_is_read_again(target) {
        let scratch = with_source("#define TEXT(x) #x\n#define NAME(x) TEXT(x)\n#include NAME(TYPES)");
        let flags = [target, &["-DTYPES=types.h"]].concat();
        for (text, bytes) in [("typedef char Param;", 1), ("typedef long Param;", 8)] {
            scratch.write("types.h", text);
            assert_eq!(size(&scratch, &flags, &[]), bytes);
        }
    }

    fn a_header_that_is_only_asked_for_counts(target) {
        let scratch = with_source("#include \"lib/types.h\"");
        scratch.write("lib/types.h", "#if __has_include(\"wide.h\")\ntypedef long Param;\n#else\ntypedef char Param;\n#endif");
        assert_eq!(size(&scratch, target, &[]), 1);
        scratch.write("lib/wide.h", "");
        assert_eq!(size(&scratch, target, &[]), 8);
    }

    fn a_cache_with_files_cut_or_lost_heals(target) {
        let scratch = with_source("");
        let damages: [fn(&Path); 2] = [|it| fs::write(it, "").unwrap(), |it| fs::remove_file(it).unwrap()];
        let flags = [target, &["-DParam=int"]].concat();
        assert_eq!(size(&scratch, &flags, &[]), 4);
        for damage in damages {
            files_under(&scratch.path("cache")).iter().for_each(|file| damage(file));
            assert_eq!(size(&scratch, &flags, &[]), 4);
        }
    }
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_changed_system_header_or_search_path_is_noticed() {
    for target in [CPU, NVCC] {
        let scratch = with_source("#include <types.h>");
        scratch.write("b/types.h", "typedef short Param;");
        scratch.write("a/types.h", "typedef char Param;");
        let in_folder = |folder: &str| size(&scratch, target, &[("CPATH", folder.as_ref())]);
        assert_eq!(in_folder("a"), 1);
        scratch.write("a/types.h", "typedef long Param;");
        assert_eq!([in_folder("a"), in_folder("b")], [8, 2]);
    }
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_changed_header_of_the_toolkit_is_noticed() {
    let scratch = with_source("#include <cuda_extra.h>");
    let real = std::env::var_os("MOONWARP_CUDA_HOME").unwrap();
    scratch.write("cuda/include/cuda_extra.h", "#include \"inner.h\"");
    scratch.write("cuda/include/cuda_fp16.h", "");
    scratch.write("cuda/include/cuda_runtime.h", "");
    std::os::unix::fs::symlink(Path::new(&real).join("lib"), scratch.path("cuda/lib")).unwrap();
    let home = scratch.path("cuda");
    for (text, bytes) in [("typedef char Param;", 1), ("typedef long Param;", 8)] {
        scratch.write("cuda/include/inner.h", text);
        assert_eq!(size(&scratch, GPU, &[("MOONWARP_CUDA_HOME", home.as_ref())]), bytes);
    }
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn flags_that_nvcc_takes_from_the_environment_count() {
    // With NVRTC first, which does not know them, nvcc takes over.
    for target in [NVCC, &[]] {
        let scratch = with_source("");
        let with = |flags: &str| size(&scratch, target, &[("NVCC_APPEND_FLAGS", flags.as_ref())]);
        assert_eq!([with("-DParam=char"), with("-DParam=long")], [1, 8]);
    }
}

#[test]
fn the_compiler_behind_a_wrapper_counts() {
    let scratch = with_source("");
    scratch.write("wrapper.sh", "exec sh inner.sh \"$@\"");
    for (define, bytes) in [("-DParam=char", 1), ("-DParam=long", 8)] {
        scratch.write("inner.sh", format!("exec c++ {define} \"$@\""));
        assert_eq!(size(&scratch, CPU, &[("CXX", "sh wrapper.sh".as_ref())]), bytes);
    }
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn any_folder_name_works() {
    let scratch = Scratch::new();
    let folder = scratch.path("").join(OsStr::from_bytes(b"caf\xe9 \"a,$(touch ran)`\\"));
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("k.cu"), "__global__ void k(float* z) { *z = 1; }").unwrap();
    let spec = "[[bench]]\nfile = 'k.cu'\nbuffers.z = { type = 'f32', count = 1, expect = 1 }\n\
                launch = { grid = 1, block = 1, args = ['z'] }";
    fs::write(folder.join("s.toml"), spec).unwrap();
    let run = |file: &str, command: &str, flags: &[&str]| {
        let mut command = scratch.command([command]);
        command.arg(folder.join(file)).args(flags).env("MOONWARP_CACHE_DIR", folder.join("cache"));
        Run::of(&mut command).succeeds()
    };
    for target in [CPU, GPU, NVCC] {
        run("k.cu", "check", target);
    }
    run("s.toml", "run", &["--run-once", "--json", "r.json"]);
    run("s.toml", "run", &["--run-once", "--json", "r.json", "--resume"]);
    assert!(!scratch.path("ran").exists());
}
