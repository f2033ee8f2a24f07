// Arithmetic and conversions that name their rounding, such as __fadd_rz and __float2int_rn.
#pragma once

#include <fenv.h>

#include "math.h"

namespace moonwarp {

enum Rounding { rn = FE_TONEAREST, rz = FE_TOWARDZERO, ru = FE_UPWARD, rd = FE_DOWNWARD };

// Hides a value from the optimiser, which may then not fold, fuse or move what uses it.
template <class T>
inline T opaque(T value) {
  __asm__ volatile("" : "+m"(value) : : "memory");
  return value;
}

// Sets the rounding of this core while it lives.
class Rounded {
  Rounding mode;

 public:
  explicit Rounded(Rounding mode) : mode(mode) {
    if (mode != rn) fesetround(mode);
  }
  ~Rounded() {
    if (mode != rn) fesetround(rn);
  }
};

inline double round_whole(double x, Rounding mode) {
  return mode == rn ? rint(x) : mode == rz ? trunc(x) : mode == ru ? ceil(x) : floor(x);
}

// Saturates as PTX's cvt does. NaN gives 0, or the top bit alone if either type has 64 bits.
template <class To>
inline To to_integer(double x, Rounding mode, bool from_double = false) {
  constexpr bool is_signed = To(-1) < To(1);
  constexpr uint64_t top_bit = uint64_t(1) << (8 * sizeof(To) - 1);
  constexpr To least = is_signed ? To(top_bit) : To(0), most = To(~least);
  if (x != x) return from_double || sizeof(To) == 8 ? To(top_bit) : To(0);
  x = round_whole(x, mode);
  return x <= double(least) ? least : x >= double(most) ? most : To(x);
}

}  // namespace moonwarp

#define MOONWARP_EACH_ROUNDING(define, ...) \
  define(rn, __VA_ARGS__) define(rz, __VA_ARGS__) define(ru, __VA_ARGS__) define(rd, __VA_ARGS__)

#define MOONWARP_ROUNDED(mode, name, T, parameters, result) \
  inline T name##_##mode parameters {                       \
    using moonwarp::opaque;                                 \
    const moonwarp::Rounded rounded(moonwarp::mode);        \
    return opaque<T>(result);                               \
  }

#define MOONWARP_ARITHMETIC(mode, f, T, fused)                              \
  MOONWARP_ROUNDED(mode, __##f##add, T, (T x, T y), opaque(x) + opaque(y))  \
  MOONWARP_ROUNDED(mode, __##f##sub, T, (T x, T y), opaque(x) - opaque(y))  \
  MOONWARP_ROUNDED(mode, __##f##mul, T, (T x, T y), opaque(x) * y)          \
  MOONWARP_ROUNDED(mode, __##f##div, T, (T x, T y), opaque(x) / opaque(y))  \
  MOONWARP_ROUNDED(mode, __##f##rcp, T, (T x), 1 / opaque(x))               \
  MOONWARP_ROUNDED(mode, __##f##sqrt, T, (T x), T(sqrt(double(opaque(x))))) \
  MOONWARP_ROUNDED(mode, __##fused, T, (T x, T y, T z), fused(opaque(x), y, z))

#define MOONWARP_INTEGER_CONVERSIONS(mode, name, T)                                                \
  MOONWARP_ROUNDED(mode, __##name##2float, float, (T x), float(opaque(x)))                         \
  MOONWARP_ROUNDED(mode, __##name##2double, double, (T x), double(opaque(x)))                      \
  inline T __float2##name##_##mode(float x) { return moonwarp::to_integer<T>(x, moonwarp::mode); } \
  inline T __double2##name##_##mode(double x) { return moonwarp::to_integer<T>(x, moonwarp::mode, true); }

MOONWARP_EACH_ROUNDING(MOONWARP_ARITHMETIC, f, float, fmaf)
MOONWARP_EACH_ROUNDING(MOONWARP_ARITHMETIC, d, double, fma)
MOONWARP_EACH_ROUNDING(MOONWARP_ROUNDED, __fmaf_ieee, float, (float x, float y, float z), fmaf(opaque(x), y, z))
MOONWARP_EACH_ROUNDING(MOONWARP_ROUNDED, __double2float, float, (double x), float(opaque(x)))
MOONWARP_EACH_ROUNDING(MOONWARP_INTEGER_CONVERSIONS, int, int)
MOONWARP_EACH_ROUNDING(MOONWARP_INTEGER_CONVERSIONS, uint, unsigned)
MOONWARP_EACH_ROUNDING(MOONWARP_INTEGER_CONVERSIONS, ll, long long)
MOONWARP_EACH_ROUNDING(MOONWARP_INTEGER_CONVERSIONS, ull, unsigned long long)
