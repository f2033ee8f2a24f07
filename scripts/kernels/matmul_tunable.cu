// C = A B for square row-major matrices, with seven macros to tune.
//
// A block makes BM by BN elements of C. It walks along A and B in steps of BK, through shared memory
// whose rows are padded by PAD, and each thread keeps TM by TN sums in registers. UNROLL is for the
// loop over a step.

constexpr int kColumns = BN / TN, kRows = BM / TM, kThreads = kColumns * kRows, kUnroll = UNROLL;

__global__ void __launch_bounds__(kThreads)
    matmul(float* __restrict__ c, const float* __restrict__ a, const float* __restrict__ b, int n) {
  __shared__ float of_a[BM][BK + PAD], of_b[BK][BN + PAD];
  const int thread = threadIdx.x, x = thread % kColumns, y = thread / kColumns;
  const int top = blockIdx.y * BM, left = blockIdx.x * BN;
  float sums[TM][TN] = {};

  for (int start = 0; start < n; start += BK) {
    for (int at = thread; at < BM * BK; at += kThreads) {
      const int row = top + at / BK, k = start + at % BK;
      of_a[at / BK][at % BK] = row < n && k < n ? a[row * n + k] : 0;
    }
    for (int at = thread; at < BK * BN; at += kThreads) {
      const int k = start + at / BN, column = left + at % BN;
      of_b[at / BN][at % BN] = k < n && column < n ? b[k * n + column] : 0;
    }
    __syncthreads();
#pragma unroll(kUnroll)
    for (int k = 0; k < BK; k++) {
      for (int i = 0; i < TM; i++) {
        for (int j = 0; j < TN; j++) sums[i][j] += of_a[y + i * kRows][k] * of_b[k][x + j * kColumns];
      }
    }
    __syncthreads();
  }

  for (int i = 0; i < TM; i++) {
    for (int j = 0; j < TN; j++) {
      const int row = top + y + i * kRows, column = left + x + j * kColumns;
      if (row < n && column < n) c[row * n + column] = sums[i][j];
    }
  }
}
