#include "check.cuh"

__device__ unsigned rank_in(uint3 index, dim3 size) { return (index.z * size.y + index.y) * size.x + index.x; }

__global__ void geometry(Report* report, unsigned* visits) {
  const unsigned threads = blockDim.x * blockDim.y * blockDim.z;
  const uint3 before = threadIdx;
  __syncthreads();
  CHECK(before.x == threadIdx.x && before.y == threadIdx.y && before.z == threadIdx.z);
  CHECK(threadIdx.x < blockDim.x && threadIdx.y < blockDim.y && blockIdx.x < gridDim.x && blockIdx.y < gridDim.y);
  atomicAdd(&visits[rank_in(blockIdx, gridDim) * threads + rank_in(threadIdx, blockDim)], 1);
}

// Only the first `stay` threads reach the barriers.
__global__ void barriers(Report* report, unsigned stay) {
  static __shared__ unsigned ring[1024];
  const unsigned me = threadIdx.x;
  if (me >= stay) return;
  unsigned kept[40];
  for (int i = 0; i < 40; i++) kept[live(i)] = me * i;
  unsigned value = me + blockIdx.x;
  for (int turn = 0; turn < 5; turn++) {
    ring[me] = value;
    __syncthreads();
    value = ring[(me + 1) % stay];
    __syncthreads();
  }
  CHECK(value == (me + 5) % stay + blockIdx.x);
  CHECK(kept[live(39)] == me * 39);
  if (stay < blockDim.x) return;
  CHECK(__syncthreads_count(me % 3 == 0) == int(stay + 2) / 3);
  CHECK(__syncthreads_or(me == stay - 1) && !__syncthreads_or(0));
  CHECK(__syncthreads_and(7) && !__syncthreads_and(me != 0));
}

#define SHARED_BYTES(name) \
  extern __shared__        \
      unsigned char name[]

template <class T>
__device__ T* shared_as() {
  SHARED_BYTES(raw);
  return reinterpret_cast<T*>(raw);
}

__global__ void dynamic_shared(Report* report, int count) {
  extern __shared__ __align__(16) float words[];
  extern volatile __shared__ float rows[][4];
  __shared__ alignas(16) float fixed[64];
  fixed[threadIdx.x] = -1;
  for (int i = threadIdx.x; i < count; i += blockDim.x) words[i] = float(i + blockIdx.x);
  __syncthreads();
  CHECK(rows[count / 4 - 1][3] == float(count - 1 + blockIdx.x));
  CHECK(shared_as<float4>()[1].y == float(5 + blockIdx.x));
  CHECK(reinterpret_cast<size_t>(words) % 16 == 0);
  CHECK(fixed[63 - threadIdx.x] == -1);
}

namespace outside {
extern __shared__ int pool[];
}

__global__ void file_scope_shared(Report* report, int count) {
  if (threadIdx.x == 0) outside::pool[count - 1] = count + blockIdx.x;
  __syncthreads();
  CHECK(shared_as<int>()[count - 1] == int(count + blockIdx.x));
}

__constant__ float weights[3];
__device__ int launches;

struct Affine {
  char tag;
  double scale;
  float* data;
};

__global__ void __launch_bounds__(32) parameters(Report* report, Affine affine, short offset, int launch) {
  offset += threadIdx.x;  // Each thread has its own copy.
  __syncthreads();
  CHECK(offset == int(threadIdx.x) - 3);
  CHECK(affine.tag == 7 && affine.scale == 0.5 && affine.data[1] == 2);
  CHECK(weights[2] == 30 * launch);
  if (threadIdx.x == 0) CHECK(++launches == launch);
}

struct alignas(16) Pack {
  float values[4];
};

// Four at a time, then the tail, on buffers whose size is no multiple of 16.
__global__ void doubled(const float* in, float* out, int n) {
  const int i = threadIdx.x;
  if (i < n / 4 && i % 2) {
    const float4 v = __ldg(reinterpret_cast<const float4*>(in) + i);
    __stcs(reinterpret_cast<float4*>(out) + i, make_float4(2 * v.x, 2 * v.y, 2 * v.z, 2 * v.w));
  } else if (i < n / 4) {
    Pack pack = reinterpret_cast<const Pack*>(in)[i];
    for (float& value : pack.values) value *= 2;
    reinterpret_cast<Pack*>(out)[i] = pack;
  }
  if (i < n % 4) out[n - 1 - i] = 2 * __ldcs(in + n - 1 - i);
}
