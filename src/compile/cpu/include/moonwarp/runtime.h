// The CUDA runtime, for a host function on the cpu device. All work is over when its call returns,
// so streams and events order nothing.
#pragma once

// nvcc's own headers bring these, and files rely on that.
#include <limits.h>
#include <time.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>

#include "runtime_launch.h"
#include "runtime_memory.h"

// The helpers of NVIDIA's samples test for these.
#define __CUDA_RUNTIME_H__
#define __DRIVER_TYPES_H__

enum {
  cudaStreamDefault = 0, cudaStreamNonBlocking = 1, cudaEventDefault = 0, cudaEventBlockingSync = 1,
  cudaEventDisableTiming = 2, cudaSharedmemCarveoutDefault = -1, cudaSharedmemCarveoutMaxShared = 100,
  cudaSharedmemCarveoutMaxL1 = 0,
};
#define cudaStreamLegacy ((cudaStream_t)0x1)
#define cudaStreamPerThread ((cudaStream_t)0x2)

// Calls that take anything, and have nothing to do here.
#define MOONWARP_IDLE_CALL(name)           \
  template <class... Arguments>            \
  static cudaError_t name(Arguments&&...) { \
    return cudaSuccess;                    \
  }
MOONWARP_IDLE_CALL(cudaDeviceSynchronize) MOONWARP_IDLE_CALL(cudaThreadSynchronize)
MOONWARP_IDLE_CALL(cudaStreamSynchronize) MOONWARP_IDLE_CALL(cudaStreamQuery) MOONWARP_IDLE_CALL(cudaStreamWaitEvent)
MOONWARP_IDLE_CALL(cudaStreamDestroy) MOONWARP_IDLE_CALL(cudaEventSynchronize) MOONWARP_IDLE_CALL(cudaEventQuery)
MOONWARP_IDLE_CALL(cudaHostRegister) MOONWARP_IDLE_CALL(cudaHostUnregister) MOONWARP_IDLE_CALL(cudaMemAdvise)
MOONWARP_IDLE_CALL(cudaMemPrefetchAsync) MOONWARP_IDLE_CALL(cudaDeviceSetLimit) MOONWARP_IDLE_CALL(cudaSetDeviceFlags)
MOONWARP_IDLE_CALL(cudaDeviceSetCacheConfig) MOONWARP_IDLE_CALL(cudaDeviceSetSharedMemConfig)
MOONWARP_IDLE_CALL(cudaProfilerStart) MOONWARP_IDLE_CALL(cudaProfilerStop) MOONWARP_IDLE_CALL(nvtxRangePush)
MOONWARP_IDLE_CALL(nvtxRangePushA) MOONWARP_IDLE_CALL(nvtxRangePop) MOONWARP_IDLE_CALL(nvtxMarkA)
// As macros, these also take a template's name with no arguments.
#define cudaFuncSetAttribute(...) cudaDeviceSynchronize()
#define cudaFuncSetCacheConfig(...) cudaDeviceSynchronize()

static inline cudaError_t cudaPeekAtLastError() { return moonwarp::last_error; }

static inline cudaError_t cudaGetLastError() {
  const cudaError_t error = moonwarp::last_error;
  moonwarp::last_error = cudaSuccess;
  return error;
}

// The errors that the calls here can give.
#define MOONWARP_ERRORS(each)                                              \
  each(cudaSuccess, "no error") each(cudaErrorInvalidValue, "invalid argument") \
  each(cudaErrorMemoryAllocation, "out of memory") each(cudaErrorInitializationError, "initialization error") \
  each(cudaErrorInvalidConfiguration, "invalid configuration argument")    \
  each(cudaErrorInvalidPitchValue, "invalid pitch argument") each(cudaErrorInvalidDevice, "invalid device ordinal") \
  each(cudaErrorInvalidResourceHandle, "invalid resource handle")
#define MOONWARP_ERROR_NAME(code, text) error == code ? #code:
#define MOONWARP_ERROR_TEXT(code, text) error == code ? text:
static inline const char* cudaGetErrorName(cudaError_t error) { return MOONWARP_ERRORS(MOONWARP_ERROR_NAME) "cudaError"; }
static inline const char* cudaGetErrorString(cudaError_t error) {
  return MOONWARP_ERRORS(MOONWARP_ERROR_TEXT) "see cudaError in CUDA's manual";
}

namespace moonwarp {

template <class T>
static cudaError_t give(T* to, Exactly<T> value) {
  if (!to) return raise(cudaErrorInvalidValue);
  *to = value;
  return cudaSuccess;
}

}  // namespace moonwarp

static inline cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned = 0, int = 0) {
  return moonwarp::give(stream, cudaStreamPerThread);
}
#define cudaStreamCreate cudaStreamCreateWithPriority
#define cudaStreamCreateWithFlags cudaStreamCreateWithPriority

static inline cudaError_t cudaLaunchHostFunc(cudaStream_t, cudaHostFn_t function, void* data) {
  function(data);
  return cudaSuccess;
}

struct CUevent_st {
  timespec time;
};

static inline cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned = 0) {
  return moonwarp::give(event, new CUevent_st{});
}
#define cudaEventCreateWithFlags cudaEventCreate

static inline cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

static inline cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t = nullptr) {
  if (!event) return moonwarp::raise(cudaErrorInvalidResourceHandle);
  clock_gettime(CLOCK_MONOTONIC, &event->time);
  return cudaSuccess;
}

static inline cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t stop) {
  if (!start || !stop) return moonwarp::raise(cudaErrorInvalidResourceHandle);
  const timespec &from = start->time, &to = stop->time;
  return moonwarp::give(milliseconds, (to.tv_sec - from.tv_sec) * 1e3 + (to.tv_nsec - from.tv_nsec) / 1e6);
}

static inline cudaError_t cudaGetDevice(int* device) { return moonwarp::give(device, 0); }
static inline cudaError_t cudaGetDeviceCount(int* count) { return moonwarp::give(count, 1); }
static inline cudaError_t cudaSetDevice(int device) { return device ? moonwarp::raise(cudaErrorInvalidDevice) : cudaSuccess; }
static inline cudaError_t cudaRuntimeGetVersion(int* version) { return moonwarp::give(version, CUDART_VERSION); }
static inline cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

static inline cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *total = size_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  return moonwarp::give(free, size_t(sysconf(_SC_AVPHYS_PAGES)) * sysconf(_SC_PAGESIZE));
}

// The limits are the emulation's, and a core stands for a multiprocessor.
static inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  cudaDeviceProp it = {"CPU emulation"};
  size_t free;
  cudaMemGetInfo(&free, &it.totalGlobalMem);
  it.major = __CUDA_ARCH__ / 100;
  it.multiProcessorCount = int(sysconf(_SC_NPROCESSORS_ONLN));
  it.warpSize = warpSize;
  it.maxThreadsPerBlock = it.maxThreadsDim[0] = it.maxThreadsDim[1] = 1024;
  it.maxThreadsDim[2] = 64;
  it.maxGridSize[0] = INT32_MAX;
  it.maxGridSize[1] = it.maxGridSize[2] = 65535;
  it.maxThreadsPerMultiProcessor = 2048;
  it.maxBlocksPerMultiProcessor = 32;
  it.regsPerBlock = it.regsPerMultiprocessor = 65536;
  it.sharedMemPerBlock = 48 << 10;
  it.sharedMemPerBlockOptin = it.sharedMemPerMultiprocessor = 227 << 10;
  it.totalConstMem = 64 << 10;
  it.canMapHostMemory = it.unifiedAddressing = it.managedMemory = it.concurrentManagedAccess = 1;
  return device ? moonwarp::raise(cudaErrorInvalidDevice) : moonwarp::give(properties, it);
}

// What has no meaning here is 0.
#define MOONWARP_ATTRIBUTES(each)                                                                                  \
  each(MaxThreadsPerBlock, 1, maxThreadsPerBlock) each(MaxBlockDimX, 2, maxThreadsDim[0])                          \
  each(MaxBlockDimY, 3, maxThreadsDim[1]) each(MaxBlockDimZ, 4, maxThreadsDim[2])                                  \
  each(MaxGridDimX, 5, maxGridSize[0]) each(MaxGridDimY, 6, maxGridSize[1]) each(MaxGridDimZ, 7, maxGridSize[2])   \
  each(MaxSharedMemoryPerBlock, 8, sharedMemPerBlock) each(TotalConstantMemory, 9, totalConstMem)                  \
  each(WarpSize, 10, warpSize) each(MaxRegistersPerBlock, 12, regsPerBlock)                                        \
  each(MultiProcessorCount, 16, multiProcessorCount) each(L2CacheSize, 38, l2CacheSize)                            \
  each(MaxThreadsPerMultiProcessor, 39, maxThreadsPerMultiProcessor) each(ComputeCapabilityMajor, 75, major)       \
  each(ComputeCapabilityMinor, 76, minor) each(MaxSharedMemoryPerMultiprocessor, 81, sharedMemPerMultiprocessor)   \
  each(MaxRegistersPerMultiprocessor, 82, regsPerMultiprocessor) each(CooperativeLaunch, 95, cooperativeLaunch)    \
  each(MaxSharedMemoryPerBlockOptin, 97, sharedMemPerBlockOptin)                                                   \
  each(MaxBlocksPerMultiprocessor, 106, maxBlocksPerMultiProcessor) each(Integrated, 18, integrated)               \
  each(ClockRate, 13, reserved[0]) each(ComputeMode, 20, reserved[0]) each(MemoryClockRate, 36, reserved[0])       \
  each(GlobalMemoryBusWidth, 37, memoryBusWidth)
#define MOONWARP_ATTRIBUTE_NAME(name, number, member) cudaDevAttr##name = number,
#define MOONWARP_ATTRIBUTE_VALUE(name, number, member) attribute == number ? int(it.member):
enum cudaDeviceAttr { MOONWARP_ATTRIBUTES(MOONWARP_ATTRIBUTE_NAME) };

static inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  cudaDeviceProp it;
  const cudaError_t error = cudaGetDeviceProperties(&it, device);
  return error ? error : moonwarp::give(value, MOONWARP_ATTRIBUTES(MOONWARP_ATTRIBUTE_VALUE) 0);
}

template <class Kernel>
static cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel, int threads, size_t) {
  return moonwarp::give(blocks, threads > 64 ? 2048 / threads : 32);
}

template <class Kernel>
static cudaError_t cudaOccupancyMaxPotentialBlockSize(int* blocks, int* threads, Kernel, size_t = 0, int limit = 0) {
  *threads = limit > 0 && limit < 1024 ? limit : 1024;
  return cudaDeviceGetAttribute(blocks, cudaDevAttrMultiProcessorCount, 0);
}
