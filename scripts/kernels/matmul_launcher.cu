// The tiled product of matmul.cu, as a program would call it.
#include "matmul.cu"

void launch_matmul(float* c, const float* a, const float* b, int n, cudaStream_t stream) {
  constexpr int each = 4, tile = kSide * each;
  const unsigned tiles = (n + tile - 1) / tile;
  matmul_tiled<each><<<dim3(tiles, tiles), dim3(kSide, kSide), 0, stream>>>(c, a, b, n);
}
