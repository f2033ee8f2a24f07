// One broken rule a case. Each returns what the offending call did.
#include "client.hpp"

namespace {

CUdeviceptr address;
CUgraph graph;
CUmodule module;
float number;

CUresult launch_with(const Gpu& gpu, unsigned grid, CUlaunchAttribute* attribute) {
  const CUlaunchConfig config = {grid, 1, 1, 1024, 1, 1, 0, gpu.stream, attribute, 1};
  return cuLaunchKernelEx(&config, gpu.empty, nullptr, nullptr);
}

CUresult encode(const Gpu& gpu, size_t misalignment, cuuint32_t row) {
  alignas(64) char map[2 * sizeof(CUtensorMap)];
  const cuuint64_t dims[] = {16, 16}, strides[] = {64};
  const cuuint32_t box[] = {row, 8}, steps[] = {1, 1};
  return cuTensorMapEncodeTiled(reinterpret_cast<CUtensorMap*>(map + misalignment), CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2,
                                reinterpret_cast<void*>(gpu.x), dims, strides, box, steps, {}, {}, {}, {});
}

CUresult launch_bounded(const char* image, unsigned block, size_t size) {
  Gpu gpu;
  char buffer[64] = {};
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, buffer, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
  return cuLaunchKernel(kernel(image, "bounded"), 1, 1, 1, block, 1, 1, 0, gpu.stream, nullptr, extra);
}

}  // namespace

#define CASE(name, ...) {#name, []() -> CUresult { __VA_ARGS__; }}
#define GPU_CASE(name, ...) CASE(name, Gpu gpu; __VA_ARGS__)

const Cases MISUSES = {
    CASE(no_init, int count; return cuDeviceGetCount(&count)),
    CASE(no_context, OK(cuInit(0)); return cuMemAlloc(&address, 4)),
    GPU_CASE(released_context, OK(cuDevicePrimaryCtxRelease(0)); return cuCtxSynchronize()),
    GPU_CASE(destroyed_stream, OK(cuStreamDestroy(gpu.stream)); return cuStreamSynchronize(gpu.stream)),
    GPU_CASE(after_sticky_error, OK(launch(gpu.misbehave, 1, 1, gpu.stream, 1, gpu.x));
             expect(cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS, "a fault"); return cuMemFree(gpu.x)),

    CASE(parameter_size, return launch_bounded("features.cubin", 1, 48)),
    CASE(parameter_size_in_ptx, return launch_bounded("features.ptx", 1, 64)),
    GPU_CASE(missing_parameter, return launch(gpu.add_one, 1, 1, gpu.stream, gpu.x)),
    GPU_CASE(null_attributes, return launch_with(gpu, 1, nullptr)),
    GPU_CASE(misaligned_tensor_map, OK(encode(gpu, 0, 8)); return encode(gpu, 8, 8)),

    GPU_CASE(double_free, OK(cuMemFree(gpu.x)); return cuMemFree(gpu.x)),
    GPU_CASE(freed_argument, OK(cuMemFree(gpu.x)); return launch(gpu.add_one, 1, 1, gpu.stream, gpu.x, 1)),
    GPU_CASE(foreign_pointer, use_device(1); return cuMemsetD8Async(gpu.x, 0, 4, make_stream())),
    GPU_CASE(overrun, return cuMemcpyDtoDAsync(gpu.y + 1, gpu.x, Gpu::BYTES, gpu.stream)),
    GPU_CASE(unordered_read, OK(cuMemsetD8Async(gpu.x, 0, 4, gpu.other));
             return launch(gpu.copy, 1, 1, gpu.stream, gpu.y, gpu.x, 1)),
    GPU_CASE(unordered_read_in_graph, gpu.capturing().order(gpu.stream, gpu.other);
             OK(cuMemsetD8Async(gpu.x, 0, 4, gpu.other)); OK(cuMemcpyDtoDAsync(gpu.y, gpu.x, 4, gpu.stream));
             gpu.order(gpu.other, gpu.stream); return cuGraphLaunch(gpu.end_graph(), gpu.stream)),

    GPU_CASE(event_never_recorded, return cuEventElapsedTime(&number, gpu.start, gpu.stop)),
    GPU_CASE(event_read_early, OK(cuEventRecord(gpu.start, gpu.stream)); OK(cuEventSynchronize(gpu.start));
             OK(cuEventRecord(gpu.stop, gpu.stream)); return cuEventElapsedTime(&number, gpu.start, gpu.stop)),
    GPU_CASE(event_without_timing, const CUevent event = make_event(CU_EVENT_DISABLE_TIMING);
             return cuEventElapsedTime(&number, event, event)),

    GPU_CASE(gated_module_load, gpu.gated(); load_module("timing.cubin"); return CUDA_SUCCESS),
    GPU_CASE(gated_lazy_load, const CUfunction lazy = unloaded("timing.cubin", "moonwarp_empty");
             return launch(lazy, 1, 1, gpu.gated().stream)),
    GPU_CASE(gated_allocation, gpu.gated(); return cuMemAlloc(&address, 4)),
    GPU_CASE(gated_free, return cuMemFree(gpu.gated().x)),
    GPU_CASE(gated_pageable_copy, return cuMemcpyHtoDAsync(gpu.x, &number, 4, gpu.gated().stream)),
    GPU_CASE(gated_wait, gpu.gated().order(gpu.stream, gpu.other); return cuStreamSynchronize(gpu.other)),
    GPU_CASE(gated_graph_upload, OK(launch(gpu.empty, 1, 1, gpu.capturing().stream));
             const CUgraphExec executable = gpu.end_graph(); return cuGraphLaunch(executable, gpu.gated().stream)),
    GPU_CASE(gated_deep_queue, gpu.gated(); for (int i = 0; i < 1000; i++) OK(launch(gpu.empty, 1, 1, gpu.stream));
             expect(gpu.flags[1] == 0, "a gate that holds"); return launch(gpu.empty, 1, 1, gpu.stream)),

    GPU_CASE(captured_wait, return cuStreamSynchronize(gpu.capturing().stream)),
    GPU_CASE(captured_allocation, gpu.capturing(); return cuMemAlloc(&address, 4)),
    GPU_CASE(captured_outside_event, OK(cuEventRecord(gpu.start, gpu.other));
             return cuStreamWaitEvent(gpu.capturing().stream, gpu.start, 0)),
    GPU_CASE(captured_event_queried, OK(cuEventRecord(gpu.start, gpu.capturing().stream));
             return cuEventQuery(gpu.start)),
    GPU_CASE(unjoined_capture, gpu.capturing().order(gpu.stream, gpu.other); OK(launch(gpu.empty, 1, 1, gpu.other));
             return cuStreamEndCapture(gpu.stream, &graph)),

    GPU_CASE(out_of_memory, return cuMemAlloc(&address, 1 << 30)),
    GPU_CASE(large_block, return launch(gpu.empty, 1, 2048, gpu.stream)),
    GPU_CASE(empty_grid, return launch(gpu.empty, 0, 1, gpu.stream)),
    CASE(launch_bound, return launch_bounded("features.cubin", 129, 56)),
    CASE(launch_bound_in_ptx, return launch_bounded("features.ptx", 129, 56)),
    GPU_CASE(shared_memory, return cuLaunchKernel(gpu.empty, 1, 1, 1, 1, 1, 1, 49153, gpu.stream, nullptr, nullptr)),
    GPU_CASE(shared_memory_attribute,
             OK(cuFuncSetAttribute(gpu.empty, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 227 << 10));
             return cuFuncSetAttribute(gpu.empty, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 228 << 10)),
    GPU_CASE(uneven_cluster, CUlaunchAttribute cluster = {}; cluster.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
             cluster.value.clusterDim = {2, 1, 1}; OK(launch_with(gpu, 4, &cluster));
             return launch_with(gpu, 3, &cluster)),
    GPU_CASE(large_cooperative_grid, CUlaunchAttribute all = {}; all.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
             all.value.cooperative = 1; OK(launch_with(gpu, 264, &all)); return launch_with(gpu, 265, &all)),
    GPU_CASE(tensor_map_box, return encode(gpu, 0, 3)),
    GPU_CASE(wrong_architecture, use_device(1);
             return cuModuleLoadData(&module, read_file(image_folder + "/timing.cubin").c_str())),
};
