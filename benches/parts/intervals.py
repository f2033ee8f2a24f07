"""How often the 95% interval holds the true time, with the stand-in's timers and noise."""

import math
import random
from collections.abc import Iterator, Sequence

from harness import Bench, Figure
from spins import percent, sweep

TARGET = 93
STATES = 500
# Nanoseconds. A coarse timer troubles the first band, and correlation the last.
BANDS = [(5_000, 16_000), (16_000, 125_000), (125_000, 1_000_000)]
STEADY = "preset=realistic shift=0"
CASES = [
    ("15% strays", "tick=1024ns off_tick=0.15 noise=0.003", []),
    ("44% strays", "tick=1024ns off_tick=0.44 noise=0.003", []),
    ("a 2.048 us step", "tick=2048ns off_tick=0.15 noise=0.003", []),
    ("kernels that end on that step", f"{STEADY} tick=2048ns ends_on_tick=1", []),
    ("real tails and correlation", STEADY, []),
    ("those with the widest real noise", f"{STEADY} noise=0.0056 correlation=0.72", []),
    ("those with a 32 ns step", f"{STEADY} tick=32ns off_tick=0", []),
    ("level shifts too, `--rounds 5`", "preset=realistic", ["--rounds", "5"]),
]


def measure(bench: Bench) -> Iterator[Figure]:
    chance = random.Random(1)

    def draw(least: int, most: int) -> int:
        return round(least * math.pow(most / least, chance.random()))

    def held(durations: Sequence[int], settings: str, *flags: str) -> list[bool]:
        env = bench.standin(f"{settings} seed={chance.getrandbits(30)}")
        states = sweep(bench, durations, env, *flags)
        intervals = (state["moonwarp"]["cold"]["interval"] for state in states)
        return [
            low <= ns / 1e9 <= high for ns, (low, high) in zip(durations, intervals, strict=True)
        ]

    def worst_band(settings: str, *flags: str) -> float:
        bands = ([draw(*band) for _ in range(STATES)] for band in BANDS)
        return min(percent(held(durations, settings, *flags)) for durations in bands)

    for name, settings, flags in CASES:
        yield Figure(f"held, with {name}", worst_band(settings, *flags), "%", at_least=TARGET)
    # Its rounds follow each other closely, so one shift can span several.
    alone = (draw(5_000, 1_000_000) for _ in range(STATES))
    outcomes = [held([duration], "preset=realistic", "--rounds", "5")[0] for duration in alone]
    yield Figure("held, for a state that runs alone", percent(outcomes), "%", at_least=TARGET)
    yield Figure("held, with level shifts and one round", worst_band("preset=realistic"), "%")
