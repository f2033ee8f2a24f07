// The 8-bit floats, their pairs and their quads. As in CUDA they convert, and have no arithmetic.
#pragma once

#include "cuda_bf16.h"
#include "moonwarp/float8.h"

#define __CUDA_FP8_TYPES_EXIST__

typedef unsigned char __nv_fp8_storage_t;
typedef unsigned short __nv_fp8x2_storage_t;
typedef unsigned __nv_fp8x4_storage_t;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

namespace moonwarp {
constexpr Float8 float8(__nv_fp8_interpretation_t kind) { return kind == __NV_E4M3 ? e4m3 : e5m2; }
inline float widen_raw(__half_raw raw) { return widen<10>(raw.x); }
inline float widen_raw(__nv_bfloat16_raw raw) { return widen<7>(raw.x); }
}  // namespace moonwarp

// A conversion of one value and of two. `result` is made from x, saturation and how.
#define MW_CONVERSIONS(one, two, One, Two, How, result)                                          \
  inline __nv_fp8_storage_t one(One x, __nv_saturation_t saturation, How how) { return result; } \
  inline __nv_fp8x2_storage_t two(Two pair, __nv_saturation_t saturation, How how) {             \
    const One low = {pair.x}, high = {pair.y};                                                   \
    return moonwarp::byte_pair(one(low, saturation, how), one(high, saturation, how));           \
  }
#define MW_TO_FP8(one, two, One, Two, value)                                                              \
  MW_CONVERSIONS(__nv_cvt_##one##_to_fp8, __nv_cvt_##two##_to_fp8x2, One, Two, __nv_fp8_interpretation_t, \
                 moonwarp::float8(how).narrow(value, saturation))
#define MW_TO_E8M0(one, two, One, Two, value)                                                   \
  MW_CONVERSIONS(__nv_cvt_##one##_to_e8m0, __nv_cvt_##two##_to_e8m0x2, One, Two, cudaRoundMode, \
                 moonwarp::e8m0.narrow(value, saturation, how == cudaRoundPosInf))

MW_TO_FP8(double, double2, double, double2, x)
MW_TO_FP8(float, float2, float, float2, x)
MW_TO_FP8(halfraw, halfraw2, __half_raw, __half2_raw, moonwarp::widen_raw(x))
MW_TO_FP8(bfloat16raw, bfloat16raw2, __nv_bfloat16_raw, __nv_bfloat162_raw, moonwarp::widen_raw(x))
MW_TO_E8M0(double, double2, double, double2, x)
MW_TO_E8M0(float, float2, float, float2, x)
MW_TO_E8M0(bfloat16raw, bfloat162raw, __nv_bfloat16_raw, __nv_bfloat162_raw, moonwarp::widen_raw(x))

inline __half_raw __nv_cvt_fp8_to_halfraw(__nv_fp8_storage_t x, __nv_fp8_interpretation_t kind) {
  return {moonwarp::narrow<10>(moonwarp::float8(kind).widen(x))};
}
inline __half2_raw __nv_cvt_fp8x2_to_halfraw2(__nv_fp8x2_storage_t x, __nv_fp8_interpretation_t kind) {
  return {__nv_cvt_fp8_to_halfraw(x & 0xff, kind).x, __nv_cvt_fp8_to_halfraw(x >> 8, kind).x};
}
inline __nv_bfloat16_raw __nv_cvt_e8m0_to_bf16raw(__nv_fp8_storage_t x) {
  return {moonwarp::narrow<7>(moonwarp::e8m0.widen(x))};
}
inline __nv_bfloat162_raw __nv_cvt_e8m0x2_to_bf162raw(__nv_fp8x2_storage_t x) {
  return {__nv_cvt_e8m0_to_bf16raw(x & 0xff).x, __nv_cvt_e8m0_to_bf16raw(x >> 8).x};
}

#define MW_FP8_INTEGER(Type, T)                   \
  explicit Type(T value) : Type(double(value)) {} \
  MW_FP8_CAST(T)
#define MW_FP8_CAST(T) explicit operator T() const { return moonwarp::to_integer<T>(float(*this), moonwarp::rz); }

// A constructor saturates. The first lane is the lowest byte.
#define MW_FP8(format, One, Two, Four)                                                                     \
  struct One {                                                                                             \
    __nv_fp8_storage_t __x;                                                                                \
    One() = default;                                                                                       \
    explicit One(float value) : __x(moonwarp::format.narrow(value, true)) {}                               \
    explicit One(double value) : __x(moonwarp::format.narrow(value, true)) {}                              \
    explicit One(__half value) : One(__half2float(value)) {}                                               \
    explicit One(__nv_bfloat16 value) : One(__bfloat162float(value)) {}                                    \
    explicit operator float() const { return moonwarp::format.widen(__x); }                                \
    explicit operator double() const { return float(*this); }                                              \
    explicit operator __half() const { return float(*this); }                                              \
    explicit operator __nv_bfloat16() const { return float(*this); }                                       \
    explicit operator bool() const { return float(*this) != 0; }                                           \
    MW_FP8_CAST(char) MW_FP8_CAST(signed char) MW_FP8_CAST(unsigned char)                                  \
    MW_FP8_INTEGER(One, short) MW_FP8_INTEGER(One, unsigned short)                                         \
    MW_FP8_INTEGER(One, int) MW_FP8_INTEGER(One, unsigned)                                                 \
    MW_FP8_INTEGER(One, long) MW_FP8_INTEGER(One, unsigned long)                                           \
    MW_FP8_INTEGER(One, long long) MW_FP8_INTEGER(One, unsigned long long)                                 \
  };                                                                                                       \
  struct Two {                                                                                             \
    __nv_fp8x2_storage_t __x;                                                                              \
    Two() = default;                                                                                       \
    explicit Two(float2 v) : __x(pack(v.x, v.y)) {}                                                        \
    explicit Two(double2 v) : __x(pack(v.x, v.y)) {}                                                       \
    explicit Two(__half2 v) : __x(pack(v.x, v.y)) {}                                                       \
    explicit Two(__nv_bfloat162 v) : __x(pack(v.x, v.y)) {}                                                \
    explicit operator float2() const { return {lane(0), lane(1)}; }                                        \
    explicit operator __half2() const { return {lane(0), lane(1)}; }                                       \
    explicit operator __nv_bfloat162() const { return {lane(0), lane(1)}; }                                \
                                                                                                           \
   private:                                                                                                \
    friend struct Four;                                                                                    \
    float lane(int index) const { return moonwarp::format.widen(__x >> 8 * index & 0xff); }                \
    template <class T>                                                                                     \
    static unsigned short pack(T x, T y) { return moonwarp::byte_pair(One(x).__x, One(y).__x); }           \
  };                                                                                                       \
  struct Four {                                                                                            \
    __nv_fp8x4_storage_t __x;                                                                              \
    Four() = default;                                                                                      \
    explicit Four(float4 v) : __x(pack(v.x, v.y, v.z, v.w)) {}                                             \
    explicit Four(double4 v) : __x(pack(v.x, v.y, v.z, v.w)) {}                                            \
    explicit Four(double4_16a v) : __x(pack(v.x, v.y, v.z, v.w)) {}                                        \
    explicit Four(double4_32a v) : __x(pack(v.x, v.y, v.z, v.w)) {}                                        \
    explicit Four(__half2 low, __half2 high) : __x(pack(low.x, low.y, high.x, high.y)) {}                  \
    explicit Four(__nv_bfloat162 low, __nv_bfloat162 high) : __x(pack(low.x, low.y, high.x, high.y)) {}    \
    explicit operator float4() const { return {lane(0), lane(1), lane(2), lane(3)}; }                      \
                                                                                                           \
   private:                                                                                                \
    float lane(int index) const { return moonwarp::format.widen(__x >> 8 * index & 0xff); }                \
    template <class T>                                                                                     \
    static unsigned pack(T x, T y, T z, T w) { return Two::pack(x, y) | unsigned(Two::pack(z, w)) << 16; } \
  };

MW_FP8(e4m3, __nv_fp8_e4m3, __nv_fp8x2_e4m3, __nv_fp8x4_e4m3)
MW_FP8(e5m2, __nv_fp8_e5m2, __nv_fp8x2_e5m2, __nv_fp8x4_e5m2)
MW_FP8(e8m0, __nv_fp8_e8m0, __nv_fp8x2_e8m0, __nv_fp8x4_e8m0)
