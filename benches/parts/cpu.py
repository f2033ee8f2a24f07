"""What the cpu device adds to a plain loop and to a barrier, and what a large buffer costs the host."""

import os
import statistics
from collections.abc import Iterator

from harness import MOONWARP, PRINT_PEAK_KIB, PROJECT, Bench, Figure

ROUNDS = 5

# Prints the median seconds of a launch.
TIMED = """
local function timed(launch)
  local times = {}
  for i = 1, 21 do
    gpu.synchronize()
    local start = timer.now()
    launch()
    gpu.synchronize()
    times[i] = timer.now() - start
  end
  table.sort(times)
  print(times[11])
end
"""

SAXPY_ELEMENTS = 1 << 24
SAXPY = f"""{TIMED}
local n = {SAXPY_ELEMENTS}
local saxpy = gpu.kernel {{ file = arg[1] }}
local x, y = gpu.buffer("f32", n, {{ fill = 1.5 }}), gpu.buffer("f32", n, {{ fill = 1 }})
local z = gpu.buffer("f32", n)
timed(function() saxpy:launch({{ grid = n // 256, block = 256 }}, n, 2, x, y, z) end)
assert(z:sum() == 4 * n)
"""

# Its arrays get huge pages, as the device's buffers do.
PLAIN_LOOP = r"""
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

static float* filled(float value) {
  float* data = aligned_alloc(2 << 20, N * sizeof(float));
  madvise(data, N * sizeof(float), MADV_HUGEPAGE);
  for (int i = 0; i < N; i++) data[i] = value;
  return data;
}

int main(void) {
  float *x = filled(1.5f), *y = filled(1), *z = filled(0);
  for (int run = 0; run < 21; run++) {
    double start = omp_get_wtime();
#pragma omp parallel for simd
    for (int i = 0; i < N; i++) z[i] = 2 * x[i] + y[i];
    printf("%.9f\n", omp_get_wtime() - start);
  }
  return z[N - 1] != 4;
}
"""

REDUCTION_THREADS = 1 << 20
REDUCTION_BARRIERS = 9
REDUCTION = f"""{TIMED}
local n = {REDUCTION_THREADS}
local reduce = gpu.kernel {{ source = [[
__global__ void reduce(const float* in, float* out) {{
  __shared__ float sums[256];
  sums[threadIdx.x] = in[blockIdx.x * 256 + threadIdx.x];
  __syncthreads();
  for (unsigned step = 128; step > 0; step /= 2) {{
    if (threadIdx.x < step) sums[threadIdx.x] += sums[threadIdx.x + step];
    __syncthreads();
  }}
  if (threadIdx.x == 0) out[blockIdx.x] = sums[0];
}}]] }}
local input, sums = gpu.buffer("f32", n, {{ fill = 1 }}), gpu.buffer("f32", n // 256)
timed(function() reduce:launch({{ grid = n // 256, block = 256 }}, input, sums) end)
assert(sums:sum() == n)
"""

LARGE_BUFFER = f"""
local fill = gpu.kernel {{ source = [[
__global__ void fill(float* out) {{ out[blockIdx.x * 1000 + threadIdx.x] = 1.5f; }}]] }}
bench.register(bench.option.run_once(true), function(state)
  local buffer = gpu.buffer("f32", 4e8)
  state:expect(buffer, 1.5)
  state:exec(function() fill:launch({{ grid = 4e5, block = 1000 }}, buffer) end)
end)
assert(bench.run_all_benchmarks()[1].status == "ok")
{PRINT_PEAK_KIB}
"""


def saxpy(bench: Bench) -> Iterator[Figure]:
    source, plain = bench.write("plain.c", PLAIN_LOOP), bench.folder / "plain"
    flags = ["-O3", "-march=native", "-fopenmp", f"-DN={SAXPY_ELEMENTS}"]
    bench.run("cc", *flags, source, "-o", plain)
    script, kernel = bench.write("saxpy.lua", SAXPY), PROJECT / "scripts/kernels/saxpy.cu"
    ours, theirs = [], []
    for _ in range(ROUNDS):
        ours.append(float(bench.run(MOONWARP, script, "--", kernel).stdout))
        theirs.append(statistics.median(map(float, bench.run(plain).stdout.split())))
    emulated, native = statistics.median(ours), statistics.median(theirs)
    yield Figure("saxpy of 2^24 elements on `cpu`", emulated * 1e3, "ms")
    yield Figure("against a plain C loop on the same cores", emulated / native, "x", at_most=2)


def barrier(bench: Bench) -> Figure:
    script, core = bench.write("reduction.lua", REDUCTION), str(min(os.sched_getaffinity(0)))
    runs = [bench.run("taskset", "-c", core, MOONWARP, script) for _ in range(ROUNDS)]
    seconds = statistics.median(float(run.stdout) for run in runs)
    each = seconds / REDUCTION_THREADS / REDUCTION_BARRIERS
    return Figure(
        "a barrier, per thread (one core, a 256-thread reduction)", each * 1e9, "ns", at_most=15
    )


def large_buffer(bench: Bench) -> Iterator[Figure]:
    run = bench.run(MOONWARP, bench.write("large.lua", LARGE_BUFFER))
    yield Figure("filling and checking a 1.6 GB buffer", run.seconds, "s")
    yield Figure(
        "the host's peak memory meanwhile", float(run.stdout.split()[-1]) / 1024, "MiB", at_most=64
    )


def measure(bench: Bench) -> Iterator[Figure]:
    yield from saxpy(bench)
    yield barrier(bench)
    yield from large_buffer(bench)
