//! The `cpu` device's sanitizer: what it finds, and that it leaves answers and times alone.

mod tables;

use crate::support::{Run, Scratch};

const NEIGHBOUR: &str = "__global__ void neighbour(float* y) {
  __shared__ float s[64];
  s[threadIdx.x] = threadIdx.x;
  y[threadIdx.x] = s[threadIdx.x / 2];
}";

/// Runs `body` as one state's function, in which `kernel` is the only one of `source`.
fn state(source: &str, body: &str, flags: &[&str]) -> Run {
    let scratch = Scratch::new();
    scratch.write("k.cu", source);
    let script = format!(
        "local kernel = gpu.kernel {{ file = 'k.cu' }}
         bench.register {{ 'b', function(state) {body} end }}"
    );
    scratch.script(&script, &[&["-d", "cpu"], flags].concat())
}

#[test]
fn each_mistake_is_named() {
    tables::each_mistake_is_named("g++");
}

#[test]
fn right_kernels_pass() {
    tables::right_kernels_pass("g++");
}

#[test]
fn every_kind_of_run_is_sanitized_unless_that_is_turned_off() {
    let body = "local y = gpu.buffer('f32', 64)
        state:exec(function() kernel:launch({ grid = 1, block = 64 }, y) end)";
    for flags in [&[][..], &["--verify-only"], &["--run-once"], &["--profile"]] {
        state(NEIGHBOUR, body, flags).exits(1).prints("a race in shared memory");
    }
    state(NEIGHBOUR, body, &["--no-sanitize"]).succeeds();
    let waits = "local y = gpu.buffer('f32', 64)
        state:exec(function() kernel:launch({ grid = 1, block = 64 }, y); y:read() end, { sync = true })";
    state(NEIGHBOUR, waits, &[]).exits(1).prints("a race in shared memory");
}

#[test]
fn a_right_answer_hides_no_race() {
    let body = "local y = gpu.buffer('f32', 64)
        local truth = {}
        for i = 0, 63 do truth[i + 1] = i // 2 end
        state:expect(y, truth)
        state:exec(function() kernel:launch({ grid = 1, block = 64 }, y) end)";
    for flags in [&[][..], &["--verify-only"], &["--run-once"]] {
        state(NEIGHBOUR, body, flags).exits(1).prints("a race in shared memory");
    }
    let unsanitized = format!("state:set_sanitize(false) {body}");
    state(NEIGHBOUR, &unsanitized, &["--verify-only"]).succeeds();
}

#[test]
fn only_the_first_round_pays_for_the_sanitizer() {
    // One thread cannot race, and 64 do.
    let racing_in = |round: u32| {
        let body = format!(
            "round = (round or 0) + 1
             local y, block = gpu.buffer('f32', 64), round == {round} and 64 or 1
             print('round ' .. round)
             state:exec(function() kernel:launch({{ grid = 1, block = block }}, y) end)"
        );
        state(NEIGHBOUR, &body, &["--rounds", "2", "--no-batch"])
    };
    racing_in(1).exits(1).prints("a race in shared memory");
    racing_in(2).succeeds().prints("round 2");
}

#[test]
fn a_slice_ends_where_it_ends() {
    let source = "__global__ void shift(const float* x, float* y, int by) {
        y[threadIdx.x] = x[int(threadIdx.x) + by];
    }";
    let shift = |x: &str, y: &str, by: i32| {
        let body = format!(
            "local all = gpu.buffer('f32', 96)
             local x, y = {x}, {y}
             state:exec(function() kernel:launch({{ grid = 1, block = 32 }}, x, y, {by}) end)"
        );
        state(source, &body, &["--verify-only"])
    };
    let (middle, last) = ("all:slice(32, 32)", "all:slice(64, 32)");
    shift(middle, last, 0).succeeds();
    shift(middle, "all", 1).succeeds();
    shift(middle, last, 1).exits(1).prints("just past the end of a slice of 128 bytes");
    shift(middle, last, -1).exits(1).prints("4 bytes before the start of a slice of 128 bytes");
    shift("gpu.buffer('f32', 32)", "all:slice(0, 31)", 0)
        .exits(1)
        .prints("just past the end of a slice of 124 bytes, in block (0, 0, 0), thread (31, 0, 0)");
}

#[test]
fn a_slice_is_as_aligned_as_on_a_gpu() {
    let source = "__global__ void clear(float4* y) { y[0] = make_float4(0, 0, 0, 0); }";
    for (count, offset) in [(64, 1), (65, 1), (66, 2), (67, 3), (65, 4), (67, 8)] {
        let body = format!(
            "local y = gpu.buffer('f32', {count}):slice({offset}, 8)
             state:exec(function() kernel:launch({{ grid = 1, block = 1 }}, y) end)"
        );
        let run = state(source, &body, &["--verify-only"]);
        match offset % 4 {
            0 => run.succeeds(),
            _ => run.exits(1).prints(&format!("is at byte {} of a buffer", 4 * offset)),
        };
    }
}

#[test]
fn a_launch_happens_once_and_sees_its_constants() {
    let source = r#"__constant__ int offset[1];
        __device__ int launches;
        __global__ void add(int* y) { y[offset[0] - 7] += 10 + launches++; printf("launched\n"); }"#;
    let body = "local y = gpu.buffer('i32', 1, { fill = 0 })
        kernel:set_constant('offset', 'i32', { 7 })
        state:exec(function() kernel:launch({ grid = 1, block = 1 }, y) end)
        print('y is ' .. y:read()[1])";
    let run = state(source, body, &["--run-once"]).succeeds().prints("y is 10\n");
    assert_eq!(run.stdout.matches("launched").count(), 1);
}

#[test]
fn a_block_that_waits_for_its_predecessor_is_left_and_costs_the_sample_nothing() {
    let source = "__global__ void chain(volatile int* done) {
        while (blockIdx.x > 0 && !done[blockIdx.x - 1]) {}
        done[blockIdx.x] = 1;
    }";
    // The sanitizer runs the last block second, and it spins until its budget ends.
    let script = format!(
        "local kernel = gpu.kernel {{ source = [[{source}]] }}
         local function share_of_wall_time()
           local done = gpu.buffer('i32', 3, {{ fill = 0 }})
           local start = timer.now()
           local row = bench.time(function() kernel:launch({{ grid = 3, block = 1 }}, done) end)
           return row.median / (timer.now() - start)
         end
         share_of_wall_time() -- It compiles.
         local share = math.min(share_of_wall_time(), share_of_wall_time())
         assert(share < 0.5, share)"
    );
    Scratch::new().script(&script, &["-d", "cpu", "--run-once"]).succeeds();
}

#[test]
fn a_compiler_that_cannot_instrument_says_so_and_still_times() {
    use std::os::unix::fs::PermissionsExt;
    let scratch = Scratch::new();
    let refuses =
        "#!/bin/sh\ncase \"$*\" in *-fsanitize*) echo 'error: no'; exit 1;; esac\nexec g++ \"$@\"";
    let compiler = scratch.write("c++", refuses);
    std::fs::set_permissions(&compiler, PermissionsExt::from_mode(0o755)).unwrap();
    scratch.write("k.cu", NEIGHBOUR);
    let script = "local kernel, y = gpu.kernel { file = 'k.cu' }, gpu.buffer('f32', 64)
        bench.register(function(state)
          state:exec(function() kernel:launch({ grid = 1, block = 64 }, y) end)
        end)";
    scratch.write("script.lua", script);
    Run::of(scratch.command(["script.lua", "-d", "cpu"]).env("CXX", compiler))
        .succeeds()
        .warns("neighbour is not checked for races and bad accesses");
}
