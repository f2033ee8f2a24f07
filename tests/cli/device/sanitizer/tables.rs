//! Runs the kernels of wrong.cu and right.cu, with a given C++ compiler.

use regex::{Captures, Regex};

use crate::support::{Run, Scratch};

const SCRIPT: &str = r#"
bench.register {
  "each",
  bench.axis.string("Name", { table.unpack(arg) }),
  bench.option.run_once(true),
  bench.prepare(function(axes) return gpu.kernel { file = "k.cu", name = axes.Name } end),
  function(state, kernel)
    local x, y = gpu.buffer("f32", 2561), gpu.buffer("f32", 2561)
    state:exec(function() kernel:launch({ grid = 40, block = 64, shared = 256 }, x, y) end)
  end,
}
for _, row in ipairs(bench.run_all_benchmarks()) do
  print(("%s is %s: %s"):format(row.axes.Name, row.status, row.reason))
end"#;

fn run_all(source: &str, compiler: &str) -> (Vec<String>, Run) {
    let kernel = Regex::new(r"__global__ void (\w+)").unwrap();
    let names: Vec<_> = kernel.captures_iter(source).map(|found| found[1].to_owned()).collect();
    let scratch = Scratch::new();
    scratch.write("k.cu", source);
    scratch.write("script.lua", SCRIPT);
    let mut command = scratch.command(["script.lua", "-d", "cpu", "-q", "--"]);
    let run = Run::of(command.args(&names).env("CXX", compiler));
    (names, run)
}

pub fn each_mistake_is_named(compiler: &str) {
    let source = include_str!("wrong.cu");
    let (names, run) = run_all(source, compiler);
    let comments = (1..).zip(source.lines()).skip(3);
    let patterns: Vec<_> =
        comments.filter_map(|(number, line)| Some((number, line.strip_prefix("// ")?))).collect();
    assert_eq!(patterns.len(), names.len());
    let place = Regex::new(r"@\+(\d)").unwrap();
    let misses = names.iter().zip(patterns).filter_map(|(name, (number, pattern))| {
        let line =
            |at: &Captures<'_>| format!(r"k\.cu:{}\b", number + at[1].parse::<u32>().unwrap());
        let pattern = format!("(?m)^{name} is failed: .*{}", place.replace_all(pattern, line));
        (!Regex::new(&pattern).unwrap().is_match(&run.stdout)).then_some(pattern)
    });
    let misses: Vec<_> = misses.collect();
    assert!(misses.is_empty(), "no {}\nin\n{}{}", misses.join("\n"), run.stdout, run.stderr);
}

pub fn right_kernels_pass(compiler: &str) {
    let (names, run) = run_all(include_str!("right.cu"), compiler);
    assert!(!run.stderr.contains("is not checked"), "{}", run.stderr);
    names.iter().fold(run, |run, name| run.prints(&format!("{name} is ok"))).succeeds();
}
