// In place of any other header of libcu++, the parts of it that there are.
#pragma once

#include "../../cuda/barrier"
#include "../../cuda/std/library.h"

namespace cuda::ptx {}
