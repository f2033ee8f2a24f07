// Each kernel has one mistake. Its comment is a pattern for the message, in which `@` stands for
// the file's name and the line of that comment, and `@+2` for two lines further on.
// All run in 40 blocks of 64 threads, with 256 bytes of dynamic shared memory.
#include <cooperative_groups.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>

#define t threadIdx.x
#define i (blockIdx.x * blockDim.x + t)

// \(read after write\): in block \(0, 0, 0\), thread \(0, 0, 0\) writes byte 0 of 's' at @+3, and thread \(1, 0, 0\) reads it at @+4
__global__ void left_neighbour(const float* x, float* y) {
  __shared__ float s[64];
  s[t] = x[i];
  y[i] = t ? s[t - 1] : 0;
}

// \(write after read\).* thread \(0, 0, 0\) reads byte 4 of 's' at @+5, and thread \(1, 0, 0\) writes it at @+6
__global__ void overwrites_too_soon(const float* x, float* y) {
  __shared__ float s[64];
  s[t] = x[i];
  __syncthreads();
  y[i] = s[(t + 1) % 64];
  s[t] = 0;
}

// \(write after write\).* 'winner' at @+3, and thread \(1, 0, 0\) writes it at @+3
__global__ void all_store(const float* x, float* y) {
  __shared__ float winner;
  winner = x[i];
  __syncthreads();
  y[i] = winner;
}

// thread \(0, 0, 0\) reads byte 128 of 's' at @+5, and thread \(32, 0, 0\) writes it at @+3; put __syncthreads\(\) between
__global__ void syncwarp_across_warps(const float* x, float* y) {
  __shared__ float s[64];
  s[t] = x[i];
  __syncwarp();
  y[i] = s[t ^ 32];
}

// a race in shared memory .* at @+5
__global__ void tile_too_small(const float* x, float* y) {
  __shared__ float s[64];
  s[t] = x[i];
  cooperative_groups::tiled_partition<8>(cooperative_groups::this_thread_block()).sync();
  y[i] = s[t ^ 8];
}

// a race in shared memory .* at @+5
__global__ void activemask_is_no_barrier(const float* x, float* y) {
  __shared__ float s[64];
  s[t] = x[i];
  const unsigned lanes = __activemask();
  y[i] = s[t ^ 1] + lanes;
}

// reads byte 0 of 'sum' at @+6, and thread \(1, 0, 0\) atomically updates it at @+5
__global__ void reads_unfinished_sum(const float* x, float* y) {
  __shared__ float sum;
  if (t == 0) sum = 0;
  __syncthreads();
  atomicAdd(&sum, x[i]);
  y[i] = sum;
}

// a race in shared memory .* of the dynamic shared memory at @+3
__global__ void dynamic_race(const float* x, float* y) {
  extern __shared__ float4 quads[];
  if (t < 16) quads[t] = make_float4(x[i], 1, 2, 3);
  y[i] = reinterpret_cast<float*>(quads)[t];
}

// a race in shared memory .* of 's' at @+3, .* at @+4
__global__ void half_race(const float* x, float* y) {
  __shared__ __half s[64];
  s[t] = __float2half(x[i]);
  y[i] = __half2float(s[t ^ 1]);
}

// a race in shared memory .* of 's' at @+3, .* at @+6
__global__ void copy_race(const float* x, float* y) {
  __shared__ float s[64];
  __pipeline_memcpy_async(&s[t], &x[i], 4);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  y[i] = s[t / 2];
}

// a race in shared memory .* in block \(39, 0, 0\)
__global__ void race_in_last_block(const float* x, float* y) {
  __shared__ float s[64];
  s[t] = x[i];
  if (blockIdx.x + 1 < gridDim.x) __syncthreads();
  y[i] = s[t / 2];
}

// uninitialised shared memory: byte 0 of 's', in block \(0, 0, 0\), thread \(0, 0, 0\), at @+3
__global__ void never_cleared(const float* x, float* y) {
  __shared__ float s[64];
  s[t] += x[i];
  y[i] = s[t];
}

// uninitialised shared memory: byte 0 of 's', .* at @+3
__global__ void never_written(const float* x, float* y) {
  __shared__ float s[64];
  y[i] = x[i] + s[t];
}

// uninitialised shared memory: byte 0 of 'count', .* at @+3
__global__ void counter_never_cleared(const float* x, float* y) {
  __shared__ int count;
  atomicAdd(&count, 1);
  __syncthreads();
  y[i] = count;
}

// uninitialised shared memory: byte 128 of the dynamic shared memory, .* at @+5
__global__ void minimum_of_half_written(const float* x, float* y) {
  extern __shared__ float d[];
  if (t < 32) d[t] = x[i];
  __syncthreads();
  y[i] = fminf(-5, d[t]);
}

// just past the end of the __shared__ variable '(a|b)' of 252 bytes, in block \(0, 0, 0\), thread \(63, 0, 0\), at @+3
__global__ void into_the_next_array(const float* x, float* y) {
  __shared__ float a[63], b[63];
  a[t] = b[t] = x[i];
  __syncthreads();
  y[i] = a[t / 2] + b[t / 2];
}

// 4 bytes before the start of the __shared__ variable 's' of 256 bytes, .* at @+6
__global__ void before_an_array(const float* x, float* y) {
  __shared__ float s[64];
  s[t] = x[i];
  __syncthreads();
  const float* row = s + t;
  y[i] = row[-1];
}

// outside the launch's 256 bytes of dynamic shared memory, .* at @+4
extern __shared__ float at_file_scope[];
__global__ void past_dynamic(const float* x, float* y) {
  __syncthreads();
  at_file_scope[t + 1] = x[i];
}

// 4 bytes before the start of a buffer of 10244 bytes, in block \(0, 0, 0\), thread \(0, 0, 0\), at @+1
__global__ void reads_before(const float* x, float* y) { y[i] = x[int(i) - 1]; }

// 8 bytes before the start of a buffer of 10244 bytes, .* at @+1
__global__ void adds_before(const float* x, float* y) { atomicAdd(y - 2, x[i]); }

// needs a multiple of 16 bytes is at byte 4 of a buffer, .* at @+2
__global__ void misaligned_load(const float* x, float* y) {
  const float4 quad = reinterpret_cast<const float4*>(x + 1)[t];
  y[i] = quad.x + quad.y + quad.z + quad.w;
}

// needs a multiple of 8 bytes is at byte 4 of a buffer, .* at @+2
__global__ void misaligned_store(const float* x, float* y) {
  reinterpret_cast<float2*>(y + 1)[t] = make_float2(x[i], 0);
}

// needs a multiple of 16 bytes is at byte 20 of 's' in shared memory, .* at @+3
__global__ void misaligned_row(const float* x, float* y) {
  __shared__ __align__(16) float s[64][5];
  *reinterpret_cast<float4*>(s[t]) = __ldg(reinterpret_cast<const float4*>(x) + t);
  y[i] = s[t][0];
}
