#include <cuda_fp8.h>

struct Tile {
  __nv_fp8_e4m3 one;
  __nv_fp8x2_e5m2 two;
  const __nv_fp8_e4m3* more;
};

__constant__ __nv_fp8_e4m3 table[2];

__global__ void gather(float* out, __nv_fp8_e5m2 one, __nv_fp8x4_e4m3 four, const __nv_fp8x2_e4m3* pairs, Tile tile) {
  out[0] = float(one), out[1] = float4(four).w, out[2] = float2(*pairs).y;
  out[3] = float(tile.one), out[4] = float2(tile.two).y, out[5] = float(*tile.more), out[6] = float(table[1]);
}

template <class T>
__global__ void scale(T* out, const float* in, float by, int n) {
  if (threadIdx.x < n) out[threadIdx.x] = T(in[threadIdx.x] * by);
}
