"""Takes the unusual paths through the driver: clusters, TMA, a large stack, streams and more."""

from gpu.findings import Problem, Verdict
from gpu.scripts import run_script
from gpu.states import State
from gpu.workspace import Workspace

# Bounds in microseconds. Spins of 100 and 200 us on two streams take 300 unless they overlap.
DURATIONS = {"two_streams": (200, 290), "32_launches": (320, 640)}
KINDS = {
    "cold": "nv/cold/time/gpu/median",
    "batch": "nv/batch/time/gpu/median",
    "graph": "moonwarp/graph/time/gpu/median",
}


def require_measured(state: State) -> None:
    """Only the script's own skips mean that the card cannot: moonwarp's may be its mistake."""
    if state.reason.startswith("it needs "):
        raise Problem(Verdict.CANNOT, state.reason)
    if not state.is_measured:
        lacks_nvcc = "no nvcc" in state.reason
        raise Problem(Verdict.MISSING if lacks_nvcc else Verdict.FAILED, state.reason)


def judge(work: Workspace, state: State, printed: str) -> None:
    require_measured(state)
    kinds = [kind for kind in KINDS if kind != "graph" or not work.card.is_cpu]
    times = {kind: float(state.summary(KINDS[kind])) * 1e6 for kind in kinds}
    detail = ", ".join(f"{kind} {time:.2f} us" for kind, time in times.items())
    if ungated := {"no_gate", "gate_opened_early"} & set(state.own("notes")):
        raise Problem(Verdict.FAILED, f"its row has the note {ungated.pop()}")
    if state.benchmark in DURATIONS:
        least, most = DURATIONS[state.benchmark]
        holds = all(least - work.card.tick_us <= time <= most for time in times.values())
        work.check(state.benchmark, holds, f"{detail} (from {least} to {most})")
    elif work.card.is_standin:
        work.record(state.benchmark, Verdict.CANNOT, "launched, but the stand-in gives no answer")
    elif state.benchmark == "printf":
        work.check("printf", "the kernel says 77" in printed, "its line must be in features.out")
    else:
        work.check(state.benchmark, state.own("checked_elements") > 0, detail)


def run(work: Workspace) -> None:
    outcome, states = run_script(work, "features", "features.lua", limit=300)
    for state in states:
        with work.attempt(state.benchmark):
            judge(work, state, outcome.stdout)
