"""`peers.py TOOL NANOSECONDS...` times spin.ptx with that tool's defaults.

It prints each median, and the wall time of the measuring alone: imports and loading are left out.
"""

import ctypes
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

Measure = Callable[[list[int]], list[float]]


class Spin:
    """Launched through the driver, in the primary context that all the tools share."""

    def __init__(self) -> None:
        self.driver = ctypes.CDLL("libcuda.so.1")
        context, module, self.function = (ctypes.c_void_p() for _ in range(3))
        ptx = (Path(__file__).parent / "spin.ptx").read_bytes()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxSetCurrent", context)
        self.call("cuModuleLoadData", ctypes.byref(module), ptx)
        self.call("cuModuleGetFunction", ctypes.byref(self.function), module, b"selftest_spin")

    def call(self, name: str, *arguments: object) -> None:
        if code := getattr(self.driver, name)(*arguments):
            raise RuntimeError(f"{name} gave CUDA error {code}")

    def launch(self, nanoseconds: int, stream: int = 0) -> None:
        value = ctypes.c_uint64(nanoseconds)
        arguments = (ctypes.c_void_p * 1)(ctypes.addressof(value))
        shape = (1, 1, 1, 1, 1, 1, 0)
        self.call("cuLaunchKernel", self.function, *shape, ctypes.c_void_p(stream), arguments, None)


def triton(spin: Spin) -> Measure:
    do_bench = import_module("triton.testing").do_bench
    stream = import_module("torch").cuda.current_stream().cuda_stream

    def median(nanoseconds: int) -> float:
        return float(do_bench(lambda: spin.launch(nanoseconds, stream), return_mode="median")) / 1e3

    median(1000)
    return lambda durations: [median(nanoseconds) for nanoseconds in durations]


def cupy(spin: Spin) -> Measure:
    benchmark = import_module("cupyx.profiler").benchmark

    def median(nanoseconds: int) -> float:
        # Its default of 10,000 repeats would take 100 s for the longest kernel.
        times = benchmark(spin.launch, (nanoseconds,), n_repeat=100).gpu_times[0]
        return float(statistics.median(times))

    median(1000)
    return lambda durations: [median(nanoseconds) for nanoseconds in durations]


def nvbench(spin: Spin) -> Measure:
    bench = import_module("cuda.bench")

    def spinning(state: Any) -> None:
        nanoseconds = state.get_int64("Nanoseconds")
        state.exec(lambda launch: spin.launch(nanoseconds, launch.get_stream().addressof()))

    def medians(durations: list[int]) -> list[float]:
        bench.register(spinning).add_int64_axis("Nanoseconds", durations)
        with tempfile.NamedTemporaryFile(suffix=".json") as file:
            bench.run_all_benchmarks(["peers", "-d", "0", "--quiet", "--json", file.name])
            states = json.loads(Path(file.name).read_text())["benchmarks"][0]["states"]
        return [
            float(summary["data"][0]["value"])
            for state in states
            for summary in state["summaries"]
            if summary["tag"] == "nv/cold/time/gpu/median"
        ]

    return medians


def once(spin: Spin) -> Measure:
    """Only launches, for Nsight Compute to watch."""

    def launch_each(durations: list[int]) -> list[float]:
        for nanoseconds in durations:
            spin.launch(nanoseconds)
        spin.call("cuCtxSynchronize")
        return []

    return launch_each


def main() -> None:
    tools = {tool.__name__: tool for tool in (triton, cupy, nvbench, once)}
    measure = tools[sys.argv[1]](Spin())
    start = time.perf_counter()
    medians = measure([int(word) for word in sys.argv[2:]])
    print(json.dumps({"medians": medians, "seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main()
