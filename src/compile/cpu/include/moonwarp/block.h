// Runs the threads of one block on one core.
//
// A fiber runs one thread after another until one of them has to wait; only then does a new fiber
// take over the threads that have not started. So a kernel that never waits is one plain loop.
// Nothing counts who has returned: once no thread can run, whoever is not waiting has.
#pragma once

#include "fiber.h"
#include "keywords.h"
#include "vectors.h"

// These use the dynamic TLS model, as a process loads too many kernels for static TLS.
static MOONWARP_PER_CORE uint3 threadIdx, blockIdx;
static MOONWARP_PER_CORE dim3 blockDim, gridDim;
constexpr int warpSize = 32;

namespace moonwarp {

// Mirrors Frame in src/worker/emulator/core.rs.
struct Frame {
  uint3 grid, block;
  const void* const* arguments;
  char* dynamic_shared;  // Ends at a guard page.
  char* pinned_shared;   // The same in every launch.
  char* first_stack_top;
  size_t stack_stride;
  void* scratch;
  // For the report of a fault or a failure.
  volatile unsigned block_x, block_y, block_z;
  const unsigned* thread_rank;
  char failure[1024];
};

struct Thread;
// Gives each lane in `members` its result of a warp operation.
using Combine = void (*)(Thread* lanes, unsigned members);

struct Thread {
  Context context;
  Thread* next;
  uint3 index;
  unsigned rank;
  // The warp operation that it waits in.
  Combine combine;
  unsigned mask, source;
  uint64_t value, result;
};

struct Warp {
  unsigned waiting;  // The lanes that are in a warp operation.
  unsigned gone;     // Some of the lanes that have returned or never were.
};

struct Scratch {
  Thread threads[1024];
  Warp warps[32];
  Context caller, newborn, discarded;
};
static_assert(sizeof(Scratch) <= 128 << 10, "see SCRATCH_BYTES");

struct Block {
  Frame* frame;
  Scratch* scratch;
  void (*run_threads)();
  char* next_stack_top;
  unsigned size, started, rank;
  uint3 next_index;
  Thread *ready, *at_barrier, *last_at_barrier;
  unsigned votes, last_votes;
  unsigned lanes_waiting;
  bool lanes_gone;
};

static MOONWARP_PER_CORE Block block;
// Of the running thread. It stands apart so that the compiler can see when it is always false.
static MOONWARP_PER_CORE bool has_waited;

#ifdef MOONWARP_CALL
// Ends the call of a host function. It is in runtime_launch.h.
[[noreturn]] static inline void leave(const char* cause);
#endif

[[noreturn]] __attribute__((cold, format(printf, 1, 2))) static inline void fail(const char* format, ...) {
  __builtin_va_list values;
  __builtin_va_start(values, format);
#ifdef MOONWARP_CALL
  if (!block.frame) {
    char cause[sizeof block.frame->failure];
    vsnprintf(cause, sizeof cause, format, values);
    leave(cause);
  }
#endif
  vsnprintf(block.frame->failure, sizeof block.frame->failure, format, values);
  __builtin_va_end(values);
  jump(&block.scratch->discarded, &block.scratch->caller);
  __builtin_unreachable();
}

#ifdef MOONWARP_SANITIZE
__attribute__((used)) void sanitizer::abandon_block() { fail("the sanitizer left the block"); }
#endif

static inline void become(unsigned rank, uint3 index) {
  *(volatile unsigned*)&block.rank = rank;  // The handler of a fault reads it.
  threadIdx = index;
  MOONWARP_TELL(thread_runs(rank));
}

// Records that the threads up to the running one have started.
static inline void note_started() {
  block.started = block.rank + 1;
  uint3& next = block.next_index = threadIdx;
  if (__builtin_expect(++next.x < blockDim.x, 1)) return;
  next.x = 0;
  if (++next.y < blockDim.y) return;
  next.y = 0;
  next.z++;
}

static inline const Context* new_fiber() {
  Context* context = &block.scratch->newborn;
  *context = {reinterpret_cast<void*>(block.run_threads), block.next_stack_top - kEntryOffset, nullptr};
  block.next_stack_top += block.frame->stack_stride;
  return context;
}

static inline void release_barrier() {
  MOONWARP_TELL(block_meets());
  block.ready = block.at_barrier;
  block.at_barrier = nullptr;
  block.last_votes = block.votes;
  block.votes = 0;
}

static void release_stalled_warps();

// Where to go on, now that the running thread waits or has returned.
static inline const Context* next_context() {
  if (!block.ready) {
    if (block.started < block.size) return new_fiber();
    if (block.lanes_waiting) release_stalled_warps();
    if (!block.ready) release_barrier();
    if (!block.ready) return &block.scratch->caller;
  }
  Thread* thread = block.ready;
  block.ready = thread->next;
  become(thread->rank, thread->index);
  has_waited = true;
  return &thread->context;
}

// The record of the running thread, which is about to wait.
static inline Thread* running_thread() {
  Thread* thread = &block.scratch->threads[block.rank];
  if (!has_waited) {
    thread->index = threadIdx;
    thread->rank = block.rank;
    note_started();
  }
  return thread;
}

static inline void barrier() {
  Thread* thread = running_thread();
  thread->next = nullptr;
  if (block.at_barrier) {
    block.last_at_barrier->next = thread;
  } else {
    block.at_barrier = thread;
  }
  block.last_at_barrier = thread;
  jump(&thread->context, next_context());
}

static inline unsigned barrier_with_vote(bool vote) {
  block.votes += vote;
  barrier();
  return block.last_votes;
}

// `extern __shared__ T name[];` is rewritten to a reference that is bound to this.
struct DynamicShared {
  template <class T>
  operator T&() const {
#ifdef MOONWARP_SANITIZE
    return *static_cast<T*>(sanitizer::dynamic_shared());
#else
    return *reinterpret_cast<T*>(block.frame->dynamic_shared);
#endif
  }
};

// Outside a function such a reference is bound once per core, so the memory must not move.
static bool shared_is_pinned;
static inline bool pin_dynamic_shared() { return shared_is_pinned = true; }

}  // namespace moonwarp

static inline void __syncthreads() { moonwarp::barrier(); }
static inline int __syncthreads_count(int vote) { return int(moonwarp::barrier_with_vote(vote)); }
static inline int __syncthreads_or(int vote) { return moonwarp::barrier_with_vote(vote) != 0; }
static inline int __syncthreads_and(int vote) { return moonwarp::barrier_with_vote(!vote) == 0; }
[[noreturn]] static inline void __trap() { moonwarp::fail("the kernel called __trap()"); }
[[noreturn]] static inline void __brkpt() { moonwarp::fail("the kernel called __brkpt()"); }
