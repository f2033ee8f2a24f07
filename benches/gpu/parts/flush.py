"""Sets the ways to flush the L2 side by side, on a kernel that reads and on one that copies."""

from gpu.findings import Verdict
from gpu.scripts import run_script
from gpu.workloads import MIB, copy, read
from gpu.workspace import Workspace

FLUSHES = ["memset", "clean", "read", "none"]


def run(work: Workspace) -> None:
    work.need_gpu()
    # A quarter fits even where each half of the L2 keeps its own copy.
    quarter = max(work.card.l2_cache_size // 4 // MIB * MIB, MIB // 4)
    workloads = [kind(quarters * quarter) for quarters in (1, 4, 16) for kind in (read, copy)]
    flags = ["--rounds", 3, "--target-samples", 200]
    _, found = run_script(work, "flush", "flush.lua", flags, workloads=workloads, limit=300)
    states = {(state.axes["Workload"], state.axes["Flush"]): state for state in found}

    rows = []
    for name in (workload.name for workload in workloads):
        each = [states[name, flush] for flush in FLUSHES]
        rows.append([name, *(state.median if state.is_measured else "failed" for state in each)])
        with work.attempt(name):
            memset, by_read, none = (states[name, how].median for how in ("memset", "read", "none"))
            detail = f"memset {memset:.2f} us, read {by_read:.2f} us, none {none:.2f} us"
            work.record(name, Verdict.MEASURED, detail)
            gap = abs(states[name, "clean"].median - by_read)
            work.at_most(f"{name}, clean from read", gap, 0.02 * by_read + work.card.tick_us, "us")
    work.table("medians", ["Workload", *(f"{flush} (us)" for flush in FLUSHES)], rows)
