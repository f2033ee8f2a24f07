// What a file that includes CUTLASS may rely on in kernels that do not use it.
#pragma once

#include "../../cuda_fp8.h"

#define CUTLASS_HOST_DEVICE inline
#define CUTLASS_DEVICE inline
#define CUTLASS_GLOBAL static
#define CUTLASS_PRAGMA_UNROLL
#define CUTLASS_PRAGMA_NO_UNROLL
#define CUTE_HOST_DEVICE inline
#define CUTE_DEVICE inline
#define CUTE_UNROLL
#define CUTE_NO_UNROLL

namespace cutlass {}
namespace cute {}
