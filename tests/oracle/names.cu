// Device code can name host code in `decltype` and `sizeof`, and a macro can paste any name.
#include <csetjmp>
#include <cstdint>
#include <iostream>
#include <string>
#include <tuple>
#include <vector>

#define CALL(prefix) prefix##_impl()
#define TRAIT(T, N) \
  template <> struct Lanes<T> { static constexpr int value = N; };
#define COLOURS(each) each(Red) each(Green) each(Blue)
#define LISTED(name) name,

double accumulator(float);
__device__ float accumulator(double);
__host__ inline short narrow(int n) { return std::cout << n, n; }

__device__ char table[4];
namespace inner {
float table[16];
constexpr int table_bytes = sizeof table;
}  // namespace inner

template <class T> struct Lanes { static constexpr int value = 1; };
TRAIT(float, 4)
enum { COLOURS(LISTED) };
struct Settings { int level; } settings;

__device__ int f_impl() { return 3; }

typedef const int Fixed;
constexpr int lanes = 1;
namespace inner {
Fixed lanes = 2;
constexpr int own_lanes = lanes;
}  // namespace inner

#if defined(__linux__) && __BYTE_ORDER__ != __ORDER_BIG_ENDIAN__ && UINTPTR_MAX > 0xffffffff
constexpr bool is_as_with_nvcc = true;
#endif

using std::begin;
std::vector<float> tile(int n) { return std::vector<float>(n); }

// These share names with the kernel's own variables, and a device compiler cannot read them.
const std::string label = "x";
struct Log { std::vector<int> lines; };
void count(Log& log, Settings = {}) { log.lines.push_back(1); }
void names(std::vector<float>& all);

__global__ void names(int* out, int count, int label) {
  // cppcheck-suppress sizeofFunctionCall
  static_assert(sizeof(decltype(accumulator(1.f))) == 8 && sizeof(narrow(1)) == 2);
  static_assert(inner::table_bytes == 64 && Lanes<float>::value == 4 && Blue == 2);
  static_assert(inner::own_lanes == 2 && is_as_with_nvcc);
  int tile[3];
  *out = sizeof(tile) + CALL(f) + count + label + sizeof(Settings);
}
