// Each kernel writes what it finds in its struct, in the order of the members.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <array>
#include <complex>
#include <tuple>

template <class... Values>
__device__ void tell(double* out, Values... values) {
  ((*out++ = double(values)), ...);
}

struct Job {
  float value;
  int n;
  float* y;
};
__global__ void job(double* out, Job j) { tell(out, j.value, j.n, j.y ? j.y[0] : -1); }

struct Brush {
  int id;
  float4 colour;
};
__global__ void brush(double* out, Brush b) { tell(out, b.id, b.colour.x, b.colour.w); }

// It has the same size as if `tip` were not aligned.
struct Pen {
  int id;
  float2 tip;
  double ink;
};
__global__ void pen(double* out, const Pen p) { tell(out, p.id, p.tip.x, p.tip.y, p.ink); }

namespace scene {
enum class Mode : unsigned char { Off, On = 200 };
enum Side { Left = -1, Right = 1 };
struct Nothing {};
struct Tagged {
  short tag;
};
template <class T, int N>
class Grid {
  T cells[N][2];

 public:
  static constexpr int rows = N;
  __device__ Grid() {}
  __device__ T last() const { return cells[N - 1][1]; }
};
typedef struct {
  char on;
  double power;
} Lamp;
template <class T>
struct alignas(64) Scene : Nothing, Tagged {
  bool visible;
  Mode mode;
  Side side;
  __half half;
  __nv_bfloat162 pair;
  alignas(32) T level;
  Nothing nothing;
  Lamp lamps[2];
  Grid<T, 2> grid;
  std::array<int, 2> shape;
  const float4* __restrict__ points;
};
}  // namespace scene

template <class T>
__global__ void draw(double* out, scene::Scene<T> s) {
  tell(out, s.tag, s.visible, int(s.mode), int(s.side), __half2float(s.half), __bfloat162float(s.pair.y), s.level,
       s.lamps[1].on, s.lamps[1].power, s.grid.last(), s.shape[1], s.points[1].x);
}

#pragma pack(push, 1)
struct Packed {
  char first;
  int second;
  unsigned char low : 3;
  long long wide : 62;
  double third;
};
#pragma pack(pop)
__global__ void packed(double* out, Packed p) { tell(out, p.first, p.second, p.low, p.wide, p.third); }

struct Flags {
  int small : 3;
  unsigned : 2;
  unsigned large : 9;
  bool set : 1;
  union {
    int whole;
    float real;
    struct {
      short low, high;
    };
  };
};
__global__ void flags(double* out, Flags f) { tell(out, f.small, f.large, f.set, f.whole); }

// `n` lies in the padding at the end of its base, and hides a member of it.
struct Base {
  __device__ Base() : weight(0), n(0) {}
  double weight;
  short n;
};
struct Derived : Base {
  int n;  // cppcheck-suppress duplInheritedMember
};
__global__ void derived(double* out, Derived d) { tell(out, d.weight, d.Base::n, d.n); }

__global__ void lanes(double* out, float4 v, scene::Nothing) { tell(out, v.x, v.w); }

__global__ void library(double* out, std::tuple<int, int> t, std::complex<float> z) {
  tell(out, std::get<0>(t), std::get<1>(t), z.real(), z.imag());
}

struct Text {
  char letters[8];
  const unsigned* lengths;
};
__constant__ char alphabet[2];
__global__ void text(double* out, Text t) {
  tell(out, t.letters[0] & 255, t.lengths ? t.lengths[0] : 0, alphabet[1] & 255);
}

__constant__ Brush palette[2];
__constant__ Job plan;
__constant__ unsigned counts[2][2];
__constant__ float4 corner;
__device__ const float* source;
__global__ void variables(double* out) {
  tell(out, palette[1].id, palette[1].colour.w, plan.value, plan.n, counts[1][0], corner.w, source[0]);
}
