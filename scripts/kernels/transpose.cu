// `in` has `rows` rows of `columns` elements, and `out` the other way round.

// Reads along rows, so its writes are scattered.
__global__ void transpose_naive(float* __restrict__ out, const float* __restrict__ in, int rows, int columns) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row < rows && column < columns) out[size_t(column) * rows + row] = in[size_t(row) * columns + column];
}

constexpr int kTile = 32;

// Turns a tile in shared memory, so that both its reads and its writes run along rows.
// With a padding of 1, a column of the tile lies in 32 different banks.
template <int Padding>
__global__ void transpose_tiled(float* __restrict__ out, const float* __restrict__ in, int rows, int columns) {
  __shared__ float tile[kTile][kTile + Padding];
  const int left = blockIdx.x * kTile, top = blockIdx.y * kTile, x = threadIdx.x;
  for (int y = threadIdx.y; y < kTile; y += blockDim.y) {
    if (top + y < rows && left + x < columns) tile[y][x] = in[size_t(top + y) * columns + left + x];
  }
  __syncthreads();
  for (int y = threadIdx.y; y < kTile; y += blockDim.y) {
    if (left + y < columns && top + x < rows) out[size_t(left + y) * rows + top + x] = tile[x][y];
  }
}

// One element to a thread, in the order of `out`.
__global__ void transpose_reference(float* out, const float* in, int rows, int columns) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < size_t(rows) * columns) out[i] = in[i % rows * columns + i / rows];
}
