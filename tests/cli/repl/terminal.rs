//! The REPL, typed at through a real terminal.

use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::Signal;

use crate::support::processes::assert_deserted;
use crate::support::pty::Terminal;
use crate::support::standin::Standin;
use crate::support::standin_scripts::with_kernels;
use crate::support::{Scratch, eventually};

const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const CTRL_R: &str = "\x12";
const CTRL_Z: &str = "\x1a";
const UP: &str = "\x1b[A";
/// Only a new prompt follows spaces. One that is redrawn follows the text that was typed.
const PROMPT: &str = "    moonwarp> ";

impl Terminal {
    #[track_caller]
    fn enters(&mut self, input: &str) -> &mut Self {
        self.shows(PROMPT).types(input).types("\r")
    }

    #[track_caller]
    fn answers(&mut self, line: &str) -> &mut Self {
        self.shows(&format!("\n{line}\n"))
    }

    #[track_caller]
    fn leaves(&mut self) {
        self.shows(PROMPT).types(CTRL_D).exits(0);
    }
}

#[test]
fn input_goes_on_until_it_is_complete() {
    let mut repl = Terminal::start(&Scratch::new(), &[]);
    repl.enters("local function twice(x)").shows("...").types("\treturn 2 *\rx\rend\r");
    repl.enters("twice(21)").answers("42");
    repl.enters("if never then").shows("...").types(CTRL_C).shows("\nmoonwarp> ");
    repl.types("_ + 1\r").answers("43");
    repl.enters("error 'shown'").shows("stdin:1: shown").leaves();
}

#[test]
fn pasted_code_runs_with_or_without_brackets() {
    let mut repl = Terminal::start(&Scratch::new(), &[]);
    repl.enters("\x1b[200~local a = 20\r\tlocal b = a\r+ 1\ra + b\x1b[201~").answers("41");
    repl.enters("local c = 2\rfor _ = 1, 3 do\r\tc = c * 2\rend\rc").answers("16").leaves();
}

#[test]
fn tab_completes_names_options_and_files() {
    let scratch = Scratch::new();
    scratch.write("my dir/answer.lua", "return 42");
    let mut repl = Terminal::start(&scratch, &[]);
    repl.enters("gp\t.cd\t(9, 2)").answers("5");
    repl.enters("local buffer, rows = gpu.buffer('i32', 4, { fi\t3 }), { { median = 7 } }");
    repl.enters("buf\t:su\t()").answers("12");
    repl.enters("ro\t[1].med\t").answers("7");
    repl.enters("local text, device = 'abc', gpu.device()");
    repl.enters("tex\t:up\t() .. devi\t.ki\t:le\t()").answers("ABC3");
    repl.enters("dofile \"my\tans\t\"").answers("42");
    repl.shows(PROMPT).types("gpu.s\t").shows("set_device").shows("sizeof").types(CTRL_C);
    repl.shows("\nmoonwarp> ")
        .types("gpu.cdiv(")
        .shows("count, divisor)")
        .types("4, 2)\r")
        .leaves();
}

#[test]
fn ctrl_c_stops_what_runs_and_keeps_the_prompt() {
    let scratch = Scratch::new();
    let mut repl = Terminal::start(&scratch, &[]);
    repl.enters("local stops = 0 local function up() io.open('up' .. stops, 'w'):close() end");
    for (stops, endless) in [
        "up() while true do end",
        "up() while true do pcall(coroutine.wrap(function() while true do end end)) end",
        "up() return timer.sleep(300)",
        "bench.time(function() up() while true do end end)",
        "proc.launch { { command = { 'sh', '-c', 'touch up4; exec sleep 300' } } }",
        "proc.run { 'sh', '-c', 'touch up5; exec sleep 300' }",
    ]
    .into_iter()
    .enumerate()
    {
        repl.enters(endless);
        eventually(endless, || scratch.path(&format!("up{stops}")).exists());
        repl.types(CTRL_C).shows("interrupted");
        repl.enters("stops = stops + 1; stops").answers(&(stops + 1).to_string());
    }
    repl.leaves();
    assert_deserted(&scratch, "Ctrl-C");
}

#[test]
fn a_background_process_outlives_ctrl_c_but_not_ctrl_d() {
    let scratch = Scratch::new();
    let mut repl = Terminal::start(&scratch, &[]);
    repl.enters("server = proc.spawn { 'sh', '-c', 'setsid sleep 300 & touch up; wait' }");
    repl.enters("b = gpu.buffer('f32', 1) print(6 * 7) while true do end").answers("42");
    eventually("the server is up", || scratch.path("up").exists());
    repl.types(CTRL_C)
        .enters("server")
        .shows(", running)")
        .enters("#b:read()")
        .answers("1")
        .leaves();
    assert_deserted(&scratch, "Ctrl-D");
}

fn survives_a_crash(repl: &mut Terminal) {
    repl.enters(&with_kernels("local k, out = kernel 'misbehave', gpu.buffer('i32', 1)"));
    repl.enters("k:launch(one, 1, out)").shows("crashed").enters("out").shows(", lost)");
    repl.enters("out = gpu.buffer('i32', 1, { fill = 0 }) k:launch(one, 0, out); out")
        .shows("{ 1 }");
}

#[test]
fn a_crash_or_a_hung_kernel_is_followed_by_a_good_launch() {
    let mut repl = Terminal::start(&Scratch::new(), &[]);
    survives_a_crash(&mut repl);
    repl.enters("k:launch(one, 3, out) print(6 * 7)")
        .answers("42")
        .types(CTRL_C)
        .shows("interrupted");
    survives_a_crash(&mut repl);
    repl.leaves();
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_crash_is_followed_by_a_good_launch_on_the_stand_in() {
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "");
    let mut command = standin.command(["-d", "gpu"]);
    let mut repl =
        Terminal::of(command.env("XDG_STATE_HOME", scratch.path("")).env("TERM", "xterm"));
    survives_a_crash(&mut repl);
    repl.enters("gpu.device()").shows(" SMs, ").enters("k").shows(" registers, ").leaves();
    standin.assert_no_violation();
}

#[test]
fn history_persists_privately_and_is_searchable() {
    let scratch = Scratch::new();
    let mut first = Terminal::start(&scratch, &[]);
    first.enters("111 * 3").enters("1000 +\r24").enters("os.exit(5)").exits(5);
    let mode = |path| scratch.path(path).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode("state/moonwarp"), mode("state/moonwarp/history")), (0o700, 0o600));

    let mut second = Terminal::start(&scratch, &[]);
    second.enters(&UP.repeat(2)).answers("1024");
    second.enters(&format!("{CTRL_R}11")).answers("333").enters("exit").exits(0);
}

#[test]
fn a_home_that_is_missing_or_cannot_be_written_is_harmless() {
    let scratch = Scratch::new();
    scratch.write("blocked/.local", "");
    for home in ["missing", "blocked"] {
        let mut command = scratch.command([""; 0]);
        command.env_remove("XDG_STATE_HOME").env("HOME", scratch.path(home)).env("TERM", "xterm");
        Terminal::of(&mut command).enters("1 + 1").answers("2").enters(UP).answers("2").leaves();
    }
    assert!(!scratch.path("missing").exists());
}

#[test]
fn sigterm_and_sighup_end_the_session_and_its_children() {
    for (signal, code) in [(Signal::SIGTERM, 143), (Signal::SIGHUP, 129)] {
        for (term, typed, sign) in [
            ("xterm", "\rhalf a line", "half a line"),
            ("xterm", " print(6 * 7) while true do end\r", "\n42"),
            ("dumb", " print(6 * 7)\r", "\n42"),
        ] {
            let scratch = Scratch::new();
            let mut command = scratch.command([""; 0]);
            let mut repl =
                Terminal::of(command.env("XDG_STATE_HOME", scratch.path("")).env("TERM", term));
            repl.shows("moonwarp> ").types("proc.spawn { 'sleep', '300' }").types(typed);
            repl.shows(sign).signal(signal).exits(code);
            assert_deserted(&scratch, typed);
        }
    }
}

#[test]
fn a_file_is_run_before_the_prompt_even_if_it_fails() {
    let scratch = Scratch::new();
    scratch.write(
        "start.lua",
        "local n = tonumber(arg[1])
         bench.register('idle', bench.option.is_cpu_only(), function(state) state:skip 'fine' end)
         error 'halfway'",
    );
    let mut repl = Terminal::start(&scratch, &["-i", "start.lua", "--", "7"]);
    repl.shows("start.lua:3: halfway").shows("bench.run_all_benchmarks(): idle");
    repl.enters("n * 6").answers("42").leaves();
}

#[test]
fn ctrl_z_does_nothing_with_no_shell_to_resume_from() {
    let scratch = Scratch::new();
    let mut repl = Terminal::start(&scratch, &[]);
    repl.enters("proc.launch { { command = { 'sh', '-c', 'echo up; read a; echo got $a' } } }");
    repl.shows("up\n").types(CTRL_Z).shows("^Z").types("it\r").shows("got it");
    repl.shows(PROMPT).types(CTRL_Z).types("6 * 7\r").answers("42").leaves();
}

#[test]
fn line_editing_works_after_ctrl_z_and_fg() {
    let scratch = Scratch::new();
    let mut bash = std::process::Command::new("bash");
    bash.arg("--norc").env("REPL", env!("CARGO_BIN_EXE_moonwarp")).env("TERM", "xterm");
    let mut repl = Terminal::of(bash.env("HOME", scratch.path("")).env_remove("XDG_STATE_HOME"));
    repl.types("\"$REPL\"\r").enters("proc.run { 'true' }.code").answers("0");
    repl.shows(PROMPT).types(CTRL_Z).shows("Stopped").types("fg; exit\r").shows("moonwarp> ");
    repl.types("gpu.cdi\t").shows("gpu.cdiv").types("(6, 3)\r").answers("2").leaves();
}
