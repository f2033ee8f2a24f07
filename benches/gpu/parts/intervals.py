"""Counts how often the 95% interval holds the time that long series give."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from gpu.findings import Verdict
from gpu.scripts import run_script
from gpu.states import State
from gpu.workloads import MIB, copy, matmul, spin
from gpu.workspace import Workspace

WORKLOADS = [spin(10_000), copy(16 * MIB), copy(256 * MIB), matmul(512), matmul(2048)]
ROUNDS = ["rounds-1", "rounds-5"]
# For each of ROUNDS. The long series together take less than this too.
MAX_SECONDS_OF_TRIALS = 60
TARGET = 0.93
FEWEST_TRIALS = 20


@dataclass(frozen=True)
class Trial:
    holds: bool
    converged: bool
    half_width: float


def judged(states: Sequence[State], references: Sequence[State]) -> list[Trial]:
    truth = statistics.fmean(reference.own("cold")["centre"] for reference in references)

    def trial(state: State) -> Trial:
        low, high = (seconds / truth for seconds in state.own("cold")["interval"])
        # Raw samples are 32-bit floats.
        holds = low - 1e-6 <= 1 <= high + 1e-6
        return Trial(holds, state.keys["stop_reason"] == "converged", (high - low) / 2)

    return [trial(state) for state in states]


def report(work: Workspace, name: str, trials: Sequence[Trial]) -> list[object]:
    count, held = len(trials), sum(trial.holds for trial in trials)
    if count < FEWEST_TRIALS:
        verdict = Verdict.TIMEOUT if name in ROUNDS else Verdict.MEASURED
        work.record(name, verdict, f"held in {held} of {count} trials, which are too few to judge")
    else:
        # By chance alone, a count may fall two deviations short.
        least = TARGET - 2 * math.sqrt(TARGET * (1 - TARGET) / count)
        work.at_least(f"{name}, held in {count} trials", 100 * held / count, 100 * least, "%")
    half_width = 100 * statistics.median(trial.half_width for trial in trials)
    return [name, count, held, sum(trial.converged for trial in trials), half_width]


def run(work: Workspace) -> None:
    work.need_gpu()
    seconds = min(MAX_SECONDS_OF_TRIALS, work.seconds_left() / 5)
    _, states = run_script(
        work, "intervals", "intervals.lua", workloads=WORKLOADS, arguments=[seconds], limit=math.inf
    )
    groups: dict[str, list[Trial]] = {rounds: [] for rounds in ROUNDS}
    levels = {}
    for name in (workload.name for workload in WORKLOADS):
        with work.attempt(name):
            before, *between, after = (each for each in states if each.axes["Workload"] == name)
            before.save_series(f"{name}-before")
            after.save_series(f"{name}-after")
            levels[name] = f"{before.median:.3f} us before the trials, {after.median:.3f} us after"
            for rounds in ROUNDS:
                alike = [state for state in between if state.benchmark.startswith(rounds)]
                trials = judged(alike, [before, after])
                groups[f"{rounds}, {name}"] = trials
                groups[rounds] += trials
    rows = [report(work, name, trials) for name, trials in groups.items() if trials]
    work.table("coverage", ["What", "Trials", "Held", "Converged", "Half width (%)"], rows)
    for name, level in levels.items():
        work.record(f"{name}, long series", Verdict.MEASURED, level)
