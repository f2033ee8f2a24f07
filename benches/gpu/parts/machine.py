"""Records the card, the driver and the tools, and asks `doctor` whether they suit each other."""

import sys

from gpu.findings import Verdict
from gpu.workspace import Workspace


def run(work: Workspace) -> None:
    for name, command in {
        "version": [work.binary, "--version"],
        "devices": [work.binary, "devices", "--json"],
        "doctor": [work.binary, "doctor"],
    }.items():
        with work.attempt(name):
            printed = work.run(name, *command).succeeded().stdout
            work.record(name, Verdict.PASSED, printed if name == "version" else "")
    with work.attempt("Python's packages"):
        listing = (
            "import importlib.metadata as m\nfor d in m.distributions(): print(d.name, d.version)"
        )
        work.run("packages", sys.executable, "-c", listing).succeeded()
    if work.card.is_real:
        with work.attempt("nvidia-smi"):
            work.run("nvidia-smi", "nvidia-smi", "--query").succeeded()
