// Right kernels that look like wrong ones. They are launched as those of wrong.cu are.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cuda_fp16.h>

namespace cg = cooperative_groups;
#define t threadIdx.x
#define i (blockIdx.x * blockDim.x + t)

__global__ void histogram(const float* x, float* y) {
  __shared__ int bins[4];
  if (t < 4) bins[t] = 0;
  __syncthreads();
  atomicAdd(&bins[t % 4], 1);
  __syncthreads();
  y[i] = bins[t % 4];
}

__global__ void maximum_by_cas(const float* x, float* y) {
  __shared__ int largest;
  if (t == 0) largest = __float_as_int(-9.f);
  __syncthreads();
  for (int old = largest, seen; __int_as_float(old) < x[i]; old = seen) {
    seen = atomicCAS(&largest, old, __float_as_int(x[i]));
    if (seen == old) break;
  }
  __syncthreads();
  y[i] = __int_as_float(largest);
}

__global__ void last_warp_sums(const float* x, float* y) {
  __shared__ float parts[2];
  __shared__ int done;
  if (t == 0) done = 0;
  __syncthreads();
  if (t % 32) return;
  parts[t / 32] = x[i];
  __threadfence_block();
  if (atomicAdd(&done, 1) == 1) y[blockIdx.x] = parts[0] + parts[1];
}

__global__ void same_value(const float* x, float* y) {
  __shared__ float first, of_warps;
  first = x[0];
  if (t % 32 == 0) of_warps = x[1];
  __syncwarp();
  y[i] = first + of_warps;
}

__global__ void warp_reduction(const float* x, float* y) {
  __shared__ float s[64];
  s[t] = x[i];
  for (unsigned step = 16; step > 0; step /= 2) {
    __syncwarp();
    if (t % 32 < step) s[t] += s[t + step];
  }
  y[i] = s[t];
}

// Lane 0 and lane 2 never meet, but lane 1 meets each in turn.
__global__ void relay(const float* x, float* y) {
  __shared__ float s;
  if (t == 0) s = x[i];
  if (t < 2) __syncwarp(3);
  if (t == 1 || t == 2) __syncwarp(6);
  if (t == 2) y[i] = s;
}

__global__ void groups(const float* x, float* y) {
  __shared__ float s[64];
  const auto block = cg::this_thread_block();
  const auto tile = cg::tiled_partition<8>(block);
  cg::memcpy_async(block, s, x, sizeof s);
  cg::wait(block);
  const float other = s[t ^ 7];
  tile.sync();
  s[t] = other;
  y[i] = tile.shfl(other, 0);
  y[i] += s[t ^ 1];
}

__global__ void neighbouring_bytes(const float* x, float* y) {
  __shared__ char bytes[64];
  __shared__ __half halves[64];
  bytes[t] = char(t);
  halves[t] = x[i];
  y[i] = bytes[t] + float(halves[t]);
}

__global__ void discards_padding(const float* x, float* y) {
  __shared__ volatile float s[64];
  if (t < 50) s[t] = x[i];
  __syncthreads();
  const float twice = 2 * s[t];
  if (t < 50) y[i] = twice;
}

__global__ void written_by_the_c_library(const float* x, float* y) {
  __shared__ float sines[64], cosines[64];
  sincosf(x[i], &sines[t], &cosines[t]);
  __syncthreads();
  y[i] = sines[63 - t] + cosines[63 - t];
}

extern __shared__ float at_file_scope[];
struct Pair {
  // cppcheck-suppress uninitMemberVar ; CUDA allows only an empty constructor in shared memory.
  __device__ Pair() {}
  float a, b;
};
__global__ void constructed_and_dynamic(const float* x, float* y) {
  __shared__ Pair pairs[64];
  pairs[t].a = at_file_scope[t] = x[i];
  __syncthreads();
  y[i] = pairs[63 - t].a + at_file_scope[63 - t];
}

__global__ void rows_as_one_array(const float* x, float* y) {
  __shared__ float s[8][8];
  (&s[0][0])[t] = x[i];
  __syncthreads();
  y[i] = s[t % 8][t / 8];
}

// The buffers' size is no multiple of 16, so on the cpu device their starts are not either.
__global__ void vectors(const float* x, float* y) {
  if (i < 640) reinterpret_cast<float4*>(y)[i] = reinterpret_cast<const float4*>(x)[i];
}

__device__ float doubled(float value) { return 2 * value; }
__device__ float (*const operations[])(float) = {doubled, doubled};
__global__ void function_table(const float* x, float* y) { y[i] = operations[t % 2](x[i]); }

union Pack {
  float4 quad;
  float each[4];
};
__global__ void copies_a_union(const float* x, float* y) {
  const Pack pack = reinterpret_cast<const Pack*>(x)[t];
  y[i] = pack.each[t % 4];
}
