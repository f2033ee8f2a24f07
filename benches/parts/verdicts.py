"""How often `baseline`, `tune` and `compare` are right, on the realistic stand-in."""

import random
import subprocess
from collections.abc import Iterator, Sequence

from harness import MOONWARP, Bench, Figure
from spins import percent, sweep

RUNS = 100
STATES = 30


def measure(bench: Bench) -> Iterator[Figure]:
    chance = random.Random(1)

    def realistic() -> dict[str, str]:
        return bench.standin(f"preset=realistic seed={chance.getrandbits(30)}")

    def durations(count: int) -> list[int]:
        return [round(10_000 * 100 ** chance.random()) for _ in range(count)]

    held = []
    for _ in range(RUNS):
        times = durations(6)
        states = sweep(bench, times, realistic(), modifier='bench.baseline("I", 1),')
        for time, state in zip(times[1:], states[1:], strict=True):
            low, high = state["moonwarp"]["speedup"]["interval"]
            held.append(low <= times[0] / time <= high)
    yield Figure("a speed-up's interval holds the true ratio", percent(held), "%", at_least=93)

    ranks = []
    for _ in range(RUNS):
        best = durations(1)[0]
        times = [best, *(round(best * chance.uniform(1.015, 1.3)) for _ in range(99))]
        chance.shuffle(times)
        states = sweep(bench, times, realistic(), modifier='bench.tune("I"),')
        ranks.append(states[times.index(best)]["moonwarp"].get("rank"))
    named = percent([rank == "best" for rank in ranks])
    yield Figure(
        "`tune` names the best of 100, which leads by 1.5% or more", named, "%", at_least=95
    )

    def verdicts(before: Sequence[int], after: Sequence[int], rounds: int) -> str:
        for name, times in [("a.json", before), ("b.json", after)]:
            sweep(bench, times, realistic(), "--rounds", str(rounds), output=name)
        command = [str(MOONWARP), "compare", "a.json", "b.json"]
        done = subprocess.run(
            command, cwd=bench.folder, capture_output=True, text=True, check=False
        )
        assert done.returncode in (0, 3), done.stderr
        return done.stdout

    for rounds in [1, 5]:
        alarms, caught = [], []
        for _ in range(RUNS):
            times = durations(STATES)
            alarms.append("**0 slower, 0 faster" not in verdicts(times, times, rounds))
            caught.append(
                "**0 slower" not in verdicts(times, [times[0] * 11 // 10, *times[1:]], rounds)
            )
        name = f"`compare` of {STATES} states, `--rounds {rounds}`"
        yield Figure(f"{name}: false alarms", percent(alarms), "%", at_most=5)
        yield Figure(f"{name}: one state's 10% slowdown is caught", percent(caught), "%")
