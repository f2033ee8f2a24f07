// A 16-bit float and its intrinsics. It is included once for __half and once for __nv_bfloat16,
// with these set: MW_HALF, the type; MW_FRACTION, its fraction bits; MW_NAME(before, after), which
// spells a name around "half" or "bfloat16". -*- C++ -*-

#define MW_RAW MOONWARP_JOIN(MW_HALF, _raw)

struct MW_RAW {
  unsigned short x;
};

// A cast would do, but choosing among the conversions slows the compiler.
#define MW_FLOAT(a) moonwarp::widen<MW_FRACTION>((a).__x)
#define MW_CONSTRUCTOR(T) MW_HALF(T value) : __x(moonwarp::narrow<MW_FRACTION>(moonwarp::integer_to_odd(value))) {}
#define MW_CAST(T) operator T() const { return moonwarp::to_integer<T>(MW_FLOAT(*this), moonwarp::rz); }

// As in CUDA, it converts to and from every arithmetic type, so mixed arithmetic is ambiguous.
struct MW_HALF {
  unsigned short __x;

  // cppcheck-suppress uninitMemberVar ; trivial, as CUDA's is, so that it can be __shared__
  MW_HALF() = default;
  constexpr MW_HALF(MW_RAW raw) : __x(raw.x) {}
  MW_HALF(float value) : __x(moonwarp::narrow<MW_FRACTION>(value)) {}
  MW_HALF(double value) : __x(moonwarp::narrow<MW_FRACTION>(value)) {}
  MW_CONSTRUCTOR(short) MW_CONSTRUCTOR(int) MW_CONSTRUCTOR(long) MW_CONSTRUCTOR(long long)
  MW_CONSTRUCTOR(unsigned short) MW_CONSTRUCTOR(unsigned)
  MW_CONSTRUCTOR(unsigned long) MW_CONSTRUCTOR(unsigned long long)
  // From the other 16-bit float.
  template <class Other, class = decltype(Other::__x)>
  explicit MW_HALF(Other other) : MW_HALF(float(other)) {}

  operator MW_RAW() const { return {__x}; }
  operator float() const { return MW_FLOAT(*this); }
  constexpr operator bool() const { return __x & 0x7fff; }
  MW_CAST(char) MW_CAST(signed char) MW_CAST(short) MW_CAST(int) MW_CAST(long) MW_CAST(long long)
  MW_CAST(unsigned char) MW_CAST(unsigned short) MW_CAST(unsigned) MW_CAST(unsigned long) MW_CAST(unsigned long long)
};

inline MW_HALF MW_NAME(__ushort_as_, )(unsigned short bits) { return MW_RAW{bits}; }
inline MW_HALF MW_NAME(__short_as_, )(short bits) { return MW_RAW{(unsigned short)bits}; }
inline unsigned short MW_NAME(__, _as_ushort)(MW_HALF a) { return a.__x; }
inline short MW_NAME(__, _as_short)(MW_HALF a) { return short(a.__x); }
inline MW_HALF MW_NAME(__float2, )(float value) { return value; }
inline MW_HALF MW_NAME(__double2, )(double value) { return value; }
inline float MW_NAME(__, 2float)(MW_HALF a) { return a; }
inline signed char MW_NAME(__, 2char_rz)(MW_HALF a) { return a; }
inline unsigned char MW_NAME(__, 2uchar_rz)(MW_HALF a) { return a; }

#define MW_FROM(mode, name, T, exact)                                           \
  inline MW_HALF MW_NAME(__##name##2, _##mode)(T value) {                       \
    return MW_RAW{moonwarp::narrow<MW_FRACTION>(exact(value), moonwarp::mode)}; \
  }
#define MW_INTEGER(mode, name, T)                  \
  MW_FROM(mode, name, T, moonwarp::integer_to_odd) \
  inline T MW_NAME(__, 2##name##_##mode)(MW_HALF a) { return moonwarp::to_integer<T>(MW_FLOAT(a), moonwarp::mode); }

MOONWARP_EACH_ROUNDING(MW_FROM, float, float, double)
MOONWARP_EACH_ROUNDING(MW_INTEGER, short, short)
MOONWARP_EACH_ROUNDING(MW_INTEGER, ushort, unsigned short)
MOONWARP_EACH_ROUNDING(MW_INTEGER, int, int)
MOONWARP_EACH_ROUNDING(MW_INTEGER, uint, unsigned)
MOONWARP_EACH_ROUNDING(MW_INTEGER, ll, long long)
MOONWARP_EACH_ROUNDING(MW_INTEGER, ull, unsigned long long)

// A float has over twice the digits, so rounding to it first changes no sum, product or quotient.
#define MW_UNARY(name, result) inline MW_HALF name(MW_HALF a) { const float x = MW_FLOAT(a); return result; }
#define MW_BINARY(Result, name, result) \
  inline Result name(MW_HALF a, MW_HALF b) { const float x = MW_FLOAT(a), y = MW_FLOAT(b); return result; }
#define MW_ARITHMETIC(name, op)           \
  MW_BINARY(MW_HALF, name, x op y)        \
  MW_BINARY(MW_HALF, operator op, x op y) \
  inline MW_HALF& operator op##=(MW_HALF& a, MW_HALF b) { return a = a op b; }
#define MW_VARIANTS(name, op)           \
  MW_ARITHMETIC(name, op)               \
  MW_BINARY(MW_HALF, name##_rn, x op y) \
  MW_BINARY(MW_HALF, name##_sat, __saturatef(x op y))
#define MW_COMPARISON(name, op, ordered, unordered) \
  MW_BINARY(bool, operator op, x op y)              \
  MW_BINARY(bool, name, ordered)                    \
  MW_BINARY(bool, name##u, unordered)

MW_VARIANTS(__hadd, +) MW_VARIANTS(__hsub, -) MW_VARIANTS(__hmul, *) MW_ARITHMETIC(__hdiv, /)
MW_UNARY(operator+, x) MW_UNARY(operator-, -x) MW_UNARY(__hneg, -x) MW_UNARY(__habs, fabsf(x))
inline MW_HALF& operator++(MW_HALF& a) { return a += MW_HALF(1); }
inline MW_HALF& operator--(MW_HALF& a) { return a -= MW_HALF(1); }
inline MW_HALF operator++(MW_HALF& a, int) { const MW_HALF old = a; return ++a, old; }
inline MW_HALF operator--(MW_HALF& a, int) { const MW_HALF old = a; return --a, old; }

MW_COMPARISON(__heq, ==, x == y, !(x < y || x > y))
MW_COMPARISON(__hne, !=, x < y || x > y, x != y)
MW_COMPARISON(__hlt, <, x < y, !(x >= y))
MW_COMPARISON(__hle, <=, x <= y, !(x > y))
MW_COMPARISON(__hgt, >, x > y, !(x <= y))
MW_COMPARISON(__hge, >=, x >= y, !(x < y))
MW_BINARY(MW_HALF, __hmin, moonwarp::least(x, y))
MW_BINARY(MW_HALF, __hmax, moonwarp::most(x, y))
MW_BINARY(MW_HALF, __hmin_nan, x != x || y != y ? NAN : moonwarp::least(x, y))
MW_BINARY(MW_HALF, __hmax_nan, x != x || y != y ? NAN : moonwarp::most(x, y))
inline bool __hisnan(MW_HALF a) { return a != a; }
inline int __hisinf(MW_HALF a) { return isinf(float(a)) ? (a.__x >> 15 ? -1 : 1) : 0; }

inline MW_HALF __hfma(MW_HALF a, MW_HALF b, MW_HALF c) {
  return moonwarp::sum_to_odd(double(float(a)) * float(b), float(c));
}
inline MW_HALF __hfma_sat(MW_HALF a, MW_HALF b, MW_HALF c) { return __saturatef(__hfma(a, b, c)); }
inline MW_HALF __hfma_relu(MW_HALF a, MW_HALF b, MW_HALF c) { return __hmax_nan(__hfma(a, b, c), MW_HALF(0)); }

#define MW_EACH_FUNCTION(define)                                                                        \
  define(ceil, ceil) define(floor, floor) define(rint, rint) define(trunc, trunc)                       \
  define(sqrt, sqrt) define(rsqrt, rsqrt) define(rcp, 1 /) define(sin, sin) define(cos, cos)            \
  define(exp, exp) define(exp2, exp2) define(exp10, exp10) define(tanh, tanh) define(tanh_approx, tanh) \
  define(log, log) define(log2, log2) define(log10, log10)
#define MW_FUNCTION(name, function) MW_UNARY(h##name, function(double(x)))
MW_EACH_FUNCTION(MW_FUNCTION)

MOONWARP_SHUFFLES(MW_HALF)
MOONWARP_ATOMIC_UPDATE(atomicAdd, MW_HALF, old + value)
