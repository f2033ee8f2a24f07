#include <cuda_bf16.h>

#include "check.cuh"

struct Cells {
  int sum, difference, least, most;
  unsigned up, down, ors, ands, xors, by_swaps, exchanged, taken;
  unsigned long long wide;
  long long wide_least;
  float single;
  double twice;
  __half2 halves;
  __nv_bfloat162 brains;
  __half half;
  __nv_bfloat16 brain;
  unsigned arrived;
};

__device__ void contend(Cells* cells, int i) {
  atomicAdd(&cells->sum, 3);
  atomicSub(&cells->difference, 2);
  atomicMin(&cells->least, -i);
  atomicMax(&cells->most, i);
  atomicInc(&cells->up, 999);
  atomicDec(&cells->down, 999);
  atomicOr(&cells->ors, 1u << i % 31);
  atomicAnd(&cells->ands, ~(1u << i % 8));
  atomicXor(&cells->xors, i < 3 ? 9 : 0);
  atomicAdd(&cells->taken, atomicExch(&cells->exchanged, 1));
  atomicAdd(&cells->wide, 1ull << 33);
  atomicMin(&cells->wide_least, -((long long)i << 33));
  atomicAdd(&cells->single, 0.5f);
  atomicAdd(&cells->twice, 0.25);
  for (unsigned seen = 0, assumed = 1; seen != assumed;) {
    assumed = seen;
    seen = atomicCAS(&cells->by_swaps, assumed, assumed + 1);
  }
  if (threadIdx.x > 0) return;
  atomicAdd(&cells->half, __half(1));
  atomicAdd(&cells->halves, __floats2half2_rn(1, -2));
#if __CUDA_ARCH__ >= 800
  atomicAdd(&cells->brain, __nv_bfloat16(1));
  atomicAdd(&cells->brains, __floats2bfloat162_rn(1, -2));
#endif
}

__device__ void judge(Report* report, const Cells& cells, int blocks, int n) {
  CHECK(cells.sum == 3 * n && cells.difference == -2 * n);
  CHECK(cells.least == 1 - n && cells.most == n - 1);
  CHECK(cells.up == n % 1000u && cells.down == (1000 - n % 1000) % 1000u);
  CHECK(cells.ors == 0x7fffffff && cells.ands == 0xff00 && cells.xors == 9);
  CHECK(cells.by_swaps == unsigned(n) && cells.taken == unsigned(n - 1));
  CHECK(cells.wide == (unsigned long long)n << 33 && cells.wide_least == -((n - 1ll) << 33));
  CHECK(cells.single == n * 0.5f && cells.twice == n * 0.25);
  CHECK(float(cells.half) == blocks && __high2float(cells.halves) == -2 * blocks);
#if __CUDA_ARCH__ >= 800
  CHECK(float(cells.brain) == blocks && __high2float(cells.brains) == -2 * blocks);
#endif
}

// `cells` starts as zeros. The block that finishes last judges.
__global__ void atomics(Report* report, Cells* cells) {
  __shared__ int tickets;
  if (threadIdx.x == 0) tickets = 0;
  if (threadIdx.x == 0 && blockIdx.x == 0) atomicOr(&cells->ands, 0xffff);
  __syncthreads();
  contend(cells, blockIdx.x * blockDim.x + threadIdx.x);
  __threadfence();
  if (atomicAdd_block(&tickets, 1) < int(blockDim.x) - 1) return;
  if (atomicAdd(&cells->arrived, 1) < gridDim.x - 1) return;
  __threadfence();
  judge(report, *cells, gridDim.x, gridDim.x * blockDim.x);
}
