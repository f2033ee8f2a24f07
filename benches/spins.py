"""Sweeps of kernels whose true time is known, on the stand-in driver."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from harness import MOONWARP, PROJECT, Bench

# The stand-in's `spin` lasts this much longer than its argument.
LAUNCH_NS = 2000


def sweep(
    bench: Bench,
    nanoseconds: Sequence[int],
    env: Mapping[str, str],
    *flags: str,
    modifier: str = "",
    output: str = "spins.json",
) -> list[dict[str, Any]]:
    """Measures a state for each duration, along the axis I, and returns their JSON in order."""
    script = f"""
    local spin = gpu.kernel {{ file = "{PROJECT}/tests/standin/kernels.cu", name = "spin" }}
    local durations, indices = {{ {", ".join(map(str, nanoseconds))} }}, {{}}
    for i in ipairs(durations) do indices[i] = i end
    bench.register("spins", bench.axis.int64("I", indices), {modifier} function(state)
      local duration = durations[state:get_int64 "I"]
      state:exec(function() spin:launch({{ grid = 1, block = 1 }}, duration - {LAUNCH_NS}) end)
    end)
    """
    bench.run(MOONWARP, bench.write("spins.lua", script), "-q", "--json", output, *flags, env=env)
    return list(json.loads((bench.folder / output).read_text())["benchmarks"][0]["states"])


def percent(outcomes: Sequence[bool]) -> float:
    return 100 * sum(outcomes) / len(outcomes)
