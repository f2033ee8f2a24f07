// What a cubin can say about a kernel, for the stand-in to read back.

struct Wide {
  double scale;
  char bytes[20];
};

__device__ int seven = 7;

extern "C" __global__ void __launch_bounds__(128) bounded(int n, Wide wide, char c, float* out) {
  __shared__ float tile[300];
  tile[threadIdx.x] = n + seven;
  __syncthreads();
  *out = tile[c] * wide.scale;
}

namespace outer {
template <class T>
__global__ void nested(T*) {}
template __global__ void nested<float>(float*);
}  // namespace outer
