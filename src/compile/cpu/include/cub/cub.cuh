// Enough of CUB for a file's other kernels to compile. Any other name of it is refused too, but
// for the whole file.
#pragma once

#include "../moonwarp_cpu.h"

namespace cub {

enum Algorithm {
  BLOCK_REDUCE_RAKING, BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY, BLOCK_REDUCE_WARP_REDUCTIONS,
  BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS,
  BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE,
  BLOCK_STORE_DIRECT, BLOCK_STORE_STRIPED, BLOCK_STORE_VECTORIZE, BLOCK_STORE_TRANSPOSE, BLOCK_STORE_WARP_TRANSPOSE,
};

struct Sum {};
struct Min {};
struct Max {};

template <class T>
struct Collective {
  struct TempStorage {};
  Collective() = default;
  Collective(TempStorage&) {}
  MOONWARP_REFUSED(T, Sum, cub_library)
  MOONWARP_REFUSED(T, Reduce, cub_library)
  MOONWARP_REFUSED(void, InclusiveSum, cub_library)
  MOONWARP_REFUSED(void, ExclusiveSum, cub_library)
  MOONWARP_REFUSED(void, InclusiveScan, cub_library)
  MOONWARP_REFUSED(void, ExclusiveScan, cub_library)
  MOONWARP_REFUSED(void, Load, cub_library)
  MOONWARP_REFUSED(void, Store, cub_library)
  MOONWARP_REFUSED(void, Sort, cub_library)
};

#define MOONWARP_COLLECTIVE(name)      \
  template <class T, auto... Settings> \
  struct name : Collective<T> {        \
    using Collective<T>::Collective;   \
  };

MOONWARP_COLLECTIVE(BlockReduce) MOONWARP_COLLECTIVE(BlockScan) MOONWARP_COLLECTIVE(BlockRadixSort)
MOONWARP_COLLECTIVE(BlockLoad) MOONWARP_COLLECTIVE(BlockStore)
MOONWARP_COLLECTIVE(WarpReduce) MOONWARP_COLLECTIVE(WarpScan)

}  // namespace cub
