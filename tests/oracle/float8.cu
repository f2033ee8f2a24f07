// Tabulates the conversions of the 8-bit floats. As a kernel it runs on the cpu
// device's headers, and with ORACLE defined it is a program that prints NVIDIA's own answers.
#include <cuda_runtime.h>
#include <cuda_fp8.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

struct Table {
  unsigned* next;

  __device__ void add(unsigned word) { *next++ = word; }
  __device__ void add_wide(unsigned long long word) { add(unsigned(word)), add(unsigned(word >> 32)); }
  // Every NaN is as good as another.
  __device__ void add_float(float value) {
    unsigned bits = 0x7fffffff;
    if (value == value) memcpy(&bits, &value, sizeof bits);
    add(bits);
  }
};

template <class One, class Two, class Four>
__device__ void decode(Table& table, unsigned bits) {
  One one;
  Two two;
  Four four;
  one.__x = bits, two.__x = bits | 0x3800, four.__x = bits * 0x01000001 + 0x00c13800;
  const float2 pair = float2(two), halves = __half22float2(__half2(two));
  const float4 quad = float4(four);
  const float floats[] = {float(one), float(double(one)), __half2float(__half(one)), __bfloat162float(__nv_bfloat16(one)),
                          pair.x, pair.y, halves.x, halves.y, quad.x, quad.y, quad.z, quad.w};
  for (float value : floats) table.add_float(value);
  const long long integers[] = {bool(one), (signed char)one, (unsigned char)one, short(one), (unsigned short)one,
                                int(one), unsigned(one), long(one), (long long)(unsigned long long)one};
  for (long long value : integers) table.add_wide(value);
}

template <class One, class Two, class Four>
__device__ void construct(Table& table, double value) {
  const float single = float(value);
  const __half2 halves = __floats2half2_rn(single, 3);
  const __nv_bfloat162 brains = __floats2bfloat162_rn(-1, single);
  table.add(One(value).__x | One(single).__x << 8 | One(halves.x).__x << 16 | unsigned(One(brains.y).__x) << 24);
  table.add(Two(double2{value, 2}).__x | unsigned(Two(float2{2, single}).__x) << 16);
  table.add(Two(halves).__x | unsigned(Two(brains).__x) << 16);
  table.add(Four(float4{1, single, 4, -single}).__x);
  table.add(Four(halves, __floats2half2_rn(5, 6)).__x ^ Four(brains, brains).__x);
  if (fabs(value) < 1e9) table.add(One(int(value)).__x | One((unsigned long)fabs(value)).__x << 8);
}

__device__ void encode(Table& table, double value) {
  const float single = float(value);
  const __half2_raw halves = __floats2half2_rn(single, 1);
  const __nv_bfloat162_raw brains = __floats2bfloat162_rn(1, single);
  for (int choice = 0; choice < 4; choice++) {
    const auto saturation = choice & 1 ? __NV_SATFINITE : __NV_NOSAT;
    const auto kind = choice & 2 ? __NV_E5M2 : __NV_E4M3;
    const auto mode = choice & 2 ? cudaRoundZero : cudaRoundPosInf;
    table.add(__nv_cvt_double2_to_fp8x2({value, 1}, saturation, kind) |
              unsigned(__nv_cvt_float2_to_fp8x2({1, single}, saturation, kind)) << 16);
    table.add(__nv_cvt_halfraw2_to_fp8x2(halves, saturation, kind) |
              unsigned(__nv_cvt_bfloat16raw2_to_fp8x2(brains, saturation, kind)) << 16);
    table.add(__nv_cvt_double_to_e8m0(value, saturation, mode) | __nv_cvt_float_to_e8m0(single, saturation, mode) << 8 |
              unsigned(__nv_cvt_bfloat162raw_to_e8m0x2(brains, saturation, mode)) << 16);
  }
  construct<__nv_fp8_e4m3, __nv_fp8x2_e4m3, __nv_fp8x4_e4m3>(table, value);
  construct<__nv_fp8_e5m2, __nv_fp8x2_e5m2, __nv_fp8x4_e5m2>(table, value);
  construct<__nv_fp8_e8m0, __nv_fp8x2_e8m0, __nv_fp8x4_e8m0>(table, value);
}

// The value, and its neighbours as a double and as a float.
__device__ void encode_around(Table& table, double value) {
  const double near[] = {value, nextafter(value, 0.0), nextafter(value, 1e300), nextafterf(float(value), 0.0f),
                         nextafterf(float(value), INFINITY)};
  for (double each : near) encode(table, each), encode(table, -each);
}

// The first word is the count of them all.
__global__ void tabulate(unsigned* words) {
  Table table = {words + 1};
  for (unsigned bits = 0; bits < 256; bits++) {
    decode<__nv_fp8_e4m3, __nv_fp8x2_e4m3, __nv_fp8x4_e4m3>(table, bits);
    decode<__nv_fp8_e5m2, __nv_fp8x2_e5m2, __nv_fp8x4_e5m2>(table, bits);
    decode<__nv_fp8_e8m0, __nv_fp8x2_e8m0, __nv_fp8x4_e8m0>(table, bits);
    table.add(__nv_cvt_fp8x2_to_halfraw2(bits << 8, __NV_E4M3).y);
    table.add(__nv_cvt_fp8x2_to_halfraw2(bits, __NV_E5M2).x);
    table.add(__nv_cvt_e8m0x2_to_bf162raw(bits << 8).y);
  }
  // Every value of either type, and every tie between two, is a sixteenth of a power of two.
  for (int exponent = -19; exponent <= 17; exponent++) {
    for (int sixteenths = 16; sixteenths < 32; sixteenths++) encode_around(table, ldexp(sixteenths / 16.0, exponent));
  }
  const double far[] = {0, 0x1p-1060, 0x1p-128, 0x1p-127, 0x1p-126, 0x1p126, 0x1p127, 0x1p128, 1e300, INFINITY, NAN};
  for (double value : far) encode_around(table, value);
  *words = unsigned(table.next - words);
}

#ifdef ORACLE
int main() {
  static unsigned words[1 << 18];
  tabulate(words);
  for (unsigned i = 0; i < *words; i++) printf("%u\n", words[i]);
}
#endif
