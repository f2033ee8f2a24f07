//! A bad spec is refused before anything runs, with its place and what to do.

use crate::support::specs::{SAXPY, folder_with, saxpy_with};

/// What to replace in the example, with what, the line to blame, and a part of the message.
#[rustfmt::skip]
const MISTAKES: &[(&str, &str, usize, &str)] = &[
    ("grid =", "gird =", 19, "unknown key 'gird'; did you mean 'grid'?"),
    ("[[bench.launch]]", "[[bench.launches]]", 17, "did you mean 'launch'?"),
    ("count =", "cuont =", 13, "did you mean 'count'?"),
    ("grid = \"cdiv(N, Block)\"", "", 17, "the key 'grid' is missing"),
    ("grid =", "reads = 4\ngrid =", 19, "it goes in [[bench]], above its other [headers]"),
    ("[bench.axes]", "[axes]", 8, "or as [bench.axes]"),
    ("elements = \"N\"", "timeout = 4", 4, "it goes in [bench.options]"),
    ("Block = [", "tune = [\"Block\"]\nBlock = [", 10, "'tune' is an axis here, and nothing uses it"),
    ("Block = [", "reads = \"N * threads\"\nBlock = [", 10, "'reads' is an axis here"),
    ("y = {", "a = { copy = \"b\" }\nb = { copy = \"a\" }\ny = {", 14, "'b' is made after this"),
    ("name = ", "name =\u{a0}", 2, "U+00A0 here is not ASCII"),
    ("name = \"saxpy\"", "name = \"\"", 2, "the name is empty"),
    ("name = \"saxpy\"", "name = saxpy", 2, "not valid TOML"),
    ("cdiv(N, Block)", "cdiv(N, block)", 19, "unknown name 'block'; did you mean 'Block'?"),
    ("cdiv(N, Block)", "true and 1 or Blok", 19, "did you mean 'Block'?"),
    ("cdiv(N, Block)", "true and 1 or device.warpsize", 19, "did you mean 'warp_size'?"),
    ("cdiv(N, Block)", "device['warpsize']", 19, "did you mean 'warp_size'?"),
    ("cdiv(N, Block)", "min(N, 8)", 19, "did you mean 'math.min'?"),
    ("cdiv(N, Block)", "N / 3", 19, "divide with // to round down, or cdiv"),
    ("cdiv(N, Block)", "Block // N", 19, "with N=2^16 Block=128: this size is 0"),
    ("cdiv(N, Block)", "N ** 2", 19, "Lua has '^'"),
    ("cdiv(N, Block)", "4, 4", 19, "expected one value"),
    ("cdiv(N, Block)", "dim3(4, 4)", 19, "several sizes go in a list"),
    ("cdiv(N, Block)", "N * sizeof(f32)", 19, "as in sizeof('f32')"),
    ("cdiv(N, Block)", "N\u{a0}* 2", 19, "that is not ASCII"),
    ("y = {", "in = { copy = 'x' }\nw = { type = 'u8', count = '#in' }\ny = {", 15, "'in' is a keyword"),
    ("elements = \"N\"", "baseline = \"Block\"", 4, "a table with keys among axis, value"),
    ("cdiv(N, Block)", "({})[1]", 19, "got nil"),
    ("cdiv(N, Block)", "os.exit(0)", 19, "unknown name 'os'"),
    ("cdiv(N, Block)", "_ENV.io.open('x', 'w')", 19, "attempt to index a nil value"),
    ("cdiv(N, Block)", "(function() while true do end end)()", 19, "loop for ever"),
    ("cdiv(N, Block)", "(function() local s = 'x' while true do s = s .. s end end)()", 19, "of memory"),
    ("cdiv(N, Block)", "(function() local function f() return 1 + f() end return f() end)()", 19, "was stopped"),
    ("\"x\", \"y\"", "\"xx\", \"y\"", 21, "did you mean 'x'?"),
    ("expect = 4", "expect = \"z\"", 15, "always equals itself"),
    ("expect = 4", "expect = [4, 4]", 15, "has 65536 elements, and this gives 2"),
    ("expect = 4", "expect = \"z.npy\"", 15, "cannot read z.npy"),
    ("expect = 4", "rtol = 0.1", 15, "goes with 'expect'"),
    ("fill = 1.5", "fill = \"randm\"", 13, "did you mean 'random'?"),
    ("fill = 1.5", "fill = \"y\"", 13, "'y' is made after this"),
    ("x = { type = \"f32\"", "x = { type = \"i32\"", 13, "1.5 is not a whole number"),
    ("x = { type = \"f32\"", "x = { type = \"float\"", 13, "unknown element type 'float'"),
    ("x = {", "N = {}\nx = {", 13, "an axis has this name too"),
    ("[16, 20]", "[65536]", 9, "give 20 for 2^20"),
    ("[128, 256]", "[128, 128]", 10, "repeats Block=128"),
    ("[128, 256]", "[]", 10, "is empty"),
    ("[128, 256]", "[\"128\"]", 19, "got the string \"128\""),
    ("[128, 256]", "{ from = 1, to = 1e15 }", 10, "more than 10 million states"),
    ("saxpy.cu", "saxpy.cuu", 3, "cannot read kernels/saxpy.cuu"),
    ("saxpy.cu", "{{ N }.cu", 3, "has no }}"),
    ("elements = \"N\"", "arch = \"sm_9\"", 4, "'sm_9' is not an architecture"),
    ("elements = \"N\"", "tune = \"Blok\"", 4, "did you mean 'Block'?"),
    ("elements = \"N\"", "zip = [\"N\", \"Blok\"]", 4, "did you mean 'Block'?"),
    ("elements = \"N\"", "define_axes = [\"Blok\"]", 4, "did you mean 'Block'?"),
    ("elements = \"N\"", "baseline = { axis = \"Block\", value = 64 }", 4, "value of Block '64'"),
    ("elements = \"N\"", "where = \"N != 4\"", 4, "Lua has '~='"),
    ("elements = \"N\"", "where = \"N % 2\"", 4, "expected a condition"),
    ("elements = \"N\"", "options.min_sample = 4", 4, "did you mean 'min_samples'?"),
    ("elements = \"N\"", "options.timeout = \"soon\"", 4, "'soon' is not a time"),
    ("elements = \"N\"", "options.max-noise = 0.1", 4, "criterion_params.max-noise"),
    ("kernel = \"saxpy\"", "where = \"Block == 128\"", 17, "Block=256: this state has no launch"),
];

#[test]
fn each_mistake_is_refused_before_any_job_starts() {
    for (old, new, line, advice) in MISTAKES {
        let spec = saxpy_with(old, new);
        // With a job, a missing file is no fault until the job has run.
        let job =
            if advice.contains("cannot read") { "" } else { "[[job]]\ncommand = 'touch ran'" };
        let scratch = folder_with(&format!("{spec}\n{job}"));
        let run = scratch.run(["s.toml"]).exits(2).warns(&format!("s.toml:{line}: ")).warns(advice);
        assert!(run.stdout.is_empty() && !scratch.path("ran").exists(), "{new}");
    }
}

#[test]
fn an_error_marks_its_span() {
    let run = folder_with(&saxpy_with("count =", "cuont =")).run(["s.toml"]).exits(2);
    insta::assert_snapshot!(run.stderr, @r#"
    moonwarp: s.toml:13: unknown key 'cuont'; did you mean 'count'?
       |
    13 | x = { type = "f32", cuont = "N", fill = 1.5 }
       |                     ^^^^^
    "#);
}

#[test]
fn a_flags_values_are_validated_too() {
    let scratch = folder_with(&saxpy_with("cdiv(N, Block)", "N / Block"));
    scratch.run(["s.toml", "--list"]).succeeds();
    scratch.run(["s.toml", "-a", "Block=100"]).exits(2).warns("s.toml:19: with N=2^16 Block=100");
    scratch.run(["s.toml", "-a", "Blok=100"]).exits(2).warns("did you mean 'Block'?");
}

#[test]
fn files_that_are_no_specs_are_refused() {
    folder_with("").run(["s.toml"]).exits(2).warns("no [[bench]] or [[job]]");
    folder_with("").run(["other.toml"]).exits(2).warns("cannot read other.toml");
    folder_with(&SAXPY.repeat(2)).run(["s.toml"]).exits(2).warns("s.toml:23: two benchmarks");
    folder_with(&"#".repeat((16 << 20) + 1)).run(["s.toml"]).exits(2).warns("above 16 MiB");
    folder_with(&format!("bench = {}", "[".repeat(100_000))).run(["s.toml"]).exits(2);
    let scratch = folder_with("");
    scratch.write("s.toml", b"[[bench]]\nname = \"caf\xe9\"");
    scratch.run(["s.toml"]).exits(2).warns("s.toml:2: this is not UTF-8");
}
