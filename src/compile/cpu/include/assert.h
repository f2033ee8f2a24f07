// An `assert` that fails the launch. As in C, each inclusion looks at NDEBUG again.

#include "moonwarp/block.h"

#undef assert
#ifdef NDEBUG
#define assert(...) void(0)
#else
#define assert(...) \
  ((__VA_ARGS__) ? void(0) : moonwarp::fail("%s:%d: assertion `%s` failed", __FILE__, __LINE__, #__VA_ARGS__))
#endif
