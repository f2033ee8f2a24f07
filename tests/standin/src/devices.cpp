// Start-up, devices and their primary contexts.
#include <unistd.h>

#include <sstream>

#include "driver.hpp"

namespace standin {
namespace {

// An index, whatever follows its digits, or the start of exactly one UUID.
const Device* named_device(const std::string& name) {
  char* end;
  const long index = std::strtol(name.c_str(), &end, 10);
  const Device* match = nullptr;
  for (const Device& device : settings().devices) {
    const bool by_uuid = name.rfind("GPU-", 0) == 0 && device.uuid.rfind(name, 0) == 0;
    if (!by_uuid && (end == name.c_str() || index != device.index)) continue;
    if (match) return nullptr;
    match = &device;
  }
  return match;
}

std::vector<const Device*> visible_devices() {
  std::vector<const Device*> visible;
  const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
  if (!list) {
    for (const Device& device : settings().devices) visible.push_back(&device);
    return visible;
  }
  std::istringstream names(list);
  for (std::string name; std::getline(names >> std::ws, name, ',');) {
    const Device* device = named_device(name);
    if (!device) break;
    if (std::count(visible.begin(), visible.end(), device)) throw CUDA_ERROR_INVALID_DEVICE;
    visible.push_back(device);
  }
  return visible;
}

bool variable_is(const char* name, const std::string& value) {
  const char* set = std::getenv(name);
  return set && set == value;
}

const Device& find_device(CUdevice ordinal) {
  if (size_t(ordinal) >= driver.visible.size()) refuse(CUDA_ERROR_INVALID_DEVICE, text("no device %d", ordinal));
  return *driver.visible[ordinal];
}

void copy_text(char* to, int capacity, const std::string& from) {
  if (capacity <= 0) violate(CUDA_ERROR_INVALID_VALUE, "the buffer has no room");
  std::snprintf(&required(to), capacity, "%s", from.c_str());
}

int attribute_of(const Device& device, CUdevice_attribute attribute) {
#define ATTRIBUTE(name) case CU_DEVICE_ATTRIBUTE_##name
  switch (attribute) {
    ATTRIBUTE(MAX_THREADS_PER_BLOCK): ATTRIBUTE(MAX_BLOCK_DIM_X): ATTRIBUTE(MAX_BLOCK_DIM_Y): return 1024;
    ATTRIBUTE(MAX_BLOCK_DIM_Z): return 64;
    ATTRIBUTE(MAX_GRID_DIM_X): return INT32_MAX;
    ATTRIBUTE(MAX_GRID_DIM_Y): ATTRIBUTE(MAX_GRID_DIM_Z): return 65535;
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK): return 48 << 10;
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN): return max_shared_per_block(device);
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR): return max_shared_per_block(device) + 1024;
    ATTRIBUTE(RESERVED_SHARED_MEMORY_PER_BLOCK): return 1024;
    ATTRIBUTE(TOTAL_CONSTANT_MEMORY): return 65536;
    ATTRIBUTE(MAX_REGISTERS_PER_BLOCK): ATTRIBUTE(MAX_REGISTERS_PER_MULTIPROCESSOR): return 65536;
    ATTRIBUTE(WARP_SIZE): ATTRIBUTE(MAX_BLOCKS_PER_MULTIPROCESSOR): return 32;
    ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR): return 2048;
    ATTRIBUTE(MULTIPROCESSOR_COUNT): return SM_COUNT;
    ATTRIBUTE(CLOCK_RATE): return SM_CLOCK_KHZ;
    ATTRIBUTE(MEMORY_CLOCK_RATE): return device.memory_clock_khz;
    ATTRIBUTE(GLOBAL_MEMORY_BUS_WIDTH): return device.bus_bits;
    ATTRIBUTE(INTEGRATED): return device.integrated;
    ATTRIBUTE(MPS_ENABLED):
      if (settings().driver < 12030) violate(CUDA_ERROR_INVALID_VALUE, "no such attribute before CUDA 12.3");
      return settings().mps;
    ATTRIBUTE(L2_CACHE_SIZE): return device.l2;
    ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR): return device.sm / 10;
    ATTRIBUTE(COMPUTE_CAPABILITY_MINOR): return device.sm % 10;
    ATTRIBUTE(PCI_BUS_ID): return 0x10 + device.index;
    ATTRIBUTE(ASYNC_ENGINE_COUNT): return 3;
    ATTRIBUTE(CLUSTER_LAUNCH): ATTRIBUTE(TENSOR_MAP_ACCESS_SUPPORTED): return device.sm >= 90;
    ATTRIBUTE(CAN_MAP_HOST_MEMORY): ATTRIBUTE(UNIFIED_ADDRESSING): ATTRIBUTE(CONCURRENT_KERNELS): return 1;
    ATTRIBUTE(COOPERATIVE_LAUNCH): ATTRIBUTE(ECC_ENABLED): return 1;
    default:
      if (attribute < 1 || attribute >= CU_DEVICE_ATTRIBUTE_MAX) violate(CUDA_ERROR_INVALID_VALUE, "no such attribute");
      return 0;
  }
#undef ATTRIBUTE
}

void log_busy_time(const Context& context) {
  log_line(text("BUSY pid=%d device=%d acting=%lld busy=%lld elapsed=%lld", getpid(), context.device->index,
                context.acting, context.busy, host_time()));
}

__attribute__((destructor)) void log_unreleased_contexts() {
  for (const Context* context : driver.primary) {
    if (context) log_busy_time(*context);
  }
}

}  // namespace

int max_shared_per_block(const Device& device) {
  const int kib = device.sm == 75 ? 64 : device.sm == 80 ? 163 : device.sm >= 90 && device.sm < 120 ? 227 : 99;
  return kib << 10;
}

}  // namespace standin

using namespace standin;

// For the stand-in NVML: the SM clock's share of its peak, or 0 if this process has no context there.
extern "C" double standin_clock_share(int index) {
  const std::lock_guard<std::mutex> lock(driver.mutex);
  for (const Context* context : driver.primary) {
    if (context && context->device->index == index) return clock_share(*context);
  }
  return 0;
}

CUresult cuInit(unsigned flags) {
  return call(__func__, Needs::NOTHING, [&] {
    if (flags) violate(CUDA_ERROR_INVALID_VALUE, "flags must be 0");
    if (settings().init_error) throw CUresult(settings().init_error);
    if (driver.initialised) return;
    driver.visible = visible_devices();
    if (driver.visible.empty()) throw CUDA_ERROR_NO_DEVICE;
    driver.primary.resize(driver.visible.size());
    driver.eager = variable_is("CUDA_MODULE_LOADING", "EAGER");
    driver.launch_blocking = variable_is("CUDA_LAUNCH_BLOCKING", "1");
    driver.initialised = true;
  });
}

CUresult cuDriverGetVersion(int* version) {
  return call(__func__, Needs::NOTHING, [&] { required(version) = settings().driver; });
}

CUresult cuDeviceGetCount(int* count) {
  return call(__func__, Needs::INIT, [&] { required(count) = driver.visible.size(); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return call(__func__, Needs::INIT, [&] {
    find_device(ordinal);
    required(device) = ordinal;
  });
}

CUresult cuDeviceGetName(char* name, int capacity, CUdevice device) {
  return call(__func__, Needs::INIT, [&] { copy_text(name, capacity, find_device(device).name); });
}

CUresult cuDeviceGetPCIBusId(char* id, int capacity, CUdevice device) {
  return call(__func__, Needs::INIT, [&] { copy_text(id, capacity, find_device(device).pci_id); });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return call(__func__, Needs::INIT, [&] { required(value) = attribute_of(find_device(device), attribute); });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return call(__func__, Needs::INIT, [&] { required(bytes) = find_device(device).memory; });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  return call(__func__, Needs::INIT, [&] { std::memcpy(required(uuid).bytes, &find_device(device).uuid_bytes, 16); });
}

CUresult cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
  return call(__func__, Needs::INIT,
              [&] { required(can) = &find_device(device) != &find_device(peer) && settings().peer; });
}

CUresult cuDeviceGetP2PAttribute(int* value, CUdevice_P2PAttribute attribute, CUdevice from, CUdevice to) {
  return call(__func__, Needs::INIT, [&] {
    if (&find_device(from) == &find_device(to)) violate(CUDA_ERROR_INVALID_DEVICE, "a device is not its own peer");
    switch (attribute) {
      case CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK: required(value) = 0; break;
      case CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED: required(value) = settings().nvlink; break;
      default: required(value) = settings().peer;
    }
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice ordinal) {
  return call(__func__, Needs::INIT, [&] {
    const Device& device = find_device(ordinal);
    Context*& context = driver.primary[ordinal];
    if (!context) {
      context = new Context();  // Outlives its release, so that a later use of it is caught.
      context->device = &device;
      context->null_stream = new_stream(*context);
      trace_call(*context, "context");
    }
    context->references++;
    required(handle) = reinterpret_cast<CUcontext>(context);
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice ordinal) {
  return call(__func__, Needs::INIT, [&] {
    find_device(ordinal);
    Context* context = driver.primary[ordinal];
    if (!context) violate(CUDA_ERROR_INVALID_CONTEXT, "the context is not retained");
    if (context->references == 1) wait_for(*context);
    if (--context->references) return;
    release_all(*context);
    trace_call(*context, "release");
    log_busy_time(*context);
    driver.primary[ordinal] = nullptr;
  });
}

CUresult cuCtxSetCurrent(CUcontext handle) {
  return call(__func__, Needs::INIT, [&] {
    const auto context = reinterpret_cast<Context*>(handle);
    if (context && !std::count(driver.primary.begin(), driver.primary.end(), context)) {
      violate(CUDA_ERROR_INVALID_CONTEXT, "the context is released or unknown");
    }
    current = context;
  });
}

CUresult cuCtxGetCurrent(CUcontext* handle) {
  return call(__func__, Needs::INIT, [&] { required(handle) = reinterpret_cast<CUcontext>(current); });
}

CUresult cuCtxSynchronize() {
  return call(__func__, [] {
    forbid_in_capture(*current, "a wait", true);
    wait_for(*current);
  });
}
