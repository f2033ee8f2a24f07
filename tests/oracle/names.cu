// Device code can name host code in `decltype` and `sizeof`, and a macro can paste any name.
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

// These share names with the kernel's own variables, and a device compiler cannot read them.
const std::string label = "x";
struct Log { std::vector<int> lines; };
void count(Log& log, Settings = {}) { log.lines.push_back(1); }
void names(std::vector<float>& all);

__global__ void names(int* out, int count, int label) {
  static_assert(sizeof(decltype(accumulator(1.f))) == 8 && sizeof(narrow(1)) == 2);
  static_assert(inner::table_bytes == 64 && Lanes<float>::value == 4 && Blue == 2);
  *out = CALL(f) + count + label + sizeof(Settings);
}
