"""A sweep's device time, beside that of NVBench's default rule, on the realistic stand-in."""

import re
from collections.abc import Iterator, Sequence

from harness import Bench, Figure
from spins import sweep

STATES = 20


def measure(bench: Bench) -> Iterator[Figure]:
    def busy_seconds(durations: Sequence[int], *flags: str) -> float:
        """All of the device's work: warm-up, calibration, flushes, cold samples and batches."""
        log = bench.write("standin.log", "")
        env = {**bench.standin("preset=realistic"), "STANDIN_LOG": str(log)}
        sweep(bench, durations, env, *flags)
        return sum(map(int, re.findall(r"busy=(\d+)", log.read_text()))) / 1e9

    totals = [0.0, 0.0]
    for microseconds in [5, 20, 100, 300, 1000]:
        # Up to a fifth longer, so that they lie differently among the timer's steps.
        durations = [microseconds * (1000 + 200 * state // STATES) for state in range(STATES)]
        ours = busy_seconds(durations)
        theirs = busy_seconds(durations, "--stopping-criterion", "stdrel")
        totals = [totals[0] + ours, totals[1] + theirs]
        name = f"`precision` over `stdrel`, {microseconds} us"
        yield Figure(name, ours / theirs, "x", at_most=0.2)
    yield Figure("over all five", totals[0] / totals[1], "x", at_most=0.2)
