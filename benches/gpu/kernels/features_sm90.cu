// Kernels for clusters and TMA, which came with sm_90.
#include <cooperative_groups.h>
#include <cuda.h>

__global__ void cluster_size(int* out) {
  cooperative_groups::this_cluster().sync();
  if (threadIdx.x == 0) out[blockIdx.x] = cooperative_groups::this_cluster().num_blocks();
}

// Copies the 8 by 8 tile of floats at (corner, corner). If it never comes, `out` is left as it is.
__device__ void copy_tile(const CUtensorMap* map, int corner, float* out) {
  __shared__ alignas(128) float tile[64];
  __shared__ alignas(8) unsigned long long barrier;
  const unsigned to = __cvta_generic_to_shared(tile), bar = __cvta_generic_to_shared(&barrier);
  asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(bar) : "memory");
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], 256;" ::"r"(bar) : "memory");
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %3}], [%2];"
               ::"r"(to), "l"(map), "r"(bar), "r"(corner) : "memory");
  const long long give_up = clock64() + 1000000000;
  unsigned done = 0;
  while (!done && clock64() < give_up) {
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                 : "=r"(done) : "r"(bar) : "memory");
  }
  for (int i = 0; done && i < 64; i++) out[i] = tile[i];
}

__global__ void tma(const __grid_constant__ CUtensorMap map, int corner, float* out) { copy_tile(&map, corner, out); }

// The map's offset is its alignment, which differs between CUDA 12 and 13.
struct Tile {
  int corner;
  CUtensorMap map;
};

__global__ void tma_in_struct(const __grid_constant__ Tile tile, float* out) { copy_tile(&tile.map, tile.corner, out); }
