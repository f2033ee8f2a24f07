// Cooperative groups: the block, tiles of a warp, coalesced threads, and the grid's geometry.
#pragma once

#include "moonwarp_cpu.h"

namespace cooperative_groups {

// The whole block, or some lanes of the calling thread's warp.
class thread_group {
 public:
  static constexpr unsigned kWholeBlock = 0;
  explicit thread_group(unsigned lanes) : lanes(lanes) {}

  void sync() const { lanes == kWholeBlock ? __syncthreads() : __syncwarp(lanes); }
  unsigned num_threads() const { return lanes == kWholeBlock ? moonwarp::block.size : __popc(lanes); }
  unsigned size() const { return num_threads(); }
  unsigned thread_rank() const {
    return lanes == kWholeBlock ? moonwarp::block.rank : __popc(lanes & ((1u << moonwarp::lane_id()) - 1));
  }

  unsigned lanes;
};

struct thread_block : thread_group {
  thread_block() : thread_group(kWholeBlock) {}

  static void sync() { __syncthreads(); }
  static unsigned num_threads() { return moonwarp::block.size; }
  static unsigned size() { return num_threads(); }
  static unsigned thread_rank() { return moonwarp::block.rank; }
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 group_dim() { return blockDim; }
  static dim3 dim_threads() { return blockDim; }
};

class coalesced_group : public thread_group {
 public:
  explicit coalesced_group(unsigned lanes, unsigned meta_rank = 0, unsigned meta_size = 1)
      : thread_group(lanes), meta_rank(meta_rank), meta_size(meta_size) {}

  void sync() const { __syncwarp(lanes); }
  unsigned meta_group_rank() const { return meta_rank; }
  unsigned meta_group_size() const { return meta_size; }
  int any(int vote) const { return __any_sync(lanes, vote); }
  int all(int vote) const { return __all_sync(lanes, vote); }
  unsigned ballot(int vote) const { return by_rank(__ballot_sync(lanes, vote)); }

  template <class T>
  T shfl(T value, unsigned rank) const {
    return moonwarp::shuffle(lanes, value, lane_of(rank % size()));
  }
  template <class T>
  T shfl_down(T value, unsigned delta) const {
    return shfl(value, delta < size() - thread_rank() ? thread_rank() + delta : thread_rank());
  }
  template <class T>
  T shfl_up(T value, unsigned delta) const {
    return shfl(value, delta <= thread_rank() ? thread_rank() - delta : thread_rank());
  }
  template <class T>
  unsigned match_any(T value) const {
    return by_rank(__match_any_sync(lanes, value));
  }
  template <class T>
  unsigned match_all(T value, int& all_equal) const {
    return by_rank(__match_all_sync(lanes, value, &all_equal));
  }

  unsigned lane_of(unsigned rank) const { return __fns(lanes, 0, int(rank) + 1); }

 private:
  // From a bit per lane to a bit per member.
  unsigned by_rank(unsigned bits) const {
    unsigned packed = 0, rank = 0;
    MOONWARP_EACH_LANE(lane, lanes) packed |= (bits >> lane & 1) << rank++;
    return packed;
  }

  unsigned meta_rank, meta_size;
};

template <unsigned Size, class Parent = void>
struct thread_block_tile : thread_block_tile<Size> {
  using thread_block_tile<Size>::thread_block_tile;
};

template <unsigned Size>
struct thread_block_tile<Size, void> : coalesced_group {
  static_assert(Size > 0 && (Size & (Size - 1)) == 0, "a tile's size is a power of two");

  thread_block_tile(unsigned parent_rank, unsigned parent_size)
      : coalesced_group(unsigned((1ull << Size % 64) - 1) << moonwarp::first_lane(Size), parent_rank / Size,
                        (parent_size + Size - 1) / Size) {
    if (Size > 32) moonwarp::wide_tiles();
  }

  static constexpr unsigned num_threads() { return Size; }
  static constexpr unsigned size() { return Size; }
  static unsigned thread_rank() { return moonwarp::lane_id() % Size; }

#define MOONWARP_TILE_SHUFFLE(name, source_lane)                                  \
  template <class T>                                                              \
  T name(T value, unsigned operand) const {                                       \
    return moonwarp::shuffle(lanes, value, moonwarp::source_lane(operand, Size)); \
  }
  MOONWARP_TILE_SHUFFLE(shfl, lane_at)
  MOONWARP_TILE_SHUFFLE(shfl_up, lane_below)
  MOONWARP_TILE_SHUFFLE(shfl_down, lane_above)
  MOONWARP_TILE_SHUFFLE(shfl_xor, lane_across)
};

struct grid_group {
  static void sync() { moonwarp::grid_sync(); }
  static bool is_valid() { return false; }
  static dim3 dim_blocks() { return gridDim; }
  static dim3 group_dim() { return gridDim; }
  static dim3 block_index() { return blockIdx; }
  static unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
  static unsigned long long block_rank() {
    return (1ull * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static unsigned long long num_threads() { return num_blocks() * thread_block::size(); }
  static unsigned long long size() { return num_threads(); }
  static unsigned long long thread_rank() { return block_rank() * thread_block::size() + thread_block::thread_rank(); }
};

struct cluster_group {
  MOONWARP_REFUSED(static void, sync, clusters)
  MOONWARP_REFUSED(static unsigned, thread_rank, clusters)
  MOONWARP_REFUSED(static unsigned, block_rank, clusters)
  MOONWARP_REFUSED(static unsigned, num_threads, clusters)
  MOONWARP_REFUSED(static unsigned, num_blocks, clusters)
  MOONWARP_REFUSED(static dim3, dim_blocks, clusters)
  MOONWARP_REFUSED(static dim3, block_index, clusters)
  template <class T>
  static T* map_shared_rank(T*, int) {
    moonwarp::clusters();
  }
};

template <unsigned MaxBlockSize = 1024>
struct block_tile_memory {};

inline thread_block this_thread_block() { return {}; }
template <unsigned MaxBlockSize>
inline thread_block this_thread_block(block_tile_memory<MaxBlockSize>&) {
  return {};
}
inline thread_block_tile<1> this_thread() { return {0, 1}; }
inline grid_group this_grid() { return {}; }
MOONWARP_REFUSED(cluster_group, this_cluster, clusters)
inline coalesced_group coalesced_threads(int line = __builtin_LINE()) { return coalesced_group(__activemask(line)); }

template <unsigned Size, class Parent>
inline thread_block_tile<Size, Parent> tiled_partition(const Parent& parent) {
  return {parent.thread_rank(), parent.size()};
}

inline coalesced_group tiled_partition(const thread_group& parent, unsigned size) {
  if (size == 0 || size > 32 || (size & (size - 1))) {
    moonwarp::fail("a tile's size is a power of two up to 32, not %u", size);
  }
  const bool of_block = parent.lanes == thread_group::kWholeBlock;
  // cppcheck-suppress zerodivcond ; fail does not return
  const unsigned tile = parent.thread_rank() / size;
  unsigned lanes = 0, rank = of_block ? parent.thread_rank() & ~31u : 0;
  MOONWARP_EACH_LANE(lane, of_block ? ~0u : parent.lanes) lanes |= unsigned(rank++ / size == tile) << lane;
  return coalesced_group(lanes, tile, (parent.size() + size - 1) / size);
}

template <class Label>
inline coalesced_group labeled_partition(const coalesced_group& parent, Label label) {
  return coalesced_group(__match_any_sync(parent.lanes, label));
}

inline coalesced_group binary_partition(const coalesced_group& parent, bool side) {
  return labeled_partition(parent, side);
}

template <class Group>
inline void sync(const Group& group) {
  group.sync();
}

template <class Group>
inline auto thread_rank(const Group& group) {
  return group.thread_rank();
}

template <class Group>
inline auto group_size(const Group& group) {
  return group.size();
}

}  // namespace cooperative_groups
