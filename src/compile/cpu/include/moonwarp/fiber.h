// Jumps between stacks. The jump is inlined and declares every register lost, so the compiler
// saves only what is live, and no call is left unmatched to upset return prediction.
#pragma once

#include <stddef.h>

namespace moonwarp {

struct Context {
  void *code, *stack, *frame;
};

#if defined(__x86_64__)

// A function expects a return address to have been pushed.
constexpr size_t kEntryOffset = 8;

__attribute__((always_inline)) inline void jump(Context* from, const Context* to) {
  __asm__ volatile(
      "leaq 1f(%%rip), %%rax\n"
      "movq %%rax, (%0)\n movq %%rsp, 8(%0)\n movq %%rbp, 16(%0)\n"
      "movq 8(%1), %%rsp\n movq 16(%1), %%rbp\n jmpq *(%1)\n"
      "1:"
      : "+D"(from), "+S"(to)
      :
      : "memory", "cc", "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
#ifdef __APX_F__
        "r16", "r17", "r18", "r19", "r20", "r21", "r22", "r23", "r24", "r25", "r26", "r27", "r28", "r29", "r30", "r31",
#endif
#ifdef __AVX512F__
        "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23", "xmm24", "xmm25", "xmm26", "xmm27",
        "xmm28", "xmm29", "xmm30", "xmm31", "k0", "k1", "k2", "k3", "k4", "k5", "k6", "k7",
#endif
        "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12",
        "xmm13", "xmm14", "xmm15");
}

#elif defined(__aarch64__)

constexpr size_t kEntryOffset = 0;

__attribute__((always_inline)) inline void jump(Context* from, const Context* to) {
  register Context* x0 __asm__("x0") = from;
  register const Context* x1 __asm__("x1") = to;
  // The branch goes through x16, and lands on `bti j`, in case branch targets are enforced.
  __asm__ volatile(
      "adr x16, 1f\n mov x17, sp\n stp x16, x17, [%0]\n str x29, [%0, 16]\n"
      "ldp x16, x17, [%1]\n ldr x29, [%1, 16]\n mov sp, x17\n br x16\n"
      "1: hint 36"
      : "+r"(x0), "+r"(x1)
      :
      : "memory", "cc", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15", "x16",
        "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x30",
#ifdef __ARM_FEATURE_SVE
        "p0", "p1", "p2", "p3", "p4", "p5", "p6", "p7", "p8", "p9", "p10", "p11", "p12", "p13", "p14", "p15",
#endif
        "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15", "v16",
        "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31");
}

#else
#error "the cpu device runs on x86-64 and aarch64 only"
#endif

}  // namespace moonwarp
