// Layer normalisation in three steps. The first two take a warp to a row, in blocks of 32 by any.

constexpr float kEpsilon = 1e-5f;

__device__ float warp_sum(float value) {
  for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(~0u, value, step);
  return value;
}

__global__ void row_means(float* means, const float* __restrict__ x, int rows, int width) {
  const int row = blockIdx.x * blockDim.y + threadIdx.y;
  if (row >= rows) return;
  float sum = 0;
  for (int i = threadIdx.x; i < width; i += 32) sum += x[size_t(row) * width + i];
  sum = warp_sum(sum);
  if (threadIdx.x == 0) means[row] = sum / width;
}

// One over each row's standard deviation.
__global__ void row_scales(float* scales, const float* __restrict__ x, const float* means, int rows, int width) {
  const int row = blockIdx.x * blockDim.y + threadIdx.y;
  if (row >= rows) return;
  const float mean = means[row];
  float sum = 0;
  for (int i = threadIdx.x; i < width; i += 32) {
    const float offset = x[size_t(row) * width + i] - mean;
    sum += offset * offset;
  }
  sum = warp_sum(sum);
  if (threadIdx.x == 0) scales[row] = rsqrtf(sum / width + kEpsilon);
}

// A block to a row.
__global__ void normalize(float* __restrict__ y, const float* __restrict__ x, const float* means, const float* scales,
                          const float* weight, const float* bias, int width) {
  const size_t start = size_t(blockIdx.x) * width;
  const float mean = means[blockIdx.x], scale = scales[blockIdx.x];
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    y[start + i] = (x[start + i] - mean) * scale * weight[i] + bias[i];
  }
}

// A thread to a row, in double precision.
__global__ void layernorm_reference(float* y, const float* x, const float* weight, const float* bias, int width) {
  x += size_t(blockIdx.x) * width;
  y += size_t(blockIdx.x) * width;
  double sum = 0, squares = 0;
  for (int i = 0; i < width; i++) {
    sum += x[i];
    squares += double(x[i]) * x[i];
  }
  const double mean = sum / width, deviation = sqrt(squares / width - mean * mean + kEpsilon);
  for (int i = 0; i < width; i++) y[i] = float((x[i] - mean) / deviation * weight[i] + bias[i]);
}
