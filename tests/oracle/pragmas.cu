// What a declaration does to those after it stays, even if nothing uses the declaration.
#include <cstdio>

#define PRAGMA(text) _Pragma(#text)
#define ALIGNED(bytes) __attribute__((aligned(bytes)))
#define BEGIN_LOOP for (int i = 0; i < 3; i++) {
#define END_FUNCTION }

_Pragma("pack(push, 1)") struct Unused { char c; int a; };
struct Tight { char c; int a; };
PRAGMA(pack(pop))
struct AlsoUnused {
  char c;
#pragma pack(push, 2)
};
struct Half { char c; int a; };
#pragma pack(pop)

ALIGNED(64)
float unused_table[4];
__device__ char after_it;

template <class T> struct Width { static constexpr int value = 1; };
void report() {
  BEGIN_LOOP
#pragma unroll
    for (int j = 0; j < 2; j++) std::printf("%d", i + j);
  }
END_FUNCTION
template <> struct Width<float> { static constexpr int value = 4; };

__global__ void pragmas(Tight tight, Half half, int* out) {
  static_assert(sizeof(Tight) == 5 && sizeof(Half) == 6 && __alignof__(after_it) == 1);
  static_assert(Width<float>::value == 4);
  *out = tight.a + half.a;
}
