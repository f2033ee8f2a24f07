#include <cassert>

// Writes out[i] = 2 * in[i], unless `flaw` plants a mistake.
__global__ void twice(const float* in, float* out, int n, int flaw) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  if (flaw == 1 && i == 17) out[i] = 2 * in[i + 1];
  else if (flaw == 2 && i == 18) out[i] = sqrtf(-in[i]);
  else if (flaw == 3 && i == 19) return;
  else if (flaw == 4) out[i + (1ull << 40)] = 0;
  else out[i] = 2 * in[i];
  assert(flaw != 5 || i != 20);
}

__global__ void accumulate(int* total) { *total += 1; }

// The same sum in two orders, as a kernel and its reference would have it.
__global__ void dot(const float* a, const float* b, float* out, int terms, bool backwards) {
  float total = 0;
  for (int k = 0; k < terms; k++) {
    int at = blockIdx.x * terms + (backwards ? terms - 1 - k : k);
    total += a[at] * b[at];
  }
  out[blockIdx.x] = total;
}

__global__ void large_shared(int* out, int words) {
  extern __shared__ int words_in_block[];
  words_in_block[words - 1] = 42;
  __syncthreads();
  *out = words_in_block[words - 1];
}
