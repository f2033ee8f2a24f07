// What CUDA gives a kernel without an include, for the cpu device.
// Every kernel pays to parse this, so it includes no heavy C++ library header.
#pragma once

#include "moonwarp/atomics.h"
#include "moonwarp/bits.h"
#include "moonwarp/block.h"
#include "moonwarp/entry.h"
#include "moonwarp/keywords.h"
#include "moonwarp/math.h"
#include "moonwarp/memory.h"
#include "moonwarp/packed.h"
#include "moonwarp/refusals.h"
#include "moonwarp/rounding.h"
#include "moonwarp/runtime_types.h"
#include "moonwarp/shuffle.h"
#include "moonwarp/vectors.h"
#include "moonwarp/warp.h"

#include <assert.h>
