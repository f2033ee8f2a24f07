//! The cache of compiled kernels.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::support::compiling::{CPU, GPU, check, each, kernel, kernels, on_both_targets};
use crate::support::{Run, Scratch, eventually};

/// A cache of its own, and a C++ compiler that notes each kernel it is asked to compile.
struct Counted(Scratch);

impl Counted {
    fn new() -> Self {
        let scratch = Scratch::new();
        scratch.write("k.cu", "__global__ void k(int* x) { *x = N; }");
        scratch.write(
            "counting.sh",
            "[ \"$1\" = --version ] || [ \"$1\" = -### ] || echo >> calls\nexec c++ \"$@\"",
        );
        Self(scratch)
    }

    fn command(&self, more: &[&str]) -> Command {
        let mut command =
            self.0.command(["check", "k.cu", "--arch=cpu", "--json"].iter().chain(more));
        command.env("MOONWARP_CACHE_DIR", self.0.path("cache")).env("CXX", "sh counting.sh");
        command
    }

    fn image(&self, define: &str) -> PathBuf {
        image(&kernel(Run::of(&mut self.command(&[define]))))
    }

    fn compilations(&self) -> usize {
        self.0.read("calls").len()
    }
}

fn image(kernel: &Value) -> PathBuf {
    kernel["image"].as_str().unwrap().into()
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

on_both_targets! {
    fn a_changed_or_newly_found_header_is_noticed(target) {
        let scratch = Scratch::new();
        scratch.write("k.cu", "#include \"outer.h\"\n__global__ void k(T x) {}");
        scratch.write("lib/outer.h", "#define TYPES <types.h>\n#include TYPES");
        let size_after = |header, text| {
            scratch.write(header, text);
            each(&kernel(check(&scratch, "k.cu", target, &["-Ilib"])), "size")
        };
        assert_eq!(size_after("lib/types.h", "typedef char T;"), json!([1]));
        assert_eq!(size_after("lib/types.h", "typedef long T;"), json!([8]));
        assert_eq!(size_after("outer.h", "typedef int T;"), json!([4]));
    }
}

#[test]
fn the_same_request_is_compiled_once() {
    let cache = Counted::new();
    assert_eq!(kernels(Run::of(&mut cache.command(&["-DN=1", "-kk", "-kk"]))).len(), 2);
    assert_eq!(cache.compilations(), 1);
    let first = cache.image("-DN=1");
    assert_eq!(cache.compilations(), 1);
    assert_ne!(cache.image("-DN=2"), first);
    assert_eq!(cache.compilations(), 2);
    assert_eq!(mode(&cache.0.path("cache/kernels")), 0o700);
}

#[test]
fn a_damaged_entry_is_compiled_again() {
    let cache = Counted::new();
    let image = cache.image("-DN=1");
    for damaged in [image.clone(), image.with_file_name("record")] {
        fs::write(damaged, "").unwrap();
        assert!(fs::read(cache.image("-DN=1")).unwrap().starts_with(b"\x7fELF"));
    }
    assert_eq!(cache.compilations(), 3);
}

#[test]
fn runs_that_race_all_get_the_kernel() {
    let cache = Counted::new();
    let start = |_| cache.command(&["-DN=1"]).stdout(Stdio::piped()).spawn().unwrap();
    let runs: Vec<_> = (0..4).map(start).collect();
    for run in runs {
        assert!(image(&kernel(run.wait_with_output().unwrap().into())).is_file());
    }
}

#[test]
fn old_entries_make_way_for_new_ones() {
    let cache = Counted::new();
    let old: Vec<_> =
        (0..32).map(|shard| format!("cache/kernels/{shard:02}/old/image.so")).collect();
    let old: Vec<_> = old.iter().map(|path| cache.0.write(path, vec![1; 64 << 10])).collect();
    for path in &old {
        let folder = fs::File::open(path.parent().unwrap()).unwrap();
        folder.set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    fs::set_permissions(cache.0.path("cache/kernels"), Permissions::from_mode(0o700)).unwrap();
    cache.image("-DN=1");
    assert!(old.iter().all(|path| path.exists()));
    let new = image(&kernel(Run::of(cache.command(&["-DN=2"]).env("MOONWARP_CACHE_MB", "1"))));
    assert!(new.is_file());
    assert!(!new.ancestors().nth(2).unwrap().join("old").exists());
}

#[test]
fn the_temporary_folder_serves_when_no_other_can() {
    let cache = Counted::new();
    let (file, temporary) = (cache.0.path("k.cu"), cache.0.path("tmp"));
    fs::create_dir_all(&temporary).unwrap();
    let mut homeless = cache.command(&["-DN=1"]);
    homeless.env_remove("MOONWARP_CACHE_DIR").env_remove("XDG_CACHE_HOME").env("HOME", file);
    assert!(image(&kernel(Run::of(homeless.env("TMPDIR", &temporary)))).starts_with(&temporary));

    fs::create_dir_all(cache.0.path("cache/kernels")).unwrap();
    fs::set_permissions(cache.0.path("cache/kernels"), Permissions::from_mode(0o777)).unwrap();
    let run = Run::of(cache.command(&["-DN=1"]).env("TMPDIR", &temporary));
    assert!(image(&kernel(run.warns("other users can write"))).starts_with(&temporary));
}

#[test]
fn a_script_that_rewrites_its_files_gets_each_version() {
    let script = r#"
        local function write(name, text) assert(io.open(name, "w")):write(text):close() end
        write("k.cu", '#include "n.h"\n__global__ void k(int* x) { *x = N; }')
        local kernels = {}
        for i, n in ipairs { 1, 2, 3, 1 } do
          write("n.h", '#define N ' .. n)
          for _ = 1, 100 do kernels[i] = gpu.kernel { file = "k.cu" } end
        end
        local x = gpu.buffer("i32", 1)
        for _, kernel in ipairs(kernels) do
          kernel:launch({ grid = 1, block = 1 }, x)
          io.write(x:read()[1])
        end"#;
    Scratch::new().script(script, &[]).succeeds().prints("1231");
}

#[test]
fn ctrl_c_ends_the_wait_for_a_compiler_and_a_kill_leaves_the_cache_sound() {
    let cache = Counted::new();
    cache
        .0
        .write("counting.sh", "[ -e started ] && exec c++ \"$@\"\ntouch started\nexec sleep 600");
    for (signal, code) in [(Signal::SIGINT, 130), (Signal::SIGKILL, -9)] {
        let _ = fs::remove_file(cache.0.path("started"));
        let child = cache.command(&["-DN=1"]).stderr(Stdio::piped()).spawn().unwrap();
        eventually("the compiler starts", || cache.0.path("started").exists());
        kill(Pid::from_raw(child.id() as i32), signal).unwrap();
        Run::from(child.wait_with_output().unwrap()).exits(code);
    }
    assert!(cache.image("-DN=1").is_file());
}
