#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "check.cuh"

static_assert(sizeof(half) == 2 && alignof(half2) == 4 && sizeof(nv_bfloat162) == 4);

// Between each finite value and the next, all four roundings and the ties must go the right way.
#define CHECK_NEIGHBOURS(name, bits)                                                             \
  {                                                                                              \
    const auto low = __ushort_as_##name(bits), high = __ushort_as_##name(bits + 1);              \
    const auto even = bits % 2 ? high : low;                                                     \
    const double exact_middle = (double(float(low)) + float(high)) / 2;                          \
    const float middle = float(exact_middle);                                                    \
    CHECK(float(low) < float(high) && __##name##_as_ushort(__float2##name(float(low))) == bits); \
    CHECK(__float2##name(middle) == even && __float2##name##_rn(-middle) == -even);              \
    CHECK(__float2##name(nextafterf(middle, 0)) == low);                                         \
    CHECK(__double2##name(exact_middle * (1 + 0x1p-40)) == high);                                \
    CHECK(__float2##name##_rz(-middle) == -low && __float2##name##_rd(-middle) == -high);        \
    CHECK(__float2##name##_ru(middle) == high && __float2##name##_rd(middle) == low);            \
  }

template <class T, class Pair>
__device__ void arithmetic(Report* report, float step) {
  const T one = live(1.0f), two = live(2), nan = live(nanf("")), half_step = step / 2;
  CHECK(one + half_step == one && T(1 + step) + half_step == T(1 + 2 * step));
  CHECK(float(__hfma(T(1 + step), T(1 + step), T(-1 - 2 * step))) == step * step);
  CHECK(__hdiv(one, two) == T(0.5f) && __hsub_sat(one, two) == T(0) && __hfma_relu(one, -two, one) == T(0));
  CHECK(__hmax(nan, one) == one && __hisnan(__hmax_nan(nan, one)) && __hmin(one, two) == one);
  CHECK(nan != nan && !__hne(nan, one) && __hneu(nan, one) && __hltu(nan, one) && !__hlt(nan, one));
  CHECK(int(T(live(-2.75f))) == -2 && hfloor(T(live(-2.75f))) == T(-3) && hsqrt(two * two) == two);
  CHECK(fabsf(float(hexp(one)) - 2.7182818f) <= 2 * step);
  Pair pair(one, two);
  pair *= Pair(two, two);
  pair = __hfma2(pair, pair, __lowhigh2highlow(pair));
  CHECK(__low2float(pair) == 8 && __high2float(pair) == 18);
  CHECK(__hgt2(pair, Pair(T(9), T(9))) == Pair(T(0), one) && __hgt2_mask(pair, Pair(T(9), T(9))) == 0xffff0000u);
  CHECK(__shfl_xor_sync(kAll, T(threadIdx.x), 1) == T(threadIdx.x ^ 1));
  CHECK(__shfl_sync(kAll, Pair(one, T(threadIdx.x)), 3).y == T(3));
}

// For 1,024 blocks of 32 threads.
__global__ void halves(Report* report, half by_value, const nv_bfloat16* from_host) {
  const unsigned short bits = blockIdx.x * 32 + threadIdx.x;
  if (bits < 0x7bff) CHECK_NEIGHBOURS(half, bits)
  if (bits < 0x7f7f) CHECK_NEIGHBOURS(bfloat16, bits)
  if (blockIdx.x > 0) return;
  CHECK(__half_as_ushort(by_value) == 0x3e00 && __bfloat16_as_ushort(__ldg(from_host)) == 0xc020);
  CHECK(__half2float(__ushort_as_half(live(1))) == 0x1p-24f && __half2float(__ushort_as_half(live(0x7bff))) == 65504);
  CHECK(__hisinf(half(live(-65520.0f))) == -1 && float(__float2half_rz(live(1e9f))) == 65504);
  CHECK(__half2int_rn(half(live(2.5f))) == 2 && __half2short_rz(half(live(60000))) == 32767);
  CHECK(float(__int2half_ru(live(2049))) == 2050 && float(nv_bfloat16(by_value)) == 1.5f);
  // Rounding these to a double first would make a tie of them.
  CHECK(float(__ll2bfloat16_rn(live((257ll << 54) + 1))) == 258 * 0x1p54f);
  arithmetic<half, half2>(report, 0x1p-10f);
#if __CUDA_ARCH__ >= 800
  CHECK(float(__hfma(nv_bfloat16(live(3)), nv_bfloat16(87), nv_bfloat16(0x1p-100f))) == 262);
  arithmetic<nv_bfloat16, nv_bfloat162>(report, 0x1p-7f);
#endif
}
