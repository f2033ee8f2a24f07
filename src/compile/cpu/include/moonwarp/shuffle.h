// The warp's operations: shuffles, votes, matches and reductions.
#pragma once

#include "warp.h"

namespace moonwarp {

// CUDA leaves undefined what a lane that takes no part gives. Here it gives 0.
static inline void deliver(Thread* lanes, unsigned members) {
  MOONWARP_EACH_LANE(lane, members) {
    const unsigned source = lanes[lane].source;
    lanes[lane].result = members >> source & 1 ? lanes[source].value : 0;
  }
}

template <class T>
static inline T shuffle(unsigned mask, T value, unsigned source) {
  for (size_t at = 0; at < sizeof value; at += 8) {
    char* part = reinterpret_cast<char*>(&value) + at;
    const size_t size = sizeof value - at < 8 ? sizeof value - at : 8;
    uint64_t word = 0;
    __builtin_memcpy(&word, part, size);
    word = meet(mask, deliver, word, source);
    __builtin_memcpy(part, &word, size);
  }
  return value;
}

// The source lanes of PTX's shfl.sync, which uses five bits of its operand.
static inline unsigned first_lane(int width) { return lane_id() & (32 - width); }
static inline unsigned unless_beyond(unsigned source, int width) {
  return source <= (first_lane(width) | (31 & ~(32 - width))) ? source : lane_id();
}
static inline unsigned lane_at(int index, int width) { return first_lane(width) | (index & 31 & ~(32 - width)); }
static inline unsigned lane_above(unsigned delta, int width) { return unless_beyond(lane_id() + delta % 32, width); }
static inline unsigned lane_across(int bits, int width) { return unless_beyond(lane_id() ^ (bits & 31), width); }
static inline unsigned lane_below(unsigned delta, int width) {
  return lane_id() >= first_lane(width) + delta % 32 ? lane_id() - delta % 32 : lane_id();
}

static inline void only_wait(Thread*, unsigned) {}

// Gives the ballot in the low half, and the lanes that took part in the high half.
static inline void count_votes(Thread* lanes, unsigned members) {
  uint64_t ballot = uint64_t(members) << 32;
  MOONWARP_EACH_LANE(lane, members) ballot |= lanes[lane].value << lane;
  give_all(lanes, members, ballot);
}

static inline void match_any(Thread* lanes, unsigned members) {
  list_equal_values(lanes, members);
  MOONWARP_EACH_LANE(lane, members) lanes[lane].result |= uint64_t(members) << 32;
}

static inline bool is_everyone(uint64_t result) { return unsigned(result) == result >> 32; }

template <class T>
static inline uint64_t match(unsigned mask, T value) {
  uint64_t word = 0;
  __builtin_memcpy(&word, &value, sizeof value);
  return meet(mask, match_any, word);
}

// Folds as a butterfly of shuffles does, so that floats round as they do on a GPU.
template <class T, class Operation>
struct Reduction {
  T value;
  Operation& operation;

  static void combine(Thread* lanes, unsigned members) {
    Reduction* parts[32];
    unsigned count = 0;
    MOONWARP_EACH_LANE(lane, members) parts[count++] = reinterpret_cast<Reduction*>(lanes[lane].value);
    for (unsigned step = 16; step > 0; step /= 2) {
      for (unsigned i = 0; i < step && i + step < count; i++) {
        parts[i]->value = parts[i]->operation(parts[i]->value, parts[i + step]->value);
      }
    }
    for (unsigned i = 1; i < count; i++) parts[i]->value = parts[0]->value;
  }
};

template <class T, class Operation>
static inline T reduce(unsigned mask, T value, Operation operation) {
  Reduction<T, Operation> part = {value, operation};
  meet(mask, part.combine, reinterpret_cast<uint64_t>(&part));
  return part.value;
}

}  // namespace moonwarp

#define MOONWARP_SHUFFLE(name, T, Operand, source_lane)                           \
  static inline T name(unsigned mask, T value, Operand operand, int width = 32) { \
    return moonwarp::shuffle(mask, value, moonwarp::source_lane(operand, width)); \
  }

#define MOONWARP_SHUFFLES(T)                                  \
  MOONWARP_SHUFFLE(__shfl_sync, T, int, lane_at)              \
  MOONWARP_SHUFFLE(__shfl_up_sync, T, unsigned, lane_below)   \
  MOONWARP_SHUFFLE(__shfl_down_sync, T, unsigned, lane_above) \
  MOONWARP_SHUFFLE(__shfl_xor_sync, T, int, lane_across)

MOONWARP_SHUFFLES(int)
MOONWARP_SHUFFLES(unsigned)
MOONWARP_SHUFFLES(long)
MOONWARP_SHUFFLES(unsigned long)
MOONWARP_SHUFFLES(long long)
MOONWARP_SHUFFLES(unsigned long long)
MOONWARP_SHUFFLES(float)
MOONWARP_SHUFFLES(double)

static inline void __syncwarp(unsigned mask = ~0u) { moonwarp::meet(mask, moonwarp::only_wait); }

// The lanes that reach this line before the warp can go no further.
static inline unsigned __activemask(int line = __builtin_LINE()) {
  return unsigned(moonwarp::meet(~0u, moonwarp::list_equal_values, line));
}

static inline unsigned __ballot_sync(unsigned mask, int vote) {
  return unsigned(moonwarp::meet(mask, moonwarp::count_votes, vote != 0));
}
static inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
static inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
static inline int __uni_sync(unsigned mask, int vote) {
  const uint64_t result = moonwarp::meet(mask, moonwarp::count_votes, vote != 0);
  return unsigned(result) == 0 || moonwarp::is_everyone(result);
}

template <class T>
static inline unsigned __match_any_sync(unsigned mask, T value) {
  return unsigned(moonwarp::match(mask, +value));
}

template <class T>
static inline unsigned __match_all_sync(unsigned mask, T value, int* all_equal) {
  const uint64_t result = moonwarp::match(mask, +value);
  *all_equal = moonwarp::is_everyone(result);
  return *all_equal ? unsigned(result) : 0;
}

// Templates, so that only the kernels that use them pay to compile them.
#define MOONWARP_REDUCTION(name, T, result)                                   \
  template <class = void>                                                     \
  static inline T __reduce_##name##_sync(unsigned mask, T value) {            \
    return moonwarp::reduce(mask, value, [](T a, T b) { return T(result); }); \
  }

MOONWARP_REDUCTION(add, int, unsigned(a) + unsigned(b))
MOONWARP_REDUCTION(min, int, a < b ? a : b)
MOONWARP_REDUCTION(max, int, a > b ? a : b)
MOONWARP_REDUCTION(add, unsigned, a + b)
MOONWARP_REDUCTION(min, unsigned, a < b ? a : b)
MOONWARP_REDUCTION(max, unsigned, a > b ? a : b)
MOONWARP_REDUCTION(and, unsigned, a & b)
MOONWARP_REDUCTION(or, unsigned, a | b)
MOONWARP_REDUCTION(xor, unsigned, a ^ b)
