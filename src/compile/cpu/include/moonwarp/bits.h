// Integer intrinsics, and a float's bits.
#pragma once

#include "keywords.h"
#include "vectors.h"

inline int __float_as_int(float x) { return moonwarp::same_bits<int>(x); }
inline unsigned __float_as_uint(float x) { return moonwarp::same_bits<unsigned>(x); }
inline float __int_as_float(int x) { return moonwarp::same_bits<float>(x); }
inline float __uint_as_float(unsigned x) { return moonwarp::same_bits<float>(x); }
inline long long __double_as_longlong(double x) { return moonwarp::same_bits<long long>(x); }
inline double __longlong_as_double(long long x) { return moonwarp::same_bits<double>(x); }
inline int __double2loint(double x) { return moonwarp::same_bits<int2>(x).x; }
inline int __double2hiint(double x) { return moonwarp::same_bits<int2>(x).y; }
inline double __hiloint2double(int high, int low) { return moonwarp::same_bits<double>(int2{low, high}); }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }

inline unsigned long long __brevll(unsigned long long x) {
  x = (x & 0x5555555555555555) << 1 | (x >> 1 & 0x5555555555555555);
  x = (x & 0x3333333333333333) << 2 | (x >> 2 & 0x3333333333333333);
  x = (x & 0x0f0f0f0f0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f0f0f0f0f);
  return __builtin_bswap64(x);
}
inline unsigned __brev(unsigned x) { return unsigned(__brevll(x) >> 32); }

// The position of the offset-th set bit, counting up or down from `base`.
inline unsigned __fns(unsigned mask, unsigned base, int offset) {
  if (offset == 0) return mask >> base & 1 ? base : ~0u;
  const int step = offset > 0 ? 1 : -1;
  for (unsigned at = base; at < 32; at += step) {
    if ((mask >> at & 1) && (offset -= step) == 0) return at;
  }
  return ~0u;
}

namespace moonwarp {
inline uint64_t joined(unsigned low, unsigned high) { return uint64_t(high) << 32 | low; }
}  // namespace moonwarp

inline unsigned __byte_perm(unsigned x, unsigned y, unsigned selector) {
  unsigned result = 0;
  for (int i = 0; i < 4; i++) result |= unsigned(moonwarp::joined(x, y) >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}

inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
  return unsigned(moonwarp::joined(low, high) << (shift < 32 ? shift : 32) >> 32);
}
inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
  return unsigned(moonwarp::joined(low, high) >> (shift < 32 ? shift : 32));
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return __funnelshift_lc(low, high, shift % 32);
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return __funnelshift_rc(low, high, shift % 32);
}

inline int __mulhi(int x, int y) { return int(int64_t(x) * y >> 32); }
inline unsigned __umulhi(unsigned x, unsigned y) { return unsigned(uint64_t(x) * y >> 32); }
inline long long __mul64hi(long long x, long long y) { return (long long)(__int128_t(x) * y >> 64); }
inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
  return uint64_t(__uint128_t(x) * y >> 64);
}
inline int __mul24(int x, int y) { return int(int64_t(int(unsigned(x) << 8) >> 8) * (int(unsigned(y) << 8) >> 8)); }
inline unsigned __umul24(unsigned x, unsigned y) { return (x & 0xffffff) * (y & 0xffffff); }
inline int __hadd(int x, int y) { return int((int64_t(x) + y) >> 1); }
inline int __rhadd(int x, int y) { return int((int64_t(x) + y + 1) >> 1); }
inline unsigned __uhadd(unsigned x, unsigned y) { return unsigned((uint64_t(x) + y) >> 1); }
inline unsigned __urhadd(unsigned x, unsigned y) { return unsigned((uint64_t(x) + y + 1) >> 1); }
inline unsigned __sad(int x, int y, unsigned z) { return z + (x > y ? unsigned(x) - y : unsigned(y) - x); }
inline unsigned __usad(unsigned x, unsigned y, unsigned z) { return z + (x > y ? x - y : y - x); }

#define MOONWARP_DOT_PRODUCTS(T, Bytes, Shorts)                                                                     \
  inline T __dp4a(Bytes a, Bytes b, T c) { return T(unsigned(c) + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w); } \
  inline T __dp2a_lo(Shorts a, Bytes b, T c) { return T(unsigned(c) + a.x * b.x + a.y * b.y); }                     \
  inline T __dp2a_hi(Shorts a, Bytes b, T c) { return T(unsigned(c) + a.x * b.z + a.y * b.w); }                     \
  MOONWARP_PACKED_DOT_PRODUCT(__dp4a, T, Bytes, Bytes)                                                              \
  MOONWARP_PACKED_DOT_PRODUCT(__dp2a_lo, T, Shorts, Bytes)                                                          \
  MOONWARP_PACKED_DOT_PRODUCT(__dp2a_hi, T, Shorts, Bytes)

#define MOONWARP_PACKED_DOT_PRODUCT(name, T, A, B) \
  inline T name(T a, T b, T c) { return name(moonwarp::same_bits<A>(a), moonwarp::same_bits<B>(b), c); }

MOONWARP_DOT_PRODUCTS(int, char4, short2)
MOONWARP_DOT_PRODUCTS(unsigned, uchar4, ushort2)
