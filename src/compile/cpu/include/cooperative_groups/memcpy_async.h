// A group's copy. Each thread does its share at once, and the wait is the group's barrier.
#pragma once

#include "../cooperative_groups.h"

namespace cooperative_groups {

template <class Group>
inline void memcpy_async(const Group& group, void* to, const void* from, size_t bytes) {
  const size_t start = bytes * group.thread_rank() / group.size();
  const size_t end = bytes * (group.thread_rank() + 1) / group.size();
  memcpy(static_cast<char*>(to) + start, static_cast<const char*>(from) + start, end - start);
}

template <class Group, class T>
inline void memcpy_async(const Group& group, T* to, size_t to_count, const T* from, size_t from_count) {
  memcpy_async(group, to, from, min(to_count, from_count) * sizeof(T));
}

template <class Group>
inline void wait(const Group& group) {
  group.sync();
}

template <unsigned Pending, class Group>
inline void wait_prior(const Group& group) {
  group.sync();
}

}  // namespace cooperative_groups
