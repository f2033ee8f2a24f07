// The right answer, with none of saxpy's indexing and in double precision.
__global__ void saxpy_reference(int n, float a, const float* x, const float* y, float* z) {
  for (int i = threadIdx.x; i < n; i += blockDim.x) z[i] = float(double(a) * x[i] + y[i]);
}
