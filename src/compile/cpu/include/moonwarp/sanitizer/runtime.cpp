// The functions that `-fsanitize=thread,alignment` makes a kernel call. They stand in for the
// compiler's own runtime, which knows nothing of blocks and warps. Only one core runs them.

#include "checker.h"

#define EXPORT __attribute__((visibility("default")))
#define SITE __builtin_return_address(0)

using namespace moonwarp::sanitizer;

// The first and the last of the library's thread-locals, with the kernel's `__shared__` variables
// between them: the linker puts those with a value first, and this file is linked last.
extern "C" {
EXPORT __thread char moonwarp_shared_start = 1;
alignas(kSpacing) EXPORT __thread char moonwarp_dynamic_shared[3 * kSpacing];
}

static Checker checker;

namespace moonwarp::sanitizer {

void thread_runs(unsigned rank) { checker.thread_runs(rank); }
void block_meets() { checker.block_meets(); }
void lanes_meet(unsigned warp, unsigned lanes) { checker.lanes_meet(warp, lanes); }
void* dynamic_shared() { return moonwarp_dynamic_shared; }

}  // namespace moonwarp::sanitizer

// The start of what UBSan says about a check.
struct TypeCheck {
  const char* file;
  uint32_t line, column;
  const void* type;
  uint8_t log_alignment;
};

#define ACCESS(name, size, kind) \
  void __tsan_##name(void* address) { checker.check(address, size, Kind::kind, SITE); }

#define ACCESSES(size)                       \
  ACCESS(read##size, size, kRead)            \
  ACCESS(write##size, size, kWrite)          \
  ACCESS(unaligned_read##size, size, kRead)  \
  ACCESS(unaligned_write##size, size, kWrite)

#define ATOMIC(bits, Result, name, parameters, ...)                       \
  Result __tsan_atomic##bits##_##name parameters {                        \
    checker.check_alignment(reinterpret_cast<uintptr_t>(at), bits / 8, SITE); \
    checker.check(at, bits / 8, Kind::kAtomic, SITE);                     \
    const auto old = *at;                                                 \
    __VA_ARGS__;                                                          \
  }

#define UPDATE(bits, T, name, wanted) ATOMIC(bits, T, name, (T* at, T value), *at = wanted; return old)

#define COMPARE(bits, T, name)                                   \
  ATOMIC(bits, int, name, (T* at, T* expected, T value),         \
         const bool is_equal = old == *expected;                 \
         if (is_equal) *at = value; else *expected = old; return is_equal)

#define ATOMICS(bits, T)                                \
  ATOMIC(bits, T, load, (const T* at), return old)      \
  UPDATE(bits, T, store, value)                         \
  UPDATE(bits, T, exchange, value)                      \
  UPDATE(bits, T, fetch_add, old + value)               \
  UPDATE(bits, T, fetch_sub, old - value)               \
  UPDATE(bits, T, fetch_and, old & value)               \
  UPDATE(bits, T, fetch_or, old | value)                \
  UPDATE(bits, T, fetch_xor, old ^ value)               \
  COMPARE(bits, T, compare_exchange_strong)             \
  COMPARE(bits, T, compare_exchange_weak)               \
  ATOMIC(bits, T, compare_exchange_val, (T* at, T expected, T value), if (old == expected) *at = value; return old)

// The linker sends the kernel's calls of `name` to the first. Newer compilers call the second.
#define COPY(name)                                                 \
  void* __real_##name(void*, const void*, size_t);                 \
  void* __wrap_##name(void* to, const void* from, size_t size) {   \
    checker.check(from, size, Kind::kRead, SITE);                  \
    checker.check(to, size, Kind::kWrite, SITE);                   \
    return __real_##name(to, from, size);                          \
  }                                                                \
  void* __tsan_##name(void*, const void*, size_t) __attribute__((alias("__wrap_" #name)));

extern "C" {

EXPORT void moonwarp_sanitizer_set_up(const Setup* setup) { checker.set_up(*setup); }
EXPORT void moonwarp_sanitizer_start_block(uint64_t rank) { checker.start_block(rank); }

ACCESSES(1) ACCESSES(2) ACCESSES(4) ACCESSES(8) ACCESSES(16)
ATOMICS(8, uint8_t) ATOMICS(16, uint16_t) ATOMICS(32, uint32_t) ATOMICS(64, uint64_t)
COPY(memcpy) COPY(memmove)

void* __real_memset(void*, int, size_t);
void* __wrap_memset(void* to, int value, size_t size) {
  checker.check(to, size, Kind::kWrite, SITE);
  return __real_memset(to, value, size);
}
void* __tsan_memset(void*, int, size_t) __attribute__((alias("__wrap_memset")));

void __tsan_read_range(void* address, size_t size) { checker.check(address, size, Kind::kRead, SITE); }
void __tsan_write_range(void* address, size_t size) { checker.check(address, size, Kind::kWrite, SITE); }
void __tsan_atomic_thread_fence() { checker.fence(); }
void __tsan_atomic_signal_fence() { checker.fence(); }

void __ubsan_handle_type_mismatch_v1(const TypeCheck* check, uintptr_t address) {
  checker.check_alignment(address, size_t(1) << check->log_alignment, SITE);
}

// The compiler calls these too, and they say nothing that a GPU would mind.
void __tsan_init() {}
void __tsan_func_entry() {}
void __tsan_func_exit() {}
void __tsan_vptr_read() {}
void __tsan_vptr_update() {}
void __ubsan_handle_alignment_assumption() {}
}
