// The C math library, its overloads for float, and what CUDA adds to it.
#pragma once

#include "keywords.h"

// The C header itself: the C++ wrapper of the same name takes longer to parse than all of ours.
#define _GLIBCXX_INCLUDE_NEXT_C_HEADERS
#include <math.h>
#undef _GLIBCXX_INCLUDE_NEXT_C_HEADERS

namespace moonwarp {

template <class... T>
struct AllFloat {};
template <>
struct AllFloat<> {
  using Type = void;
};
template <class... T>
struct AllFloat<float, T...> : AllFloat<T...> {};

template <class T>
struct Real {};
template <>
struct Real<float> : Identity<bool> {};
template <>
struct Real<double> : Identity<bool> {};

}  // namespace moonwarp

// The overloads are templates, so that they give way to those of <math.h> if a kernel includes it.
#define MOONWARP_FOR_FLOAT(name)                                                     \
  template <class T, class... U, class = typename moonwarp::AllFloat<T, U...>::Type> \
  inline auto name(T x, U... more) -> decltype(name##f(x, more...)) {                \
    return name##f(x, more...);                                                      \
  }

#define MOONWARP_FOR_FLOAT_AND(name, U)                            \
  template <class T, class = typename moonwarp::AllFloat<T>::Type> \
  inline float name(T x, U y) {                                    \
    return name##f(x, y);                                          \
  }

// With C linkage, as newer C libraries declare some of these too.
#define MOONWARP_FUNCTION(name, result)                                                \
  extern "C" inline double name(double x) noexcept { return result; }                  \
  extern "C" inline float name##f(float x) noexcept { return float(name(double(x))); } \
  MOONWARP_FOR_FLOAT(name)

namespace moonwarp {

// sin(pi (x + quarters / 2)), reduced exactly so that whole and half turns come out exact.
inline double sin_of_turns(double x, int quarters) {
  int quadrant = 0;
  const double angle = remquo(x, 0.5, &quadrant) * M_PI;
  quadrant += quarters;
  const double size = quadrant & 1 ? cos(angle) : sin(angle);
  return quadrant & 2 ? 0 - size : size;
}

// erfc(x) exp(x^2), by its asymptotic series where the factors leave a double's range.
inline double scaled_erfc(double x) {
  if (!(x > 25)) return exp(x * x) * erfc(x);
  double sum = 1, term = 1;
  for (int n = 1; n < 8; n++) sum += term *= (0.5 - n) / (x * x);
  return sum * M_2_SQRTPI / 2 / x;
}

// Newton's method on log(erfc), which is concave, from above the root.
inline double inverse_erfc(double y) {
  if (y > 1) return -inverse_erfc(2 - y);
  if (!(y > 0)) return y == 0 ? INFINITY : NAN;
  double x = sqrt(0 - log(y));
  for (int i = 0; i < 8; i++) x += (log(scaled_erfc(x)) - x * x - log(y)) * scaled_erfc(x) / M_2_SQRTPI;
  return x;
}

inline double inverse_erf(double y) {
  if (!(fabs(y) < 0.5)) return copysign(inverse_erfc(1 - fabs(y)), y);
  double x = y;
  for (int i = 0; i < 6; i++) x -= (erf(x) - y) * exp(x * x) / M_2_SQRTPI;
  return x;
}

template <class T>
inline double length(int count, const T* values) {
  double sum = 0;
  for (int i = 0; i < count; i++) sum = hypot(sum, double(values[i]));
  return sum;
}

}  // namespace moonwarp

MOONWARP_FUNCTION(rsqrt, 1 / sqrt(x))
MOONWARP_FUNCTION(rcbrt, 1 / cbrt(x))
MOONWARP_FUNCTION(sinpi, moonwarp::sin_of_turns(x, 0))
MOONWARP_FUNCTION(cospi, moonwarp::sin_of_turns(x, 1))
MOONWARP_FUNCTION(erfcx, moonwarp::scaled_erfc(x))
MOONWARP_FUNCTION(erfinv, moonwarp::inverse_erf(x))
MOONWARP_FUNCTION(erfcinv, moonwarp::inverse_erfc(x))
MOONWARP_FUNCTION(normcdf, erfc(-x * M_SQRT1_2) / 2)
MOONWARP_FUNCTION(normcdfinv, -M_SQRT2 * moonwarp::inverse_erfc(2 * x))

#define MOONWARP_NORMS(T, f)                                                                       \
  inline T rhypot##f(T x, T y) { return T(1 / hypot(double(x), double(y))); }                      \
  inline T norm3d##f(T x, T y, T z) { return T(hypot(hypot(double(x), double(y)), double(z))); }   \
  inline T norm4d##f(T x, T y, T z, T w) { return T(hypot(norm3d(x, y, z), double(w))); }          \
  inline T rnorm3d##f(T x, T y, T z) { return T(1 / norm3d(x, y, z)); }                            \
  inline T rnorm4d##f(T x, T y, T z, T w) { return T(1 / norm4d(x, y, z, w)); }                    \
  inline T norm##f(int count, const T* values) { return T(moonwarp::length(count, values)); }      \
  inline T rnorm##f(int count, const T* values) { return T(1 / moonwarp::length(count, values)); } \
  inline void sincospi##f(T x, T* sine, T* cosine) { *sine = sinpi##f(x), *cosine = cospi##f(x); }

MOONWARP_NORMS(double, )
MOONWARP_NORMS(float, f)

inline void sincos(float x, float* sine, float* cosine) { sincosf(x, sine, cosine); }
inline void sincospi(float x, float* sine, float* cosine) { sincospif(x, sine, cosine); }

MOONWARP_FOR_FLOAT(acos) MOONWARP_FOR_FLOAT(acosh) MOONWARP_FOR_FLOAT(asin) MOONWARP_FOR_FLOAT(asinh)
MOONWARP_FOR_FLOAT(atan) MOONWARP_FOR_FLOAT(atan2) MOONWARP_FOR_FLOAT(atanh) MOONWARP_FOR_FLOAT(cbrt)
MOONWARP_FOR_FLOAT(ceil) MOONWARP_FOR_FLOAT(copysign) MOONWARP_FOR_FLOAT(cos) MOONWARP_FOR_FLOAT(cosh)
MOONWARP_FOR_FLOAT(erf) MOONWARP_FOR_FLOAT(erfc) MOONWARP_FOR_FLOAT(exp) MOONWARP_FOR_FLOAT(exp10)
MOONWARP_FOR_FLOAT(exp2) MOONWARP_FOR_FLOAT(expm1) MOONWARP_FOR_FLOAT(fabs) MOONWARP_FOR_FLOAT(fdim)
MOONWARP_FOR_FLOAT(floor) MOONWARP_FOR_FLOAT(fma) MOONWARP_FOR_FLOAT(fmax) MOONWARP_FOR_FLOAT(fmin)
MOONWARP_FOR_FLOAT(fmod) MOONWARP_FOR_FLOAT(hypot) MOONWARP_FOR_FLOAT(lgamma) MOONWARP_FOR_FLOAT(log)
MOONWARP_FOR_FLOAT(log10) MOONWARP_FOR_FLOAT(log1p) MOONWARP_FOR_FLOAT(log2) MOONWARP_FOR_FLOAT(logb)
MOONWARP_FOR_FLOAT(nearbyint) MOONWARP_FOR_FLOAT(nextafter) MOONWARP_FOR_FLOAT(pow) MOONWARP_FOR_FLOAT(remainder)
MOONWARP_FOR_FLOAT(rint) MOONWARP_FOR_FLOAT(round) MOONWARP_FOR_FLOAT(sin) MOONWARP_FOR_FLOAT(sinh)
MOONWARP_FOR_FLOAT(sqrt) MOONWARP_FOR_FLOAT(tan) MOONWARP_FOR_FLOAT(tanh) MOONWARP_FOR_FLOAT(tgamma)
MOONWARP_FOR_FLOAT(trunc)
MOONWARP_FOR_FLOAT_AND(pow, int) MOONWARP_FOR_FLOAT_AND(ldexp, int) MOONWARP_FOR_FLOAT_AND(scalbn, int)
MOONWARP_FOR_FLOAT_AND(frexp, int*) MOONWARP_FOR_FLOAT_AND(modf, float*)

#undef isfinite
#undef isinf
#undef isnan
#undef signbit
#define MOONWARP_CLASSIFIER(name)                     \
  template <class T>                                  \
  inline typename moonwarp::Real<T>::Type name(T x) { \
    return __builtin_##name(x);                       \
  }
MOONWARP_CLASSIFIER(isfinite) MOONWARP_CLASSIFIER(isinf) MOONWARP_CLASSIFIER(isnan) MOONWARP_CLASSIFIER(signbit)

// The fast intrinsics are as exact as the ordinary functions. glibc declares these names, but
// does not export them.
#define MOONWARP_FAST(name) extern "C" inline float __##name(float x) noexcept { return name(x); }
MOONWARP_FAST(expf) MOONWARP_FAST(exp10f) MOONWARP_FAST(logf) MOONWARP_FAST(log2f) MOONWARP_FAST(log10f)
MOONWARP_FAST(sinf) MOONWARP_FAST(cosf) MOONWARP_FAST(tanf) MOONWARP_FAST(tanhf)
extern "C" inline float __powf(float x, float y) noexcept { return exp2f(y * log2f(x)); }
extern "C" inline void __sincosf(float x, float* sine, float* cosine) noexcept { sincosf(x, sine, cosine); }
inline float __fdividef(float x, float y) { return x / y; }
inline float fdividef(float x, float y) { return x / y; }
inline double fdivide(double x, double y) { return x / y; }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }
inline float __saturatef(float x) { return x > 0 ? (x < 1 ? x : 1) : 0; }

#define MOONWARP_EXTREMES(prefix, T, A, B)                                \
  constexpr T prefix##min(A a, B b) { return (T)a < (T)b ? (T)a : (T)b; } \
  constexpr T prefix##max(A a, B b) { return (T)a > (T)b ? (T)a : (T)b; }

#define MOONWARP_INTEGER_EXTREMES(T)                      \
  MOONWARP_EXTREMES(, T, T, T)                            \
  MOONWARP_EXTREMES(, unsigned T, unsigned T, unsigned T) \
  MOONWARP_EXTREMES(, unsigned T, T, unsigned T)          \
  MOONWARP_EXTREMES(, unsigned T, unsigned T, T)

#define MOONWARP_REAL_EXTREMES(T, A, B)               \
  inline T min(A a, B b) { return fmin(T(a), T(b)); } \
  inline T max(A a, B b) { return fmax(T(a), T(b)); }

MOONWARP_INTEGER_EXTREMES(int)
MOONWARP_INTEGER_EXTREMES(long)
MOONWARP_INTEGER_EXTREMES(long long)
MOONWARP_EXTREMES(u, unsigned, unsigned, unsigned)
MOONWARP_EXTREMES(ll, long long, long long, long long)
MOONWARP_EXTREMES(ull, unsigned long long, unsigned long long, unsigned long long)
MOONWARP_REAL_EXTREMES(float, float, float)
MOONWARP_REAL_EXTREMES(double, double, double)
MOONWARP_REAL_EXTREMES(double, float, double)
MOONWARP_REAL_EXTREMES(double, double, float)
