#include "check.cuh"

__device__ void shuffles(Report* report, int me, int lane) {
  const int base = me - lane;
  CHECK(__shfl_sync(kAll, me, 5) == base + 5);
  CHECK(__shfl_sync(kAll, me, 37) == base + 5);
  CHECK(__shfl_sync(kAll, me, 31 - lane) == base + 31 - lane);
  CHECK(__shfl_sync(kAll, me, 9, 8) == me / 8 * 8 + 1);
  CHECK(__shfl_up_sync(kAll, me, 3) == (lane < 3 ? me : me - 3));
  CHECK(__shfl_up_sync(kAll, me, 3, 8) == (lane % 8 < 3 ? me : me - 3));
  CHECK(__shfl_down_sync(kAll, me, 3) == (lane > 28 ? me : me + 3));
  CHECK(__shfl_down_sync(kAll, me, 3, 16) == (lane % 16 > 12 ? me : me + 3));
  CHECK(__shfl_xor_sync(kAll, me, 5) == (me ^ 5));
  // A lane may read from an earlier group, but not from a later one.
  CHECK(__shfl_xor_sync(kAll, me, 8, 8) == (lane & 8 ? me - 8 : me));
  CHECK(__shfl_xor_sync(kAll, me + 0.1, 1) == (me ^ 1) + 0.1);
  CHECK(__shfl_xor_sync(kAll, (long long)me << 40, 1) == (long long)(me ^ 1) << 40);
}

__device__ void votes(Report* report, int lane) {
  CHECK(__ballot_sync(kAll, lane % 4 == 0 ? 6 : 0) == 0x11111111u);
  CHECK(__any_sync(kAll, lane == 31) && !__any_sync(kAll, 0));
  CHECK(__all_sync(kAll, 2) && !__all_sync(kAll, lane));
  CHECK(__uni_sync(kAll, 0) && __uni_sync(kAll, 1) && !__uni_sync(kAll, lane));
  CHECK(__match_any_sync(kAll, lane / 8) == 0xffu << lane / 8 * 8);
  int equal;
  CHECK(__match_all_sync(kAll, 1.5, &equal) == kAll && equal);
  CHECK(__match_all_sync(kAll, lane == 7 ? 1ll << 40 : 0ll, &equal) == 0 && !equal);
#if __CUDA_ARCH__ >= 800
  CHECK(__reduce_add_sync(kAll, lane - 16) == -16);
  CHECK(__reduce_min_sync(kAll, lane - 16) == -16 && __reduce_max_sync(kAll, unsigned(lane - 16)) == kAll);
  CHECK(__reduce_or_sync(kAll, 1u << lane) == kAll && __reduce_and_sync(kAll, lane | 64u) == 64);
  CHECK(__reduce_xor_sync(kAll, lane < 3 ? 5u : 0u) == 5);
#endif
}

// Parts of a warp meet apart, a different number of times, and then all together.
__device__ void branches(Report* report, int me, int lane) {
  int value = me;
  if (lane % 2) {
    for (int turn = 0; turn < 3; turn++) value = __shfl_sync(0xaaaaaaaau, value, (lane + 2) % 32);
    CHECK(value == me - lane + (lane + 6) % 32);
    CHECK(__ballot_sync(0xaaaaaaaau, 1) == 0xaaaaaaaau);
  } else {
    value = __shfl_xor_sync(0x55555555u, value, 2);
    const unsigned active = __activemask();
    CHECK((active >> lane & 1) && !(active & 0xaaaaaaaau));
  }
  CHECK(__shfl_sync(kAll, value, 0) == me - lane + 2);
  // Lane 1 is in two pairs, and must not spoil the first result by giving the second.
  if (lane < 2) CHECK(__shfl_xor_sync(3, me, 1) == (me ^ 1));
  if (lane == 1 || lane == 2) CHECK(__shfl_xor_sync(6, -me, 3) == -(me ^ 3));
}

__global__ void whole(Report* report) {
  __shared__ int slots[1024];
  const int me = threadIdx.y * blockDim.x + threadIdx.x, lane = me % warpSize;
  shuffles(report, me, lane);
  __syncthreads();
  votes(report, lane);
  branches(report, me, lane);
  slots[me] = me + blockIdx.x;
  __syncwarp();
  CHECK(slots[me ^ 31] == int((me ^ 31) + blockIdx.x));
}

// A mask may name lanes that have returned, or that the block does not have.
__global__ void partial(Report* report, int stay) {
  const int me = threadIdx.x, first = me / 32 * 32;
  stay -= blockIdx.x % 2;
  if (me >= stay) return;
  const int here = min(32, stay - first);
  for (int turn = 0; turn < 2; turn++) {
    CHECK(__ballot_sync(kAll, 1) == kAll >> (32 - here));
    CHECK(__all_sync(kAll, 1));
    CHECK(__shfl_sync(kAll, me, here - 1) == first + here - 1);
    __syncthreads();
  }
}
