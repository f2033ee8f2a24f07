// The runtime's calls for memory. What they allocate ends at a guard page, as a buffer does.
#pragma once

#include "runtime_launch.h"

enum {
  cudaHostAllocDefault = 0, cudaHostAllocPortable = 1, cudaHostAllocMapped = 2, cudaHostAllocWriteCombined = 4,
  cudaHostRegisterDefault = 0, cudaHostRegisterPortable = 1, cudaHostRegisterMapped = 2,
  cudaMemAttachGlobal = 1, cudaMemAttachHost = 2, cudaCpuDeviceId = -1,
};

template <class T>
static cudaError_t cudaMalloc(T** pointer, size_t bytes) {
  if (!moonwarp::worker) return moonwarp::raise(cudaErrorInitializationError);
  *pointer = static_cast<T*>(moonwarp::worker->allocate(bytes));
  return *pointer ? cudaSuccess : moonwarp::raise(cudaErrorMemoryAllocation);
}

static inline cudaError_t cudaFree(const void* pointer) {
  const bool is_freed = !pointer || (moonwarp::worker && moonwarp::worker->release(const_cast<void*>(pointer)));
  return is_freed ? cudaSuccess : moonwarp::raise(cudaErrorInvalidValue);
}

template <class T>
static cudaError_t cudaMallocAsync(T** pointer, size_t bytes, cudaStream_t) { return cudaMalloc(pointer, bytes); }
template <class T>
static cudaError_t cudaMallocManaged(T** pointer, size_t bytes, unsigned = 0) { return cudaMalloc(pointer, bytes); }
template <class T>
static cudaError_t cudaMallocHost(T** pointer, size_t bytes, unsigned = 0) { return cudaMalloc(pointer, bytes); }
template <class T>
static cudaError_t cudaHostAlloc(T** pointer, size_t bytes, unsigned) { return cudaMalloc(pointer, bytes); }
static inline cudaError_t cudaFreeAsync(const void* pointer, cudaStream_t) { return cudaFree(pointer); }
static inline cudaError_t cudaFreeHost(const void* pointer) { return cudaFree(pointer); }

template <class T>
static cudaError_t cudaMallocPitch(T** pointer, size_t* pitch, size_t width, size_t height) {
  *pitch = (width + 511) / 512 * 512;
  return cudaMalloc(pointer, *pitch * height);
}

template <class T>
static cudaError_t cudaHostGetDevicePointer(T** device, void* host, unsigned) {
  *device = static_cast<T*>(host);
  return cudaSuccess;
}

static inline cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind) {
  memmove(to, from, bytes);
  return cudaSuccess;
}

static inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                                          cudaStream_t = nullptr) {
  return cudaMemcpy(to, from, bytes, kind);
}

static inline cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                                            size_t width, size_t height, cudaMemcpyKind, cudaStream_t = nullptr) {
  if (width > to_pitch || width > from_pitch) return moonwarp::raise(cudaErrorInvalidPitchValue);
  for (size_t row = 0; row < height; row++) {
    memmove(static_cast<char*>(to) + row * to_pitch, static_cast<const char*>(from) + row * from_pitch, width);
  }
  return cudaSuccess;
}

static inline cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                                       size_t height, cudaMemcpyKind kind) {
  return cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind);
}

static inline cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t = nullptr) {
  memset(to, byte, bytes);
  return cudaSuccess;
}

static inline cudaError_t cudaMemset(void* to, int byte, size_t bytes) { return cudaMemsetAsync(to, byte, bytes); }

namespace moonwarp {

// Null if the range is not inside the variable.
template <class T>
static char* within(const T& symbol, size_t offset, size_t bytes) {
  return offset <= sizeof symbol && bytes <= sizeof symbol - offset ? (char*)&symbol + offset : nullptr;
}

}  // namespace moonwarp

template <class T>
static cudaError_t cudaMemcpyToSymbol(const T& symbol, const void* from, size_t bytes, size_t offset = 0,
                                      cudaMemcpyKind kind = cudaMemcpyHostToDevice, cudaStream_t = nullptr) {
  char* to = moonwarp::within(symbol, offset, bytes);
  return to ? cudaMemcpy(to, from, bytes, kind) : moonwarp::raise(cudaErrorInvalidValue);
}

template <class T>
static cudaError_t cudaMemcpyFromSymbol(void* to, const T& symbol, size_t bytes, size_t offset = 0,
                                        cudaMemcpyKind kind = cudaMemcpyDeviceToHost, cudaStream_t = nullptr) {
  const char* from = moonwarp::within(symbol, offset, bytes);
  return from ? cudaMemcpy(to, from, bytes, kind) : moonwarp::raise(cudaErrorInvalidValue);
}

#define cudaMemcpyToSymbolAsync cudaMemcpyToSymbol
#define cudaMemcpyFromSymbolAsync cudaMemcpyFromSymbol

template <class T>
static cudaError_t cudaGetSymbolAddress(void** address, const T& symbol) {
  *address = moonwarp::within(symbol, 0, 0);
  return cudaSuccess;
}
