// Cache hints, which change nothing here, and the clock.
#pragma once

#include <time.h>

#include "keywords.h"

// Templates, so that a file's own overloads of these names win.
#define MOONWARP_LOAD(name)         \
  template <class T>                \
  inline T name(const T* address) { \
    return *address;                \
  }

#define MOONWARP_STORE(name)                                 \
  template <class T>                                         \
  inline void name(T* address, moonwarp::Exactly<T> value) { \
    *address = value;                                        \
  }

MOONWARP_LOAD(__ldg) MOONWARP_LOAD(__ldca) MOONWARP_LOAD(__ldcs) MOONWARP_LOAD(__ldlu)
MOONWARP_STORE(__stwb) MOONWARP_STORE(__stcg) MOONWARP_STORE(__stcs) MOONWARP_STORE(__stwt)

// These two bypass a GPU's L1, so kernels use them to see another block's writes.
template <class T>
inline T __ldcg(const T* address) {
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  return *address;
}

template <class T>
inline T __ldcv(const T* address) {
  return __ldcg(address);
}

#ifndef __clang__
inline void __builtin_assume(bool) {}
#endif
inline void __assume(bool) {}

// A tick is a nanosecond.
inline long long clock64() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000ll + now.tv_nsec;
}

inline void __nanosleep(unsigned nanoseconds) {
  const long long end = clock64() + (nanoseconds < 1000000 ? nanoseconds : 1000000);
  while (clock64() < end) __atomic_signal_fence(__ATOMIC_SEQ_CST);
}
