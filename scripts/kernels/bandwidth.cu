// Ways to stream through memory, 16 bytes to a thread.

__device__ size_t position() { return size_t(blockIdx.x) * blockDim.x + threadIdx.x; }

__device__ float4 scaled_sum(float4 a, float scale, float4 b) {
  return make_float4(a.x + scale * b.x, a.y + scale * b.y, a.z + scale * b.z, a.w + scale * b.w);
}

// Counts the negative elements. There are few, so it writes next to nothing.
__global__ void read_only(size_t quads, float* negatives, const float4* __restrict__ a) {
  const size_t i = position();
  if (i >= quads) return;
  const float4 v = a[i];
  const int count = (v.x < 0) + (v.y < 0) + (v.z < 0) + (v.w < 0);
  if (count > 0) atomicAdd(negatives, float(count));
}

__global__ void write_only(size_t quads, float4* __restrict__ out, float value) {
  const size_t i = position();
  if (i < quads) out[i] = make_float4(value, value, value, value);
}

__global__ void copy(size_t quads, float4* __restrict__ out, const float4* __restrict__ a) {
  const size_t i = position();
  if (i < quads) out[i] = a[i];
}

__global__ void triad(size_t quads, float4* __restrict__ out, const float4* __restrict__ a, float scale,
                      const float4* __restrict__ b) {
  const size_t i = position();
  if (i < quads) out[i] = scaled_sum(a[i], scale, b[i]);
}
