"""Times a whole sweep with the defaults of moonwarp, do_bench and NVBench."""

from gpu.findings import Verdict
from gpu.tools import Tools
from gpu.workloads import spin
from gpu.workspace import Workspace

# From 2 us to 10 ms. NVBench may spend over 15 s on each, so more would not fit the part's time.
STATES = 20
WORKLOADS = [spin(round(2_000 * 5_000 ** (step / (STATES - 1)))) for step in range(STATES)]


def run(work: Workspace) -> None:
    work.need_gpu()
    tools = Tools(work, WORKLOADS, limit=18 * STATES)
    readings = {"moonwarp": tools.moonwarp("moonwarp")}
    ours = readings["moonwarp"].seconds
    work.record("moonwarp", Verdict.MEASURED, f"{ours:.2f} s for {STATES} states")
    for name, tool, factor in [("do_bench", tools.do_bench, 2), ("nvbench", tools.nvbench, 5)]:
        with work.attempt(name):
            readings[name] = tool(name)
            work.at_least(
                f"{name}'s time over ours", readings[name].seconds / ours, factor, "times"
            )
    rows = [
        [workload.name, *(reading.medians[workload.name] for reading in readings.values())]
        for workload in WORKLOADS
    ]
    work.table("medians", ["Workload", *(f"{name} (us)" for name in readings)], rows)
