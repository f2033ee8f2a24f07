// What only a GPU can run. A call to one of these fails the build, with a line that refusal.rs
// reads, but only if it is still there once the file's other kernels have been dropped.
#pragma once

#include "keywords.h"

#ifdef MOONWARP_SANITIZE
// The timed build has shown that no call is reached, which this less optimised one may not see.
#define MOONWARP_NEEDS_GPU(function, feature) \
  [[noreturn]] inline void function() { __builtin_trap(); }
#else
#define MOONWARP_NEEDS_GPU(function, feature) \
  [[noreturn]] __attribute__((error("needs a GPU: " feature ";"))) void function()
#endif

// Declares a function that takes anything, so that the code around its calls compiles.
#define MOONWARP_REFUSED(Result, name, refuse) \
  template <class... Arguments>                \
  Result name(Arguments&&...) {                \
    moonwarp::refuse();                        \
  }

namespace moonwarp {

MOONWARP_NEEDS_GPU(inline_ptx, "inline PTX");
MOONWARP_NEEDS_GPU(tensor_cores, "tensor cores (wmma)");
MOONWARP_NEEDS_GPU(tensor_memory_accelerator, "TMA");
MOONWARP_NEEDS_GPU(async_barrier, "cuda::barrier");
MOONWARP_NEEDS_GPU(async_pipeline, "cuda::pipeline");
MOONWARP_NEEDS_GPU(cub_library, "CUB");
MOONWARP_NEEDS_GPU(grid_sync, "grid sync");
MOONWARP_NEEDS_GPU(clusters, "thread block clusters");
MOONWARP_NEEDS_GPU(wide_tiles, "tiles of more than 32 threads");
MOONWARP_NEEDS_GPU(textures, "textures and surfaces");
MOONWARP_NEEDS_GPU(named_barriers, "named barriers");

}  // namespace moonwarp

// An address in shared memory's own space is of use to PTX alone.
MOONWARP_REFUSED(size_t, __cvta_generic_to_shared, inline_ptx)
MOONWARP_REFUSED(size_t, __cvta_generic_to_global, inline_ptx)
MOONWARP_REFUSED(void, __barrier_sync, named_barriers)
MOONWARP_REFUSED(void, __barrier_sync_count, named_barriers)

typedef unsigned long long cudaTextureObject_t, cudaSurfaceObject_t;

#define MOONWARP_TEXTURE_READ(name)      \
  template <class T, class... Arguments> \
  T name(Arguments...) {                 \
    moonwarp::textures();                \
  }

MOONWARP_TEXTURE_READ(tex1Dfetch) MOONWARP_TEXTURE_READ(tex1D) MOONWARP_TEXTURE_READ(tex2D) MOONWARP_TEXTURE_READ(tex3D)
MOONWARP_TEXTURE_READ(surf2Dread)
MOONWARP_REFUSED(void, surf2Dwrite, textures)
