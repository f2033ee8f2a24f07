"""What the harness itself costs. The stand-in driver's kernels take no real time."""

import os
import statistics
from collections.abc import Iterator

from harness import MOONWARP, PRINT_PEAK_KIB, PROJECT, Bench, Figure

# Prints the wall time of a sweep over arg[1] states, each a checked saxpy with its own buffers.
SWEEP = f"""
local saxpy = gpu.kernel {{ file = "{PROJECT}/scripts/kernels/saxpy.cu" }}
local values = {{}}
for i = 1, tonumber(arg[1]) do values[i] = i end
bench.register("sweep", bench.axis.int64("I", values), function(state)
  local x, z = gpu.buffer("f32", 64, {{ fill = 1 }}), gpu.buffer("f32", 64)
  state:expect(z, 3)
  state:exec(function() saxpy:launch({{ grid = 1, block = 64 }}, 64, 2, x, x, z) end)
end)
bench.time(function() saxpy:launch({{ grid = 1, block = 1 }}, 0, 0, nil, nil, nil) end)
local start = timer.now()
assert(#bench.run_all_benchmarks {{ "-q" }} == #values)
print(timer.now() - start)
{PRINT_PEAK_KIB}
"""

# Prints the CPU time of arg[1] calls, each of which adds one state to the output files.
CALLS = """
for call = 1, tonumber(arg[1]) do
  bench.register("b" .. call, bench.option.is_cpu_only(), function(state)
    state:exec(function() end)
  end)
  bench.run_all_benchmarks { "-q", "--target-samples", "10" }
end
print(os.clock())
"""

EMPTY_FUNCTION = """
bench.register(bench.option.is_cpu_only(), function(state) state:exec(function() end) end)
print(bench.run_all_benchmarks({ "-q", "--target-samples", "100000" })[1].median)
"""


def measure(bench: Bench) -> Iterator[Figure]:
    script = bench.write("sweep.lua", SWEEP)
    standin = bench.standin("kernel.saxpy=2ms")

    def sweep(states: int, *flags: str) -> tuple[float, float]:
        printed = bench.run(MOONWARP, script, *flags, "--", str(states), env=standin).stdout
        seconds, peak_kib = map(float, printed.split())
        return seconds, peak_kib / 1024

    each = statistics.median(sweep(1000)[0] / 1000 for _ in range(3))
    yield Figure("a checked state with 20 cold samples and a batch", each * 1e3, "ms", at_most=1)
    many = ("--target-samples", "200000", "--timeout", "1h", "--no-batch")
    each = statistics.median(sweep(1, *many)[0] / 200_000 for _ in range(3))
    yield Figure("a cold sample", each * 1e6, "us", at_most=30)
    added = float(bench.run(MOONWARP, "-e", EMPTY_FUNCTION).stdout)
    yield Figure("added to a CPU-only sample", added * 1e9, "ns", at_most=150)

    # On one core: whether the host and its worker share one changes a round trip's cost by more
    # than the growth that this looks for.
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        (small, _), (large, peak) = sweep(10_000), sweep(100_000)
    finally:
        os.sched_setaffinity(0, cores)
    yield Figure("100,000 states, with their Lua rows: the host's peak", peak, "MiB", at_most=300)
    yield Figure("their time per state, over that of 10,000", large / small / 10, "x", at_most=1.2)
    _, peak = sweep(100_000, "--json", "sweep.json")
    yield Figure("the host's peak with `--json` too", peak, "MiB", at_most=300)

    def calls(count: int) -> float:
        outputs = ("--json", "calls.json", "--csv", "calls.csv", "--md", "calls.md")
        return float(bench.run(MOONWARP, *outputs, "-e", CALLS, "--", str(count)).stdout)

    few, many_calls = calls(800), calls(3200)
    yield Figure("800 calls of `run_all_benchmarks` with three files, CPU time", few, "s")
    yield Figure("a call's time among 3,200, over that", many_calls / few / 4, "x", at_most=1.2)
