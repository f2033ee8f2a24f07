#!/usr/bin/env python3
"""Tests moonwarp on this machine's first GPU, and keeps all that it sees in a folder."""

import argparse
import importlib
import math
import signal
import sys
import time
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parent.parent)

from gpu.card import Card
from gpu.findings import Finding, Problem, Verdict, exit_code
from gpu.summary import summary
from gpu.workspace import Workspace
from harness import MOONWARP

# Each is a module of parts/. Faults come last, as one may leave the card unfit for the rest.
PARTS = [
    "machine",
    "features",
    "timer",
    "flush",
    "peers",
    "sweep",
    "intervals",
    "examples",
    "calls",
    "profilers",
    "nccl",
    "faults",
]
# With the time that a command gets to stop, this is under 8 minutes.
PART_SECONDS = 450


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="where the results go")
    add("parts", nargs="*", metavar="part", help=f"of {', '.join(PARTS)} (default: all)")
    add("--moonwarp", type=Path, default=MOONWARP, metavar="PATH", help="the binary to test")
    add("--seconds", type=float, default=math.inf, metavar="N", help="a limit on the whole run")
    add("--cpu", action="store_true", help="use the cpu device, for the parts that can")
    return parser


def run_part(name: str, work: Workspace) -> None:
    start = time.monotonic()
    print(f"{name}: ", end="", file=sys.stderr, flush=True)
    with work.attempt("the part"):
        importlib.import_module(f"gpu.parts.{name}").run(work)
    print(f"{time.monotonic() - start:.0f} s", file=sys.stderr)


def main() -> int:
    options = parser().parse_intermixed_args()
    end, binary = time.monotonic() + options.seconds, options.moonwarp.resolve()
    if unknown := set(options.parts) - set(PARTS):
        parser().error(f"there is no part called {', '.join(sorted(unknown))}")
    try:
        card = Card.find(binary, "cpu:0" if options.cpu else "gpu:0")
        options.folder.mkdir(parents=True, exist_ok=True)
    except (Problem, OSError) as error:
        parser().error(str(error))
    chosen = [name for name in PARTS if name in (options.parts or PARTS)]
    folders = {name: options.folder.resolve() / card.marked(name) for name in chosen}
    if taken := [str(folder) for folder in folders.values() if folder.exists()]:
        parser().error(f"{taken[0]} holds an earlier run; remove it, or give another folder")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    found: dict[str, list[Finding]] = {name: [] for name in chosen}
    try:
        for name, folder in folders.items():
            deadline = min(end, time.monotonic() + PART_SECONDS)
            run_part(name, Workspace(binary, card, folder, deadline, found[name]))
    except KeyboardInterrupt:
        for unfinished in chosen[chosen.index(name) :]:
            found[unfinished].append(Finding("the part", Verdict.TIMEOUT, "it was interrupted"))

    text = summary(card.title, found)
    with (options.folder / "summary.txt").open("a") as file:
        print(text, end="\n\n", file=file)
    print(text)
    return exit_code(finding for findings in found.values() for finding in findings)


if __name__ == "__main__":
    sys.exit(main())
