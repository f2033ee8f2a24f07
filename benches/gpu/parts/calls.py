"""Times host functions: on each kind of stream, beside their peers, and in the examples."""

import json
import os
import statistics
import sys
from collections.abc import Callable
from pathlib import Path

from gpu.findings import Verdict
from gpu.scripts import run_files, run_script
from gpu.states import State, read_states
from gpu.workspace import Workspace
from harness import PROJECT

PEER = [sys.executable, Path(__file__).parents[1] / "peers/calls.py"]
RERUNS = 3
SIZE = 4096
# In the order of streams.cu, each with whether it can be gated. All spin for this long.
STREAMS = {"given": True, "default": True, "side": True, "allocating": False, "waiting": False}
SPIN_US = 88


def moonwarp(work: Workspace, name: str, *arguments: object) -> State:
    _, [state] = run_script(work, name, "calls.lua", ["--graph"], arguments=arguments)
    return state


def beside_peer(work: Workspace, function: str, peer: Callable[[str], float]) -> None:
    """In turns, so that drift hits both alike."""
    pairs = [
        (
            moonwarp(work, f"{function}-{rerun}", function, SIZE).median,
            peer(f"peer-{function}-{rerun}"),
        )
        for rerun in range(RERUNS)
    ]
    work.table(function, ["moonwarp (us)", "Peer (us)"], pairs)
    ours, theirs = map(statistics.median, zip(*pairs))
    work.at_most(f"{function}, gap from its peer", 100 * abs(ours / theirs - 1), 2, "%")


def run(work: Workspace) -> None:
    work.need_gpu()
    os.environ["MOONWARP_PYTHON"] = sys.executable
    for way, (name, can_be_gated) in enumerate(STREAMS.items()):
        with work.attempt(f"stream: {name}"):
            state = moonwarp(work, name, "streams", way)
            median, notes = state.median, state.keys["moonwarp"].get("notes", [])
            is_right = median >= SPIN_US and ("call_waits" in notes) != can_be_gated
            work.check(f"stream: {name}", is_right, f"{median:.1f} us {' '.join(notes)}")

    with work.attempt("an empty call"):
        empty = moonwarp(work, "nothing", "nothing")
        work.record("an empty call", Verdict.MEASURED, f"{empty.median:.2f} us")

    def do_bench(name: str) -> float:
        return float(work.run(name, *PEER, "do_bench", SIZE).succeeded().stdout)

    def nvbench(name: str) -> float:
        script = work.folder / "cublas.lua"
        file = json.dumps(str(PROJECT / "scripts/kernels/matmul_cublas.cu"))
        script.write_text(f'gpu.callable {{ file = {file}, name = "cublas_matmul" }}')
        [built] = json.loads(
            work.run("check", work.binary, "check", script, "--json").succeeded().stdout
        )
        flags = ["--jsonbin", f"{name}.json", "--timeout", "2", "--no-batch"]
        work.run(name, *PEER, "nvbench", SIZE, built["image"], *flags).succeeded()
        return read_states(work.folder / f"{name}.json")[0].median

    with work.attempt("triton"):
        work.need_kernels_to_run()
        work.need_modules("torch", "triton")
        beside_peer(work, "triton", do_bench)
        run_files(work, "scripts/callables/*.lua", "configs/callables/*.toml")
    with work.attempt("cublas"):
        work.need_kernels_to_run()
        work.need_modules("cuda.bench")
        beside_peer(work, "cublas", nvbench)
