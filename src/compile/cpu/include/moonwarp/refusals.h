// What only a GPU can run. A call to one of these fails the build, with a line that refusal.rs
// reads, but only if it is still there once the file's other kernels have been dropped.
#pragma once

#include "block.h"

#ifdef MOONWARP_CALL
// A host function may choose among kernels, so one is refused only when it runs.
#define MOONWARP_NEEDS_GPU(function, feature) \
  [[noreturn]] static inline void function() { moonwarp::fail("needs a GPU: " feature ";"); }
#elif defined(MOONWARP_SANITIZE)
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
MOONWARP_NEEDS_GPU(tiny_floats, "4- and 6-bit floats");
MOONWARP_NEEDS_GPU(curand_library, "cuRAND");

}  // namespace moonwarp

// An address in shared memory's own space is of use to PTX alone.
MOONWARP_REFUSED(size_t, __cvta_generic_to_shared, inline_ptx)
MOONWARP_REFUSED(size_t, __cvta_generic_to_global, inline_ptx)
MOONWARP_REFUSED(size_t, __cvta_generic_to_constant, inline_ptx)
MOONWARP_REFUSED(size_t, __cvta_generic_to_local, inline_ptx)
MOONWARP_REFUSED(void*, __cvta_shared_to_generic, inline_ptx)
MOONWARP_REFUSED(void*, __cvta_global_to_generic, inline_ptx)
MOONWARP_REFUSED(void, __threadfence_cluster, clusters)
MOONWARP_REFUSED(void, __barrier_sync, named_barriers)
MOONWARP_REFUSED(void, __barrier_sync_count, named_barriers)

// A read returns a T, or else takes a pointer to one.
#define MOONWARP_TEXTURE_READ(name)             \
  template <class T = void, class... Arguments> \
  T name(Arguments...) {                        \
    moonwarp::textures();                       \
  }
#define MOONWARP_TEXTURE(shape) \
  MOONWARP_TEXTURE_READ(tex##shape) MOONWARP_TEXTURE_READ(tex##shape##Lod) MOONWARP_TEXTURE_READ(tex##shape##Grad)
#define MOONWARP_IMAGE(shape) \
  MOONWARP_TEXTURE(shape) MOONWARP_TEXTURE_READ(surf##shape##read) MOONWARP_TEXTURE_READ(surf##shape##write)

MOONWARP_IMAGE(1D) MOONWARP_IMAGE(2D) MOONWARP_IMAGE(3D) MOONWARP_IMAGE(Cubemap)
MOONWARP_IMAGE(1DLayered) MOONWARP_IMAGE(2DLayered) MOONWARP_IMAGE(CubemapLayered)
MOONWARP_TEXTURE_READ(tex1Dfetch) MOONWARP_TEXTURE_READ(tex2Dgather)
