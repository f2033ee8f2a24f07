// Correct programs, which print what they saw.
#include <dlfcn.h>
#include <nvml.h>

#include <chrono>
#include <cmath>
#include <thread>

#include "client.hpp"

// For its structs alone.
static struct {
  unsigned x;
} blockIdx, threadIdx, blockDim, gridDim;
#define __device__
#define __global__
#include "../../../src/device/harness/buffer.cu"

namespace {

CUresult sample() {
  Gpu gpu;
  const CUfunction nested = kernel("features.cubin", "_ZN5outer6nestedIfEEvPT_");
  const auto work = [&] { return launch(nested, 1, 1, gpu.stream, gpu.x); };
  const double ungated = gpu.microseconds(work), gated = gpu.gated().microseconds(work);
  std::printf("ungated %.1f gated %.1f expired %u\n", ungated, gated, gpu.flags[1]);
  return cuDevicePrimaryCtxRelease(0);
}

CUresult statistics() {
  Gpu gpu;
  constexpr int SAMPLES = 20000;
  double sum = 0, squares = 0;
  for (int i = 0; i < SAMPLES; i++) {
    const double time = gpu.gated().microseconds([&] { return launch(gpu.empty, 1, 1, gpu.stream); });
    sum += time, squares += time * time;
  }
  const double mean = sum / SAMPLES;
  std::printf("mean %.1f deviation %.1f\n", mean, std::sqrt(std::abs(squares / SAMPLES - mean * mean)));
  return CUDA_SUCCESS;
}

CUresult real_wait() {
  Gpu gpu;
  const auto start = std::chrono::steady_clock::now();
  OK(launch(gpu.empty, 1, 1, gpu.stream));
  OK(cuCtxSynchronize());
  std::printf("waited %d\n", std::chrono::steady_clock::now() - start >= std::chrono::milliseconds(200));
  return CUDA_SUCCESS;
}

CUresult gate_timeout() {
  Gpu gpu;
  gpu.gated(1000000);
  while (cuStreamQuery(gpu.stream) == CUDA_ERROR_NOT_READY) std::this_thread::yield();
  std::printf("expired %u\n", gpu.flags[1]);
  return CUDA_SUCCESS;
}

CUresult forked_graph() {
  Gpu gpu;
  OK(cuMemsetD8Async(gpu.x, 0, Gpu::BYTES, gpu.stream));
  gpu.capturing().order(gpu.stream, gpu.other);
  OK(launch(gpu.add_one, 1, Gpu::COUNT, gpu.other, gpu.x, Gpu::COUNT));
  OK(launch(gpu.empty, 1, 1, gpu.stream));
  gpu.order(gpu.other, gpu.stream);
  OK(launch(gpu.copy, 1, Gpu::COUNT, gpu.stream, gpu.y, gpu.x, Gpu::COUNT));
  const CUgraphExec graph = gpu.end_graph();
  OK(cuGraphUpload(graph, gpu.stream));
  OK(cuGraphLaunch(graph, gpu.stream));
  const double time = gpu.gated().microseconds([&] { return cuGraphLaunch(graph, gpu.stream); });
  std::printf("time %.1f value %g\n", time, gpu.first_of(gpu.y));
  return cuGraphExecDestroy(graph);
}

// A repeated launch is skipped only while its inputs and its output stay as they were.
CUresult saxpy() {
  Gpu gpu;
  const CUfunction saxpy = kernel("saxpy.cubin", "_Z5saxpyifPKfS0_Pf");
  const auto run = [&](CUdeviceptr y) {
    OK(launch(saxpy, 1, 1, gpu.stream, 1, 2.0f, gpu.x, y, gpu.y));
    std::printf("%g ", gpu.first_of(gpu.y));
  };
  const float one = 1;
  OK(cuMemcpyHtoDAsync(gpu.x, &one, 4, gpu.stream));
  run(gpu.x);
  OK(cuMemsetD8Async(gpu.y, 0, 4, gpu.stream));
  run(gpu.x);
  OK(launch(gpu.add_one, 1, 1, gpu.stream, gpu.x, 1));
  run(gpu.x), run(gpu.y), run(gpu.y);
  return CUDA_SUCCESS;
}

CUresult buffer_jobs() {
  Gpu gpu;
  const CUfunction buffer = kernel("buffer.cubin", "moonwarp_buffer");
  moonwarp_harness::Job job = {};
  job.count = Gpu::COUNT, job.run = 1, job.target = gpu.x, job.target_type = moonwarp_harness::I32;
  job.operation = moonwarp_harness::IOTA;
  OK(launch(buffer, 2, 32, gpu.stream, job));
  job.operation = moonwarp_harness::SUM, job.report = gpu.y;
  OK(launch(buffer, 1, 2, gpu.stream, job));
  moonwarp_harness::Tally tallies[2];
  OK(cuMemcpyDtoHAsync(tallies, gpu.y, sizeof tallies, gpu.stream));
  std::printf("sums %llu %llu\n", tallies[0].integer_sum, tallies[1].integer_sum);
  return CUDA_SUCCESS;
}

CUresult cache() {
  Gpu gpu;
  constexpr u64 COUNT = 1 << 20, L2 = 50 << 20;
  const CUfunction read = kernel("selftest.cubin", "selftest_read");
  const CUdeviceptr data = make_buffer(16 * COUNT), scratch = make_buffer(L2);
  const auto time = [&] {
    return gpu.microseconds([&] { return launch(read, COUNT / 256, 256, gpu.stream, data, COUNT, gpu.x); });
  };
  const double cold = time(), warm = time();
  OK(cuMemsetD8Async(scratch, 0, L2, gpu.stream));
  std::printf("cold %.1f warm %.1f flushed %.1f\n", cold, warm, time());
  return CUDA_SUCCESS;
}

CUresult clock_probes() {
  Gpu gpu;
  const CUfunction probe = kernel("timing.cubin", "moonwarp_clock");
  const u64* reading = reinterpret_cast<u64*>(gpu.flags);
  for (int i = 0; i < 4; i++) {
    OK(launch(probe, 1, 1, gpu.stream, reading, 998000ull));
    OK(cuCtxSynchronize());
    std::printf("%.0f ", 1e3 * reading[0] / reading[1]);
  }
  return CUDA_SUCCESS;
}

CUresult stray_store() {
  Gpu gpu;
  OK(launch(kernel("selftest.cubin", "selftest_store"), 1, 1, gpu.stream, gpu.x, u64(Gpu::COUNT), 1));
  OK(cuEventRecord(gpu.stop, gpu.stream));
  return cuEventSynchronize(gpu.stop);
}

template <int how>
CUresult misbehave() {
  Gpu gpu;
  OK(launch(gpu.misbehave, 1, 1, gpu.stream, how, gpu.x));
  return cuStreamQuery(gpu.stream);
}

CUresult cubin_facts() {
  Gpu gpu;
  const CUmodule module = load_module("features.cubin");
  CUfunction bounded;
  CUdeviceptr global;
  int shared, threads, seven;
  OK(cuModuleGetFunction(&bounded, module, "bounded"));
  OK(cuFuncGetAttribute(&shared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, bounded));
  OK(cuFuncGetAttribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, bounded));
  OK(cuModuleGetGlobal(&global, nullptr, module, "seven"));
  OK(cuMemcpyDtoHAsync(&seven, global, 4, gpu.stream));
  std::printf("shared %d threads %d global %d\n", shared, threads, seven);
  return cuModuleUnload(module);
}

CUresult devices() {
  if (const CUresult failure = cuInit(0)) return failure;
  int count;
  OK(cuDeviceGetCount(&count));
  for (int i = 0; i < count; i++) {
    char name[64];
    OK(cuDeviceGetName(name, sizeof name, i));
    std::printf("%s; ", name);
  }
  return CUDA_SUCCESS;
}

CUresult elapsed_names() {
  for (const char* name : {"cuEventElapsedTime", "cuEventElapsedTime_v2"}) {
    std::printf("%d ", dlsym(RTLD_DEFAULT, name) != nullptr);
  }
  return CUDA_SUCCESS;
}

CUresult nvml() {
  Gpu gpu;
  nvmlDevice_t device;
  nvmlProcessInfo_t processes[4];
  unsigned index, clock, count = 4;
  OK(nvmlInit());
  OK(nvmlDeviceGetHandleByUUID("GPU-a0112233-4455-6677-8899-aabbccddeeff", &device));
  OK(nvmlDeviceGetIndex(device, &index));
  OK(nvmlDeviceGetClockInfo(device, NVML_CLOCK_SM, &clock));
  OK(nvmlDeviceGetComputeRunningProcesses(device, &count, processes));
  std::printf("index %u clock %u processes %u last %u\n", index, clock, count, processes[count - 1].pid);
  return CUresult(nvmlShutdown());
}

}  // namespace

const Cases USES = {
    {"sample", sample},           {"statistics", statistics},
    {"real_wait", real_wait},     {"gate_timeout", gate_timeout},
    {"saxpy", saxpy},             {"forked_graph", forked_graph},
    {"buffer_jobs", buffer_jobs}, {"cache", cache},
    {"stray_store", stray_store}, {"clock_probes", clock_probes},
    {"assertion", misbehave<2>},  {"hang", misbehave<3>},
    {"cubin_facts", cubin_facts}, {"elapsed_names", elapsed_names},
    {"devices", devices},         {"nvml", nvml},
};
