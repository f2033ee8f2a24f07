"""`--spread` over two stand-in GPUs, and the costs that limit a very large sweep."""

import statistics
from collections.abc import Iterator

from harness import MOONWARP, PRINT_PEAK_KIB, PROJECT, Bench, Figure

# A sweep over axes of the lengths in `arg`. A kernel's time grows along the first.
SWEEP = f"""
local spin = gpu.kernel {{ file = "{PROJECT}/tests/standin/kernels.cu", name = "spin" }}
local axes = {{}}
for axis, length in ipairs(arg) do
  local values = {{}}
  for i = 1, tonumber(length) do values[i] = i end
  axes[axis] = bench.axis.int64("A" .. axis, values)
end
bench.register("sweep", function(state)
  state:exec(function() spin:launch({{ grid = 1, block = 1 }}, state.axes.A1 * 1000000) end)
end, table.unpack(axes))
"""

# The same million states in a spec, whose expressions are worked out before anything runs.
SPEC = f"""
[[bench]]
file = "{PROJECT}/tests/standin/kernels.cu"
axes = {{ A = {{ from = 1, to = 100 }}, B = {{ from = 1, to = 100 }}, C = {{ from = 1, to = 100 }} }}
launch = [{{ kernel = "spin", grid = "B", block = 1, args = ["A * 1000"] }}]
"""


def two_gpus(bench: Bench, settings: str) -> dict[str, str]:
    return {**bench.standin(f"devices=2 identical=1 {settings}"), "CUDA_VISIBLE_DEVICES": "0,1"}


def measure(bench: Bench) -> Iterator[Figure]:
    script = bench.write("sweep.lua", SWEEP)
    in_real_time = two_gpus(bench, "realtime=1")

    def seconds(*flags: str) -> float:
        command = (str(script), "--json", "R.json", *flags, "--", "8", "6")
        return bench.median_seconds(3, MOONWARP, *command, env=in_real_time)

    speedup = seconds("-d", "0") / seconds("--spread")
    yield Figure("`--spread` over two stand-in GPUs, against one", speedup, "x", at_least=1.8)
    yield from costs_of_scale(bench)


def costs_of_scale(bench: Bench) -> Iterator[Figure]:
    """Kernels take no real time here."""
    standin = two_gpus(bench, "realtime=0")
    one_state = ("--shard", "0/100000", "-q", "-d", "0", "--run-once")
    million = ("--", "100", "100", "100")
    start = bench.median_seconds(3, MOONWARP, "sweep.lua", *one_state, *million, env=standin)
    yield Figure("a shard's start, among a million states", start, "s")
    spec = bench.write("sweep.toml", SPEC)
    yield Figure(
        "the same for a spec", bench.run(MOONWARP, spec, *one_state, env=standin).seconds, "s"
    )

    states = 50_000
    script = bench.write("peak.lua", f"{SWEEP}bench.run_all_benchmarks()\n{PRINT_PEAK_KIB}")
    flags = ("--spread", "-q", "--json", "big.json", "--", "10", "100", "50")
    peak_kib = float(bench.run(MOONWARP, script, *flags, env=standin).stdout)
    yield Figure("the leader's peak memory, with Lua rows, per state", peak_kib / states, "KiB")
    folder = bench.folder / "big.json.shards/1"
    kept = sum(file.stat().st_size for file in folder.iterdir())
    yield Figure("journals and shard files, per state", kept / states / 1024, "KiB")
    merge = (MOONWARP, "merge", folder / "0.json", folder / "1.json", "-q", "-o", "merged.json")
    each = statistics.median(bench.run(*merge).seconds / states for _ in range(3))
    yield Figure("merging to JSON, per state", each * 1e6, "us")
    size = (bench.folder / "merged.json").stat().st_size
    yield Figure("the merged JSON, per state", size / states / 1024, "KiB")
