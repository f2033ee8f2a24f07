// Enough of cuRAND's device side for a file's other kernels to compile.
#pragma once

#include "moonwarp_cpu.h"

typedef struct alignas(8) curandStateXORWOW { char opaque[48]; } curandStateXORWOW_t, curandState, curandState_t;
typedef struct alignas(8) curandStateMRG32k3a { char opaque[48]; } curandStateMRG32k3a_t;
typedef struct alignas(16) curandStatePhilox4_32_10 { char opaque[64]; } curandStatePhilox4_32_10_t;

#define MW_DISTRIBUTION(name)                                      \
  MOONWARP_REFUSED(float, curand_##name, curand_library)           \
  MOONWARP_REFUSED(float2, curand_##name##2, curand_library)       \
  MOONWARP_REFUSED(float4, curand_##name##4, curand_library)       \
  MOONWARP_REFUSED(double, curand_##name##_double, curand_library) \
  MOONWARP_REFUSED(double2, curand_##name##2_double, curand_library)

MW_DISTRIBUTION(uniform) MW_DISTRIBUTION(normal) MW_DISTRIBUTION(log_normal)
MOONWARP_REFUSED(void, curand_init, curand_library)
MOONWARP_REFUSED(unsigned, curand, curand_library)
MOONWARP_REFUSED(uint4, curand4, curand_library)
MOONWARP_REFUSED(unsigned, curand_poisson, curand_library)
MOONWARP_REFUSED(void, skipahead, curand_library)
MOONWARP_REFUSED(void, skipahead_sequence, curand_library)
