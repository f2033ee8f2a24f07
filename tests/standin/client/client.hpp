// A small user of the driver, to test the stand-in itself.
#pragma once

#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <map>
#include <string>
#include <vector>

using u64 = unsigned long long;

// Each case is a short program. What it returns is printed as its result.
using Cases = std::map<std::string, CUresult (*)()>;
extern const Cases MISUSES, USES;

#define OK(call) ::expect((call) == 0, #call)

inline void expect(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "failed: %s\n", what);
  std::exit(1);
}

inline std::string image_folder;

inline std::string read_file(const std::string& path) {
  std::ifstream file(path);
  expect(file.good(), path.c_str());
  return {std::istreambuf_iterator<char>(file), {}};
}

inline CUmodule load_module(const std::string& file) {
  CUmodule module;
  OK(cuModuleLoadData(&module, read_file(image_folder + "/" + file).c_str()));
  return module;
}

inline CUfunction unloaded(const std::string& file, const char* symbol) {
  CUfunction function;
  OK(cuModuleGetFunction(&function, load_module(file), symbol));
  return function;
}

inline CUfunction kernel(const std::string& file, const char* symbol) {
  const CUfunction function = unloaded(file, symbol);
  OK(cuFuncLoad(function));
  return function;
}

inline CUstream make_stream() {
  CUstream stream;
  OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

inline CUevent make_event(unsigned flags = 0) {
  CUevent event;
  OK(cuEventCreate(&event, flags));
  return event;
}

inline CUdeviceptr make_buffer(size_t size) {
  CUdeviceptr address;
  OK(cuMemAlloc(&address, size));
  return address;
}

inline void use_device(int ordinal) {
  CUcontext context;
  OK(cuInit(0));
  OK(cuDevicePrimaryCtxRetain(&context, ordinal));
  OK(cuCtxSetCurrent(context));
}

template <class... Arguments>
CUresult launch(CUfunction function, unsigned grid, unsigned block, CUstream stream, Arguments... arguments) {
  void* pointers[] = {&arguments..., nullptr};
  return cuLaunchKernel(function, grid, 1, 1, block, 1, 1, 0, stream, pointers, nullptr);
}

// A context with what most cases need.
struct Gpu {
  static constexpr int COUNT = 256, BYTES = 4 * COUNT;
  CUstream stream, other;
  CUevent start, stop;
  CUdeviceptr x, y;
  CUfunction gate, empty, add_one, copy, misbehave;
  unsigned* flags;  // Opened, then expired.
  unsigned ticket = 0;

  Gpu() {
    use_device(0);
    stream = make_stream(), other = make_stream();
    start = make_event(), stop = make_event();
    x = make_buffer(BYTES), y = make_buffer(BYTES);
    gate = kernel("timing.cubin", "moonwarp_gate");
    empty = kernel("timing.cubin", "moonwarp_empty");
    add_one = kernel("kernels.cubin", "_Z7add_onePfi");
    copy = kernel("kernels.cubin", "_Z4copyPfPKfi");
    misbehave = kernel("kernels.cubin", "_Z9misbehaveiPi");
    OK(cuMemHostAlloc(reinterpret_cast<void**>(&flags), 64, CU_MEMHOSTALLOC_DEVICEMAP));
    flags[0] = flags[1] = 0;
  }

  Gpu& gated(u64 timeout_ns = 600000000000) {
    OK(launch(gate, 1, 1, stream, flags, ++ticket, flags + 1, timeout_ns));
    return *this;
  }

  void open_gate() { flags[0] = ticket; }

  Gpu& capturing() {
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    return *this;
  }

  void order(CUstream first, CUstream then) {
    const CUevent event = make_event(CU_EVENT_DISABLE_TIMING);
    OK(cuEventRecord(event, first));
    OK(cuStreamWaitEvent(then, event, 0));
  }

  CUgraphExec end_graph() {
    CUgraph graph;
    CUgraphExec executable;
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    OK(cuGraphDestroy(graph));
    return executable;
  }

  float first_of(CUdeviceptr buffer) {
    float value;
    OK(cuMemcpyDtoHAsync(&value, buffer, sizeof value, stream));
    return value;
  }

  template <class Work>
  double microseconds(Work work) {
    float milliseconds;
    OK(cuEventRecord(start, stream));
    OK(work());
    OK(cuEventRecord(stop, stream));
    open_gate();
    OK(cuEventSynchronize(stop));
    OK(cuEventElapsedTime(&milliseconds, start, stop));
    return 1e3 * milliseconds;
  }
};
