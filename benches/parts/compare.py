"""False alarms on real reruns, beside NVBench's rules; and what a very large file costs."""

import json
import os
import subprocess
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

from harness import MOONWARP, PROJECT, Bench, Figure

RERUNS = 20
LARGE_STATES = 100_000
SAXPY = (MOONWARP, PROJECT / "scripts/saxpy.lua", "--quiet", "-a", "N[pow2]=[14,16]")

Times = dict[str, float]


def cold_times(path: Path) -> list[Times]:
    prefix = "nv/cold/time/gpu/"
    return [
        {
            summary["tag"].removeprefix(prefix): float(summary["data"][0]["value"])
            for summary in state["summaries"]
            if summary["tag"].startswith(prefix)
        }
        for state in json.loads(path.read_text())["benchmarks"][0]["states"]
    ]


def legacy_rule(before: Times, after: Times) -> bool:
    """The means differ by more than the smaller noise."""
    noise = min(before["stdev/relative"], after["stdev/relative"])
    return abs(after["mean"] / before["mean"] - 1) > noise


def robust_rule(before: Times, after: Times) -> bool:
    """The spans from the least sample to the third quartile are 0.5% apart.

    The tool asks the same of clock cycles, which a cpu device lacks, so this takes a steady clock.
    """
    return after["min"] > 1.005 * before["q3"] or before["min"] > 1.005 * after["q3"]


def nvbench_alarm(rule: Callable[[Times, Times], bool], before: Path, after: Path) -> bool:
    return any(map(rule, cold_times(before), cold_times(after)))


def our_alarm(before: Path, after: Path) -> bool:
    done = subprocess.run(
        [MOONWARP, "compare", before, after], capture_output=True, text=True, check=False
    )
    if done.returncode not in (0, 3):
        raise RuntimeError(done.stderr)
    return "**0 slower, 0 faster" not in done.stdout


def false_alarms(bench: Bench, rounds: int) -> Iterator[Figure]:
    files = [bench.folder / f"{rounds}-{run}.json" for run in range(RERUNS + 1)]
    for file in files:
        bench.run(*SAXPY, "--rounds", str(rounds), "--json", file)
    pairs = list(pairwise(files))
    alarms = {
        "`compare`": [our_alarm(*pair) for pair in pairs],
        "NVBench's legacy rule": [nvbench_alarm(legacy_rule, *pair) for pair in pairs],
        "NVBench's robust rule": [nvbench_alarm(robust_rule, *pair) for pair in pairs],
    }
    for judge, raised in alarms.items():
        name = f"false alarms in {RERUNS} reruns on `cpu`, `--rounds {rounds}`: {judge}"
        yield Figure(name, 100 * sum(raised) / RERUNS, "%")


def write_large(sample: Path, large: Path) -> None:
    """Repeats a measured state, with other axis values."""
    results = json.loads(sample.read_text())
    benchmark = results["benchmarks"][0]
    state, benchmark["states"] = benchmark["states"][0], ["STATES"]
    for axis, declared in zip(state["axis_values"], benchmark["axes"], strict=True):
        axis["value"], declared["flags"] = f"<{axis['name']}>", ""
    text = json.dumps(state, indent=2)
    head, tail = json.dumps(results, indent=2).split('"STATES"')
    with large.open("w") as out:
        for index in range(LARGE_STATES):
            out.write("," if index else head)
            out.write(text.replace("<N>", str(index // 100)).replace("<Block>", str(index % 100)))
        out.write(tail)


def cost(name: str, *arguments: str | Path) -> Iterator[Figure]:
    with subprocess.Popen([MOONWARP, *arguments], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise RuntimeError(f"{arguments} ended with status {status}")
    yield Figure(f"{name}, CPU time", usage.ru_utime + usage.ru_stime, "s")
    yield Figure("its peak memory", usage.ru_maxrss / 1024, "MiB")


def measure(bench: Bench) -> Iterator[Figure]:
    yield from false_alarms(bench, 1)
    yield from false_alarms(bench, 5)

    large, page = bench.folder / "large.json", bench.folder / "large.html"
    write_large(bench.folder / "5-0.json", large)
    size = f"{LARGE_STATES:,} states ({large.stat().st_size / 1e9:.1f} GB)"
    yield from cost(f"`compare` of two files of {size}", "compare", large, large)
    yield from cost("`report` of one", "report", large, "-o", page)
    yield Figure("its page", page.stat().st_size / 2**20, "MiB")
