// Enough of the 4- and 6-bit floats for a file's other kernels to compile. Their bits may be
// moved, and a conversion is refused.
#pragma once

#include "cuda_fp8.h"

typedef unsigned char __nv_fp6_storage_t, __nv_fp4_storage_t, __nv_fp4x2_storage_t;
typedef unsigned short __nv_fp6x2_storage_t, __nv_fp4x4_storage_t;
typedef unsigned __nv_fp6x4_storage_t;
enum __nv_fp6_interpretation_t { __NV_E2M3, __NV_E3M2 };
enum __nv_fp4_interpretation_t { __NV_E2M1 };

#define MW_TINY_TYPE(Type, Storage)                          \
  struct Type {                                              \
    Storage __x;                                             \
    Type() = default;                                        \
    template <class... T>                                    \
    explicit Type(T...) { moonwarp::tiny_floats(); }         \
    template <class T>                                       \
    explicit operator T() const { moonwarp::tiny_floats(); } \
  };
#define MW_TINY_TYPES(fp, format)                               \
  MW_TINY_TYPE(__nv_##fp##_##format, __nv_##fp##_storage_t)     \
  MW_TINY_TYPE(__nv_##fp##x2_##format, __nv_##fp##x2_storage_t) \
  MW_TINY_TYPE(__nv_##fp##x4_##format, __nv_##fp##x4_storage_t)
#define MW_TINY_FROM(fp, from)                                                    \
  MOONWARP_REFUSED(__nv_##fp##_storage_t, __nv_cvt_##from##_to_##fp, tiny_floats) \
  MOONWARP_REFUSED(__nv_##fp##x2_storage_t, __nv_cvt_##from##2_to_##fp##x2, tiny_floats)
#define MW_TINY_CONVERSIONS(fp)                                                                            \
  MW_TINY_FROM(fp, double) MW_TINY_FROM(fp, float) MW_TINY_FROM(fp, halfraw) MW_TINY_FROM(fp, bfloat16raw) \
  MOONWARP_REFUSED(__half_raw, __nv_cvt_##fp##_to_halfraw, tiny_floats)                                    \
  MOONWARP_REFUSED(__half2_raw, __nv_cvt_##fp##x2_to_halfraw2, tiny_floats)

MW_TINY_TYPES(fp6, e2m3) MW_TINY_TYPES(fp6, e3m2) MW_TINY_TYPES(fp4, e2m1)
MW_TINY_CONVERSIONS(fp6) MW_TINY_CONVERSIONS(fp4)
