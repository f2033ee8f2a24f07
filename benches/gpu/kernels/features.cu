// Kernels that ask something unusual of the driver, on any GPU.
#include <cooperative_groups.h>

#include <cstdio>
#include <cstdlib>

// Each block reads what another wrote.
__global__ void whole_grid(int* marks, int* out) {
  const int other = gridDim.x - 1 - blockIdx.x;
  if (threadIdx.x == 0) marks[other] = other;
  cooperative_groups::this_grid().sync();
  if (threadIdx.x == 0) out[blockIdx.x] = marks[blockIdx.x];
}

// Eight times the stack that a thread has until the driver grows it.
__global__ void large_stack(int* out, int at) {
  volatile int cells[2048];
  for (int i = 0; i < 2048; i++) cells[i] = i;
  *out = cells[at];
}

__global__ void heap(int* out, int value) {
  int* volatile cell = static_cast<int*>(malloc(sizeof(int)));
  if (!cell) return;
  *cell = value;
  *out = *cell;
  free(cell);
}

__global__ void speak(int value) { printf("the kernel says %d\n", value); }
