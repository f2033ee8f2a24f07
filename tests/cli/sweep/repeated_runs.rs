//! The files of a script that calls `run_all_benchmarks` many times.

use crate::support::Scratch;
use crate::support::outputs::{csv_column, json, states};

/// `run(name, count, ...)` measures one benchmark of `count` states, with more flags.
const RUN: &str = r#"
    local function run(name, count, ...)
      local values = {}
      for i = 1, count do values[i] = i end
      bench.register(name, bench.axis.int64("I", values), bench.option.is_cpu_only(not name:find "device"),
        function(state)
          state:add_summary(name:find "wide" and "Other" or "Odd", 0 / 0)
          state:exec(function() end)
        end)
      return bench.run_all_benchmarks { "-q", "--target-samples", "10", ... }
    end
    local function read(path)
      local file <close> = assert(io.open(path))
      return file:read "a"
    end
"#;

fn hidden_files(scratch: &Scratch) -> usize {
    glob::glob(scratch.path(".moonwarp-*").to_str().unwrap()).unwrap().count()
}

#[test]
fn a_file_is_whole_after_each_call_and_leaves_no_spare() {
    for ending in ["", "os.exit(0)"] {
        let scratch = Scratch::new();
        let script = r#"
            for call = 1, 6 do
              run("b" .. call, 40)
              local benchmarks = require("moonwarp.json").decode(read "r.json").benchmarks
              assert(#benchmarks == call and benchmarks[call].index == call - 1)
              if call == 3 then assert(os.execute "ln r.json third.json") end
            end
        "#;
        scratch.script(&format!("{RUN}{script}{ending}"), &["--json", "r.json"]).succeeds();
        assert_eq!(states(&json(&scratch, "r.json")).len(), 240);
        assert_eq!(states(&json(&scratch, "third.json")).len(), 120);
        assert_eq!(hidden_files(&scratch), 0);
    }
}

#[test]
fn a_call_writes_only_its_own_results() {
    let script = r#"
        local function written() return tonumber(read("/proc/self/io"):match "wchar: (%d+)") end
        for call = 1, 100 do run("b" .. call, 10) end
        print(written() / #read "r.json")
    "#;
    let run = Scratch::new().script(&format!("{RUN}{script}"), &["--json", "r.json"]).succeeds();
    let times_its_size: f64 = run.stdout.trim().parse().unwrap();
    assert!(times_its_size < 5.0, "{times_its_size}");
}

#[test]
fn files_that_grew_are_those_that_are_written_afresh() {
    let scratch = Scratch::new();
    let script = r#"
        local files = { "r.json", "r.csv", "r.md" }
        for _, name in ipairs { "a", "b", "device1", "wide", "c", "device2" } do run(name, 30, "-d", "cpu") end
        for _, file in ipairs(files) do assert(os.rename(file, "grown-" .. file)) end
        run("last", 1)
    "#;
    let flags = "--jsonbin r.json --csv r.csv --md r.md --html r.html --no-batch";
    scratch.script(&format!("{RUN}{script}"), &Vec::from_iter(flags.split(' '))).succeeds();
    let from = |file: &str, start: &str| scratch.read(file).split_once(start).unwrap().1.to_owned();
    let grown = from("grown-r.json", "\"devices\"");
    assert!(from("r.json", "\"devices\"").starts_with(grown.strip_suffix("\n  ]\n}\n").unwrap()));
    assert!(scratch.read("r.csv").starts_with(&scratch.read("grown-r.csv")));
    assert!(scratch.read("r.md").starts_with(&scratch.read("grown-r.md")));
    assert_eq!(csv_column(&scratch, "r.csv", "Other").len(), 181);
    assert!(scratch.path("r.json-bin/180.bin").exists());

    scratch.run(["report", "r.json", "-o", "report.html"]).succeeds();
    let sections = |file| from(file, "<nav>").split_once("<h2>Machine").unwrap().0.to_owned();
    assert_eq!(sections("r.html"), sections("report.html"));
}

#[test]
fn a_benchmark_that_was_only_listed_has_yet_to_run() {
    let script = format!("{RUN} run('a', 2, '--list') assert(#run('b', 1) == 3)");
    Scratch::new().script(&script, &[]).succeeds().prints("[0] a (2 states");
}

#[test]
fn a_shards_file_holds_every_call_for_merge() {
    let scratch = Scratch::new();
    let script = format!("{RUN} run('a', 2) run('b', 2)");
    scratch.script(&script, &["--shard", "0/1", "--json", "shard.json"]).succeeds();
    scratch.run(["merge", "shard.json", "-o", "r.json"]).succeeds();
    assert_eq!(states(&json(&scratch, "r.json")).len(), 4);
}

#[test]
fn a_script_may_name_more_files_than_its_limit_of_descriptors() {
    let scratch = Scratch::new();
    let calls = "for call = 1, 100 do run('b' .. call, 1, '--json', call .. '.json') end";
    scratch.write("many.lua", format!("{RUN} {calls} os.execute 'ulimit -Sn'"));
    let moonwarp = env!("CARGO_BIN_EXE_moonwarp");
    let script = "os.exit(os.execute('ulimit -Sn 64; \"' .. arg[1] .. '\" many.lua') or false)";
    scratch.script(script, &["--", moonwarp]).succeeds().prints("64");
    assert_eq!(states(&json(&scratch, "100.json")).len(), 1);
}
