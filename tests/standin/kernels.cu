// Test kernels that behave alike on a GPU, on the cpu device and on the stand-in driver.

#ifdef MOONWARP_CPU
#include <assert.h>
#include <time.h>
__device__ inline unsigned long long nanoseconds() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000ull + now.tv_nsec;
}
#else
#include <cuda/std/chrono>
__device__ inline unsigned long long nanoseconds() {
  using namespace cuda::std::chrono;
  return duration_cast<cuda::std::chrono::nanoseconds>(system_clock::now().time_since_epoch()).count();
}
#endif

__device__ inline void pass_time(unsigned long long ns) {
  const unsigned long long start = nanoseconds();
  while (nanoseconds() - start < ns) {
  }
}

__global__ void spin(unsigned long long ns) { pass_time(ns); }

__global__ void add_one(float* x, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] += 1;
}

__global__ void copy(float* to, const float* from, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) to[i] = from[i];
}

__global__ void greet(int* done) {
  printf("hello\n");
  *done = 1;
}

// 0 writes 1 to *out, 1 writes to an illegal address, 2 fails an assertion and 3 hangs for 60 s.
__global__ void misbehave(int how, int* out) {
  if (how == 0) *out = 1;
  if (how == 1) *(volatile int*)(8ull * how) = 1;
  assert(how != 2);
  if (how == 3) pass_time(60000000000ull);
}
