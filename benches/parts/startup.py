"""What an empty script costs, and a kernel that is in the cache."""

import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path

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
    yield Figure("`true`, as any process costs", bench.median_seconds(200, "true") * 1e3, "ms")
    # Most of both is the binary's own pages, whose mapping depends on how the file was written.
    installed = Path(shutil.copy(MOONWARP, bench.folder))
    for binary, which in [(installed, "a copy"), (MOONWARP, "as the linker left it")]:
        seconds = bench.median_seconds(200, binary, "-e", "")
        yield Figure(f"`moonwarp -e ''`, {which}", seconds * 1e3, "ms", at_most=5)
        peak = float(bench.run(binary, "-e", PRINT_PEAK_KIB).stdout)
        yield Figure(f"its peak memory, {which}", peak / 1024, "MiB", at_most=10)

    script = bench.write("cached.lua", CACHED_KERNEL)
    kernel = PROJECT / "scripts/kernels/saxpy.cu"
    times = [float(bench.run(MOONWARP, script, "--", kernel).stdout) for _ in range(31)]
    ready = statistics.median(times[1:])
    yield Figure(
        "a cached kernel, from `gpu.kernel` to its first run", ready * 1e3, "ms", at_most=5
    )
