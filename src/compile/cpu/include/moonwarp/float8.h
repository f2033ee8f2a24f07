// Converts to and from the 8-bit floats.
#pragma once

#include "narrow.h"

namespace moonwarp {

struct Float8 {
  int fraction_bits, bias;
  int largest;  // The bits of the largest finite value. What follows it is infinity, or in E4M3 NaN.

  float widen(unsigned char bits) const {
    const int size = bits & 0x7f, exponent = max(size >> fraction_bits, 1);
    if (size == 0x7f || size > largest + 1) return same_bits<float>(0x7fffffff);
    const float step = same_bits<float>((127 + exponent - bias - fraction_bits) << 23);
    const float value = size > largest ? INFINITY : float(size - ((exponent - 1) << fraction_bits)) * step;
    return bits & 0x80 ? -value : value;
  }

  // To nearest, and to even on a tie.
  unsigned char narrow(double value, bool saturates) const {
    const uint64_t bits = same_bits<uint64_t>(value);
    const int sign = int(bits >> 63 << 7), ceiling = saturates ? largest : largest + 1;
    // E5M2 keeps one bit of a NaN's payload.
    if (value != value) return sign | 0x7e | (fraction_bits == 3 || bits >> 50 & 1);
    const int exponent = max(int(bits >> 52 & 0x7ff) - 1023, 1 - bias);
    if (exponent > bias + 1) return sign | ceiling;
    const double steps = fabs(value) * same_bits<double>(uint64_t(1023 + fraction_bits - exponent) << 52);
    return sign | min(((exponent + bias - 1) << fraction_bits) + int(rint(steps)), ceiling);
  }

  unsigned char narrow(float value, bool saturates) const {
    return value != value ? 0x7f : narrow(double(value), saturates);
  }
};

// A power of two with no sign, which scales a block of other floats.
struct Scale8 {
  float widen(unsigned char bits) const {
    return bits == 0xff ? same_bits<float>(0x7fffffff) : ldexpf(1, bits - 127);
  }

  unsigned char narrow(double value, bool saturates, bool upwards = true) const {
    const int ceiling = saturates || (!upwards && isfinite(value)) ? 0xfe : 0xff;
    if (value != value) return 0xff;
    if (fabs(value) <= 0x1p-127) return 0;
    const uint64_t bits = same_bits<uint64_t>(value);
    return min(int(bits >> 52 & 0x7ff) - 1023 + 127 + (upwards && bits << 12), ceiling);
  }
};

constexpr Float8 e4m3 = {3, 7, 0x7e}, e5m2 = {2, 15, 0x7b};
constexpr Scale8 e8m0 = {};

inline unsigned short byte_pair(unsigned char low, unsigned char high) { return low | high << 8; }

}  // namespace moonwarp
