// The primitives of asynchronous copies. Here a copy is done at once.
#pragma once

#include "moonwarp_cpu.h"

inline void __pipeline_memcpy_async(void* to, const void* from, size_t size, size_t zeros = 0) {
  memcpy(to, from, size - zeros);
  memset(static_cast<char*>(to) + size - zeros, 0, zeros);
}
inline void __pipeline_commit() {}
inline void __pipeline_wait_prior(size_t) {}
