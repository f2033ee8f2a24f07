// Kernel launches: their limits and their arguments.
#include "driver.hpp"
#include "tensor_map.hpp"

namespace standin {
namespace {

struct Shape {
  Dim grid, block;
  unsigned shared;
  Dim cluster = {};
  bool cooperative = false;
};

void check_dim(const char* what, const Dim& dim, const Dim& most) {
  for (int i = 0; i < 3; i++) {
    if (dim[i] == 0 || dim[i] > most[i]) {
      refuse(CUDA_ERROR_INVALID_VALUE, text("a %s of %u x %u x %u is out of range", what, dim[0], dim[1], dim[2]));
    }
  }
}

void check_cluster(const Function& function, const Shape& shape) {
  const Dim &compiled = function.info.cluster, &cluster = shape.cluster == Dim{} ? compiled : shape.cluster;
  if (cluster == Dim{}) return;
  if (current->device->sm < 90) refuse(CUDA_ERROR_NOT_SUPPORTED, "clusters need sm_90");
  bool fits = volume(cluster) <= (function.large_clusters ? 16 : 8) && (compiled == Dim{} || compiled == cluster);
  for (int i = 0; i < 3; i++) fits = fits && cluster[i] && shape.grid[i] % cluster[i] == 0;
  if (!fits) refuse(CUDA_ERROR_INVALID_CLUSTER_SIZE, "the cluster does not fit the grid, the kernel or the device");
}

u64 resident_blocks(const Function& function, const Shape& shape) {
  const u64 threads = (volume(shape.block) + 31) / 32 * 32;
  const u64 registers = (std::max(function.info.registers, 1u) + 7) / 8 * 8 * threads;
  const u64 shared = function.info.static_shared + shape.shared + 1024;
  const u64 shared_per_sm = max_shared_per_block(*current->device) + 1024;
  return SM_COUNT * std::min({32ull, 2048 / threads, 65536 / registers, shared_per_sm / shared});
}

void check_shape(const Function& function, const Shape& shape) {
  check_dim("grid", shape.grid, {INT32_MAX, 65535, 65535});
  check_dim("block", shape.block, {1024, 1024, 64});
  const u64 threads = volume(shape.block);
  if (threads > std::min(1024u, function.info.launch_bound)) {
    refuse(CUDA_ERROR_INVALID_VALUE, text("a block of %llu threads is above the kernel's bound", threads));
  }
  if (threads > u64(max_threads(function))) refuse(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "too few registers");
  if (shape.shared > unsigned(function.max_dynamic_shared)) {
    refuse(CUDA_ERROR_INVALID_VALUE, text("%u bytes of dynamic shared memory are above the function's attribute, %d",
                                          shape.shared, function.max_dynamic_shared));
  }
  check_cluster(function, shape);
  if (shape.cooperative && volume(shape.grid) > resident_blocks(function, shape)) {
    refuse(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, "a cooperative grid must be resident all at once");
  }
}

std::vector<char> packed_arguments(const KernelInfo& info, void** extra) {
  const char* buffer = nullptr;
  const size_t* size = nullptr;
  for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
      buffer = static_cast<const char*>(extra[1]);
    } else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) {
      size = static_cast<const size_t*>(extra[1]);
    } else {
      violate(CUDA_ERROR_INVALID_VALUE, "extra has an unknown key");
    }
  }
  if (!size || (!buffer && *size)) violate(CUDA_ERROR_INVALID_VALUE, "extra needs a buffer and its size");
  if (*size != info.parameter_bytes()) {
    violate(CUDA_ERROR_INVALID_VALUE, text("%s takes %u bytes of parameters, not %zu", info.symbol.c_str(),
                                           info.parameter_bytes(), *size));
  }
  return {buffer, buffer + *size};
}

std::vector<char> read_arguments(const KernelInfo& info, void** pointers, void** extra) {
  if (pointers && extra) violate(CUDA_ERROR_INVALID_VALUE, "both kernelParams and extra are given");
  if (extra) return packed_arguments(info, extra);
  std::vector<char> arguments(info.parameter_bytes());
  for (size_t i = 0; i < info.parameters.size(); i++) {
    if (!pointers || !pointers[i]) violate(CUDA_ERROR_INVALID_VALUE, text("parameter %zu is missing", i));
    std::memcpy(&arguments[info.parameters[i].offset], pointers[i], info.parameters[i].size);
  }
  return arguments;
}

void read_attributes(const CUlaunchConfig& config, Shape& shape) {
  if (config.numAttrs && !config.attrs) violate(CUDA_ERROR_INVALID_VALUE, "numAttrs counts a null attrs");
  for (unsigned i = 0; i < config.numAttrs; i++) {
    const CUlaunchAttributeValue& value = config.attrs[i].value;
    switch (config.attrs[i].id) {
      case CU_LAUNCH_ATTRIBUTE_IGNORE: break;
      case CU_LAUNCH_ATTRIBUTE_COOPERATIVE: shape.cooperative = value.cooperative; break;
      case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
        shape.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
        if (!volume(shape.cluster)) violate(CUDA_ERROR_INVALID_VALUE, "a cluster has a dimension of 0");
        break;
      default: violate(CUDA_ERROR_INVALID_VALUE, text("unknown launch attribute %d", config.attrs[i].id));
    }
  }
}

// Each one's offset in its parameter goes in the place of a size.
void trace_tensor_maps(const Function& function, const std::vector<char>& arguments) {
  if (!settings().trace) return;
  for (const Parameter& parameter : function.info.parameters) {
    const std::string_view bytes(&arguments[parameter.offset], parameter.size);
    for (size_t at = 0; (at = bytes.find(TENSOR_MAP_MARK, at)) != bytes.npos; at++) {
      trace_call(*current, "tensor_map", function.name, at);
    }
  }
}

void grow_stack(const Function& function) {
  if (function.info.local_bytes <= current->stack_bytes) return;
  forbid_behind_gate(*current, ("growing the stack for " + function.name).c_str());
  current->stack_bytes = function.info.local_bytes;
}

void launch(CUfunction handle, const Shape& shape, CUstream stream_handle, void** pointers, void** extra) {
  const StreamRef stream = find_stream(stream_handle);
  Function& function = *functions.get(handle);
  check_shape(function, shape);
  Operation operation(Operation::KERNEL);
  operation.handle = handle;
  operation.grid = shape.grid;
  operation.block = shape.block;
  operation.arguments = read_arguments(function.info, pointers, extra);
  trace_tensor_maps(function, operation.arguments);
  load(function);
  grow_stack(function);
  pass_time_until(host_time() + settings().launch_cost);
  submit(stream, std::move(operation));
  if (driver.launch_blocking && !stream->capture) wait_for(*stream);
}

}  // namespace
}  // namespace standin

using namespace standin;

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void** pointers,
                        void** extra) {
  return call(__func__, [&] {
    launch(function, {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared}, stream, pointers, extra);
  });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction handle, int threads, size_t shared) {
  return call(__func__, [&] {
    Function& function = *functions.get(handle);
    if (threads <= 0) violate(CUDA_ERROR_INVALID_VALUE, "a block has no threads");
    load(function);
    const bool fits = threads <= max_threads(function) && shared <= size_t(function.max_dynamic_shared);
    const Shape shape{{1, 1, 1}, {unsigned(threads), 1, 1}, unsigned(shared)};
    required(blocks) = fits ? int(resident_blocks(function, shape) / SM_COUNT) : 0;
  });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* pointer, CUfunction function, void** pointers, void** extra) {
  return call(__func__, [&] {
    const CUlaunchConfig& config = required(pointer);
    Shape shape{{config.gridDimX, config.gridDimY, config.gridDimZ},
                {config.blockDimX, config.blockDimY, config.blockDimZ},
                config.sharedMemBytes};
    read_attributes(config, shape);
    launch(function, shape, config.hStream, pointers, extra);
  });
}
