// The softmax of each row of a bf16 matrix, worked out in float.
#include <cuda_bf16.h>

// The largest value so far, and the sum of exp(value - largest).
struct Running {
  float largest, sum;
};

__device__ Running merge(Running a, Running b) {
  const float largest = fmaxf(a.largest, b.largest);
  return {largest, a.sum * __expf(a.largest - largest) + b.sum * __expf(b.largest - largest)};
}

__device__ Running across_warp(Running mine) {
  for (int step = 16; step > 0; step /= 2) {
    mine = merge(mine, {__shfl_xor_sync(~0u, mine.largest, step), __shfl_xor_sync(~0u, mine.sum, step)});
  }
  return mine;
}

// A block of whole warps to a row, which it reads twice.
__global__ void softmax(__nv_bfloat16* __restrict__ out, const __nv_bfloat16* __restrict__ in, int columns) {
  __shared__ Running of_warp[32];
  const Running nothing = {-3e38f, 0};
  in += size_t(blockIdx.x) * columns;
  out += size_t(blockIdx.x) * columns;

  Running row = nothing;
  for (int i = threadIdx.x; i < columns; i += blockDim.x) row = merge(row, {__bfloat162float(in[i]), 1});
  row = across_warp(row);
  const unsigned lane = threadIdx.x % 32;
  if (lane == 0) of_warp[threadIdx.x / 32] = row;
  __syncthreads();
  row = across_warp(lane < blockDim.x / 32 ? of_warp[lane] : nothing);

  const float scale = 1 / row.sum;
  for (int i = threadIdx.x; i < columns; i += blockDim.x) {
    out[i] = __float2bfloat16(__expf(__bfloat162float(in[i]) - row.largest) * scale);
  }
}

// A thread to a row, by the definition.
__global__ void softmax_reference(float* out, const __nv_bfloat16* in, int columns) {
  const size_t start = size_t(blockIdx.x) * columns, end = start + columns;
  double sum = 0;
  for (size_t i = start; i < end; i++) sum += expf(__bfloat162float(in[i]));
  for (size_t i = start; i < end; i++) out[i] = float(expf(__bfloat162float(in[i])) / sum);
}
