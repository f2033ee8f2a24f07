// C = A B for square row-major matrices.

// One element to a thread, straight from global memory. Sum is the type that it adds in.
template <class Sum>
__global__ void matmul_naive(float* __restrict__ c, const float* __restrict__ a, const float* __restrict__ b, int n) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= n || column >= n) return;
  Sum sum = 0;
  for (int k = 0; k < n; k++) sum += Sum(a[row * n + k]) * b[k * n + column];
  c[row * n + column] = float(sum);
}

constexpr int kSide = 16;  // A block is kSide by kSide threads.

// A block walks along its rows of A and its columns of B through shared memory, and each thread
// keeps Each by Each sums in registers.
template <int Each>
__global__ void __launch_bounds__(kSide * kSide)
    matmul_tiled(float* __restrict__ c, const float* __restrict__ a, const float* __restrict__ b, int n) {
  constexpr int tile = kSide * Each;
  __shared__ float of_a[tile][kSide], of_b[kSide][tile];
  const int x = threadIdx.x, y = threadIdx.y;
  const int top = blockIdx.y * tile + y, left = blockIdx.x * tile + x;
  float sums[Each][Each] = {};

  for (int start = 0; start < n; start += kSide) {
    for (int at = 0; at < tile; at += kSide) {
      of_a[y + at][x] = top + at < n && start + x < n ? a[(top + at) * n + start + x] : 0;
      of_b[y][x + at] = start + y < n && left + at < n ? b[(start + y) * n + left + at] : 0;
    }
    __syncthreads();
    for (int k = 0; k < kSide; k++) {
      for (int i = 0; i < Each; i++) {
        for (int j = 0; j < Each; j++) sums[i][j] += of_a[y + i * kSide][k] * of_b[k][x + j * kSide];
      }
    }
    __syncthreads();
  }

  for (int i = 0; i < Each; i++) {
    for (int j = 0; j < Each; j++) {
      const int row = top + i * kSide, column = left + j * kSide;
      if (row < n && column < n) c[row * n + column] = sums[i][j];
    }
  }
}
