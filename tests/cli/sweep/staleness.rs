//! `--resume` and `merge` go by what a script really read.

use crate::support::outputs::csv_column;
use crate::support::standin::Standin;
use crate::support::{Run, Scratch};

/// Ways for a script to get the number in `n.txt`, `n.lua` or `SIZE`.
const WATCHED: [&str; 11] = [
    "io.open('n.txt'):read 'n'",
    "io.open('n.txt', 'r+'):read 'n'",
    "io.lines('n.txt', 'n')()",
    "io.input('n.txt') and io.read 'n'",
    "dofile 'n.lua'",
    "loadfile('n.lua')()",
    "(require 'n')",
    "tonumber((os.getenv 'SIZE'))",
    "io.open('two.lua') and 2 or 1",
    "pcall(require, 'two') and 2 or 1",
    "package.searchpath('two', '?.lua') and 2 or 1",
];
const UNWATCHED: [&str; 6] = [
    "io.popen('test -e two.lua'):close() and 2 or 1",
    "proc.spawn { 'test', '-e', 'two.lua' }:wait().ok and 2 or 1",
    "io.popen('cat n.txt'):read 'n'",
    "io.popen('cat n.txt'):lines('n')()",
    "tonumber(proc.run { 'cat', 'n.txt' }.stdout)",
    "os.execute('test -e two.lua') and 2 or 1",
];

/// The number is got at the top, or in the first state that runs and then kept for the next.
fn write_script(scratch: &Scratch, way: &str, is_late: bool) {
    let script = format!(
        "local n
         local function get() n = n or {way} end
         if not {is_late} then get() end
         bench.register {{ 'b', bench.axis.int64('B', {{ 1, 2 }}), bench.option.is_cpu_only(),
           bench.option.run_once(), function(state)
             get()
             print 'measuring'
             state:add_summary('n', n)
             state:exec(function() end)
           end }}"
    );
    scratch.write("b.lua", script);
}

fn run_with(scratch: &Scratch, number: u32, flags: &str) -> Run {
    scratch.write("n.txt", number.to_string());
    scratch.write("n.lua", format!("return {number}"));
    _ = std::fs::remove_file(scratch.path("two.lua"));
    if number == 2 {
        scratch.write("two.lua", "");
    }
    let mut command = scratch.command(format!("b.lua -q {flags}").split(' '));
    Run::of(command.env("SIZE", number.to_string())).succeeds()
}

fn each_way() -> impl Iterator<Item = (Scratch, &'static str, bool)> {
    let ways = WATCHED.into_iter().chain(UNWATCHED);
    ways.flat_map(|way| [(way, false), (way, true)]).map(|(way, is_late)| {
        let scratch = Scratch::new();
        write_script(&scratch, way, is_late);
        (scratch, way, is_late)
    })
}

#[test]
fn resuming_measures_again_exactly_when_what_was_read_may_have_changed() {
    for (scratch, way, is_late) in each_way() {
        let measured = |number| {
            run_with(&scratch, number, "--csv r.csv --resume").stdout.matches("measuring").count()
        };
        let unchanged = if is_late && UNWATCHED.contains(&way) { 2 } else { 0 };
        let counts = [1, 1, 2, 2].map(measured);
        assert_eq!(counts, [2, unchanged, 2, unchanged], "{way}, late: {is_late}");
        assert_eq!(csv_column(&scratch, "r.csv", "n"), ["2", "2"], "{way}, late: {is_late}");
    }
}

#[test]
fn shards_merge_exactly_when_they_read_the_same() {
    for (scratch, way, is_late) in each_way() {
        run_with(&scratch, 1, "--shard 0/2 --json 0.json");
        for (number, code) in [(1, 0), (2, 2)] {
            run_with(&scratch, number, "--shard 1/2 --json 1.json");
            let merge = scratch.run(["merge", "0.json", "1.json"]);
            println!("{way}, late: {is_late}");
            merge.exits(code).warns(if code == 0 { "" } else { "differs between them" });
        }
    }
}

#[test]
fn a_resumed_shard_still_declares_what_its_earlier_states_read() {
    let scratch = Scratch::new();
    write_script(&scratch, WATCHED[0], true);
    run_with(&scratch, 1, "--shard 0/2 --json 0.json");
    assert_eq!(run_with(&scratch, 1, "--shard 0/2 --json 0.json --resume").stdout, "");
    run_with(&scratch, 2, "--shard 1/2 --json 1.json");
    scratch.run(["merge", "0.json", "1.json"]).exits(2).warns("n.txt differs");
}

#[test]
fn a_shard_may_learn_which_it_is_from_its_scheduler() {
    let scratch = Scratch::new();
    write_script(&scratch, "1", false);
    let call = "local task = os.getenv 'SLURM_ARRAY_TASK_ID'
        bench.run_all_benchmarks { '--shard', task .. '/2', '--json', task .. '.json' }";
    scratch.write("b.lua", scratch.read("b.lua") + "\n" + call);
    for task in ["0", "1"] {
        Run::of(scratch.command(["b.lua"]).env("SLURM_ARRAY_TASK_ID", task)).succeeds();
    }
    scratch.run(["merge", "0.json", "1.json"]).succeeds();
}

const LOADS: &str = "
local put = gpu.kernel { file = 'k.cu' }
bench.register { 'b', bench.axis.int64('B', { 1, 2 }), bench.option.run_once(), function(state)
  local z = gpu.buffer { file = 'a.npy' }
  state:add_summary('first', z:read()[1])
  state:exec(function() put:launch({ grid = 1, block = 1 }, z) end)
end }";

fn loading() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("k.cu", "#include \"h.h\"\n__global__ void put(float* z) { z[0] = VALUE; }");
    scratch.write("h.h", "#define VALUE 1");
    scratch.write("b.lua", LOADS);
    save(&scratch, 1);
    scratch
}

/// With the same size and time as before, as `cp -p` or `rsync` can leave a file.
fn save(scratch: &Scratch, value: u32) {
    scratch
        .run(["-e", &format!("gpu.buffer('f32', 1, {{ fill = {value} }}):save 'a.npy'")])
        .succeeds();
    let file = std::fs::File::open(scratch.path("a.npy")).unwrap();
    file.set_modified(std::time::UNIX_EPOCH).unwrap();
}

#[test]
fn an_array_that_a_state_loads_goes_by_its_contents() {
    let scratch = loading();
    scratch.run(["b.lua", "--shard", "0/2", "--json", "0.json"]).succeeds();
    scratch.run(["b.lua", "--csv", "r.csv"]).succeeds();
    save(&scratch, 2);
    scratch.run(["b.lua", "--csv", "r.csv", "--resume"]).succeeds();
    assert_eq!(csv_column(&scratch, "r.csv", "first"), ["2", "2"]);
    scratch.run(["b.lua", "--shard", "1/2", "--json", "1.json"]).succeeds();
    scratch.run(["merge", "0.json", "1.json"]).exits(2).warns("a.npy differs");
}

#[test]
fn a_header_that_is_touched_during_the_run_is_still_compared() {
    let scratch = loading();
    scratch.write("b.lua", format!("os.execute 'chmod 640 h.h; touch -d tomorrow h.h'\n{LOADS}"));
    scratch.run(["b.lua", "--shard", "0/2", "--json", "0.json"]).succeeds();
    scratch.write("h.h", "#define VALUE 2");
    scratch.run(["b.lua", "--shard", "1/2", "--json", "1.json"]).succeeds();
    scratch.run(["merge", "0.json", "1.json"]).exits(2).warns("h.h differs");
}

#[test]
fn a_killed_worker_and_a_compiler_that_failed_are_tried_again() {
    let scratch = loading();
    let kill = "if os.remove 'kill' then os.execute(KILL) end";
    let killer = "KILL = [[for p in /proc/[0-9]*; do [ $p/cwd -ef . ] && grep -qa '__devic[e]' $p/cmdline && kill -9 ${p#/proc/}; done]]";
    scratch.write(
        "b.lua",
        killer.to_owned() + &LOADS.replace("  state:exec", &format!("  {kill}\n  state:exec")),
    );
    scratch.write("kill", "");
    scratch.run(["b.lua", "--json", "r.json"]).exits(1).warns("SIGKILL");
    assert!(!scratch.read("r.json.journal").contains("SIGKILL"));
    scratch.run(["b.lua", "--json", "r.json", "--resume"]).succeeds();

    let full = "[ -e full ] && [ \"$1\" != --version ] && echo 'fatal error: No space left on device' >&2 && exit 1";
    let compiler = scratch.write(
        "cxx",
        format!(
            "{}\nexec c++ \"$@\"",
            full.replace("-e full", &format!("-e {}", scratch.path("full").display()))
        ),
    );
    let run = || {
        let mut command = scratch.command(["b.lua", "--json", "c.json", "--resume"]);
        Run::of(command.env("CXX", format!("sh {}", compiler.display())))
    };
    scratch.write("full", "");
    run().exits(1).warns("No space left");
    std::fs::remove_file(scratch.path("full")).unwrap();
    run().succeeds();
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn another_driver_makes_a_gpus_times_stale() {
    let scratch = loading();
    let [old, new] = ["driver=13000", "driver=13010"].map(|it| Standin::new(&scratch, it));
    old.run(["b.lua", "--json", "r.json"]).succeeds();
    old.run(["b.lua", "--json", "r.json", "--resume"]).warns("from the journal: 2");
    new.run(["b.lua", "--json", "r.json", "--resume"]).warns("from the journal: 0");
    old.run(["b.lua", "--shard", "0/2", "--json", "0.json"]).succeeds();
    new.run(["b.lua", "--shard", "1/2", "--json", "1.json"]).succeeds();
    scratch.run(["merge", "0.json", "1.json"]).exits(2).warns("different drivers");
}

#[test]
fn watching_leaves_luas_library_as_it_was() {
    let scratch = Scratch::new();
    scratch.write("yields.lua", "return coroutine.yield(1) + 1");
    let script = "
        local resume = coroutine.wrap(function() return dofile 'yields.lua' end)
        assert(resume() == 1 and resume(2) == 3)
        assert(select('#', io.open 'absent') == 3 and select('#', io.lines 'yields.lua') == 4)
        print(select(2, pcall(function() io.open('x', 'q') end)))
        print(select(2, pcall(function() io.stdin:read 'q' end)))";
    (scratch.script(script, &[]).succeeds())
        .prints("script.lua:5: bad argument #2 to 'open' (invalid mode)")
        .prints("script.lua:6: bad argument #1 to 'read' (invalid format)");
}
