// The SIMD intrinsics, which treat a word as four bytes or two shorts.
#pragma once

#include "math.h"

namespace moonwarp::packed {

enum Operation { add, sub, add_sat, sub_sat, abs, abs_sat, neg, neg_sat, distance, min, max, average, half_sum };
enum Comparison { eq = 16, ne, lt, le, gt, ge };

inline int apply(int operation, int a, int b, int least, int most) {
  const auto saturated = [=](int x) { return x < least ? least : x > most ? most : x; };
  switch (operation) {
    case add: return a + b;
    case sub: return a - b;
    case add_sat: return saturated(a + b);
    case sub_sat: return saturated(a - b);
    case abs: return ::abs(a);
    case abs_sat: return saturated(::abs(a));
    case neg: return -a;
    case neg_sat: return saturated(-a);
    case distance: return ::abs(a - b);
    case min: return a < b ? a : b;
    case max: return a > b ? a : b;
    case average: return (a + b + (a + b >= 0)) >> 1;
    case half_sum: return (a + b) >> 1;
    case eq: return -(a == b);
    case ne: return -(a != b);
    case lt: return -(a < b);
    case le: return -(a <= b);
    case gt: return -(a > b);
    default: return -(a >= b);
  }
}

inline unsigned each(int operation, int bits, bool is_signed, unsigned a, unsigned b) {
  const int mask = (1 << bits) - 1, least = is_signed ? -(1 << (bits - 1)) : 0;
  const auto part = [=](unsigned word, int at) { return int(((word >> at) - least) & mask) + least; };
  unsigned result = 0;
  for (int at = 0; at < 32; at += bits) {
    result |= unsigned(apply(operation, part(a, at), part(b, at), least, least + mask) & mask) << at;
  }
  return result;
}

inline unsigned as_is(unsigned word, int) { return word; }
inline unsigned lowest_bits(unsigned word, int bits) { return word & (bits == 8 ? 0x01010101 : 0x00010001); }
inline unsigned total(unsigned word, int bits) {
  if (bits == 8) word = (word & 0x00ff00ff) + (word >> 8 & 0x00ff00ff);
  return (word & 0xffff) + (word >> 16);
}

}  // namespace moonwarp::packed

#define MOONWARP_PACKED_IN(bits, name, operation, is_signed, finish)                     \
  inline unsigned name(unsigned a, unsigned b = 0) {                                     \
    namespace packed = moonwarp::packed;                                                 \
    return packed::finish(packed::each(packed::operation, bits, is_signed, a, b), bits); \
  }
#define MOONWARP_PACKED(name, ...) \
  MOONWARP_PACKED_IN(16, __v##name##2, __VA_ARGS__) MOONWARP_PACKED_IN(8, __v##name##4, __VA_ARGS__)
#define MOONWARP_PACKED_SIGNS(name, operation, finish) \
  MOONWARP_PACKED(name##s, operation, true, finish) MOONWARP_PACKED(name##u, operation, false, finish)
#define MOONWARP_PACKED_SUM(name)          \
  MOONWARP_PACKED(name, name, true, as_is) \
  MOONWARP_PACKED(name##ss, name##_sat, true, as_is)

MOONWARP_PACKED_SUM(add) MOONWARP_PACKED_SUM(sub) MOONWARP_PACKED_SUM(abs) MOONWARP_PACKED_SUM(neg)
MOONWARP_PACKED(addus, add_sat, false, as_is) MOONWARP_PACKED(subus, sub_sat, false, as_is)
MOONWARP_PACKED(haddu, half_sum, false, as_is) MOONWARP_PACKED_SIGNS(avg, average, as_is)
MOONWARP_PACKED_SIGNS(min, min, as_is) MOONWARP_PACKED_SIGNS(max, max, as_is)
MOONWARP_PACKED_SIGNS(absdiff, distance, as_is) MOONWARP_PACKED_SIGNS(sad, distance, total)
MOONWARP_PACKED(cmpeq, eq, false, as_is) MOONWARP_PACKED(cmpne, ne, false, as_is)
MOONWARP_PACKED_SIGNS(cmplt, lt, as_is) MOONWARP_PACKED_SIGNS(cmple, le, as_is)
MOONWARP_PACKED_SIGNS(cmpgt, gt, as_is) MOONWARP_PACKED_SIGNS(cmpge, ge, as_is)
MOONWARP_PACKED(seteq, eq, false, lowest_bits) MOONWARP_PACKED(setne, ne, false, lowest_bits)
MOONWARP_PACKED_SIGNS(setlt, lt, lowest_bits) MOONWARP_PACKED_SIGNS(setle, le, lowest_bits)
MOONWARP_PACKED_SIGNS(setgt, gt, lowest_bits) MOONWARP_PACKED_SIGNS(setge, ge, lowest_bits)

// The DPX intrinsics, which join a sum, a minimum or a maximum with another.
#define MOONWARP_DPX(name, type, T, pick, sum)                                 \
  inline T __vi##name##3_##type(T a, T b, T c) { return pick(pick(a, b), c); } \
  inline T __viadd##name##_##type(T a, T b, T c) { return pick(T(sum), c); }
#define MOONWARP_DPX_SIGNED(name, type, T, pick, sum, larger)                                              \
  MOONWARP_DPX(name, type, T, pick, sum)                                                                   \
  inline T __vi##name##_##type##_relu(T a, T b) { return larger(pick(a, b), 0); }                          \
  inline T __vi##name##3_##type##_relu(T a, T b, T c) { return larger(__vi##name##3_##type(a, b, c), 0); } \
  inline T __viadd##name##_##type##_relu(T a, T b, T c) { return larger(__viadd##name##_##type(a, b, c), 0); }
#define MOONWARP_DPX_PAIR_TEST(name, test, sign)                                              \
  inline unsigned __vib##name##_##sign##16x2(unsigned a, unsigned b, bool* high, bool* low) { \
    const unsigned picks_a = __vcmp##test##sign##2(a, b);                                     \
    *high = picks_a >> 16, *low = picks_a & 1;                                                \
    return __v##name##sign##2(a, b);                                                          \
  }
#define MOONWARP_DPX_ALL(name, test, op)                                                            \
  MOONWARP_DPX_SIGNED(name, s32, int, name, unsigned(a) + b, max)                                   \
  MOONWARP_DPX_SIGNED(name, s16x2, unsigned, __v##name##s2, __vadd2(a, b), __vmaxs2)                \
  MOONWARP_DPX(name, u32, unsigned, name, a + b)                                                    \
  MOONWARP_DPX(name, u16x2, unsigned, __v##name##u2, __vadd2(a, b))                                 \
  MOONWARP_DPX_PAIR_TEST(name, test, s) MOONWARP_DPX_PAIR_TEST(name, test, u)                       \
  inline int __vib##name##_s32(int a, int b, bool* picks_a) { return (*picks_a = a op b) ? a : b; } \
  inline unsigned __vib##name##_u32(unsigned a, unsigned b, bool* picks_a) { return (*picks_a = a op b) ? a : b; }

MOONWARP_DPX_ALL(min, le, <=) MOONWARP_DPX_ALL(max, ge, >=)
