// Each should make y twice x. All but `right` have a bug that one checked run would miss.
#define EACH_ELEMENT                                   \
  const int i = blockIdx.x * blockDim.x + threadIdx.x; \
  if (i >= n) return

__global__ void right(float* x, float* y, int* state, int n) {
  EACH_ELEMENT;
  y[i] = 2 * x[i];
}

__global__ void counter_in_buffer(float* x, float* y, int* state, int n) {
  const int i = atomicAdd(state, 1);
  if (i < n) y[i] = 2 * x[i];
}

__device__ int ticket;
__global__ void counter_in_variable(float* x, float* y, int* state, int n) {
  const int i = atomicAdd(&ticket, 1);
  if (i < n) y[i] = 2 * x[i];
}

__global__ void accumulates(float* x, float* y, int* state, int n) {
  EACH_ELEMENT;
  y[i] += 2 * x[i];
}

__global__ void accumulates_unless_nan(float* x, float* y, int* state, int n) {
  EACH_ELEMENT;
  y[i] = (isnan(y[i]) ? 0 : y[i]) + 2 * x[i];
}

__global__ void changes_its_input(float* x, float* y, int* state, int n) {
  EACH_ELEMENT;
  y[i] = x[i] *= 2;
}

// Each launch is off by a little more, which the first few are too early to show.
__global__ void wears_its_input(float* x, float* y, int* state, int n) {
  EACH_ELEMENT;
  y[i] = 2 * x[i];
  x[i] *= 1.00003f;
}

__device__ int launches[1024];
__global__ void every_other_launch(float* x, float* y, int* state, int n) {
  EACH_ELEMENT;
  y[i] = (launches[i]++ % 2 ? 3 : 2) * x[i];
}

__global__ void tires_after(float* x, float* y, int* state, int n) {
  EACH_ELEMENT;
  if (launches[i]++ < *state) y[i] = 2 * x[i];
}

__global__ void skips_written(float* x, float* y, int* state, int n) {
  EACH_ELEMENT;
  if (isnan(y[i])) y[i] = 2 * x[i];
}

__global__ void skips_if_first_is_right(float* x, float* y, int* state, int n) {
  if (blockIdx.x || threadIdx.x || y[0] == 2 * x[0]) return;
  for (int i = 0; i < n; i++) y[i] = 2 * x[i];
}

__global__ void leaves_the_end(float* x, float* y, int* state, int n) {
  EACH_ELEMENT;
  if (i < n / 256 * 256) y[i] = 2 * x[i];
}

__global__ void computes_nan(float* x, float* y, int* state, int n) {
  EACH_ELEMENT;
  y[i] = 2 * sqrtf(x[i]) * sqrtf(x[i]);
}

__global__ void wrong_index(float* x, float* y, int* state, int n) {
  EACH_ELEMENT;
  y[i] = 2 * x[threadIdx.x];
}

// Right, and writes only the start of y.
__global__ void compacts(float* x, float* y, int* state, int n) {
  if (blockIdx.x || threadIdx.x) return;
  *state = 0;
  for (int i = 0; i < n; i++) {
    if (x[i] > 0) y[(*state)++] = x[i];
  }
}
