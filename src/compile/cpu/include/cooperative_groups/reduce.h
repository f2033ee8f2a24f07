// Reductions and scans over a tile or coalesced threads.
#pragma once

#include "../cooperative_groups.h"

namespace cooperative_groups {

#define MOONWARP_OPERATION(name, result)            \
  template <class T>                                \
  struct name {                                     \
    T operator()(T a, T b) const { return result; } \
  };

MOONWARP_OPERATION(plus, a + b)
MOONWARP_OPERATION(less, b < a ? b : a)
MOONWARP_OPERATION(greater, a < b ? b : a)
MOONWARP_OPERATION(bit_and, a & b)
MOONWARP_OPERATION(bit_or, a | b)
MOONWARP_OPERATION(bit_xor, a ^ b)

template <class T, class Operation>
inline auto reduce(const coalesced_group& group, T value, Operation operation) {
  return moonwarp::reduce<decltype(operation(value, value))>(group.lanes, value, operation);
}

template <class Group, class T, class Operation = plus<T>>
inline T inclusive_scan(const Group& group, T value, Operation operation = {}) {
  for (unsigned step = 1; step < group.size(); step *= 2) {
    const T below = group.shfl_up(value, step);
    if (group.thread_rank() >= step) value = operation(value, below);
  }
  return value;
}

template <class Group, class T, class Operation = plus<T>>
inline T exclusive_scan(const Group& group, T value, Operation operation = {}) {
  const T below = group.shfl_up(inclusive_scan(group, value, operation), 1);
  return group.thread_rank() == 0 ? T{} : below;
}

}  // namespace cooperative_groups
