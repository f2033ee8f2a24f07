// The one type of the driver's header that kernels take.
#pragma once

#include "moonwarp_cpu.h"

typedef struct alignas(64) CUtensorMap_st {
  uint64_t opaque[16];
} CUtensorMap;
