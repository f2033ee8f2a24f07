// Converts to and from the two 16-bit floats, rounding once. f16 has 10 fraction bits, bf16 has 7.
#pragma once

#include "../moonwarp_cpu.h"

#define MOONWARP_PASTE(a, b) a##b
#define MOONWARP_JOIN(a, b) MOONWARP_PASTE(a, b)

namespace moonwarp {

constexpr unsigned short kSmallNan = 0x7fff;

template <int Fraction>
inline float widen(unsigned short bits) {
  if (Fraction == 7) return same_bits<float>(unsigned(bits) << 16);
  const unsigned size = bits & 0x7fffu, sign = (bits & 0x8000u) << 16;
  if (size < 0x400) return same_bits<float>(sign | same_bits<unsigned>(float(size) * 0x1p-24f));
  return same_bits<float>(sign | ((size << 13) + (size < 0x7c00 ? 112u << 23 : 224u << 23)));
}

template <int Fraction>
inline unsigned short narrow(double value, Rounding mode = rn) {
  constexpr int bias = (1 << (14 - Fraction)) - 1, infinity = (2 * bias + 1) << Fraction;
  if (value != value) return kSmallNan;
  const uint64_t bits = same_bits<uint64_t>(value);
  const int sign = int(bits >> 63 << 15), exponent = max(int(bits >> 52 & 0x7ff) - 1023, 1 - bias);
  if (exponent > bias) {
    const bool inwards = mode == rz || mode == (sign ? ru : rd);
    return sign | (inwards && isfinite(value) ? infinity - 1 : infinity);
  }
  // In units of the result's last place. A carry out of the fraction lands in the exponent.
  const double steps = value * same_bits<double>(uint64_t(1023 + Fraction - exponent) << 52);
  return sign | (((exponent + bias - 1) << Fraction) + abs(int(round_whole(steps, mode))));
}

// The way into bf16 that kernels take most, in a third of the steps.
template <int Fraction>
inline unsigned short narrow(float value) {
  if (Fraction != 7 || value != value) return narrow<Fraction>(double(value));
  const unsigned bits = same_bits<unsigned>(value);
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// `rounded` lost `error`. Of the two doubles around the exact value, this gives the one with an odd
// last bit, which a second, coarser rounding then treats as it would the exact value.
inline double round_to_odd(double rounded, double error) {
  if (error == 0 || !isfinite(rounded) || same_bits<uint64_t>(rounded) & 1) return rounded;
  return nextafter(rounded, error > 0 ? HUGE_VAL : -HUGE_VAL);
}

inline double sum_to_odd(double a, double b) {
  const double sum = a + b, b_part = sum - a;
  return round_to_odd(sum, (a - (sum - b_part)) + (b - b_part));
}

template <class Integer>
inline double integer_to_odd(Integer value) {
  if constexpr (sizeof value < 8) {
    return value;
  } else {
    return sum_to_odd(double(value >> 32) * 0x1p32, double(unsigned(value)));
  }
}

// PTX's min and max put -0 below +0, and pass over a NaN, even a signalling one.
inline float least(float a, float b) { return a == b ? (signbit(a) ? a : b) : a < b || b != b ? a : b; }
inline float most(float a, float b) { return a == b ? (signbit(a) ? b : a) : a > b || b != b ? a : b; }

}  // namespace moonwarp
