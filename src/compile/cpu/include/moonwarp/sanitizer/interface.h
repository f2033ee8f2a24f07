// What an instrumented kernel and the sanitizer's runtime call of each other.
#pragma once

#pragma GCC visibility push(hidden)
namespace moonwarp::sanitizer {

// Each `__shared__` variable starts at a multiple of this, so that an overrun lands in a gap.
constexpr unsigned kSpacing = 128 << 10;

void thread_runs(unsigned rank);
void block_meets();
void lanes_meet(unsigned warp, unsigned lanes);
void* dynamic_shared();

// The kernel's side defines this. It leaves the running block for good.
[[noreturn]] void abandon_block();

}  // namespace moonwarp::sanitizer
#pragma GCC visibility pop
