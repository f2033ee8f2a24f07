#!/usr/bin/env python3
"""Tests moonwarp on this machine's first GPU, sets it beside its peers, and prints one table.

It needs the binary, this checkout and Python. Peers that are not installed are left out.
"""

import argparse
import csv
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

from harness import MOONWARP, PROJECT, Figure

TIME_LIMIT = 470
RERUNS = 5
KNOWN_NS = [2_000, 10_000, 100_000, 1_000_000, 10_000_000]
SWEEP_NS = [round(2_000 * 5_000 ** (step / 49)) for step in range(50)]
# Each peer's name, its word in peers.py, and an import that works only where it is installed.
# NVBench is last, because its sweep takes minutes and gets all the time that is left.
EVENT_PEERS = [
    ("do_bench", "triton", "import torch, triton.testing"),
    ("CuPy", "cupy", "import cupyx.profiler"),
    ("NVBench", "nvbench", "from cuda.bench import State"),
]


@dataclass
class Reading:
    medians: list[float]
    seconds: float


# Is given the spins' nanoseconds, and a limit in seconds.
Tool = Callable[[list[int], float], Reading]
T = TypeVar("T")


@dataclass
class Machine:
    binary: Path
    device: str
    folder: str
    deadline: float
    failures: list[str] = field(default_factory=list)

    def run(self, limit: float, *command: object) -> str:
        timeout = min(limit, self.deadline - time.monotonic())
        if timeout <= 0:
            raise RuntimeError("no time was left")
        words = [str(word) for word in command]
        done = subprocess.run(
            words, cwd=self.folder, capture_output=True, text=True, timeout=timeout, check=False
        )
        if done.returncode:
            raise RuntimeError(
                f"exit {done.returncode}\n{done.stdout[-2000:]}{done.stderr[-2000:]}"
            )
        return done.stdout

    def attempt(self, part: str, action: Callable[[], T]) -> T | None:
        """Carries on past a failure, which is told on stderr and at the end of the table."""
        try:
            return action()
        except (RuntimeError, OSError, ValueError, KeyError, subprocess.TimeoutExpired) as error:
            print(f"{part}: {error}", file=sys.stderr)
            self.failures.append(part)
            return None

    def output(self, part: str, *arguments: object) -> str | None:
        return self.attempt(part, lambda: self.run(90, self.binary, *arguments, "-d", self.device))

    def read(self, part: str, tool: Tool, spins: list[int], limit: float) -> Reading | None:
        def whole() -> Reading:
            reading = tool(spins, limit)
            if len(reading.medians) != len(spins):
                raise ValueError(f"{len(reading.medians)} times for {len(spins)} kernels")
            return reading

        return self.attempt(part, whole)

    def tool(self, *command: object) -> Tool:
        def measure(spins: list[int], limit: float) -> Reading:
            # A peer's own library may print before or after it.
            lines = self.run(limit, *command, *spins).splitlines()
            return Reading(**json.loads("".join(line for line in lines if '"medians"' in line)))

        return measure

    def nsight_compute(self, spins: list[int], limit: float) -> Reading:
        # By default it would lock the GPU's clocks.
        flags = ["--clock-control", "none", "--csv", "--print-units", "base"]
        program = [sys.executable, HERE / "peers.py", "once", *spins]
        printed = self.run(limit, "ncu", *flags, "--metrics", "gpu__time_duration.sum", *program)
        rows = csv.DictReader(line for line in printed.splitlines() if line.startswith('"'))
        # Rows of advice have no value.
        values = [row["Metric Value"].replace(",", "") for row in rows if row["Metric Value"]]
        return Reading([float(nanoseconds) / 1e9 for nanoseconds in values], 0)

    def can_run(self, python: str) -> bool:
        try:
            self.run(30, sys.executable, "-c", python)
        except (RuntimeError, subprocess.TimeoutExpired):
            return False
        return True

    def event_peers(self) -> dict[str, Tool]:
        return {
            name: self.tool(sys.executable, HERE / "peers.py", word)
            for name, word, probe in EVENT_PEERS
            if self.device != "cpu" and self.can_run(probe)
        }


def correctness(machine: Machine) -> Iterator[Figure]:
    findings = machine.output("selftest", "selftest")
    print(findings or "", end="", file=sys.stderr)
    yield Figure("`selftest` passes", int(findings is not None), "", at_least=1)
    for title, patterns in [
        ("conformance scripts", ["tests/lua/*.lua"]),
        ("examples", ["scripts/*.lua", "configs/*.toml"]),
    ]:
        files = [file for pattern in patterns for file in sorted(PROJECT.glob(pattern))]
        passed = sum(machine.output(file.name, file) is not None for file in files)
        yield Figure(f"{title} that pass", passed, "", at_least=len(files))


def error_and_spread(machine: Machine, name: str, tool: Tool) -> list[tuple[float, float]]:
    """For each known duration, in us: the median reading's distance from it, and the reruns' range."""
    reruns: list[list[float]] = []
    while len(reruns) < RERUNS:
        if (reading := machine.read(name, tool, KNOWN_NS, 40)) is None:
            return []
        reruns.append(reading.medians)
    return [
        (abs(statistics.median(read) * 1e6 - known / 1e3), (max(read) - min(read)) * 1e6)
        for known, *read in zip(KNOWN_NS, *reruns)
    ]


def accuracy(machine: Machine, ours: Tool, peers: dict[str, Tool]) -> Iterator[Figure]:
    tools = {"moonwarp": ours, **peers}
    if machine.device != "cpu" and shutil.which("ncu"):
        tools["Nsight Compute"] = machine.nsight_compute
    found = {name: error_and_spread(machine, name, tool) for name, tool in tools.items()}
    for step, known in enumerate(KNOWN_NS):
        for which, kind in enumerate(["error", f"spread over {RERUNS} reruns"]):
            values = {name: rows[step][which] for name, rows in found.items() if step < len(rows)}
            best = min((value for name, value in values.items() if name in peers), default=None)
            for name, value in values.items():
                target = best if name == "moonwarp" else None
                yield Figure(f"{known / 1e3:g} us, {kind}: {name}", value, "us", at_most=target)


def sweep(machine: Machine, ours: Tool, peers: dict[str, Tool]) -> Iterator[Figure]:
    found = {
        name: machine.read(
            f"{name}'s sweep", tool, SWEEP_NS, TIME_LIMIT if name == "NVBench" else 60
        )
        for name, tool in {"moonwarp": ours, **peers}.items()
    }
    for name, reading in found.items():
        yield Figure(f"a 50-state sweep: {name}", reading.seconds if reading else None, "s")
    mine, nvbench = found["moonwarp"], found.get("NVBench")
    for name, factor in [("NVBench", 5), ("do_bench", 2)]:
        theirs = found.get(name)
        ratio = theirs.seconds / mine.seconds if mine and theirs else None
        yield Figure(f"{name}'s sweep time over ours", ratio, "x", at_least=factor)
    pairs = zip(mine.medians, nvbench.medians) if mine and nvbench else zip([], [])
    gap = max((abs(a / b - 1) * 100 for a, b in pairs), default=None)
    yield Figure("the widest gap from NVBench's medians", gap, "%", at_most=1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", nargs="?", type=Path, default=MOONWARP)
    parser.add_argument("--cpu", action="store_true", help="run moonwarp's half on the cpu device")
    options = parser.parse_args()
    device = "cpu" if options.cpu else "gpu:0"
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(options.binary.resolve(), device, folder, time.monotonic() + TIME_LIMIT)
        ours = machine.tool(machine.binary, HERE / "spin.lua", "-d", device, "--")
        print(f"| On {device} | Measured | Target | |\n|---|---|---|---|", flush=True)
        peers = machine.event_peers()
        for part in [
            correctness(machine),
            accuracy(machine, ours, peers),
            sweep(machine, ours, peers),
        ]:
            for figure in part:
                print(f"| {' | '.join(figure.cells())} |", flush=True)
        for failure in machine.failures:
            print(f"| {failure} | failed: see stderr | | FAILED |")
    return int(bool(machine.failures))


if __name__ == "__main__":
    sys.exit(main())
