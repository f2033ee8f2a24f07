// Lets a kernel check itself. checked.lua reads the report.
#pragma once

struct Report {
  int checks, failures, first_failed_line;
};

#define CHECK(...)                                                                                    \
  do {                                                                                                \
    atomicAdd(&report->checks, 1);                                                                    \
    if (!(__VA_ARGS__) && atomicAdd(&report->failures, 1) == 0) report->first_failed_line = __LINE__; \
  } while (0)

// Hides a constant from the compiler, so that what uses it is worked out on the device.
template <class T>
__device__ T live(T value) {
  volatile T copy = value;
  return copy;
}

constexpr unsigned kAll = 0xffffffffu;
