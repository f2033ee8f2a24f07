//! Every output says whether a row's answer was checked, and the timed path on a GPU is.

use crate::support::Scratch;
use crate::support::outputs::{csv_column, json, states};
use crate::support::standin::Standin;
use crate::support::standin_scripts::{NOTES, label, measured};

/// The kernel is off by a quarter of the tolerance, where there is one.
const SCRIPT: &str = r#"
    local put = gpu.kernel { source = "__global__ void put(float* y) { *y = 1.25f; }" }
    bench.register("put", bench.axis.int64("Expects", { 1, 0 }), function(state)
      local y = gpu.buffer("f32", 1)
      if state.axes.Expects == 1 then state:expect(y, 1, { rtol = 0, atol = 1 }) end
      state:exec(function() put:launch({ grid = 1, block = 1 }, y) end)
    end)
"#;

#[test]
fn every_output_tells_checked_rows_from_unchecked_ones() {
    let scratch = Scratch::new();
    let flags = ["--json", "r.json", "--csv", "r.csv", "--html", "r.html", "--rounds", "2"];
    scratch.script(SCRIPT, &flags).succeeds().prints("| ok, 25% of tol |").prints(" unchecked |");
    assert_eq!(csv_column(&scratch, "r.csv", "Checked"), ["Yes", "No"]);
    assert_eq!(csv_column(&scratch, "r.csv", "Max Error"), ["0.25", ""]);

    let results = json(&scratch, "r.json");
    let [checked, unchecked] = states(&results)[..] else { panic!() };
    assert!(checked["moonwarp"]["checked"] == true && checked["moonwarp"]["max_error"] == 0.25);
    assert_eq!(unchecked["moonwarp"]["checked"], false);

    let page = scratch.read("r.html");
    for part in ["Unchecked: the answer of 1 state", "<td>unchecked</td>", "ok, 25% of tol"] {
        assert!(page.contains(part), "{part}");
    }
    let comparison = scratch.run(["compare", "r.json", "r.json"]).succeeds();
    comparison.prints("In 1 state of r.json, the answer is unchecked.");
}

const COPY: &str = "local x, y, copy = gpu.buffer('f32', 100003), gpu.buffer('f32', 100003), kernel 'copy' \
                    state:expect(y, x)";
const LAUNCH: &str =
    "state:exec(function() copy:launch({ grid = 391, block = 256, stream = side }, y, x, #x) end";

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn on_a_gpu_a_poisoned_run_follows_the_samples_the_batches_and_the_graphs() {
    let scratch = Scratch::new();
    let standin = Standin::new(&scratch, "trace=1 kernel.copy=1ms");
    let body = format!("{COPY} local side = gpu.stream() {LAUNCH})");
    measured(&standin, &body, "row.checked, row.max_error", &["--graph"])
        .succeeds()
        .prints("100003\t0.0");

    let trace = standin.trace();
    let is_shown =
        |label: &&str| ["copy", "moonwarp_buffer", "moonwarp_gate", "graph"].contains(label);
    let kernels = Vec::from_iter(trace.iter().map(label).filter(is_shown)).join(" ");
    // Once behind the batch's gate, and in the graph's untimed and timed launches.
    assert!(kernels.contains("moonwarp_gate copy moonwarp_buffer copy moonwarp_buffer"));
    assert_eq!(kernels.matches("graph copy moonwarp_buffer copy").count(), 2);
    assert!(kernels.contains("moonwarp_buffer moonwarp_gate copy moonwarp_buffer"));
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_batch_that_cannot_restore_says_that_it_is_unchecked() {
    let scratch = Scratch::new();
    let body = format!("{COPY} state:restore(x) {LAUNCH}, {{ batched = true }})");
    measured(&Standin::new(&scratch, ""), &body, NOTES, &[]).succeeds().prints("batch-unchecked");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_batch_and_a_graph_time_the_mix_of_the_cold_samples() {
    let scratch = Scratch::new();
    let body = "local calls = 0 state:exec(function() \
                  calls = calls + 1 spin:launch(one, calls % 4 == 0 and 498000 or 98000) \
                end)";
    let report = "us(row.mean), us(row.batch.mean), us(row.graph.mean)";
    measured(&Standin::new(&scratch, ""), body, report, &["--graph", "--target-samples", "40"])
        .succeeds()
        .prints("200.0\t200.0\t200.0");
}
