__device__ int handed_over = 1;
__device__ int table[2] = {10, 20};
__device__ int* chosen = table;
template <class T> struct Identity { using Type = int; };
__constant__ Identity<const int>::Type offset;
template <class T> __constant__ T factor;
#define DECLARE(name) __device__ int name
DECLARE(made_by_macro);

struct Tickets {
  __device__ static int next() {
    static int given;
    return ++given;
  }
};

template <int Value> __global__ void put() { handed_over = Value; }
__global__ void get(int* out) { *out = handed_over; }

__global__ void choose_second() { chosen = table + 1; }
__global__ void raise_second() { table[1]++; }
__global__ void read_chosen(int* out) { *out = *chosen; }

template <int Sign> __global__ void read_offset(int* out) { *out = Sign * offset; }
template <int Sign> __global__ void read_factor(int* out) { *out = Sign * factor<float>; }

template <int Step> __global__ void count(int* out) { *out = 100 * Tickets::next() + (made_by_macro += Step); }
