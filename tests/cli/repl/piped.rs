//! The REPL on piped input: what lines mean, and how values print.

use std::io::Write;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::{Run, Scratch, eventually, project};

fn piped_in(scratch: &Scratch, args: &[&str], input: impl AsRef<[u8]>) -> Run {
    let input = std::fs::File::open(scratch.write("input", input)).unwrap();
    Run::of(scratch.command(args).stdin(input))
}

fn piped(input: impl AsRef<[u8]>) -> Run {
    piped_in(&Scratch::new(), &[], input)
}

#[track_caller]
fn assert_answers(cases: &[(&str, &str)]) {
    for (input, output) in cases {
        assert_eq!(piped(input).succeeds().stdout.trim_end(), *output, "for {input:?}");
    }
}

#[test]
fn lines_are_read_as_typed() {
    assert_answers(&[
        ("", ""),
        ("1 + 1\n\n'a', nil, 2^3", "2\na\tnil\t8.0"),
        ("1 +\n2\nif true then\nprint 'yes'\nend\nx = [[\nend\n]]\n#x", "3\nyes\n4"),
        ("\u{feff}#!/usr/bin/env moonwarp\r\nx = 1 -- one\r\nx -- still\r\n", "1"),
        ("#'abc'\n_ * 2\n_ * 2;\n_", "3\n6\n12"),
        ("x = 2; x * 4", "8"),
        ("io.read()\nnot code\nio.write 'a';\nprint 'b'", "not code\nab"),
        ("1\nexit\n2", "1"),
        ("exit = 3\nexit", "3"),
    ]);
    piped("gpu.cdiv?\n?").succeeds().prints("Divides and rounds up").prints("Try help(gpu)");
    piped("?gpu.").succeeds().prints("gpu.cdiv");
    piped("gpu.cdiv??").succeeds().prints("Divides and rounds up");
    piped("gpu.bufer?").succeeds().prints("did you mean 'gpu.buffer'?");
    piped("Timer:pause?").succeeds().prints("Timer:pause([wait_for])");
}

#[test]
fn an_error_names_its_line_and_the_next_line_runs() {
    let run = piped(
        "print('open\nx = = 1\n1 + + 2\n\ngpu.sizeof 'f33'\nerror { code = 5 }\n6 * 7\nif x then",
    );
    let run = run.exits(1).prints("42").warns("stdin:1: unfinished string");
    let run = run
        .warns("stdin:2: unexpected symbol near '='")
        .warns("stdin:3: unexpected symbol near '+'");
    piped("t = {} for _ = 1, 99 do t = { t, t } end error(t)").exits(1).warns("error {");
    run.warns("stdin:5: ").warns("error { code = 5 }").warns("'end' expected");
}

#[test]
fn top_level_locals_last() {
    assert_answers(&[
        (
            "local x = 1\nlocal function up() x = x + 1 end\nup()\nx\nx = 10\nup()\nx, _G.x",
            "2\n11\tnil",
        ),
        ("local x = 1\nget = function() return x end\nlocal x = x + 1\nx, get()", "2\t1"),
        (
            "local a, b, c = 1, 2 local d = a + b print(d) local e\na, b, c, d, e",
            "3\n1\t2\tnil\t3\tnil",
        ),
        (
            "local function f(n) return n < 2 and 1 or n * f(n - 1) end f(1) local g = f\ng(5)",
            "120",
        ),
        ("do local x = 1 end\nfor i = 1, 2 do local y = i end\nx, y, i", "nil\tnil\tnil"),
        ("local s = 'local t = 1' -- local u\ns, t, u", "local t = 1\tnil\tnil"),
        ("local\x0bx = 1 -- old Mac line end\rlocal y = 2\nx, y", "1\t2"),
        ("local print = 5\nprint, type(_G.print)", "5\tfunction"),
        ("local n <const>, m = 1, 2\nlocal <const> p, q = 3, {}\nm = 5\nn, m, p, q", "1\t5\t3\t{}"),
        (
            "function named(n) return setmetatable({ n }, { __close = function() print(n) end }) end\n\
             local a <close> = named 'a'\nlocal b <close>, c = named 'b'\na[1] .. b[1]",
            "ab\nb\na",
        ),
    ]);
    piped("local n <const> = 1\nn = 2\nn").exits(1).warns("const variable 'n'").prints("1");
    piped("local n <close> = 1").exits(1).warns("stdin:1: variable 'n' got a non-closable value");
    piped("local kept = 42 error 'x' local lost = 1\nkept, lost").exits(1).prints("42\tnil");
    let many = String::from_iter((0..1000).map(|n| format!("local v{n} = {n}\n")));
    piped(many + "v1 + v999").succeeds().prints("1000");
}

#[test]
fn statements_do_at_the_prompt_what_they_do_in_a_script() {
    const STATEMENTS: &[&str] = &[
        "local a = (b or 0) + 1",
        "local a, b = b, a",
        "local b",
        "a = (a or 1) * 2",
        "local b = a and\n#[==[ ]] local end ]==] or -1",
        "local function f() a = (a or 0) + 3 return b end",
        "local f = function() if a then local b = 7 return b end end",
        "local c <const> = a",
        "local t = { a = a, 'x' } b = t.a",
        "local b = type 'local a' :len() --[[ local a ]] + 0x1p2",
        "b = f and f()",
        "g, f = f, g",
        "repeat local a = 9 until a",
        "print(a, b, c)",
    ];
    let step = (prop::sample::select(STATEMENTS), prop::sample::select(&[" ", "\n", ";\n"][..]));
    let config = Config {
        cases: 60,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&prop::collection::vec(step, 1..30), |steps| {
        let source = String::from_iter(steps.iter().flat_map(|(code, gap)| [*code, *gap]));
        let source = source + "print(a, b, c, f and f(), g and g(), a)";
        let script = Scratch::new().script(&source, &[]).succeeds();
        prop_assert_eq!(piped(&source).succeeds().stdout, script.stdout);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn a_long_input_is_one_input() {
    let rows = "{ 1, 'two', { 3 } },\n".repeat(30_000);
    piped(format!("local t = {{\n{rows}}}\n#t\nerror 'x'"))
        .exits(1)
        .prints("30000")
        .warns("stdin+30003:1: x");
    let source = "if (i < n) x[y[i]] = 1;\n".repeat(30_000);
    assert_answers(&[
        (&format!("s = [=[\n{source}]=]\n#s\n1 + 1"), "720000\n2"),
        (&format!("--[=[\n{source}]=]\n1\n2"), "1\n2"),
        (&format!("{}1\n2", "1 + -- one\n".repeat(30_000)), "30001\n2"),
    ]);
}

#[test]
fn tables_print_in_order_and_are_cut_short() {
    assert_answers(&[
        (
            "{ 1, 'a', z = 1.0, b = {}, ['end'] = true, [9] = print }",
            r#"{ 1, "a", [9] = function print, b = {}, ["end"] = true, z = 1.0 }"#,
        ),
        ("t = {} t.t = t; { t, t }", "{ { t = <cycle> }, { t = <cycle> } }"),
        ("t = {} for _ = 1, 1e5 do t = { t } end; t", "{ { { { { … } } } } }"),
        (r"'', '\27[2J\255'", "\"\"\t\"\\u{1b}[2J\\xff\""),
        ("setmetatable({}, { __tostring = function() return 'mine' end })", "mine"),
        ("setmetatable({ 1 }, { __index = error, __pairs = error, __len = error })", "{ 1 }"),
        (
            "setmetatable({}, { __tostring = function() while true do pcall(function() while true do end end) end end })",
            "<cannot be shown: __tostring: it ran for too long>",
        ),
    ]);
    let run = piped(
        "t = {} for i = 1, 1e6 do t[i] = i end; t
         for i = 1, 100 do t[i] = { table.unpack(t, 1, 100) } end; t
         t = {} for i = 1, 1e5 do t['k' .. i] = ('x'):rep(300) end; t
         ('x'):rep(1e7)
         _G",
    );
    let run = run
        .succeeds()
        .prints("50, … 999950 more")
        .prints("… many more")
        .prints("… 9980000 more bytes");
    assert!(run.stdout.len() < 70_000, "{} bytes", run.stdout.len());
}

#[test]
fn objects_print_as_something_worth_reading() {
    let kernel = project("scripts/kernels/saxpy.cu");
    let run = piped(format!(
        "gpu.device()
         b = gpu.buffer('i32', 100, {{ fill = 'iota' }}); b
         b:free(); b
         gpu.kernel {{ file = {kernel:?} }}
         gpu.kernel {{ source = '__global__ void f() {{ nope; }}' }}
         timer.new {{ paused = true, clock = function() return 1 end }}
         p = proc.spawn {{ 'false' }} p:wait(); p
         gpu.cdiv
         bench.State
         b = gpu.buffer('f32', 4)
         bench.time(function() b:fill(1) end)"
    ));
    [
        "Device(cpu:0, CPU emulation",
        "Buffer(i32[100] on cpu:0) { 0, 1, 2, 3, 4, 5, 6, 7, … }",
        "Buffer(i32[100] on cpu:0, freed)\n",
        "saxpy(int n, float a, const float* x,",
        "which is not compiled",
        "Timer(paused, 0.000 ns elapsed",
        "ended with code 1)",
        "function gpu.cdiv(count, divisor) -> integer",
        "class State",
        "time on cpu:0 (a CPU's times, not a GPU's)\n  cold   median ",
    ]
    .into_iter()
    .fold(run.succeeds(), Run::prints);
}

#[test]
fn a_benchmark_replaces_its_namesake_and_runs_when_asked() {
    let define = |name: &str, reason: &str| {
        format!(
            "bench.register(bench.option.is_cpu_only(), bench.axis.int64('N', {{ 1, 2 }}), \
             function(state) state:skip '{reason}' end):set_name '{name}';\n"
        )
    };
    let (old, other, new) = (define("a", "old"), define("b", "other"), define("a", "new"));
    let run = piped(format!(
        "{old}{other}{new}bench.run_all_benchmarks {{ '-q' }}
         #bench.run_all_benchmarks {{ '-q' }}, #bench.run_all_benchmarks {{ '-q', '-b', '*' }}
         {other}"
    ));
    let run = run.succeeds().prints("[4]  a [N=2]").prints("skipped: new").prints("0\t4");
    assert!(!run.stdout.contains("old") && !run.stdout.contains("[5]"));
    run.warns("not run until bench.run_all_benchmarks(): b\n");
    Scratch::new().script(&(old + &new), &[]).exits(1).warns("two benchmarks are called 'a'");
    piped("bench.register(bench.option.is_cpu_only(), error);\nbench.run_all_benchmarks()")
        .exits(1);
}

#[test]
fn an_edited_kernel_is_picked_up_and_a_fault_names_its_line() {
    let run = piped(
        r#"function build(code) local file = io.open("k.cu", "w") file:write("__global__ void k(int* p) {", code, "}") file:close() return gpu.kernel { file = "k.cu" } end
           build("*p = 1;"):launch({ grid = 1, block = 1 }, nil)
           b = gpu.buffer("i32", 1)
           build("*p = 1;"):launch({ grid = 1, block = 1 }, b); b:sum()
           build("*p = 2;"):launch({ grid = 1, block = 1 }, b); b:sum()"#,
    );
    assert_eq!(run.exits(1).warns("stdin:2: cpu:0 crashed").stdout, "1\n2\n");
}

#[test]
fn code_and_files_can_come_first() {
    let scratch = Scratch::new();
    scratch.write("lib/start.lua", "local file = require 'near'\nreturn");
    scratch.write("lib/near.lua", "return 2");
    piped_in(&scratch, &["-e", "local code = 40", "-i", "lib/start.lua"], "code + file")
        .succeeds()
        .prints("42");
    piped_in(&scratch, &["-i", "nowhere.lua"], "").exits(2).warns("cannot read nowhere.lua");
    piped_in(&scratch, &["run"], "").exits(2).warns("run needs a file");
}

#[test]
fn a_signal_ends_a_session_that_waits_on_its_pipe() {
    for (signal, code) in [(Signal::SIGINT, 130), (Signal::SIGTERM, 143)] {
        let scratch = Scratch::new();
        let mut child =
            scratch.command([""; 0]).stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        pipe.write_all(b"io.open('up', 'w'):close();\n").unwrap();
        eventually("the first line has run", || scratch.path("up").exists());
        kill(Pid::from_raw(child.id() as i32), signal).unwrap();
        eventually("the session ends", || child.try_wait().unwrap().is_some());
        assert_eq!(child.wait().unwrap().code(), Some(code));
    }
}

#[test]
fn a_shell_completes_commands_and_flags() {
    let scratch = Scratch::new();
    scratch.write("completions", scratch.run(["completions", "bash"]).succeeds().stdout);
    let mut bash = std::process::Command::new("bash");
    bash.current_dir(scratch.path("")).arg("-c").arg(
        r#"source ./completions
           try() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _moonwarp moonwarp "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"; }
           try moonwarp doc; try moonwarp run --min-sa; try moonwarp script.lua --min-sa"#,
    );
    assert_eq!(Run::of(&mut bash).succeeds().stdout, "doctor\n--min-samples\n--min-samples\n");
    for shell in ["zsh", "fish"] {
        scratch.run(["completions", shell]).succeeds().prints("min-samples");
    }
    scratch.run(["completions", "tcsh"]).exits(2);
}
