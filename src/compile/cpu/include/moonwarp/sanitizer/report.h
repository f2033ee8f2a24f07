// What the worker and the runtime exchange. Mirrors src/worker/emulator/sanitizer/runtime.rs.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace moonwarp::sanitizer {

// A rewrite is a store that leaves the value as it was.
enum class Kind : uint8_t { kRead, kWrite, kRewrite, kAtomic };

struct Access {
  uintptr_t address, size;
  uintptr_t site;  // The address that the hook returns to.
  uint32_t thread;
  Kind kind;
};

enum class Mistake : uint8_t { kNone, kRace, kOutsideShared, kOutsideZone, kMisaligned, kUninitialised };

struct Finding {
  Mistake mistake;
  uint64_t block;
  Access access;
  Access earlier;  // The other side of a race.
};

struct Report {
  Finding error;
  Finding uninitialised;  // The first such read. It is a mistake only if its value matters.
  uint64_t digest;        // Of all that was written to the zones.
  int64_t steps_left;     // The block is abandoned when it has used them.
};

// Global memory: of the addresses in reach, only those from `start` to `end` may be touched.
struct Zone {
  uintptr_t reach_start, reach_end, start, end;
  uintptr_t origin;  // On a GPU, this address would be aligned for any type.
};

struct SharedVariable {
  uintptr_t start, size;
  bool is_watched;  // The compiler's own thread-locals are not.
};

struct Setup {
  Report* report;
  const Zone* zones;  // In the order of their addresses.
  size_t zone_count;
  const SharedVariable* variables;
  size_t variable_count;
  uintptr_t shared_start, shared_end;  // Around all variables and their gaps.
  uint8_t fill;                        // What shared memory holds when a block starts.
};

}  // namespace moonwarp::sanitizer
