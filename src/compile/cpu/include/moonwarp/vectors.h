// float4 and its kin, with CUDA's sizes and alignments.
#pragma once

#ifdef MOONWARP_CHECKED_COPIES
// Clang checks the alignment of a struct's copy only if that is a call, which this member makes it.
struct moonwarp_copied_by_call {
  moonwarp_copied_by_call() = default;
  constexpr moonwarp_copied_by_call(const moonwarp_copied_by_call&) {}
  constexpr moonwarp_copied_by_call& operator=(const moonwarp_copied_by_call&) { return *this; }
};
#define MOONWARP_ALIGNED_COPY [[no_unique_address]] moonwarp_copied_by_call moonwarp_copy;
#else
#define MOONWARP_ALIGNED_COPY
#endif

#define MOONWARP_VECTOR4(name, T, alignment) \
  struct alignas(alignment) name {           \
    T x, y, z, w;                            \
    MOONWARP_ALIGNED_COPY                    \
  };                                         \
  constexpr name make_##name(T x, T y, T z, T w) { return {x, y, z, w}; }

#define MOONWARP_VECTORS(name, T)                                       \
  struct name##1 { T x; };                                              \
  struct alignas(2 * sizeof(T)) name##2 {                               \
    T x, y;                                                             \
    MOONWARP_ALIGNED_COPY                                               \
  };                                                                    \
  struct name##3 { T x, y, z; };                                        \
  constexpr name##1 make_##name##1(T x) { return {x}; }                 \
  constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }         \
  constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  MOONWARP_VECTOR4(name##4, T, sizeof(T) < 4 ? 4 * sizeof(T) : 16)

#define MOONWARP_WIDE_VECTORS(name, T) \
  MOONWARP_VECTORS(name, T)            \
  MOONWARP_VECTOR4(name##4_16a, T, 16) \
  MOONWARP_VECTOR4(name##4_32a, T, 32)

MOONWARP_VECTORS(char, signed char)
MOONWARP_VECTORS(uchar, unsigned char)
MOONWARP_VECTORS(short, short)
MOONWARP_VECTORS(ushort, unsigned short)
MOONWARP_VECTORS(int, int)
MOONWARP_VECTORS(uint, unsigned)
MOONWARP_VECTORS(float, float)
MOONWARP_WIDE_VECTORS(long, long)
MOONWARP_WIDE_VECTORS(ulong, unsigned long)
MOONWARP_WIDE_VECTORS(longlong, long long)
MOONWARP_WIDE_VECTORS(ulonglong, unsigned long long)
MOONWARP_WIDE_VECTORS(double, double)

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};
