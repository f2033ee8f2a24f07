// A program as people write them, with launchers, a main and a use of cuBLAS.
#include <assert.h>
#include <cublas_v2.h>

#include <chrono>
#include <cstdio>
#include <stdexcept>
#include <thread>
#include <vector>

#define CHECK(call)                                    \
  if (const cudaError_t error = (call)) {              \
    fprintf(stderr, "%s\n", cudaGetErrorString(error)); \
    exit(1);                                           \
  }
#define OVER(kernel, n, ...) kernel<<<((n) + 63) / 64, 64>>>(__VA_ARGS__)

__constant__ float offset;

template <class T>
__global__ void scale(T* out, const T* in, T factor, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  in += i;  // Each thread has its own copy of a parameter.
  out[i] = *in * factor + offset;
}

__global__ void total(float* out, const float* in, int n) {
  extern __shared__ float partial[];
  partial[threadIdx.x] = 0;
  for (int i = threadIdx.x; i < n; i += blockDim.x) partial[threadIdx.x] += in[i];
  __syncthreads();
  if (threadIdx.x > 0) return;
  *out = 0;
  for (unsigned i = 0; i < blockDim.x; i++) *out += partial[i];
}

__global__ void with_ptx(float* out) { asm volatile("mov.f32 %0, 0f3F800000;" : "=f"(*out)); }

void twice(float* out, const float* in, int n, cudaStream_t stream = nullptr) {
  scale<float><<<dim3((n + 63) / 64), dim3(64), 0, stream>>>(out, in, 2.0f, n);
}

// It has its kernel's name.
void total(float* out, const float* in, int n, int threads) {
  total<<<1, threads, threads * sizeof(float)>>>(out, in, n);
}

namespace ns {

struct Job {
  const float* in;
  double factor;
  int n;
};

template <int Added>
cudaError_t staged(cudaStream_t stream, float* out, const Job& job) {
  float *scratch, added = Added, zero = 0;
  cudaEvent_t start, stop;
  cudaDeviceProp properties;
  CHECK(cudaGetDeviceProperties(&properties, 0));
  assert(properties.warpSize == 32);
  CHECK(cudaEventCreate(&start));
  CHECK(cudaEventCreate(&stop));
  CHECK(cudaMalloc(&scratch, job.n * sizeof(float)));
  CHECK(cudaMemcpyToSymbol(offset, &added, sizeof added));
  CHECK(cudaEventRecord(start));
  OVER(scale, job.n, scratch, job.in, float(job.factor), job.n);
  CHECK(cudaEventRecord(stop));
  CHECK(cudaMemcpyAsync(out, scratch, job.n * sizeof(float), cudaMemcpyDeviceToDevice, stream));
  CHECK(cudaMemcpyToSymbol(offset, &zero, sizeof zero));
  CHECK(cudaEventElapsedTime(&added, start, stop));
  assert(added > 0);
  return cudaFree(scratch);
}

}  // namespace ns

void choose(int which, float* out, const float* in, int n) {
  cublasHandle_t handle;
  if (which == 0) twice(out, in, n);
  if (which == 1) cublasCreate(&handle);
  if (which == 2) with_ptx<<<1, 1>>>(out);
  if (which == 3) throw std::runtime_error("no such kernel");
  if (which == 4) scale<<<1, 2048>>>(out, in, 1.0f, n);
  assert(which != 5);
  if (which == 6) twice(out, in, n + 1);
  if (which == 7) exit(3);
  if (which == 8) std::this_thread::sleep_for(std::chrono::seconds(60));
}

void textured() {
  cudaTextureObject_t texture = 0;
  cudaDestroyTextureObject(texture);
}

cudaError_t refuse() { return cudaErrorInvalidValue; }
void overloaded(int) {}
void overloaded(float*) {}
void takes_a_vector(const std::vector<float>&) {}
void elsewhere();
void incomplete() { elsewhere(); }

int main() {
  elsewhere();
  textured();
}
