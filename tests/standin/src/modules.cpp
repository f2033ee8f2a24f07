// Modules, their functions and globals, and lazy loading.
#include "driver.hpp"

namespace standin {
namespace {

struct Module {
  Context* context;
  std::map<std::string, CUfunction> kernels = {};
  std::map<std::string, std::pair<CUdeviceptr, u64>> globals = {};
};
Handles<CUmodule, Module> modules("module");

// CUDA 12.2 reads PTX 8.2, and 13.1 reads 9.1. But 12.6 kept 8.5, so 12.7 to 12.9 are one behind.
int newest_ptx_version() {
  const int major = settings().driver / 1000, minor = settings().driver % 1000 / 10;
  return 100 * (major - 4) + minor - (major == 12 && minor >= 6);
}

void check_target(const Image& image) {
  const int sm = current->device->sm;
  if (image.ptx_version > newest_ptx_version()) {
    refuse(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "the PTX is newer than the driver");
  }
  const bool needs_family = !image.ptx_version || image.suffix == 'f';
  if (image.sm > sm || (needs_family && image.sm / 10 != sm / 10) || (image.suffix == 'a' && image.sm != sm)) {
    refuse(image.ptx_version ? CUDA_ERROR_INVALID_PTX : CUDA_ERROR_NO_BINARY_FOR_GPU,
           text("the image is for sm_%d and the device is sm_%d", image.sm, sm));
  }
}

CUfunction add_function(const KernelInfo& info) {
  const std::string name = base_name(info.symbol);
  Function function{current, info, name, find_act(name, info), {}, (48 << 10) - int(info.static_shared)};
  const auto& durations = current->device->kernels;
  for (const std::string& key : {name, info.symbol}) {
    if (durations.count(key)) function.set_duration = durations.at(key);
  }
  function.loaded = driver.eager;
  return functions.add(std::make_shared<Function>(function));
}

CUdeviceptr add_global(const GlobalInfo& global) {
  Range range{allocate(global.size, Allocation::GLOBAL), global.size, true};
  locate(range);
  if (global.initial) std::memcpy(range.allocation->bytes(), global.initial, global.size);
  return range.address;
}

template <class Map>
const auto& find_symbol(const Map& symbols, const char* name) {
  const auto found = symbols.find(&required(name));
  if (found == symbols.end()) refuse(CUDA_ERROR_NOT_FOUND, text("the module has no %s", name));
  return found->second;
}

int attribute_of(const Function& function, CUfunction_attribute attribute) {
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return max_threads(function);
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return function.info.static_shared;
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return function.info.local_bytes;
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return function.info.registers;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return current->device->sm;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return function.max_dynamic_shared;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: return -1;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH: return function.info.cluster[0];
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT: return function.info.cluster[1];
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH: return function.info.cluster[2];
    case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED: return function.large_clusters;
    default:
      if (attribute >= CU_FUNC_ATTRIBUTE_MAX) violate(CUDA_ERROR_INVALID_VALUE, "no such attribute");
      return 0;
  }
}

Function& loaded_function(CUfunction handle) {
  Function& function = *functions.get(handle);
  load(function);
  return function;
}

}  // namespace

void load(Function& function) {
  if (function.loaded) return;
  forbid_behind_gate(*current, ("loading " + function.name).c_str());
  function.loaded = true;
  trace_call(*current, "function_load", function.name);
}

int max_threads(const Function& function) {
  const unsigned registers_per_warp = (std::max(function.info.registers, 1u) + 7) / 8 * 8 * 32;
  return std::min({1024u, function.info.launch_bound, 65536 / registers_per_warp / 4 * 4 * 32});
}

}  // namespace standin

using namespace standin;

CUresult cuModuleLoadData(CUmodule* handle, const void* bytes) {
  return call(__func__, [&] {
    forbid_behind_gate(*current, "loading a module");
    const auto image = read_image(&required(static_cast<const char*>(bytes)));
    if (!image) refuse(CUDA_ERROR_INVALID_IMAGE, "the image is neither a cubin nor PTX");
    check_target(*image);
    Module module{current};
    for (const auto& kernel : image->kernels) module.kernels[kernel.symbol] = add_function(kernel);
    for (const auto& global : image->globals) module.globals[global.symbol] = {add_global(global), global.size};
    required(handle) = modules.add(std::make_shared<Module>(module));
    trace_call(*current, "module_load");
  });
}

CUresult cuModuleUnload(CUmodule handle) {
  return call(__func__, [&] {
    const auto module = modules.get(handle);
    forbid_behind_gate(*current, "unloading a module");
    wait_for(*current);
    for (const auto& kernel : module->kernels) functions.remove(kernel.second);
    for (const auto& global : module->globals) release(global.second.first);
    modules.remove(handle);
    trace_call(*current, "module_unload");
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return call(__func__, [&] { required(function) = find_symbol(modules.get(module)->kernels, name); });
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* size, CUmodule module, const char* name) {
  return call(__func__, [&] {
    forbid_behind_gate(*current, "loading a global");
    const auto& global = find_symbol(modules.get(module)->globals, name);
    if (address) *address = global.first;
    if (size) *size = global.second;
  });
}

CUresult cuFuncLoad(CUfunction function) {
  return call(__func__, [&] { loaded_function(function); });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  return call(__func__, [&] { required(value) = attribute_of(loaded_function(function), attribute); });
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  return call(__func__, [&] {
    Function& function = loaded_function(handle);
    switch (attribute) {
      case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        if (value < 0 || value > max_shared_per_block(*current->device) - int(function.info.static_shared)) {
          refuse(CUDA_ERROR_INVALID_VALUE, text("%d bytes of dynamic shared memory do not fit the device", value));
        }
        function.max_dynamic_shared = value;
        break;
      case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED: function.large_clusters = value; break;
      case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: break;
      default: violate(CUDA_ERROR_INVALID_VALUE, "the attribute cannot be set");
    }
  });
}
