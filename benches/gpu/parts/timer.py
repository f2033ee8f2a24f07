"""Finds the event timer's step, and whether a mean of readings can resolve less than that."""

import statistics
from collections.abc import Sequence
from pathlib import Path

from gpu.findings import Verdict
from gpu.scripts import run_script
from gpu.states import State
from gpu.workloads import Workload, spin
from gpu.workspace import Workspace

# Two of the longest ticks, in strides that fit no timer's grid.
NANOSECONDS = range(16_000, 20_251, 250)
SAMPLES = 1000
# On an RTX A6000 only 56% are.
LEAST_ON_GRID = 0.4


def share_on_grid(readings: Sequence[int], step: int) -> float:
    return statistics.fmean(reading % step == 0 for reading in readings)


def step_of(readings: Sequence[int]) -> int:
    """Past the timer's own grid, each doubling of the step loses half of the readings on it."""
    shares = {1 << power: share_on_grid(readings, 1 << power) for power in range(14)}
    return max(
        step
        for step, share in shares.items()
        if step == 1 or share > max(0.75 * shares[step // 2], LEAST_ON_GRID)
    )


def mean_near_median(samples: Sequence[float], reach: float) -> float:
    median = statistics.median_low(samples)
    return statistics.fmean(sample for sample in samples if abs(sample - median) <= reach)


def staircase(work: Workspace, name: str, workloads: Sequence[Workload]) -> list[State]:
    """The means lie on a line if the timer is fine or its phase random, and else on stairs."""
    flags = ["--target-samples", SAMPLES, "--no-batch"]
    _, states = run_script(work, name, "measure.lua", flags, workloads=workloads)
    for state in states:
        state.save_series(state.axes["Workload"])
    means = [mean_near_median(state.samples, 2.5 * work.card.tick_us) for state in states]
    slope, start = statistics.linear_regression(range(len(means)), means)
    gaps = [mean - (start + slope * place) for place, mean in enumerate(means)]
    rows = zip((each.name for each in workloads), (each.median for each in states), means, gaps)
    work.table(name, ["Workload", "Median (us)", "Mean (us)", "From the line (us)"], rows)
    work.record(name, Verdict.MEASURED, f"means within {max(map(abs, gaps)):.3f} us of a line")
    return states


def run(work: Workspace) -> None:
    work.need_gpu()
    with work.attempt("cycle-staircase"):
        file = str(Path(__file__).parent.parent / "kernels/timer.cu")
        counts = [round(span * work.card.clock_rate / 1e9) for span in NANOSECONDS]
        spins = [Workload(f"spin-{count}cycles", file, "spin", [count]) for count in counts]
        states = staircase(work, "cycle-staircase", spins)
        readings = [round(sample * 1e3) for state in states for sample in state.samples]
        step = step_of(readings)
        work.at_most("the timer's step", step / 1e3, work.card.tick_us, "us")
        strays = 1 - share_on_grid(readings, step)
        work.record("readings off its grid", Verdict.MEASURED, f"{strays:.1%}")
        found = states[0].own("timer")
        gap = abs(round(found["step"] * 1e9) - step)
        work.at_most("moonwarp's own reading of the step, off by", gap, 32, "ns")
        ends = "yes" if found["bias"] else "no"
        work.record("moonwarp sees kernels end on the grid", Verdict.MEASURED, ends)
    with work.attempt("timer-staircase"):
        staircase(work, "timer-staircase", [spin(span) for span in NANOSECONDS])
