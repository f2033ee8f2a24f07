// Lets the lanes of a warp meet. The last to come works out the result of each.
#pragma once

#include "block.h"

#define MOONWARP_EACH_LANE(lane, mask)                                                           \
  for (unsigned lanes_left = mask, lane; lanes_left && (lane = __builtin_ctz(lanes_left), true); \
       lanes_left &= lanes_left - 1)

namespace moonwarp {

static inline unsigned lane_id() { return block.rank % 32; }

// Those of `among` that wait in the same operation as `thread`.
static inline unsigned lanes_beside(const Thread& thread, unsigned among) {
  const Thread* lanes = &thread - thread.rank % 32;
  unsigned same = 0;
  MOONWARP_EACH_LANE(lane, among) {
    same |= unsigned(lanes[lane].mask == thread.mask && lanes[lane].combine == thread.combine) << lane;
  }
  return same;
}

static inline void release_lanes(const Thread& thread, unsigned members) {
  Thread* lanes = &block.scratch->threads[thread.rank & ~31u];
  thread.combine(lanes, members);
  block.scratch->warps[thread.rank / 32].waiting &= ~members;
  block.lanes_waiting -= __builtin_popcount(members);
  Thread *others = block.ready, **link = &block.ready;
  MOONWARP_EACH_LANE(lane, members) {
    *link = &lanes[lane];
    link = &lanes[lane].next;
  }
  *link = others;
}

// As an operation this is __activemask, whose `value` is the line that called it.
static inline void list_equal_values(Thread* lanes, unsigned members) {
  MOONWARP_EACH_LANE(lane, members) {
    lanes[lane].result = 0;
    MOONWARP_EACH_LANE(other, members) lanes[lane].result |= uint64_t(lanes[other].value == lanes[lane].value) << other;
  }
}

// Ends the operation that `thread` waits in, if every lane that it names has come or is gone.
__attribute__((noinline, unused)) static void release_if_complete(const Thread& thread) {
  const Warp& warp = block.scratch->warps[thread.rank / 32];
  const unsigned members = thread.mask & ~warp.gone;
  if (lanes_beside(thread, members & warp.waiting) != members) return;
  // __activemask waits for nobody on a GPU.
  if (thread.combine != list_equal_values) MOONWARP_TELL(lanes_meet(thread.rank / 32, thread.mask));
  release_lanes(thread, members);
}

// Waits for the lanes in `mask`, and returns what `combine` gave this one.
static inline uint64_t meet(unsigned mask, Combine combine, uint64_t value = 0, unsigned source = 0) {
  const unsigned self = 1u << lane_id();
  if (!(mask & self)) fail("a warp operation's mask, 0x%08x, leaves out lane %u, which called it", mask, lane_id());
  Thread* thread = running_thread();
  thread->combine = combine;
  thread->mask = mask;
  thread->value = value;
  thread->source = source;
  Warp& warp = block.scratch->warps[block.rank / 32];
  warp.waiting |= self;
  block.lanes_waiting++;
  if (!(mask & ~(warp.waiting | warp.gone))) release_if_complete(*thread);
  jump(&thread->context, next_context());
  return thread->result;
}

static inline void give_all(Thread* lanes, unsigned members, uint64_t result) {
  MOONWARP_EACH_LANE(lane, members) lanes[lane].result = result;
}

// No thread can run, so a lane that waits nowhere is gone.
static inline void find_gone_lanes() {
  Warp* warps = block.scratch->warps;
  for (unsigned w = 0; w * 32 < block.size; w++) warps[w].gone = ~warps[w].waiting;
  for (Thread* at = block.at_barrier; at; at = at->next) warps[at->rank / 32].gone &= ~(1u << at->rank % 32);
  block.lanes_gone = true;
}

[[noreturn]] static inline void fail_with_deadlock(const Thread& thread) {
  const Warp& warp = block.scratch->warps[thread.rank / 32];
  const unsigned missing = thread.mask & ~warp.gone & ~lanes_beside(thread, warp.waiting);
  const unsigned lane = __builtin_ctz(missing);
  become(thread.rank, thread.index);
  fail("a barrier can never complete: a warp operation with the mask 0x%08x waits for lane %u, which waits %s",
       thread.mask, lane, warp.waiting >> lane & 1 ? "in another one" : "at __syncthreads()");
}

__attribute__((noinline, unused)) static void release_stalled_warps() {
  find_gone_lanes();
  const Thread* stuck = nullptr;
  for (unsigned w = (block.size + 31) / 32; w-- > 0;) {
    const Warp& warp = block.scratch->warps[w];
    MOONWARP_EACH_LANE(lane, warp.waiting) {
      const Thread& thread = block.scratch->threads[w * 32 + lane];
      if (!(warp.waiting >> lane & 1)) continue;
      if (!stuck || stuck->rank > thread.rank) stuck = &thread;
      if (thread.combine == list_equal_values) {
        release_lanes(thread, lanes_beside(thread, warp.waiting));
      } else {
        release_if_complete(thread);
      }
    }
  }
  if (!block.ready) fail_with_deadlock(*stuck);
}

}  // namespace moonwarp
