// A CUDA runtime over the stand-in driver, which the real one does not start on. It has what nvcc's
// code needs and the calls that the tests' launchers make. Any other call fails the library's load.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstdint>
#include <cstring>
#include <map>
#include <string>
#include <utility>

extern "C" void standin_set_in_runtime(bool);

namespace {

// The layouts of fatbinary_section.h and of a fat binary.
struct Wrapper {
  int magic, version;
  const char* data;
};
struct FatHeader {
  uint32_t magic;
  uint16_t version, header_bytes;
  uint64_t bytes;
};
struct EntryHeader {
  uint16_t kind, version;
  uint32_t header_bytes;
  uint64_t bytes;
};
constexpr uint16_t ELF_ENTRY = 2;

struct Binary {
  const Wrapper* wrapper;
  CUmodule module = nullptr;
};
struct Kernel {
  Binary* binary;
  std::string symbol;
  CUfunction function = nullptr;
};
struct Configuration {
  dim3 grid, block;
  size_t shared;
  cudaStream_t stream;
};

auto& kernels = *new std::map<const void*, Kernel>;
thread_local Configuration pushed;
thread_local cudaError_t last_error = cudaSuccess;

// The runtime's codes are the driver's, for all that the stand-in returns.
template <class Body>
cudaError_t through_driver(Body body) {
  standin_set_in_runtime(true);
  const auto error = cudaError_t(body());
  standin_set_in_runtime(false);
  return error ? last_error = error : error;
}

const char* cubin_of(const Wrapper& wrapper) {
  const auto& header = *reinterpret_cast<const FatHeader*>(wrapper.data);
  const char* at = wrapper.data + header.header_bytes;
  for (const char* end = at + header.bytes; at < end;) {
    const auto& entry = *reinterpret_cast<const EntryHeader*>(at);
    if (entry.kind == ELF_ENTRY) return at + entry.header_bytes;
    at += entry.header_bytes + entry.bytes;
  }
  return nullptr;
}

// As the real runtime does, it loads a module at the first launch from it.
CUresult load(Kernel& kernel) {
  if (kernel.function) return CUDA_SUCCESS;
  CUmodule& module = kernel.binary->module;
  const char* cubin = cubin_of(*kernel.binary->wrapper);
  if (!cubin) return CUDA_ERROR_NO_BINARY_FOR_GPU;
  const CUresult error = module ? CUDA_SUCCESS : cuModuleLoadData(&module, cubin);
  return error ? error : cuModuleGetFunction(&kernel.function, module, kernel.symbol.c_str());
}

}  // namespace

extern "C" {

void** __cudaRegisterFatBinary(void* wrapper) {
  return reinterpret_cast<void**>(new Binary{static_cast<const Wrapper*>(wrapper)});
}
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
char __cudaInitModule(void**) { return 0; }

void __cudaRegisterFunction(void** binary, const char* stub, char*, const char* symbol, int, void*, void*, void*, void*,
                            int*) {
  kernels[stub] = {reinterpret_cast<Binary*>(binary), symbol};
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
  pushed = {grid, block, shared, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, void* stream) {
  *grid = pushed.grid;
  *block = pushed.block;
  *shared = pushed.shared;
  std::memcpy(stream, &pushed.stream, sizeof pushed.stream);
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* stub) {
  *kernel = reinterpret_cast<cudaKernel_t>(&kernels.at(stub));
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t handle, dim3 grid, dim3 block, void** arguments, size_t shared,
                               cudaStream_t stream) {
  return through_driver([&] {
    Kernel& kernel = *reinterpret_cast<Kernel*>(handle);
    const CUresult error = load(kernel);
    return error ? error
                 : cuLaunchKernel(kernel.function, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared, stream,
                                  arguments, nullptr);
  });
}

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

const char* cudaGetErrorString(cudaError_t error) {
  const char* text;
  return cuGetErrorString(CUresult(error), &text) ? "unrecognized error code" : text;
}

cudaError_t cudaSetDevice(int device) {
  return through_driver([&] {
    CUcontext context;
    const CUresult error = cuDevicePrimaryCtxRetain(&context, device);
    return error ? error : cuCtxSetCurrent(context);
  });
}

cudaError_t cudaDeviceSynchronize() { return through_driver(cuCtxSynchronize); }

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return through_driver([&] { return cuMemAlloc(reinterpret_cast<CUdeviceptr*>(pointer), bytes); });
}

cudaError_t cudaFree(void* pointer) {
  return through_driver([&] { return cuMemFree(CUdeviceptr(pointer)); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return through_driver([&] { return cuStreamCreate(stream, flags); });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return through_driver([&] { return cuStreamSynchronize(stream); });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return through_driver([&] { return cuStreamIsCapturing(stream, reinterpret_cast<CUstreamCaptureStatus*>(status)); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return through_driver([&] { return cuEventCreate(event, flags); });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return through_driver([&] { return cuEventRecord(event, stream); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return through_driver([&] { return cuStreamWaitEvent(stream, event, flags); });
}

}  // extern "C"
