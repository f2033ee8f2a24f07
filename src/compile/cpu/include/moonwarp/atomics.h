// Atomic operations and fences.
#pragma once

#include "vectors.h"

namespace moonwarp {

// Replaces *address by change(*address) in one step, and returns the old value.
template <class T, class Change>
inline T atomic_update(T* address, Change change) {
  T old, wanted;
  __atomic_load(address, &old, __ATOMIC_RELAXED);
  do {
    wanted = change(old);
  } while (!__atomic_compare_exchange(address, &old, &wanted, true, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED));
  return old;
}

}  // namespace moonwarp

#define MOONWARP_SCOPES(name, T, parameters, ...)   \
  inline T name parameters { __VA_ARGS__; }         \
  inline T name##_block parameters { __VA_ARGS__; } \
  inline T name##_system parameters { __VA_ARGS__; }

#define MOONWARP_ATOMIC_BUILTIN(name, T, builtin) \
  MOONWARP_SCOPES(name, T, (T* address, T value), return builtin(address, value, __ATOMIC_ACQ_REL))

#define MOONWARP_ATOMIC_UPDATE(name, T, wanted)   \
  MOONWARP_SCOPES(name, T, (T* address, T value), \
                  return moonwarp::atomic_update(address, [=]([[maybe_unused]] T old) -> T { return wanted; }))

#define MOONWARP_ATOMIC_CAS(T)                                    \
  MOONWARP_SCOPES(atomicCAS, T, (T* address, T compare, T value), \
                  return __sync_val_compare_and_swap(address, compare, value))

#define MOONWARP_BITWISE_ATOMICS(T)                               \
  MOONWARP_ATOMIC_BUILTIN(atomicAnd, T, __atomic_fetch_and)       \
  MOONWARP_ATOMIC_BUILTIN(atomicOr, T, __atomic_fetch_or)         \
  MOONWARP_ATOMIC_BUILTIN(atomicXor, T, __atomic_fetch_xor)       \
  MOONWARP_ATOMIC_UPDATE(atomicMin, T, value < old ? value : old) \
  MOONWARP_ATOMIC_UPDATE(atomicMax, T, value > old ? value : old)

#define MOONWARP_INTEGER_ATOMICS(T)                           \
  MOONWARP_BITWISE_ATOMICS(T)                                 \
  MOONWARP_ATOMIC_BUILTIN(atomicAdd, T, __atomic_fetch_add)   \
  MOONWARP_ATOMIC_BUILTIN(atomicExch, T, __atomic_exchange_n) \
  MOONWARP_ATOMIC_CAS(T)

MOONWARP_INTEGER_ATOMICS(int)
MOONWARP_INTEGER_ATOMICS(unsigned)
MOONWARP_INTEGER_ATOMICS(unsigned long long)
MOONWARP_BITWISE_ATOMICS(long long)
MOONWARP_ATOMIC_CAS(unsigned short)
MOONWARP_ATOMIC_BUILTIN(atomicSub, int, __atomic_fetch_sub)
MOONWARP_ATOMIC_BUILTIN(atomicSub, unsigned, __atomic_fetch_sub)
MOONWARP_ATOMIC_UPDATE(atomicInc, unsigned, old >= value ? 0 : old + 1)
MOONWARP_ATOMIC_UPDATE(atomicDec, unsigned, old == 0 || old > value ? value : old - 1)
MOONWARP_ATOMIC_UPDATE(atomicAdd, float, old + value)
MOONWARP_ATOMIC_UPDATE(atomicAdd, double, old + value)
MOONWARP_ATOMIC_UPDATE(atomicExch, float, value)

MOONWARP_SCOPES(atomicAdd, float2, (float2* to, float2 value),
                return {atomicAdd(&to->x, value.x), atomicAdd(&to->y, value.y)})
MOONWARP_SCOPES(atomicAdd, float4, (float4* to, float4 value),
                return {atomicAdd(&to->x, value.x), atomicAdd(&to->y, value.y), atomicAdd(&to->z, value.z),
                        atomicAdd(&to->w, value.w)})

inline void __threadfence_block() { __atomic_signal_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence_system() { __threadfence(); }
