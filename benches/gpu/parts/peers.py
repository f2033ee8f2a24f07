"""Times spins, copies and matrix products with moonwarp and with each peer, five times over."""

import statistics
from collections.abc import Mapping

from gpu.findings import Verdict
from gpu.tools import Reading, Tool, Tools
from gpu.workloads import MIB, Workload, copy, matmul, spin
from gpu.workspace import Workspace

RERUNS = 5
# Event times are 32-bit floats, so two that are one tick apart may differ by a little more.
ROUNDING_US = 0.005
WORKLOADS = [copy(16 * MIB), copy(256 * MIB), matmul(512), matmul(2048)]
WORKLOADS += [spin(span) for span in (2_000, 10_000, 100_000, 1_000_000, 10_000_000)]
# Nsight Compute is no rival: it times the kernel alone, without its launch.
RIVALS = ["nvbench", "do_bench", "cupy"]


def take_turns(work: Workspace, tools: Mapping[str, Tool]) -> dict[str, list[Reading]]:
    """In turns, so that drift hits the tools alike. One that has failed is not tried again."""
    readings: dict[str, list[Reading]] = {name: [] for name in tools}
    for rerun in range(RERUNS):
        for name, tool in tools.items():
            if len(readings[name]) == rerun:
                with work.attempt(name):
                    readings[name].append(tool(f"{name}-{rerun}"))
    return {name: taken for name, taken in readings.items() if taken}


def judge(work: Workspace, workload: Workload, reruns: Mapping[str, list[float]]) -> None:
    name, tick = workload.name, work.card.tick_us + ROUNDING_US
    medians = {tool: statistics.median(times) for tool, times in reruns.items()}
    if "nvbench" in medians:
        gap = abs(medians["moonwarp"] - medians["nvbench"])
        work.at_most(f"{name}, gap from NVBench", gap, 0.01 * medians["nvbench"] + tick, "us")
    if workload.known_us is None:
        return
    errors = {tool: abs(median - workload.known_us) for tool, median in medians.items()}
    spreads = {tool: max(each) - min(each) for tool, each in reruns.items() if len(each) == RERUNS}
    for kind, values in {"error": errors, "spread": spreads}.items():
        theirs = [values[tool] for tool in RIVALS if tool in values]
        if theirs and "moonwarp" in values:
            work.at_most(f"{name}, {kind}", values["moonwarp"], min(theirs) + tick, "us")


def run(work: Workspace) -> None:
    work.need_gpu()
    tools = Tools(work, WORKLOADS, limit=60)
    readings = take_turns(
        work,
        {
            "moonwarp": tools.moonwarp,
            # By default it may spend 15 s on each short kernel.
            "nvbench": lambda name: tools.nvbench(name, "--timeout", "2", "--no-batch"),
            "do_bench": tools.do_bench,
            "cupy": tools.cupy,
            "ncu": tools.ncu,
        },
    )
    reruns = {
        name: {tool: [each.medians[name] for each in taken] for tool, taken in readings.items()}
        for name in (workload.name for workload in WORKLOADS)
    }
    rows = [
        [name, tool, len(times), statistics.median(times), max(times) - min(times)]
        for name, by_tool in reruns.items()
        for tool, times in by_tool.items()
    ]
    work.table("medians", ["Workload", "Tool", "Reruns", "Median (us)", "Spread (us)"], rows)
    if "moonwarp" not in readings:
        return
    for name, by_tool in reruns.items():
        medians = (f"{tool} {statistics.median(times):.1f}" for tool, times in by_tool.items())
        work.record(name, Verdict.MEASURED, f"{', '.join(medians)} us")
    for workload in WORKLOADS:
        judge(work, workload, reruns[workload.name])
