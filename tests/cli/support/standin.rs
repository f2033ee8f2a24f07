//! Running the binary against the stand-in driver, which tests/standin/README.md describes.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Run, Scratch, project};

static LIBRARIES: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("standin");
    Run::of(Command::new(project("tests/standin/build")).arg(&folder)).succeeds();
    folder
});

/// One line of the trace. Times are virtual nanoseconds.
#[derive(Debug, Clone, PartialEq)]
pub struct Traced {
    pub pid: u32,
    pub device: u32,
    pub stream: u32,
    pub kind: String,
    /// A kernel's unmangled name, or empty.
    pub name: String,
    pub bytes: u64,
    pub start: u64,
    pub end: u64,
}

pub struct Standin<'a> {
    scratch: &'a Scratch,
    settings: String,
    log: PathBuf,
}

impl<'a> Standin<'a> {
    /// Each has a log of its own, to which all its runs append.
    pub fn new(scratch: &'a Scratch, settings: &str) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let log =
            scratch.write(&format!("standin-{}.log", COUNT.fetch_add(1, Ordering::Relaxed)), "");
        Self { scratch, settings: settings.into(), log }
    }

    /// The binary, with the stand-in as its driver. Call `assert_no_violation` after it has run.
    pub fn command(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        self.attach(self.scratch.command(args))
    }

    #[track_caller]
    pub fn run(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Run {
        let run = Run::of(&mut self.command(args));
        self.assert_no_violation();
        run
    }

    /// Runs `source` as `script.lua`.
    #[track_caller]
    pub fn script(&self, source: &str, flags: &[&str]) -> Run {
        self.scratch.write("script.lua", source);
        self.run(["script.lua"].iter().chain(flags))
    }

    #[track_caller]
    pub fn assert_no_violation(&self) {
        let violations = self.lines("VIOLATION ");
        assert!(
            violations.is_empty(),
            "the driver's rules were broken:\n{}",
            violations.join("\n")
        );
    }

    /// The calls that failed on a limit, such as the size of a block or of the device's memory.
    pub fn refusals(&self) -> Vec<String> {
        self.lines("REFUSED ")
    }

    /// What ran, in order. It needs `trace=1`.
    pub fn trace(&self) -> Vec<Traced> {
        let parse = |line: &String| {
            let fields = fields(line);
            Traced {
                pid: fields["pid"].parse().unwrap(),
                device: fields["device"].parse().unwrap(),
                stream: fields["stream"].parse().unwrap(),
                kind: fields["kind"].into(),
                name: fields["name"].into(),
                bytes: fields["bytes"].parse().unwrap(),
                start: fields["start"].parse().unwrap(),
                end: fields["end"].parse().unwrap(),
            }
        };
        self.lines("TRACE ").iter().map(parse).collect()
    }

    /// The virtual nanoseconds for which devices worked, over all contexts that have ended.
    pub fn busy(&self) -> u64 {
        self.lines("BUSY ").iter().map(|line| fields(line)["busy"].parse::<u64>().unwrap()).sum()
    }

    fn attach(&self, mut command: Command) -> Command {
        let old = self.settings.split_whitespace().any(|word| word == "elapsed_v2=0");
        let folder = if old { LIBRARIES.join("before-12.8") } else { LIBRARIES.clone() };
        command.env("LD_LIBRARY_PATH", folder);
        command.env("STANDIN", &self.settings).env("STANDIN_LOG", &self.log);
        for name in ["CUDA_VISIBLE_DEVICES", "CUDA_MODULE_LOADING", "CUDA_LAUNCH_BLOCKING"] {
            command.env_remove(name);
        }
        command
    }

    fn lines(&self, prefix: &str) -> Vec<String> {
        let log = std::fs::read_to_string(&self.log).unwrap();
        log.lines().filter_map(|line| line.strip_prefix(prefix)).map(String::from).collect()
    }
}

fn fields(line: &str) -> HashMap<&str, &str> {
    line.split(' ').filter_map(|word| word.split_once('=')).collect()
}

/// The stand-in's own tests, so that it cannot pass others by doing nothing.
mod tests {
    use super::*;

    const SOURCES: [&str; 6] = [
        "src/device/harness/timing.cu",
        "src/device/harness/buffer.cu",
        "src/cli/selftest.cu",
        "scripts/kernels/saxpy.cu",
        "tests/standin/kernels.cu",
        "tests/standin/client/features.cu",
    ];

    /// The folder with the client and the images that it loads.
    static CLIENT: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = LIBRARIES.join("client");
        std::fs::create_dir_all(&folder).unwrap();
        let cuda = PathBuf::from(std::env::var_os("MOONWARP_CUDA_HOME").unwrap());
        let mut build = Command::new("c++");
        build.current_dir(project("tests/standin/client"));
        build.args(["-std=c++17", "-Wall", "-Wextra", "-Werror", "-Wl,-z,lazy", "-isystem"]);
        build.arg(cuda.join("include")).args(["main.cpp", "misuses.cpp", "uses.cpp"]);
        build.arg("-L").arg(&*LIBRARIES).args(["-lcuda", "-l:libnvidia-ml.so.1", "-ldl"]);
        build.arg(cuda.join("lib/libnvrtc.so.13")).args(["-Xlinker", "-rpath", "-Xlinker"]);
        Run::of(build.arg(cuda.join("lib")).arg("-o").arg(folder.join("client"))).succeeds();
        let mut compile = Command::new(folder.join("client"));
        compile.env(
            "LD_LIBRARY_PATH",
            std::env::join_paths([&*LIBRARIES, &cuda.join("lib")]).unwrap(),
        );
        Run::of(compile.arg(&folder).arg("compile").args(SOURCES.map(project))).succeeds();
        folder
    });

    fn client(standin: &Standin, case: &str) -> Command {
        let mut command = standin.attach(Command::new(CLIENT.join("client")));
        command.arg(&*CLIENT).arg(case);
        command
    }

    /// Each case must log exactly one line, which starts with `prefix` and gives the cause.
    #[track_caller]
    fn assert_logged(prefix: &str, cases: &[(&str, i32, &str)]) {
        let scratch = Scratch::new();
        for (case, code, cause) in cases {
            let standin = Standin::new(&scratch, "devices=2 sm@1=80");
            let run = Run::of(&mut client(&standin, case)).succeeds();
            assert_eq!(run.stdout, format!("result {code}\n"), "{case}");
            let lines = standin.lines(prefix);
            assert!(lines.len() == 1 && lines[0].contains(cause), "{case}: {lines:?}");
            assert_eq!(standin.lines("VIOLATION ").len() + standin.refusals().len(), 1, "{case}");
        }
    }

    #[test]
    #[ignore = "needs NVRTC: run tests/run"]
    fn each_rule_fires() {
        assert_logged(
            "VIOLATION ",
            &[
                ("no_init", 3, "cuInit has not succeeded"),
                ("no_context", 201, "no current context"),
                ("released_context", 709, "was released"),
                ("destroyed_stream", 400, "stream is destroyed"),
                ("after_sticky_error", 700, "after the sticky error 700"),
                ("parameter_size", 1, "56 bytes of parameters, not 48"),
                ("parameter_size_in_ptx", 1, "56 bytes of parameters, not 64"),
                ("missing_parameter", 1, "parameter 1 is missing"),
                ("null_attributes", 1, "null attrs"),
                ("misaligned_tensor_map", 1, "not aligned to 64"),
                ("double_free", 1, "freed or foreign"),
                ("freed_argument", 1, "freed or foreign"),
                ("foreign_pointer", 1, "freed or foreign"),
                ("overrun", 1, "1024 bytes at offset 1 overrun"),
                ("unordered_read", 0, "reads what another stream wrote"),
                ("unordered_read_in_graph", 0, "reads what another stream wrote"),
                ("event_never_recorded", 400, "never recorded"),
                ("event_read_early", 600, "before any wait"),
                ("event_without_timing", 400, "timing disabled"),
                ("gated_module_load", 0, "loading a module behind a closed gate"),
                ("gated_lazy_load", 0, "loading moonwarp_empty behind a closed gate"),
                ("gated_allocation", 0, "an allocation behind a closed gate"),
                ("gated_free", 0, "a free behind a closed gate"),
                ("gated_pageable_copy", 0, "a pageable copy behind a closed gate"),
                ("gated_wait", 0, "a wait behind a closed gate"),
                ("gated_graph_upload", 0, "uploading a graph behind a closed gate"),
                ("gated_deep_queue", 0, "deeper than 1000"),
                ("captured_wait", 900, "a wait in a capture"),
                ("captured_allocation", 900, "an allocation in a capture"),
                ("captured_outside_event", 905, "from outside"),
                ("captured_event_queried", 907, "recorded in a capture"),
                ("unjoined_capture", 904, "not joined"),
            ],
        );
    }

    #[test]
    #[ignore = "needs NVRTC: run tests/run"]
    fn each_limit_refuses() {
        assert_logged(
            "REFUSED ",
            &[
                ("out_of_memory", 2, "out of memory"),
                ("large_block", 1, "block of 2048"),
                ("empty_grid", 1, "grid of 0"),
                ("launch_bound", 1, "129 threads"),
                ("launch_bound_in_ptx", 1, "129 threads"),
                ("shared_memory", 1, "above the function's attribute"),
                ("shared_memory_attribute", 1, "do not fit the device"),
                ("uneven_cluster", 912, "cluster does not fit"),
                ("large_cooperative_grid", 720, "cooperative"),
                ("tensor_map_box", 1, "multiple of 16"),
                ("wrong_architecture", 209, "sm_90 and the device is sm_80"),
            ],
        );
    }

    #[test]
    #[ignore = "needs NVRTC: run tests/run"]
    fn correct_programs_see_what_the_settings_say() {
        let scratch = Scratch::new();
        for (case, settings, expected) in [
            (
                "sample",
                "kernel.nested=100us launch_cost=5ms",
                "ungated 5100.0 gated 100.0 expired 0",
            ),
            ("sample", "kernel.nested@0=7us kernel.nested=1ms scale=2", "gated 14.0"),
            ("statistics", "kernel.moonwarp_empty=50us noise=0.02", "mean 50.0 deviation 1.0"),
            ("statistics", "kernel.moonwarp_empty=5.5us tick=1024ns", "mean 5.5 deviation 0.5"),
            ("real_wait", "kernel.moonwarp_empty=200ms realtime=1", "waited 1"),
            ("gate_timeout", "", "expired 1"),
            ("forked_graph", "", "time 20.0 value 2"),
            ("saxpy", "", "3 3 6 10 14 "),
            ("buffer_jobs", "", "sums 8256 24384"),
            ("cache", "", "cold 7.6 warm 3.9 flushed 8.0"),
            ("clock_probes", "clock_ramp=2ms", "396 1188 1980 1980 "),
            (
                "clock_probes",
                "throttle=0.5 throttle_after=1 throttle_probes=2",
                "1980 990 990 1980 ",
            ),
            ("stray_store", "", "result 700"),
            ("assertion", "", "result 710"),
            ("hang", "", "result 600"),
            ("cubin_facts", "", "shared 1200 threads 128 global 7\nresult 0"),
            ("devices", "devices=2 suffix@1=X", "Stand-in GPU A; Stand-in GPU X; "),
            ("devices", "devices=2 identical=1", "Stand-in GPU A; Stand-in GPU A; "),
            ("devices", "init_error=803", "result 803"),
            ("devices", "fail=cuInit:46", "result 46"),
            ("elapsed_names", "", "1 1 "),
            ("elapsed_names", "elapsed_v2=0", "1 0 "),
            (
                "nvml",
                "devices=2 nvml_reversed=1 throttle=0.5 other_process=77",
                "index 1 clock 990 processes 2 last 77",
            ),
        ] {
            let standin = Standin::new(&scratch, settings);
            Run::of(&mut client(&standin, case)).succeeds().prints(expected);
            standin.assert_no_violation();
        }
    }

    #[test]
    #[ignore = "needs NVRTC: run tests/run"]
    fn the_drivers_own_variables_are_honoured() {
        let scratch = Scratch::new();
        let standin = Standin::new(&scratch, "devices=3");
        for (visible, expected) in [
            ("2,GPU-a0", "Stand-in GPU C; Stand-in GPU A; result 0\n"),
            ("1,7,0", "Stand-in GPU B; result 0\n"),
            ("", "result 100\n"),
        ] {
            let run = Run::of(client(&standin, "devices").env("CUDA_VISIBLE_DEVICES", visible));
            assert_eq!(run.stdout, expected);
        }
        Run::of(client(&standin, "gated_lazy_load").env("CUDA_MODULE_LOADING", "EAGER")).succeeds();
        standin.assert_no_violation();
        Run::of(client(&standin, "sample").env("CUDA_LAUNCH_BLOCKING", "1"))
            .warns("behind a closed gate");
    }

    #[test]
    #[ignore = "needs NVRTC: run tests/run"]
    fn the_trace_lists_what_ran() {
        let scratch = Scratch::new();
        let standin = Standin::new(&scratch, "trace=1 kernel.nested=100us");
        Run::of(&mut client(&standin, "sample")).succeeds();
        let trace = standin.trace();
        let last = &trace[trace.len() - 5..];
        let steps: Vec<_> =
            last.iter().map(|step| format!("{} {}", step.kind, step.name)).collect();
        assert_eq!(
            steps,
            ["kernel moonwarp_gate", "event ", "kernel nested", "event ", "release "]
        );
        assert_eq!(last[2].end - last[2].start, 100_000);
        assert_eq!(standin.busy(), 202_000);
    }

    #[test]
    #[ignore = "needs NVRTC: run tests/run"]
    fn a_mistyped_setting_is_refused() {
        let scratch = Scratch::new();
        for settings in ["device=2", "kernel.saxpy=100", "sm@1=80"] {
            let standin = Standin::new(&scratch, settings);
            Run::of(&mut client(&standin, "devices")).exits(70).warns("cannot use the setting");
        }
    }
}
