// Ordinary kernels of many shapes. What `moonwarp init` writes for them must run.
#include <cstdint>

#define TILE 32
#define BLOCK_ROWS 8
#define THREADS 128

__global__ void add(const float* a, const float* b, float* c, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) c[i] = a[i] + b[i];
}

__global__ void unguarded(double* in) { in[blockIdx.x * blockDim.x + threadIdx.x] += 1; }

__global__ void quads(const float4* in, float4* out, size_t count, float2 shift, bool negate) {
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    out[i] = in[i];
    out[i].x += negate ? -shift.x : shift.y;
  }
}

__global__ void gather(float* out, const float* in, const int* index, int n, int offset) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[index[i] + offset];
}

__global__ void smooth(const float* in, float* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i] + in[i + 1] + in[i + 2];
}

__global__ void halve(const float* in, float* out) {
  int i = blockIdx.x * (blockDim.x * 2) + threadIdx.x;
  out[blockIdx.x * blockDim.x + threadIdx.x] = in[i] + in[i + blockDim.x];
}

__global__ void all_pairs(const float4* bodies, float* pull, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int j = 0; j < n; j++) pull[i] += bodies[j].w;
}

__global__ void gray(const unsigned char* rgb, unsigned char* out, int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < width && y < height) out[y * width + x] = rgb[3 * (y * width + x) + 2];
}

__global__ void gemm(int M, int N, int K, float alpha, const float* A, int lda, const float* B,
                     int ldb, float* C, int ldc) {
  __shared__ float a[TILE][TILE], b[TILE][TILE];
  int row = blockIdx.y * TILE + threadIdx.y, column = blockIdx.x * TILE + threadIdx.x;
  float sum = 0;
  for (int first = 0; first < K; first += TILE) {
    a[threadIdx.y][threadIdx.x] = A[row * lda + first + threadIdx.x];
    b[threadIdx.y][threadIdx.x] = B[(first + threadIdx.y) * ldb + column];
    __syncthreads();
    for (int k = 0; k < TILE; k++) sum += a[threadIdx.y][k] * b[k][threadIdx.x];
    __syncthreads();
  }
  if (row < M && column < N) C[row * ldc + column] = alpha * sum;
}

__global__ void copy_tiles(float* out, const float* in) {
  int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
  int width = gridDim.x * TILE;
  for (int j = 0; j < TILE; j += BLOCK_ROWS) out[(y + j) * width + x] = in[(y + j) * width + x];
}

__global__ void matvec(const float* matrix, const float* x, float* y, int n) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < n; k++) sum += matrix[row * n + k] * x[k];
  y[row] = sum;
}

__global__ void row_sums(float* sums, const float* in, int columns) {
  extern __shared__ float partial[];
  partial[threadIdx.x] = 0;
  for (int k = threadIdx.x; k < columns; k += blockDim.x)
    partial[threadIdx.x] += in[blockIdx.x * columns + k];
  atomicAdd(&sums[blockIdx.x], partial[threadIdx.x]);
}

__global__ void add_bias(float* out, const float* bias, int B, int T, int C) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < B * T * C) out[i] += bias[i % C];
}

__global__ void volume(float* cells, int nx, int ny, int nz) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  int z = blockIdx.z * blockDim.z + threadIdx.z;
  if (z < nz) cells[(z * ny + y) * nx + x] = 1;
}

__global__ void reverse(int* values) {
  __shared__ int held[THREADS];
  held[threadIdx.x] = values[blockIdx.x * blockDim.x + threadIdx.x];
  __syncthreads();
  values[blockIdx.x * blockDim.x + threadIdx.x] = held[THREADS - 1 - threadIdx.x];
}

struct Particle {
  float position[3], velocity[3];
};

struct Settings {
  float step;
  int axis;
};

__global__ void advance(Particle* particles, Settings settings, uint32_t count) {
  uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) particles[i].position[settings.axis] += settings.step * particles[i].velocity[2];
}

namespace ops {

template <typename T, int BlockSize, bool Twice = false>
__global__ void __launch_bounds__(BlockSize) scale(T* values, T factor, int n) {
  int i = blockIdx.x * BlockSize + threadIdx.x;
  if (i < n) values[i] *= Twice ? 2 * factor : factor;
}

}  // namespace ops
