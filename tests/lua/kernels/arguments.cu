#include <cuda_bf16.h>
#include <cuda_fp16.h>

enum class Mode : unsigned char { Off, On = 200 };

struct Inner {
  char tag;
  double weight;
};

struct Outer {
  short count;
  const float* data;
  Inner inner;
  int triple[3];
};

__constant__ float table[4];

__global__ void every_kind(double* out, signed char tiny, unsigned long long wide, bool flag, Mode mode,
                           float single, __half half, __nv_bfloat16 brain, float4 lanes, Outer outer,
                           const float4* packed, const void* nothing) {
  const double seen[] = {double(tiny), double(wide), double(flag), double(int(mode)), single,
                         __half2float(half), __bfloat162float(brain), lanes.x + lanes.w,
                         double(outer.count), outer.data[0], outer.inner.weight, double(outer.triple[2]),
                         packed[1].y, double(nothing == nullptr), table[0] + table[2]};
  for (int i = 0; i < 15; i++) out[i] = seen[i];
}
