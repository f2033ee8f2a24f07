"""moonwarp and its peers, each as a function from workloads to their median times."""

import json
import re
import statistics
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpu.command import Outcome
from gpu.findings import Problem, Verdict
from gpu.nvidia_tools import NCU, kernel_times
from gpu.scripts import run_script
from gpu.states import read_states
from gpu.workloads import Workload, write_workloads
from gpu.workspace import Workspace

PEER = [sys.executable, Path(__file__).parent / "peers/measure.py"]
LAUNCHES_UNDER_NCU = 5


@dataclass(frozen=True)
class Reading:
    # Microseconds, by workload.
    medians: dict[str, float]
    # The wall time of the measuring alone, without imports, compiling and loading.
    seconds: float


class Tools:
    """A tool's method takes the name under which its logs and samples are kept."""

    def __init__(self, work: Workspace, workloads: Sequence[Workload], limit: float) -> None:
        self.work, self.workloads, self.limit = work, workloads, limit
        self.inputs = [
            write_workloads(work.folder / "workloads.json", workloads),
            self.compile(work.folder / "kernels.json"),
        ]

    def compile(self, listing: Path) -> Path:
        """The peers load what moonwarp has compiled, so every tool times the same machine code."""
        card, kernels = self.work.card, {}
        arch = f"sm_{card.major}{card.minor}"
        for file, kernel in sorted({(each.file, each.kernel) for each in self.workloads}):
            command = [self.work.binary, "check", file, "-k", kernel, "--arch", arch, "--json"]
            name = "check-" + re.sub(r"\W", "", kernel)
            kernels[kernel] = json.loads(self.work.run(name, *command).succeeded().stdout)[0]
        listing.write_text(json.dumps(kernels))
        return listing

    def reading(self, outcome: Outcome, medians: Sequence[float]) -> Reading:
        took = re.search(r"measuring took (\S+) s", outcome.stdout)
        if not took or len(medians) != len(self.workloads):
            raise Problem(Verdict.FAILED, f"{len(medians)} of {len(self.workloads)} were timed")
        return Reading(dict(zip((each.name for each in self.workloads), medians)), float(took[1]))

    def peer(self, name: str, tool: str, *flags: object, under: Sequence[str] = ()) -> Outcome:
        command = [*under, *PEER, tool, *self.inputs, *flags]
        return self.work.run(name, *command, limit=self.limit).succeeded()

    def sampling_peer(self, name: str, tool: str) -> Reading:
        file = self.work.folder / f"{name}.json"
        outcome = self.peer(name, tool, file)
        series = json.loads(file.read_text())["microseconds"]
        return self.reading(outcome, [statistics.median(samples) for samples in series])

    def moonwarp(self, name: str) -> Reading:
        outcome, states = run_script(self.work, name, "measure.lua", workloads=self.workloads)
        return self.reading(outcome, [state.median for state in states])

    def do_bench(self, name: str) -> Reading:
        self.work.need_modules("torch", "triton")
        return self.sampling_peer(name, "do_bench")

    def cupy(self, name: str) -> Reading:
        self.work.need_modules("cupyx")
        return self.sampling_peer(name, "cupy")

    def nvbench(self, name: str, *flags: str) -> Reading:
        self.work.need_modules("cuda.bench")
        outcome = self.peer(name, "nvbench", "--jsonbin", f"{name}.json", *flags)
        states = read_states(self.work.folder / f"{name}.json")
        return self.reading(outcome, [state.median for state in states])

    def ncu(self, name: str) -> Reading:
        under = [*NCU, "--profile-from-start", "off"]
        outcome = self.peer(name, "watched", LAUNCHES_UNDER_NCU, under=under)
        times, count = kernel_times(outcome.stdout), LAUNCHES_UNDER_NCU
        groups = [times[start : start + count] for start in range(0, len(times), count)]
        return self.reading(outcome, [statistics.median(group) for group in groups])


Tool = Callable[[str], Reading]
