#include <cmath>
#include <type_traits>

#include "check.cuh"

static_assert(sizeof(float3) == 12 && alignof(float3) == 4 && alignof(float2) == 8 && alignof(float4) == 16);
static_assert(alignof(char4) == 4 && alignof(short4) == 8 && alignof(double2) == 16 && sizeof(uchar3) == 3);

__device__ bool near(double got, double want, double share = 1e-6) { return fabs(got - want) <= share * fabs(want); }

__device__ void bits(Report* report) {
  CHECK(__popc(live(0xf0f0u)) == 8 && __popcll(live(~0ull)) == 64);
  CHECK(__clz(live(0)) == 32 && __clz(live(1)) == 31 && __clzll(live(0ll)) == 64);
  CHECK(__ffs(live(0)) == 0 && __ffs(live(8)) == 4 && __ffsll(live(1ll << 40)) == 41);
  CHECK(__brev(live(0x12345678u)) == 0x1e6a2c48u && __brevll(live(6ull)) == 6ull << 60);
  CHECK(__fns(live(0xaaaaaaaau), 3, 1) == 3 && __fns(0xaaaaaaaau, 2, -1) == 1 && __fns(0xaaaaaaaau, 2, 0) == kAll);
  CHECK(__byte_perm(live(0x33221100u), 0x77665544u, 0x0527) == 0x00552277u);
  CHECK(__funnelshift_l(live(0xab000000u), 1, 40) == 0x1ab && __funnelshift_lc(live(7u), 1, 40) == 7);
  CHECK(__funnelshift_r(live(0x100u), 1, 8) == 0x01000001 && __funnelshift_rc(live(7u), 1, 40) == 1);
  CHECK(__mulhi(live(-2), 1 << 30) == -1 && __umulhi(live(kAll), kAll) == kAll - 1);
  CHECK(__umul64hi(live(1ull << 63), 6) == 3 && __mul24(live(0x1ffffff), 5) == -5);
  CHECK(__sad(live(-3), 4, 10) == 17 && __rhadd(live(0x7fffffff), 0x7ffffffe) == 0x7fffffff);
  CHECK(__dp4a(live(0x01ff0203), 0x04050607, 100) == 132 && __dp4a(live(0xffu), 2u, 0u) == 510);
  CHECK(__float_as_uint(live(1.0f)) == 0x3f800000 && __double2hiint(live(1.0)) == 0x3ff00000);
  CHECK(__vadd4(live(0x01ff7f80u), 0x01010180u) == 0x02008000u);
  CHECK(__vaddss4(live(0x01ff7f80u), 0x01010180u) == 0x02007f80u);
  CHECK(__vsubus2(live(0x00010005u), 0x00020003u) == 2 && __vmaxs2(live(0xffff0001u), 0x00010000u) == 0x00010001u);
  CHECK(__vcmpgts4(live(0x01ff0000u), 0) == 0xff000000u && __vcmpgtu4(live(0x01ff0000u), 0) == 0xffff0000u);
  CHECK(__vsadu4(live(0x01020304u), 0x04030201u) == 8 && __vabsss2(live(0x8000ffffu)) == 0x7fff0001u);
}

__device__ void rounding(Report* report) {
  const float tiny = live(0x1p-30f), above_one = live(1 + 0x1p-23f);
  CHECK(__fadd_ru(1, tiny) == above_one && __fadd_rn(1, tiny) == 1 && __fsub_rz(1, tiny) == 1 - 0x1p-24f);
  CHECK(__fdiv_rd(live(1.0f), 3) < __fdiv_ru(1, 3) && __fsqrt_rd(live(2.0f)) < __fsqrt_ru(2));
  CHECK(__dadd_ru(live(1.0), 0x1p-80) == 1 + 0x1p-52 && live(1.0) + 0x1p-80 == 1);
  // A product with _rn is never fused with the sum after it.
  CHECK(__fmul_rn(above_one, above_one) - (1 + 0x1p-22f) == 0);
  CHECK(__fmaf_rn(above_one, above_one, -(1 + 0x1p-22f)) == 0x1p-46f);
  CHECK(__float2int_rn(live(2.5f)) == 2 && __float2int_rn(live(3.5f)) == 4 && __float2int_rd(live(-0.5f)) == -1);
  CHECK(__float2int_rz(live(1e20f)) == 0x7fffffff && __float2uint_rn(live(-4.0f)) == 0);
  CHECK(__int2float_rz(live(0x1ffffff)) == 0x1fffffe && __int2float_rn(live(0x1ffffff)) == 0x2000000);
  CHECK(__ull2float_rd(live(~0ull)) < 0x1p64f && __double2float_ru(live(1 + 0x1p-40)) == above_one);
}

__device__ void functions(Report* report) {
  const float x = live(0.5f), nan = live(nanf(""));
  static_assert(std::is_same_v<decltype(sqrt(x) + exp(x) + fmax(x, x) + abs(x) + rsqrt(x) + min(x, x)), float>);
  static_assert(std::is_same_v<decltype(max(x, 1.0)), double> && std::is_same_v<decltype(min(1, 1u)), unsigned>);
  CHECK(min(live(-1), 1u) == 1 && max(live(size_t(3)), size_t(4)) == 4 && max(nan, x) == x && abs(-x) == x);
  CHECK(isnan(nan) && !isfinite(nan) && isinf(x / live(0.0f)) && signbit(-x));
  CHECK(__saturatef(nan) == 0 && __saturatef(4 * x) == 1 && near(__fdividef(1, x), 2));
  CHECK(near(__expf(x), 1.6487212707) && near(std::exp(x), 1.6487212707) && near(__logf(x), -0.69314718056));
  CHECK(near(rsqrtf(x), 1.41421356237) && near(rcbrtf(x), 1.25992104989) && near(__powf(x, 3), 0.125));
  CHECK(sinpif(2 * x) == 0 && cospif(x) == 0 && cospi(live(3.0)) == -1 && near(sinpi(live(-0.25)), -0.70710678119));
  CHECK(near(normcdff(2 * x), 0.84134474607) && near(normcdfinv(live(0.975)), 1.959963984540054, 1e-14));
  CHECK(near(erfinv(live(0.3)), 0.2724627147267544, 1e-14) && near(erfinvf(-x), -0.4769362762));
  CHECK(near(erfc(erfcinv(live(1e-300))), 1e-300, 1e-11) && isinf(erfinvf(2 * x)) && isnan(erfinvf(3 * x)));
  CHECK(near(erfcx(live(30.0)), 0.018795888861416751, 1e-14) && near(norm3df(4 * x, 3, 6), 7));
  float sine, cosine;
  sincosf(x, &sine, &cosine);
  CHECK(near(sine, 0.4794255386) && near(cosine, 0.87758256189));
}

__device__ void joined(Report* report) {
  CHECK(__vseteq4(live(0x01020304u), 0x01ff0300) == 0x01000100 && __vsetlts2(live(0xffff0002u), 1) == 0x10000);
  CHECK(__vimax3_s32(live(-5), -2, -9) == -2 && __vimax3_s32_relu(live(-5), -2, -9) == 0);
  CHECK(__viaddmin_u16x2(live(0x00010009u), 0x00010001, 0x00050005) == 0x00020005);
  bool high, low;
  CHECK(__vibmax_s16x2(live(0x0003ffffu), 0x00030000, &high, &low) == 0x00030000 && high && !low);
  const float sides[] = {live(2.0f), 3, 6};
  CHECK(near(normf(3, sides), 7) && near(rnormf(1, sides), 0.5));
}

__global__ void intrinsics(Report* report) {
  joined(report);
  bits(report);
  rounding(report);
  functions(report);
}
