"""How compiling scales over cores, and how soon an edit gives a result."""

import os
import statistics
import tempfile
from collections.abc import Iterator

from harness import MOONWARP, PROJECT, Bench, Figure

VARIANTS = 32
GROUPS = """
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
namespace cg = cooperative_groups;
template <int N> __global__ void total(float* x) {
  auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  x[0] = cg::reduce(warp, x[N * threadIdx.x], cg::plus<float>());
}
"""
EDITED = """
local add = gpu.kernel { file = "edited.cu" }
local x = gpu.buffer("f32", 256, { fill = 0 })
add:launch({ grid = 1, block = 256 }, x)
print(math.tointeger(x:sum() // 256))
"""


def variants_seconds(bench: Bench, cores: list[int], check: list[str]) -> float:
    """The median of three runs on `cores`, each with an empty cache."""
    pin = ["taskset", "-c", ",".join(map(str, cores))]
    times = []
    for _ in range(3):
        with tempfile.TemporaryDirectory(dir=bench.folder) as cache:
            run = bench.run(*pin, MOONWARP, "check", *check, env={"MOONWARP_CACHE_DIR": cache})
        times.append(run.seconds)
    return statistics.median(times)


def scaling(bench: Bench, arch: str) -> Figure:
    name = f"{VARIANTS} variants for {arch}, on two cores against one"
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        return Figure(name, None, "times", at_least=1.7)
    check = [str(PROJECT / "scripts/kernels/sum.cu"), f"--arch={arch}"]
    check += [f"--kernel=shuffled<float, {32 * (n + 1)}>" for n in range(VARIANTS)]
    one, two = (variants_seconds(bench, cores[:count], check) for count in (1, 2))
    return Figure(name, one / two, "times", at_least=1.7)


def edit_seconds(bench: Bench, *command: str, prints_value: bool) -> float:
    times = []
    for value in range(1, 8):
        bench.write("edited.cu", f"__global__ void add(float* x) {{ x[threadIdx.x] += {value}; }}")
        run = bench.run(MOONWARP, *command)
        if prints_value and int(run.stdout) != value:
            raise RuntimeError(f"the edit to {value} gave {run.stdout}")
        times.append(run.seconds)
    return statistics.median(times)


def measure(bench: Bench) -> Iterator[Figure]:
    yield scaling(bench, "sm_90")
    yield scaling(bench, "cpu")

    bench.write("edited.lua", EDITED)
    seconds = edit_seconds(bench, "edited.lua", prints_value=True)
    yield Figure("edit to result, a plain kernel on `cpu`", seconds, "s", at_most=1)
    seconds = edit_seconds(bench, "check", "edited.cu", prints_value=False)
    yield Figure("edit to cubin, a plain kernel with NVRTC", seconds, "s", at_most=1)

    check = [str(bench.write("groups.cu", GROUPS))]
    core = sorted(os.sched_getaffinity(0))[:1]
    alone = variants_seconds(bench, core, [*check, "--kernel=total<0>"])
    yield Figure("a cooperative-groups kernel with NVRTC", alone, "s")
    check += [f"--kernel=total<{n}>" for n in range(VARIANTS)]
    each = variants_seconds(bench, core, check) / VARIANTS
    yield Figure(f"each of {VARIANTS} variants of it, on one core", each, "s")
