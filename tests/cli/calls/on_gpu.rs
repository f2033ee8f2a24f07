//! C++ functions that real nvcc builds, on the stand-in driver and runtime.

use crate::support::standin::Standin;
use crate::support::{Run, Scratch, project};

/// Prints a line for each way of launching: its cold, batch and graph times in us, and its notes.
fn measured(standin: &Standin, ways: &str) -> Run {
    let script = format!(
        "local run = gpu.callable {{ file = {:?}, name = 'run' }}
         local function us(seconds) return seconds and ('%.0f'):format(seconds * 1e6) end
         bench.register(bench.axis.int64('How', {{ {ways} }}), function(state)
           local x, y = gpu.buffer('f32', 64), gpu.buffer('f32', 64)
           state:expect(y, x)
           state:exec(function() run(state.axes.How, y, x, 64) end)
         end)
         for _, row in ipairs(bench.run_all_benchmarks {{ '-q', '--graph', '-d', '0' }}) do
           local notes = table.concat(row.notes, ' ')
           print(row.axes.How, row.reason or us(row.median), us(row.batch and row.batch.mean), us(row.graph and row.graph.mean), notes)
         end",
        project("tests/cli/calls/streams.cu")
    );
    standin.script(&script, &[])
}

#[test]
#[ignore = "needs nvcc: run tests/run"]
fn work_on_any_stream_is_inside_the_time() {
    let scratch = Scratch::new();
    let run = measured(&Standin::new(&scratch, "launch_cost=5us"), "0, 1, 2").succeeds();
    assert_eq!(
        run.stdout,
        "0\t100\t100\t100\t\n1\t100\t100\tnil\tno-graph\n2\t100\t100\tnil\tno-graph\n"
    );
}

#[test]
#[ignore = "needs nvcc: run tests/run"]
fn a_call_that_allocates_or_waits_is_timed_ungated() {
    let scratch = Scratch::new();
    let run = measured(&Standin::new(&scratch, "launch_cost=5us"), "3, 4").succeeds();
    assert_eq!(
        run.stdout,
        "3\t105\t105\tnil\tcall-waits no-graph\n4\t105\t105\tnil\tcall-waits no-graph\n"
    );
}

#[test]
#[ignore = "needs nvcc: run tests/run"]
fn an_old_driver_waits_for_all_streams() {
    let scratch = Scratch::new();
    let run = measured(&Standin::new(&scratch, "elapsed_v2=0"), "2").succeeds();
    assert_eq!(run.stdout, "2\t100\t100\tnil\tcall-waits no-graph\n");
}

#[test]
#[ignore = "needs nvcc: run tests/run"]
fn a_fault_or_another_gpu_costs_one_state() {
    let scratch = Scratch::new();
    measured(&Standin::new(&scratch, "devices=2"), "5, 6, 0")
        .exits(1)
        .prints("changed to another GPU")
        .prints("illegal memory access")
        .prints("\n0\t100\t100\t100\t\n");
}

#[test]
#[ignore = "needs nvcc: run tests/run"]
fn a_graph_that_lacks_a_first_stage_gets_no_time() {
    let scratch = Scratch::new();
    let run = measured(&Standin::new(&scratch, ""), "7").succeeds();
    assert_eq!(run.stdout, "7\t110\t110\tnil\tno-graph\n");
}
