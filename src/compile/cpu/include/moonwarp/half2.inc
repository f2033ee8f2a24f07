// A pair of 16-bit floats. It follows half.inc, with the same settings. -*- C++ -*-

#define MW_PAIR MOONWARP_JOIN(MW_HALF, 2)
#define MW_PAIR_RAW MOONWARP_JOIN(MW_HALF, 2_raw)

struct alignas(4) MW_PAIR_RAW {
  unsigned short x, y;
};

struct alignas(4) MW_PAIR {
  MW_HALF x, y;
  MOONWARP_ALIGNED_COPY

  MW_PAIR() = default;
  constexpr MW_PAIR(MW_HALF x, MW_HALF y) : x(x), y(y) {}
  constexpr MW_PAIR(MW_PAIR_RAW raw) : x(MW_RAW{raw.x}), y(MW_RAW{raw.y}) {}
  operator MW_PAIR_RAW() const { return {x.__x, y.__x}; }
};

inline MW_PAIR MW_NAME(make_, 2)(MW_HALF x, MW_HALF y) { return {x, y}; }
inline MW_PAIR MW_NAME(__halves2, 2)(MW_HALF x, MW_HALF y) { return {x, y}; }
inline MW_PAIR MOONWARP_JOIN(MW_NAME(__, 2), MW_NAME(, 2))(MW_HALF a) { return {a, a}; }
inline MW_PAIR MW_NAME(__float2, 2_rn)(float value) { return {value, value}; }
inline MW_PAIR MW_NAME(__floats2, 2_rn)(float x, float y) { return {x, y}; }
inline MW_PAIR MW_NAME(__float22, 2_rn)(float2 values) { return {values.x, values.y}; }
inline float2 MW_NAME(__, 22float2)(MW_PAIR a) { return {a.x, a.y}; }
inline float __low2float(MW_PAIR a) { return a.x; }
inline float __high2float(MW_PAIR a) { return a.y; }
inline MW_HALF MW_NAME(__low2, )(MW_PAIR a) { return a.x; }
inline MW_HALF MW_NAME(__high2, )(MW_PAIR a) { return a.y; }
inline MW_PAIR MW_NAME(__low2, 2)(MW_PAIR a) { return {a.x, a.x}; }
inline MW_PAIR MW_NAME(__high2, 2)(MW_PAIR a) { return {a.y, a.y}; }
inline MW_PAIR MW_NAME(__lows2, 2)(MW_PAIR a, MW_PAIR b) { return {a.x, b.x}; }
inline MW_PAIR MW_NAME(__highs2, 2)(MW_PAIR a, MW_PAIR b) { return {a.y, b.y}; }
inline MW_PAIR __lowhigh2highlow(MW_PAIR a) { return {a.y, a.x}; }

#define MW_PAIR_UNARY(name, each) inline MW_PAIR name(MW_PAIR a) { return {each(a.x), each(a.y)}; }
#define MW_PAIR_BINARY(name, each) \
  inline MW_PAIR name(MW_PAIR a, MW_PAIR b) { return {each(a.x, b.x), each(a.y, b.y)}; }
#define MW_PAIR_FUSED(name, each) \
  inline MW_PAIR name(MW_PAIR a, MW_PAIR b, MW_PAIR c) { return {each(a.x, b.x, c.x), each(a.y, b.y, c.y)}; }
#define MW_PAIR_OPERATOR(name, op)  \
  MW_PAIR_BINARY(operator op, name) \
  inline MW_PAIR& operator op##=(MW_PAIR& a, MW_PAIR b) { return a = a op b; }
#define MW_PAIR_VARIANTS(name, op) \
  MW_PAIR_OPERATOR(name, op)       \
  MW_PAIR_BINARY(name##2, name)    \
  MW_PAIR_BINARY(name##2_rn, name) \
  MW_PAIR_BINARY(name##2_sat, name##_sat)
#define MW_PAIR_TEST(test)                                                                               \
  MW_PAIR_BINARY(__h##test##2, __h##test)                                                                \
  inline bool __hb##test##2(MW_PAIR a, MW_PAIR b) { return __h##test(a.x, b.x) && __h##test(a.y, b.y); } \
  inline unsigned __h##test##2_mask(MW_PAIR a, MW_PAIR b) {                                              \
    return __h##test(a.x, b.x) * 0xffffu | __h##test(a.y, b.y) * 0xffff0000u;                            \
  }
#define MW_PAIR_COMPARISON(test, op) \
  MW_PAIR_TEST(test)                 \
  MW_PAIR_TEST(test##u)              \
  inline bool operator op(MW_PAIR a, MW_PAIR b) { return a.x op b.x && a.y op b.y; }
#define MW_PAIR_FUNCTION(name, function) MW_PAIR_UNARY(h2##name, h##name)

MW_PAIR_VARIANTS(__hadd, +) MW_PAIR_VARIANTS(__hsub, -) MW_PAIR_VARIANTS(__hmul, *)
MW_PAIR_OPERATOR(__hdiv, /) MW_PAIR_BINARY(__h2div, __hdiv)
MW_PAIR_UNARY(operator+, +) MW_PAIR_UNARY(operator-, -)
MW_PAIR_UNARY(__hneg2, __hneg) MW_PAIR_UNARY(__habs2, __habs) MW_PAIR_UNARY(__hisnan2, __hisnan)
MW_PAIR_BINARY(__hmin2, __hmin) MW_PAIR_BINARY(__hmin2_nan, __hmin_nan)
MW_PAIR_BINARY(__hmax2, __hmax) MW_PAIR_BINARY(__hmax2_nan, __hmax_nan)
MW_PAIR_FUSED(__hfma2, __hfma) MW_PAIR_FUSED(__hfma2_sat, __hfma_sat) MW_PAIR_FUSED(__hfma2_relu, __hfma_relu)
MW_PAIR_COMPARISON(eq, ==) MW_PAIR_COMPARISON(lt, <) MW_PAIR_COMPARISON(le, <=)
MW_PAIR_COMPARISON(ne, !=) MW_PAIR_COMPARISON(gt, >) MW_PAIR_COMPARISON(ge, >=)
MW_EACH_FUNCTION(MW_PAIR_FUNCTION)

// A complex multiply-add.
inline MW_PAIR __hcmadd(MW_PAIR a, MW_PAIR b, MW_PAIR c) {
  return {__hfma(-a.y, b.y, __hfma(a.x, b.x, c.x)), __hfma(a.y, b.x, __hfma(a.x, b.y, c.y))};
}

MOONWARP_SHUFFLES(MW_PAIR)
// Atomic in each half, as in CUDA.
MOONWARP_SCOPES(atomicAdd, MW_PAIR, (MW_PAIR* to, MW_PAIR value),
                return {atomicAdd(&to->x, value.x), atomicAdd(&to->y, value.y)})

#undef MW_HALF
#undef MW_FRACTION
#undef MW_NAME
