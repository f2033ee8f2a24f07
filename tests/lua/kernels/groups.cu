#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include "check.cuh"

namespace cg = cooperative_groups;

struct Three {
  int a, b, c;
};

template <unsigned Size>
__device__ void tile_of(Report* report, cg::thread_block_tile<Size> tile, int me) {
  const int size = Size, rank = me % size, first = me - rank;
  CHECK(tile.size() == Size && int(tile.thread_rank()) == rank);
  CHECK(tile.shfl(me, 1) == first + 1 && tile.shfl_xor(me, 1) == (me ^ 1));
  CHECK(tile.shfl_down(me, 1) == min(me + 1, first + size - 1) && tile.shfl_up(me, 1) == max(me - 1, first));
  CHECK(tile.shfl(Three{me, 0, -me}, 2).c == -(first + 2));
  CHECK(tile.ballot(rank == 2) == 4 && tile.any(rank == 2) && !tile.all(rank == 2));
  CHECK(tile.match_any(rank / 2) == 3u << rank / 2 * 2);
  CHECK(cg::reduce(tile, float(me), cg::plus<float>()) == float(size * first + size * (size - 1) / 2));
  CHECK(cg::reduce(tile, me, cg::greater<int>()) == first + size - 1 && cg::reduce(tile, me, cg::less<int>()) == first);
  const auto merge = [](Three x, Three y) { return Three{x.a + y.a, x.b | y.b, min(x.c, y.c)}; };
  const Three merged = cg::reduce(tile, Three{1, rank, me}, merge);
  CHECK(merged.a == size && merged.b == size - 1 && merged.c == first);
  CHECK(cg::inclusive_scan(tile, rank) == rank * (rank + 1) / 2 && cg::exclusive_scan(tile, 2) == 2 * rank);
}

__device__ int total(cg::thread_group group, int* slots, int value) {
  slots[group.thread_rank()] = value;
  group.sync();
  int sum = 0;
  for (unsigned i = 0; i < group.size(); i++) sum += slots[i];
  group.sync();
  return sum;
}

// For blocks of 16 by 4 threads.
__global__ void groups(Report* report, const int* iota) {
  __shared__ int slots[64];
  const cg::thread_block block = cg::this_thread_block();
  const int me = threadIdx.y * 16 + threadIdx.x;
  CHECK(int(block.thread_rank()) == me && block.size() == 64 && block.group_index().x == blockIdx.x);
  CHECK(cg::this_grid().thread_rank() == blockIdx.x * 64 + me && cg::this_grid().size() == gridDim.x * 64);

  const auto warp = cg::tiled_partition<32>(block);
  const auto four = cg::tiled_partition<4>(warp);
  CHECK(int(warp.meta_group_rank()) == me / 32 && warp.meta_group_size() == 2);
  CHECK(int(four.meta_group_rank()) == me % 32 / 4 && four.meta_group_size() == 8);
  tile_of<32>(report, warp, me);
  tile_of<4>(report, four, me);

  CHECK(total(block, slots, me) == 63 * 32);
  CHECK(total(cg::tiled_partition(block, 8), slots + me / 8 * 8, me) == me / 8 * 64 + 28);

  const auto side = cg::binary_partition(warp, me % 3 == 0);
  CHECK(cg::reduce(side, 1, cg::plus<int>()) == int(side.size()) && side.size() == (me % 3 ? 21u : 11u));
  if (me % 5 == 0) {
    const auto active = cg::coalesced_threads();
    CHECK(active.shfl(me, active.thread_rank()) == me && active.shfl(me, 0) % 5 == 0);
  }

  cg::sync(block);
  cg::memcpy_async(block, slots, iota, 50 * sizeof(int));
  cg::wait(block);
  CHECK(slots[me % 50] == me % 50);
}
