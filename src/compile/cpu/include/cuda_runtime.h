// Stands in for CUDA's headers whose device side needs no include.
#pragma once

#include "moonwarp_cpu.h"
