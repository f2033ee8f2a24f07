"""What an empty script costs, and a kernel that is in the cache."""

import shutil
import statistics
from collections.abc import Iterator

from harness import MOONWARP, PRINT_PEAK_KIB, PROJECT, Bench, Figure

CACHED_KERNEL = """
gpu.synchronize()
local start = timer.now()
local saxpy = gpu.kernel { file = arg[1] }
saxpy:launch({ grid = 1, block = 1 }, 0, 0, nil, nil, nil)
gpu.synchronize()
print(timer.now() - start)
"""


def measure(bench: Bench) -> Iterator[Figure]:
    seconds = bench.median_seconds(200, MOONWARP, "-e", "")
    yield Figure("`moonwarp -e ''`", seconds * 1e3, "ms", at_most=5)
    yield Figure("`true`, as any process costs", bench.median_seconds(200, "true") * 1e3, "ms")
    peak = float(bench.run(MOONWARP, "-e", PRINT_PEAK_KIB).stdout)
    yield Figure("its peak memory, as the linker left the file", peak / 1024, "MiB", at_most=10)
    # Most of it is the binary's own pages, and how many get mapped depends on how it was written.
    installed = shutil.copy(MOONWARP, bench.folder)
    peak = float(bench.run(installed, "-e", PRINT_PEAK_KIB).stdout)
    yield Figure("its peak memory, from a copy", peak / 1024, "MiB", at_most=10)

    script = bench.write("cached.lua", CACHED_KERNEL)
    kernel = PROJECT / "scripts/kernels/saxpy.cu"
    times = [float(bench.run(MOONWARP, script, "--", kernel).stdout) for _ in range(31)]
    ready = statistics.median(times[1:])
    yield Figure(
        "a cached kernel, from `gpu.kernel` to its first run", ready * 1e3, "ms", at_most=5
    )
