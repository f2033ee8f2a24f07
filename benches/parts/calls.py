"""What the harness adds to a call of a function that does nothing, and takes three buffers."""

import statistics
from collections.abc import Iterator, Mapping

from harness import MOONWARP, PROJECT, Bench, Figure

SAMPLES = 20_000
# tests/run-system makes it.
PYTHON = PROJECT / "target/system-parts/python-calls/bin/python"

# Prints the wall time of a sample, and the time that the function is given.
SCRIPT = f"""
local f = gpu.callable {{ file = arg[1], name = "nothing" }}
local x, y, z = gpu.buffer("f32", 64), gpu.buffer("f32", 64), gpu.buffer("f32", 64)
f(x, y, z, 64)
bench.register(function(state) state:exec(function() f(x, y, z, 64) end) end)
local start = timer.now()
local rows = bench.run_all_benchmarks {{ "-q", "--no-batch", "--target-samples", "{SAMPLES}" }}
print((timer.now() - start) / {SAMPLES}, rows[1].median)
"""

SWEEP = """
bench.register(bench.axis.int64("N", { 1, 2, 3, 4, 5, 6, 7, 8 }), function(state)
  local f, x = gpu.callable { file = "nothing.py", name = "nothing" }, gpu.buffer("f32", 64)
  state:exec(function() f(x) end)
end)
"""


def measure(bench: Bench) -> Iterator[Figure]:
    script = bench.write("calls.lua", SCRIPT)
    bench.write("nothing.cu", "void nothing(float*, float*, float*, int, cudaStream_t) {}")
    bench.write("nothing.py", "open('starts', 'a').write('.')\ndef nothing(*_): pass")

    def microseconds(file: str, env: Mapping[str, str]) -> list[float]:
        runs = [bench.run(MOONWARP, script, "--", file, env=env).stdout.split() for _ in range(3)]
        return [statistics.median(map(float, column)) * 1e6 for column in zip(*runs)]

    wall, _ = microseconds("nothing.cu", bench.standin(""))
    yield Figure("a C++ call's sample, on the stand-in", wall, "us", at_most=30)
    wall, inside = microseconds("nothing.cu", {})
    yield Figure("the same on `cpu`", wall, "us", at_most=30)
    yield Figure("  of which inside its time", inside, "us")
    if not PYTHON.exists():
        yield Figure("a Python call's sample, on `cpu`", None, "us", at_most=100)
        return
    python = {"MOONWARP_PYTHON": str(PYTHON)}
    wall, inside = microseconds("nothing.py", python)
    yield Figure("a Python call's sample, on `cpu`", wall, "us", at_most=100)
    yield Figure("  of which inside its time", inside, "us")
    starts = bench.write("starts", "")
    bench.run(MOONWARP, bench.write("sweep.lua", SWEEP), env=python)
    yield Figure("imports in a sweep of eight states", len(starts.read_text()), "", at_most=1)
