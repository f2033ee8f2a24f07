// What the worker calls: runs a range of blocks of one kernel.
#pragma once

#include "warp.h"

namespace moonwarp {

// Mirrors Variable in src/worker/emulator/program.rs.
struct Variable {
  const volatile void* address;
  size_t size;
};

template <size_t... I>
struct Indices {};
template <size_t N, size_t... I>
struct CountTo : CountTo<N - 1, N - 1, I...> {};
template <size_t... I>
struct CountTo<0, I...> : Indices<I...> {};

// A parameter's value, made from its bytes with no constructor.
template <class T>
struct Argument {
  alignas(T) char bytes[sizeof(T)];
  explicit Argument(const void* from) { __builtin_memcpy(bytes, from, sizeof bytes); }
  T& value() { return *reinterpret_cast<T*>(bytes); }
};

// The C++ ABI passes a class by its address if copying or destroying it takes code. That code is the
// host's, and a GPU runs none of it for a kernel's parameter.
template <class T>
constexpr bool goes_by_address =
    !__is_trivially_constructible(T, const T&) && __is_constructible(T, const T&) ||
    !__is_trivially_constructible(T, T&&) && __is_constructible(T, T&&);
template <class T, bool = goes_by_address<T>>
struct Passed {
  using Type = T;
};
template <class T>
struct Passed<T, true> {
  using Type = T&;
};

template <auto kernel, class... P>
static inline void call(Argument<P>&... arguments) {
  if constexpr ((goes_by_address<P> || ...)) {
    // Each thread may change its own copy.
    reinterpret_cast<void (*)(typename Passed<P>::Type...)>(kernel)(Argument<P>(arguments).value()...);
  } else {
    kernel(arguments.value()...);
  }
}

template <auto kernel, class... P>
static inline void loop_over_threads(Argument<P>... arguments) {
  do {
    // The rest of a row, counted in registers. Once a thread waits, another fiber takes over.
    unsigned rank = block.started;
    uint3 index = block.next_index;
    has_waited = false;
    do {
      become(rank++, index);
      call<kernel, P...>(arguments...);
    } while (!has_waited && ++index.x < blockDim.x);
    if (!has_waited) note_started();
  } while (block.started < block.size);
}

template <auto kernel, class... P, size_t... I>
static inline void unpack_and_loop(void (*)(P...), Indices<I...>) {
  loop_over_threads<kernel, P...>(Argument<P>(block.frame->arguments[I])...);
}

template <class... P>
constexpr size_t parameter_count(void (*)(P...)) {
  return sizeof...(P);
}

// The life of a fiber.
template <auto kernel>
__attribute__((flatten)) static void run_threads() {
  unpack_and_loop<kernel>(kernel, CountTo<parameter_count(kernel)>{});
  jump(&block.scratch->discarded, next_context());
  __builtin_unreachable();
}

static inline void run_block(uint3 index) {
  Frame* frame = block.frame;
  blockIdx = index;
  frame->block_x = index.x;
  frame->block_y = index.y;
  frame->block_z = index.z;
  block.started = 0;
  block.next_index = {0, 0, 0};
  block.next_stack_top = frame->first_stack_top;
  if (block.lanes_gone) memset(block.scratch->warps, 0, sizeof block.scratch->warps);
  block.lanes_gone = false;
  jump(&block.scratch->caller, new_fiber());
}

// A core's first use of a thread-local allocates them all, and before glibc 2.40 that loses the
// vector registers. The compiler keeps nothing in them across a call that it cannot see into.
static void (*const volatile allocate_thread_locals)() = [] { block.frame = nullptr; };

static inline void run_blocks(void (*run_threads)(), Frame* frame, uint64_t first, uint64_t count) {
  allocate_thread_locals();
  const uint3 grid = frame->grid;
  gridDim = grid;
  blockDim = frame->block;
  block = {};
  block.frame = frame;
  frame->thread_rank = &block.rank;
  block.scratch = static_cast<Scratch*>(frame->scratch);
  block.run_threads = run_threads;
  block.size = blockDim.x * blockDim.y * blockDim.z;
  block.lanes_gone = true;
  if (shared_is_pinned) frame->dynamic_shared = frame->pinned_shared;
  uint3 index = {unsigned(first % grid.x), unsigned(first / grid.x % grid.y), unsigned(first / grid.x / grid.y)};
  for (; count > 0 && !frame->failure[0]; count--) {
    run_block(index);
    if (++index.x < grid.x) continue;
    index.x = 0;
    if (++index.y < grid.y) continue;
    index.y = 0;
    index.z++;
  }
}

}  // namespace moonwarp
