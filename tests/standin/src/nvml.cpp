// The stand-in libnvidia-ml. Like the real one, it ignores CUDA_VISIBLE_DEVICES.
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <dlfcn.h>
#include <malloc.h>
#include <nvml.h>
#include <unistd.h>

#include <atomic>
#include <cstring>

#include "log.hpp"
#include "settings.hpp"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

using namespace standin;

namespace {

constexpr unsigned NO_PROCESS = 1 << 30;

std::atomic<int> initialisations;

nvmlReturn_t injected(const char* function) {
  for (const InjectedFailure& failure : settings().failures) {
    const std::string& name = failure.function;
    if (name == function || name + "_v2" == function || name + "_v3" == function) return nvmlReturn_t(failure.code);
  }
  return NVML_SUCCESS;
}

template <class Body>
nvmlReturn_t call(const char* function, Body body) {
  if (initialisations == 0) {
    log_violation(function, "nvmlInit has not succeeded");
    return NVML_ERROR_UNINITIALIZED;
  }
  const nvmlReturn_t failure = injected(function);
  return failure ? failure : body();
}

template <class T, class Value>
nvmlReturn_t answer(const char* function, T* out, Value value) {
  return call(function, [&] {
    *out = T(value);
    return NVML_SUCCESS;
  });
}

nvmlReturn_t answer_text(const char* function, char* out, unsigned capacity, const std::string& value) {
  return call(function, [&] {
    if (value.size() >= capacity) return NVML_ERROR_INSUFFICIENT_SIZE;
    std::strcpy(out, value.c_str());
    return NVML_SUCCESS;
  });
}

const Device& device_of(nvmlDevice_t handle) { return *reinterpret_cast<const Device*>(handle); }
nvmlDevice_t handle_of(const Device& device) { return reinterpret_cast<nvmlDevice_t>(const_cast<Device*>(&device)); }

// Its own inverse, so it also turns NVML's index into ours.
unsigned nvml_index(unsigned index) { return settings().nvml_reversed ? settings().devices.size() - 1 - index : index; }

// The SM clock's share of its peak, or 0 if this process has no context on the device.
double own_clock_share(const Device& device) {
  void* cuda = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  const auto share = reinterpret_cast<double (*)(int)>(cuda ? dlsym(cuda, "standin_clock_share") : nullptr);
  return share ? share(device.index) : 0;
}

// Where the throttling comes and goes, so do its reasons.
u64 throttle_reasons(const Device& device) {
  const bool is_lasting = device.throttle_after == 0 && device.throttle_probes == FOR_EVER;
  return is_lasting || own_clock_share(device) < 1 ? device.throttle_reasons : 0;
}

unsigned megahertz(nvmlClockType_t type, double share) {
  return type == NVML_CLOCK_MEM ? MEMORY_CLOCK_KHZ / 1000 : SM_CLOCK_KHZ / 1000 * share + 0.5;
}

// Callers are taken to pass the start of a block from malloc.
nvmlReturn_t write_wide(const std::vector<unsigned>& pids, void* block) {
  auto* found = static_cast<nvmlProcessDetail_v1_t*>(block);
  if (malloc_usable_size(block) < pids.size() * sizeof *found) {
    log_violation("nvmlDeviceGetComputeRunningProcesses_v3", "this driver's records would overrun the array");
    return NVML_ERROR_UNKNOWN;
  }
  for (const unsigned pid : pids) *found++ = {pid, 256 << 20, ~0u, ~0u, 0};
  return NVML_SUCCESS;
}

}  // namespace

nvmlReturn_t nvmlInit_v2() {
  const nvmlReturn_t failure = settings().nvml ? injected(__func__) : NVML_ERROR_DRIVER_NOT_LOADED;
  if (!failure) initialisations++;
  return failure;
}

nvmlReturn_t nvmlInitWithFlags(unsigned) { return nvmlInit_v2(); }

nvmlReturn_t nvmlShutdown() {
  return call(__func__, [] {
    initialisations--;
    return NVML_SUCCESS;
  });
}

const char* nvmlErrorString(nvmlReturn_t) { return "an error of the stand-in NVML"; }

nvmlReturn_t nvmlSystemGetDriverVersion(char* version, unsigned capacity) {
  if (settings().wide_records) return answer_text(__func__, version, capacity, "535.54.03");
  return answer_text(__func__, version, capacity, settings().driver >= 13000 ? "580.0.0" : "550.0.0");
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int* version) { return answer(__func__, version, settings().driver); }

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) { return answer(__func__, count, settings().devices.size()); }

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* handle) {
  if (index >= settings().devices.size()) return NVML_ERROR_INVALID_ARGUMENT;
  return answer(__func__, handle, handle_of(settings().devices[nvml_index(index)]));
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* handle) {
  for (const Device& device : settings().devices) {
    if (device.uuid == uuid) return answer(__func__, handle, handle_of(device));
  }
  return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned* index) {
  return answer(__func__, index, nvml_index(device_of(device).index));
}

nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t device, unsigned* minor) {
  return answer(__func__, minor, device_of(device).index);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* uuid, unsigned capacity) {
  return answer_text(__func__, uuid, capacity, device_of(device).uuid);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* name, unsigned capacity) {
  return answer_text(__func__, name, capacity, device_of(device).name);
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t handle, nvmlClockType_t type, unsigned* clock) {
  const Device& device = device_of(handle);
  const double own = own_clock_share(device), lasting = device.throttle_probes == FOR_EVER ? device.throttle : 1;
  return answer(__func__, clock, megahertz(type, own ? own : lasting));
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t, nvmlClockType_t type, unsigned* clock) {
  return answer(__func__, clock, megahertz(type, 1));
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned* milliwatts) {
  return answer(__func__, milliwatts, 1000 * device_of(device).mean_power_watts);
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t* fields) {
  return call(__func__, [&] {
    for (nvmlFieldValue_t* field = fields; field != fields + count; field++) {
      field->nvmlReturn = field->fieldId == NVML_FI_DEV_POWER_INSTANT ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
      field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
      field->value.uiVal = 1000 * device_of(device).power_watts;
    }
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetPowerManagementLimit(nvmlDevice_t device, unsigned* milliwatts) {
  return answer(__func__, milliwatts, 1000 * device_of(device).power_limit_watts);
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned* milliwatts) {
  return answer(__func__, milliwatts, 1000 * device_of(device).power_limit_watts);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t, unsigned* celsius) {
  return answer(__func__, celsius, device_of(device).temperature);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device, unsigned long long* reasons) {
  return answer(__func__, reasons, throttle_reasons(device_of(device)));
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device, unsigned long long* reasons) {
  return answer(__func__, reasons, throttle_reasons(device_of(device)));
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t, unsigned link, nvmlEnableState_t* state) {
  if (!settings().nvlink) return NVML_ERROR_NOT_SUPPORTED;
  if (link >= NVML_NVLINK_MAX_LINKS) return NVML_ERROR_INVALID_ARGUMENT;
  return answer(__func__, state, NVML_FEATURE_ENABLED);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t handle, unsigned* count, nvmlProcessInfo_t* found) {
  return call(__func__, [&] {
    const Device& device = device_of(handle);
    std::vector<unsigned> pids(settings().wide_records, NO_PROCESS);
    if (own_clock_share(device)) pids.push_back(getpid());
    if (device.other_process) pids.push_back(device.other_process);
    const bool fits = pids.size() <= *count;
    *count = pids.size();
    if (!fits) return NVML_ERROR_INSUFFICIENT_SIZE;
    if (settings().wide_records) return write_wide(pids, found);
    for (const unsigned pid : pids) *found++ = {pid, 256 << 20, ~0u, ~0u};
    return NVML_SUCCESS;
  });
}
