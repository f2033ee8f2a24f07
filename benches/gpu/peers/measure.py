"""`measure.py TOOL WORKLOADS KERNELS ARGUMENT...` times the workloads with one peer."""

import contextlib
import json
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

sys.path[0] = str(Path(__file__).resolve().parents[2])

from gpu.peers.launches import Driver, Launch, load

Launches = Mapping[str, Launch]


@contextlib.contextmanager
def measuring() -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(f"measuring took {time.perf_counter() - start:f} s")


def sample_each(launches: Launches, sample: Callable[[Launch], list[float]], file: str) -> None:
    # A peer's first call sets the peer itself up.
    sample(next(iter(launches.values())))
    with measuring():
        series = [sample(launch) for launch in launches.values()]
    Path(file).write_text(json.dumps({"workloads": list(launches), "microseconds": series}))


def do_bench(_: Driver, launches: Launches, file: str) -> None:
    stream = import_module("torch").cuda.current_stream().cuda_stream
    testing = import_module("triton.testing")

    def sample(launch: Launch) -> list[float]:
        return [ms * 1e3 for ms in testing.do_bench(partial(launch, stream), return_mode="all")]

    sample_each(launches, sample, file)


def cupy(_: Driver, launches: Launches, file: str) -> None:
    benchmark = import_module("cupyx.profiler").benchmark

    def sample(launch: Launch) -> list[float]:
        # Its default of 10,000 repeats would take 100 s for the longest kernel.
        return [float(seconds) * 1e6 for seconds in benchmark(launch, n_repeat=100).gpu_times[0]]

    sample_each(launches, sample, file)


def nvbench(_: Driver, launches: Launches, *flags: str) -> None:
    bench = import_module("cuda.bench")

    def workload(state: Any) -> None:
        launch = launches[state.get_string("Workload")]
        state.exec(lambda sample: launch(sample.get_stream().addressof()))

    bench.register(workload).add_string_axis("Workload", list(launches))
    with measuring():
        bench.run_all_benchmarks(["measure", "--devices", "0", *flags])


def watched(driver: Driver, launches: Launches, count: str) -> None:
    """Only launches, for Nsight Compute to time."""
    driver.call("cuProfilerStart")
    with measuring():
        for launch in launches.values():
            for _ in range(int(count)):
                launch()
        driver.call("cuCtxSynchronize")
    driver.call("cuProfilerStop")


def main() -> None:
    tool, workloads, kernels, *arguments = sys.argv[1:]
    tools: list[Callable[..., None]] = [do_bench, cupy, nvbench, watched]
    if tool == "nvbench":
        # Its kernels would hang if loaded behind its gate, and it cannot set this after `cuInit`.
        os.environ["CUDA_MODULE_LOADING"] = "EAGER"
    driver = Driver()
    measure = next(each for each in tools if each.__name__ == tool)
    measure(driver, load(driver, Path(workloads), Path(kernels)), *arguments)


if __name__ == "__main__":
    main()
