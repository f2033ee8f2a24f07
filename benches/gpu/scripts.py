"""Running a Lua script under moonwarp, with its JSON and raw samples kept."""

from collections.abc import Sequence
from pathlib import Path

from gpu.command import Outcome
from gpu.findings import Verdict
from gpu.states import State, read_states
from gpu.workloads import Workload, write_workloads
from gpu.workspace import Workspace
from harness import PROJECT

SCRIPTS = Path(__file__).parent / "lua"


def run_script(
    work: Workspace,
    name: str,
    script: str,
    flags: Sequence[object] = (),
    *,
    workloads: Sequence[Workload] = (),
    arguments: Sequence[object] = (),
    under: Sequence[object] = (),
    limit: float = 120,
) -> tuple[Outcome, list[State]]:
    """The script's arguments start with the file of its workloads, if it has any."""
    if workloads:
        arguments = [write_workloads(work.folder / f"{name}.workloads.json", workloads), *arguments]
    results = work.folder / f"{name}.json"
    command = [work.binary, SCRIPTS / script, "-d", work.card.id, "--jsonbin", results.name, *flags]
    outcome = work.run(name, *under, *command, "--", *arguments, limit=limit)
    states = read_states(results) if results.exists() else []
    # A failed state accounts for exit code 1, and must not hide the other states.
    if outcome.code != 1 or all(state.keys["status"] != "failed" for state in states):
        outcome.succeeded()
    return outcome, states


def run_files(work: Workspace, *patterns: str) -> None:
    """Each of the checkout's files that match must exit with 0."""
    for file in (file for pattern in patterns for file in sorted(PROJECT.glob(pattern))):
        with work.attempt(file.name):
            # A spec of jobs alone takes no samples, and refuses a flag that asks for them.
            has_samples = file.suffix == ".lua" or "[[bench]]" in file.read_text()
            output = "--jsonbin" if has_samples else "--json"
            flags = ["-d", work.card.id, output, f"{file.name}.json"]
            work.run(file.name, work.binary, file, *flags).succeeded()
            work.record(file.name, Verdict.PASSED)
