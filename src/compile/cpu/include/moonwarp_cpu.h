// What CUDA gives a kernel without an include, for the cpu device.
// Every kernel pays to parse this, so it includes no C++ library header.
#pragma once

#include "moonwarp/keywords.h"
#include "moonwarp/vectors.h"
#include "moonwarp/fiber.h"
#include "moonwarp/block.h"
#include "moonwarp/warp.h"
#include "moonwarp/entry.h"
#include "moonwarp/math.h"
#include "moonwarp/atomics.h"
