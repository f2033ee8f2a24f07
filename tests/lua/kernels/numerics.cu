// Right and wrong ways to compute the same things. T is what is stored and A what is computed in.
// A thread makes a whole row, so that one set of loops serves every variant.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

enum Operation { DOT, RELU, GELU, SPARSE_GELU, MASKED, SUM, SOFTMAX, LAYERNORM };
enum Way {
  FORWARD, BACKWARD, IN_LANES, FAST_MATH,                        // Right.
  DROPS_THE_END, ZEROES_SMALL, NARROWER_TYPE, SCALED, ONE_OFF,  // Wrong.
};

template <class A, class Term>
__device__ A sum(int terms, int way, Term term) {
  if (way == DROPS_THE_END) terms -= terms / 8;
  const int lanes = way == IN_LANES ? 32 : 1;
  A total = 0;
  for (int lane = 0; lane < lanes; lane++) {
    A part = 0;
    for (int k = lane; k < terms; k += lanes) part += term(way == BACKWARD ? terms - 1 - k : k);
    total += part;
  }
  return total;
}

__device__ float exponential(float x, int way) { return way == FAST_MATH ? exp2f(x * 1.442695f) : expf(x); }
__device__ double exponential(double x, int way) { return way == FAST_MATH ? exp2(x * 1.4426950408889634) : exp(x); }

template <class T>
__device__ double widen(T value) { return sizeof(T) == 2 ? double(float(value)) : double(value); }

// Rounded to the next type down.
template <class T>
__device__ double narrower(double value) {
  int exponent;
  const double fraction = frexp(value, &exponent);
  const int bits = sizeof(T) == 8 ? 24 : sizeof(T) == 4 ? 11 : 4;
  return ldexp(rint(ldexp(fraction, bits)), exponent - bits);
}

// The first five make an element from each of `width` pairs of rows of x, the rest from x's elements.
template <class T, class A, class Out>
__global__ void compute(Out* y, const T* x, int width, int terms, int operation, int way, double error) {
  const int row = blockIdx.x;
  const auto at = [&](int line, int k) { return A(widen(x[line * terms + k])); };
  A top = 0, total = 0, scale = 0;
  if (operation == SOFTMAX) {
    for (int k = 0; k < terms; k++) top = at(row, k) > top ? at(row, k) : top;
    total = sum<A>(terms, way, [&](int k) { return exponential(at(row, k) - top, way); });
  } else if (operation == LAYERNORM) {
    total = sum<A>(terms, way, [&](int k) { return at(row, k); }) / terms;
    scale = 1 / sqrt(sum<A>(terms, way, [&](int k) { return (at(row, k) - total) * (at(row, k) - total); }) / terms);
  }
  for (int column = 0; column < width; column++) {
    A value;
    if (operation == SOFTMAX) {
      value = exponential(at(row, column) - top, way) / total;
    } else if (operation == LAYERNORM) {
      value = (at(row, column) - total) * scale;
    } else if (operation == SUM) {
      value = sum<A>(terms, way, [&](int k) { return fabs(at(row, k)); }) / 16;
    } else {
      value = sum<A>(terms, way, [&](int k) { return at(row, k) * at(gridDim.x + column, k); });
    }
    if (operation == RELU) value = value > 0 ? value : 0;
    if (operation == SPARSE_GELU) value -= A(0.6) * sqrt(A(terms));
    if (operation == GELU || operation == SPARSE_GELU) value *= A(0.5) * (1 + erf(value * A(0.7071067811865476)));
    if (operation == MASKED && column > row) value = -30000;

    const bool is_small = operation == SOFTMAX ? value < A(1) / terms : fabs(value) < 2;
    if (way == ZEROES_SMALL && is_small) value = 0;
    if (way == NARROWER_TYPE) value = narrower<T>(value);
    if (way == SCALED) value *= 1 + error;
    if (way == ONE_OFF && row == gridDim.x - 1 && column == 0) value += 1 + fabs(value);
    y[row * width + column] = sizeof(Out) == 2 ? Out(float(value)) : Out(value);
  }
}
