"""`precision` on launch times that real GPUs gave, replayed by the stand-in driver.

MOONWARP_LAUNCH_TIMES names a folder of NAME.csv.gz files. Each has a header, and then a row of whole
nanoseconds for each series of launches. docs/performance.md says where ours come from.
"""

import csv
import gzip
import os
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from harness import Bench, Figure
from spins import LAUNCH_NS, percent, sweep

# A result counts only if this many samples are left to judge it by.
FEWEST_FOLLOWING = 7
SHORTEST_SERIES = 32


def read_series(path: Path) -> list[list[int]]:
    with gzip.open(path, "rt") as file:
        rows = list(csv.reader(file))[1:]
    return [list(map(int, row)) for row in rows if len(row) >= SHORTEST_SERIES and all(row)]


def is_off(series: Sequence[int], state: dict[str, Any]) -> bool | None:
    """Whether the samples after a result are over 2% from it, or None if it did not converge."""
    count = next(it for it in state["summaries"] if it["tag"] == "nv/cold/sample_size")
    warm_up = 1 + state["moonwarp"].get("unsettled_samples", 0)
    following = series[warm_up + int(count["data"][0]["value"]) :]
    if state["stop_reason"] != "converged" or len(following) < FEWEST_FOLLOWING:
        return None
    centre: float = state["moonwarp"]["cold"]["centre"]
    return abs(statistics.median(following) / 1e9 / centre - 1) > 0.02


def measure(bench: Bench) -> Iterator[Figure]:
    folder = os.environ.get("MOONWARP_LAUNCH_TIMES")
    if not folder:
        yield Figure("real series: set MOONWARP_LAUNCH_TIMES", None, "%")
        return
    everything: list[bool | None] = []
    for path in sorted(Path(folder).glob("*.csv.gz")):
        if not (all_series := read_series(path)):
            continue
        replay = "\n\n".join("\n".join(map(str, series)) for series in all_series)
        env = bench.standin(f"replay={bench.write('replay.txt', replay).name} tick=1024ns")
        # The durations only make each state's launches differ, which begins the next series.
        unlike = range(LAUNCH_NS, LAUNCH_NS + len(all_series))
        states = sweep(bench, unlike, env, "--no-batch")
        outcomes = [is_off(*pair) for pair in zip(all_series, states, strict=True)]
        everything += outcomes
        yield from figures(path.name.removesuffix(".csv.gz"), outcomes, None)
    yield from figures(f"all {len(everything)} series", everything, 50)


def figures(name: str, outcomes: Sequence[bool | None], least: float | None) -> Iterator[Figure]:
    converged = percent([outcome is not None for outcome in outcomes])
    yield Figure(f"{name}: converged within the series", converged, "%", at_least=least)
    judged = [outcome for outcome in outcomes if outcome is not None]
    off = percent(judged) if judged else None
    yield Figure(f"{name}: of those, over 2% from what follows", off, "%", at_most=6)
