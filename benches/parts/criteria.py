"""The device time that `precision` needs, beside NVBench's default rule, on simulated kernels."""

import re
from collections.abc import Iterator

from harness import MOONWARP, PROJECT, Bench, Figure

STATES = 10
SCRIPT = f"""
local saxpy = gpu.kernel {{ file = "{PROJECT}/scripts/kernels/saxpy.cu" }}
local values = {{}}
for i = 1, {STATES} do values[i] = i end
bench.register(bench.axis.int64("I", values), function(state)
  state:exec(function() saxpy:launch({{ grid = 1, block = 1 }}, 0, 0, nil, nil, nil) end)
end)
for _, row in ipairs(bench.run_all_benchmarks {{ "-q" }}) do
  assert(row.stop_reason == "converged", row.stop_reason)
end
"""


def measure(bench: Bench) -> Iterator[Figure]:
    script = bench.write("criteria.lua", SCRIPT)

    def busy_seconds(duration: str, *flags: str) -> float:
        """All of the device's work: warm-up, flushes, cold samples and batches."""
        log = bench.write("standin.log", "")
        env = {**bench.standin(f"kernel.saxpy={duration} noise=0.02"), "STANDIN_LOG": str(log)}
        bench.run(MOONWARP, script, *flags, env=env)
        return sum(map(int, re.findall(r"busy=(\d+)", log.read_text()))) / 1e9

    totals = [0.0, 0.0]
    for duration in ["5us", "20us", "100us", "300us", "1ms"]:
        ours = busy_seconds(duration)
        theirs = busy_seconds(duration, "--stopping-criterion", "stdrel")
        totals = [totals[0] + ours, totals[1] + theirs]
        yield Figure(f"`precision` over `stdrel`, {duration}", ours / theirs, "x", at_most=0.2)
    yield Figure("over all five", totals[0] / totals[1], "x", at_most=0.05)
