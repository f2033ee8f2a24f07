// MathDx's namespaces, empty, so that the compiler's errors tell a kernel that uses them.
#pragma once

#include "../../cuda_fp16.h"

namespace cublasdx {}
namespace cufftdx {}
namespace cusolverdx {}
namespace curanddx {}
