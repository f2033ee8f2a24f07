// Kernels whose duration or answer is known, for `moonwarp selftest`.

typedef unsigned long long u64;

#ifdef MOONWARP_CPU
#include <time.h>
__device__ inline u64 nanoseconds() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return u64(now.tv_sec) * 1000000000 + u64(now.tv_nsec);
}
#else
__device__ inline u64 nanoseconds() {
  u64 now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}
#endif

extern "C" __global__ void selftest_spin(u64 duration_ns) {
  const u64 start = nanoseconds();
  while (nanoseconds() - start < duration_ns) {
  }
}

extern "C" __global__ void selftest_copy(float4* to, const float4* from, u64 count) {
  const u64 i = u64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < count) to[i] = from[i];
}

// The inputs are never negative, so nothing is written; the compiler cannot know that.
extern "C" __global__ void selftest_read(const float4* from, u64 count, float* sink) {
  const u64 i = u64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const float4 value = from[i];
  if (value.x + value.y + value.z + value.w < 0) *sink = value.x;
}

extern "C" __global__ void selftest_store(int* to, u64 index, int value) { to[index] = value; }
