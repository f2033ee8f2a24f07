// CUDA's keywords, and the few C++ helpers that the other headers share.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "events.h"

#define MOONWARP_CPU 1
// Code that tests these takes its device path, with what an A100 has.
#define __CUDACC__ 1
#define __CUDA_ARCH__ 800
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 0

#define __host__
#define __device__
#define __global__
#define __constant__
#define __managed__
#define __grid_constant__
#define __launch_bounds__(...)
#define __maxnreg__(...)
#define __cluster_dims__(...)
// A block stays on one core from start to end, and a core runs one block at a time.
#define __shared__ thread_local MOONWARP_SHARED_LAYOUT
// The whole kernel is inlined anyway, and `inline` may already stand beside this.
#define __forceinline__
#define __inline_hint__
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)

#define MOONWARP_EXPORT extern "C" __attribute__((used, visibility("default")))

#ifdef __x86_64__
// A buffer ends at its guard page, so unless its size is a multiple of 16 its start is less aligned
// than on a GPU. These make the assembler use the moves that do not mind.
__asm__(
    ".macro moonwarp_unaligned from, to\n.macro \\from operands:vararg\n\\to \\operands\n.endm\n.endm\n"
    "moonwarp_unaligned movaps, movups\nmoonwarp_unaligned vmovaps, vmovups\n"
    "moonwarp_unaligned movapd, movupd\nmoonwarp_unaligned vmovapd, vmovupd\n"
    "moonwarp_unaligned movdqa, movdqu\nmoonwarp_unaligned vmovdqa, vmovdqu\n"
    "moonwarp_unaligned vmovdqa32, vmovdqu32\nmoonwarp_unaligned vmovdqa64, vmovdqu64\n");
#endif

namespace moonwarp {

template <class T>
struct Identity {
  using Type = T;
};

// A parameter of this type converts its argument, and takes no part in deducing T.
template <class T>
using Exactly = typename Identity<T>::Type;

template <class To, class From>
inline To same_bits(const From& from) {
  static_assert(sizeof(To) == sizeof(From), "the sizes differ");
  To to;
  __builtin_memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

}  // namespace moonwarp
