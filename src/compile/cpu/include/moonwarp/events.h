// What the threads' scheduler tells the sanitizer. A build that is timed tells nothing.
#pragma once

#ifdef MOONWARP_SANITIZE

#include "sanitizer/interface.h"

#define MOONWARP_TELL(event) moonwarp::sanitizer::event
// The sanitizer runs on one core, and takes every thread-local for shared memory.
#define MOONWARP_PER_CORE
#define MOONWARP_BOUND_PER_CORE
// `used` keeps the optimiser from replacing a variable that is never written with zeros.
#define MOONWARP_SHARED_LAYOUT __attribute__((used, aligned(moonwarp::sanitizer::kSpacing)))

#else

#define MOONWARP_TELL(event) void(0)
#define MOONWARP_PER_CORE __thread
#define MOONWARP_BOUND_PER_CORE thread_local
#define MOONWARP_SHARED_LAYOUT

#endif
