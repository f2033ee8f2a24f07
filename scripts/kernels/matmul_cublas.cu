// C = A B for square row-major matrices, by cuBLAS.
#include <cublas_v2.h>

cublasStatus_t cublas_matmul(float* c, const float* a, const float* b, int n, cudaStream_t stream) {
  static cublasHandle_t handle;
  if (!handle) {
    if (const cublasStatus_t status = cublasCreate(&handle)) return status;
  }
  if (const cublasStatus_t status = cublasSetStream(handle, stream)) return status;
  // cuBLAS reads each matrix as its transpose, so the factors change places.
  const float one = 1, zero = 0;
  return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, b, n, a, n, &zero, c, n);
}
