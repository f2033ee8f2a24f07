// Complex numbers as float2 and double2.
#pragma once

#include "moonwarp_cpu.h"

typedef float2 cuFloatComplex, cuComplex;
typedef double2 cuDoubleComplex;

#define MW_COMPLEX(Z, T, f)                                                                    \
  inline Z make_##Z(T real, T imaginary) { return {real, imaginary}; }                         \
  inline T cuCreal##f(Z z) { return z.x; }                                                     \
  inline T cuCimag##f(Z z) { return z.y; }                                                     \
  inline T cuCabs##f(Z z) { return hypot##f(z.x, z.y); }                                       \
  inline Z cuConj##f(Z z) { return {z.x, -z.y}; }                                              \
  inline Z cuCadd##f(Z a, Z b) { return {a.x + b.x, a.y + b.y}; }                              \
  inline Z cuCsub##f(Z a, Z b) { return {a.x - b.x, a.y - b.y}; }                              \
  inline Z cuCmul##f(Z a, Z b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }      \
  inline Z cuCfma##f(Z a, Z b, Z c) { return cuCadd##f(cuCmul##f(a, b), c); }                  \
  inline Z cuCdiv##f(Z a, Z b) {                                                               \
    const T size = fabs##f(b.x) + fabs##f(b.y); /* Scaled, so that no square overflows. */     \
    const Z unit = {b.x / size, -b.y / size}, top = cuCmul##f({a.x / size, a.y / size}, unit); \
    const T bottom = unit.x * unit.x + unit.y * unit.y;                                        \
    return {top.x / bottom, top.y / bottom};                                                   \
  }

MW_COMPLEX(cuFloatComplex, float, f)
MW_COMPLEX(cuDoubleComplex, double, )

inline cuComplex make_cuComplex(float real, float imaginary) { return {real, imaginary}; }
inline cuDoubleComplex cuComplexFloatToDouble(cuFloatComplex z) { return {z.x, z.y}; }
inline cuFloatComplex cuComplexDoubleToFloat(cuDoubleComplex z) { return {float(z.x), float(z.y)}; }
