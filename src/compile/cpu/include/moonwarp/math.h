// The C math library.
#pragma once

// The C header itself: the C++ wrapper of the same name is slow to parse.
#define _GLIBCXX_INCLUDE_NEXT_C_HEADERS
#include <math.h>
#undef _GLIBCXX_INCLUDE_NEXT_C_HEADERS
