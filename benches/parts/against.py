"""How often `--against` is right, and what it costs beside a plain run."""

import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from harness import MOONWARP, PROJECT, Bench, Figure
from spins import LAUNCH_NS, percent

RUNS = int(os.environ.get("RUNS", "60"))

SERIES = """
__global__ void series(const float* x, float* y, int n) {{
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float sum = x[i];
  for (int step = 0; step < {steps}; step++) sum = sum * 0.5f + 1;
  y[i] = sum;
}}
"""
SPEC = """
[[bench]]
file = "series.cu"
axes = { N = [4096, 16384, 65536] }
buffers.x = { type = "f32", count = "N" }
buffers.y = { type = "f32", count = "N", expect = 2 }
launch = { grid = "cdiv(N, 256)", block = 256, args = ["x", "y", "N"] }
"""
SPINS = """
local spin = gpu.kernel {{ file = "{kernels}", name = "spin" }}
bench.register("spins", bench.axis.int64("T", {{ 20000, 100000, 1000000 }}), function(state)
  local duration = state:get_int64 "T" * {percent} // 100
  state:exec(function() spin:launch({{ grid = 1, block = 1 }}, duration - {launch}) end)
end)
"""


@dataclass
class Outcome:
    seconds: float
    output: str

    def has_alarm(self) -> bool:
        return "**0 slower, 0 faster" not in self.output


def run(bench: Bench, *arguments: str, env: Mapping[str, str] | None = None) -> Outcome:
    start = time.perf_counter()
    done = subprocess.run(
        [MOONWARP, *arguments],
        cwd=bench.folder,
        env=bench.environment(env),
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode not in (0, 3):
        raise RuntimeError(done.stderr)
    return Outcome(time.perf_counter() - start, done.stdout)


def figures(
    where: str, change: str, least: float, runs: list[tuple[Outcome, Outcome, Outcome]]
) -> Iterator[Figure]:
    """Each run is a plain one, one against the same code, and one against faster code."""
    alarms = percent([same.has_alarm() for _, same, _ in runs])
    yield Figure(f"{where}: false alarms in {len(runs)} runs", alarms, "%", at_most=5)
    caught = percent(["**0 slower" not in slower.output for _, _, slower in runs])
    yield Figure(f"{where}: a {change} slowdown is caught", caught, "%", at_least=least)
    cold = [line for _, _, it in runs for line in it.output.splitlines() if " cold " in line]
    yield Figure("  of its cold times alone", percent(["SLOWER" in line for line in cold]), "%")
    for name, column in [("unchanged", 1), ("slower", 2)]:
        ratio = statistics.median(each[column].seconds / each[0].seconds for each in runs)
        yield Figure(f"{where}: time over a plain run's, {name}", ratio, "times", at_most=4)


@contextmanager
def busy_neighbour() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as neighbour:
        try:
            yield
        finally:
            neighbour.kill()


def on_cpu(bench: Bench) -> Iterator[Figure]:
    for folder, steps in [("old", 100), ("same", 100), ("slow", 115)]:
        (bench.folder / folder).mkdir()
        bench.write(f"{folder}/series.cu", SERIES.format(steps=steps))
        bench.write(f"{folder}/b.toml", SPEC)

    def once() -> tuple[Outcome, Outcome, Outcome]:
        return (
            run(bench, "same/b.toml"),
            run(bench, "same/b.toml", "--against", "old"),
            run(bench, "slow/b.toml", "--against", "old"),
        )

    once()
    with busy_neighbour():
        runs = [once() for _ in range(RUNS)]
    yield from figures("`cpu`, with another process busy", "15%", 90, runs)


def on_the_standin(bench: Bench) -> Iterator[Figure]:
    kernels = PROJECT / "tests/standin/kernels.cu"
    for folder, share in [("old", 100), ("same", 100), ("slow", 103)]:
        (bench.folder / folder).mkdir(exist_ok=True)
        script = SPINS.format(kernels=kernels, percent=share, launch=LAUNCH_NS)
        bench.write(f"{folder}/b.lua", script)
    chance = random.Random(1)

    def realistic(*arguments: str) -> Outcome:
        settings = f"preset=realistic process_noise=0.05 realtime=1 seed={chance.getrandbits(30)}"
        return run(bench, *arguments, env=bench.standin(settings))

    def once() -> tuple[Outcome, Outcome, Outcome]:
        return (
            realistic("same/b.lua"),
            realistic("same/b.lua", "--against", "old"),
            realistic("slow/b.lua", "--against", "old"),
        )

    once()
    yield from figures("the realistic stand-in", "3%", 95, [once() for _ in range(RUNS)])


def measure(bench: Bench) -> Iterator[Figure]:
    yield from on_cpu(bench)
    yield from on_the_standin(bench)
