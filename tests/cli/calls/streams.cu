// Launchers of the kernels that the stand-in driver acts out. Each takes 100 us.
#include "../../standin/kernels.cu"

static void work(float* to, const float* from, int n, cudaStream_t stream) {
  spin<<<1, 1, 0, stream>>>(88000);
  copy<<<1, n, 0, stream>>>(to, from, n);
}

void run(int how, float* to, const float* from, int n, cudaStream_t stream) {
  static cudaStream_t side;
  static cudaEvent_t joined;
  cudaStreamCaptureStatus status;
  void* scratch;
  switch (how) {
    case 0: return work(to, from, n, stream);
    case 1: return work(to, from, n, nullptr);
    case 2:
      if (!side) cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
      return work(to, from, n, side);
    case 3:
      cudaMalloc(&scratch, 64);
      work(to, from, n, stream);
      cudaFree(scratch);
      return;
    case 4:
      work(to, from, n, stream);
      cudaStreamSynchronize(stream);
      return;
    case 5: cudaSetDevice(1); return;
    case 7:
      if (!side) cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
      static float* between;
      if (!between) cudaMalloc(&between, n * sizeof(float));
      work(between, from, n, side);
      if (!joined) cudaEventCreateWithFlags(&joined, cudaEventDisableTiming);
      // It joins the streams, except when that would put its work in a graph.
      cudaStreamIsCapturing(stream, &status);
      if (!status) cudaEventRecord(joined, side), cudaStreamWaitEvent(stream, joined);
      return copy<<<1, n, 0, stream>>>(to, between, n);
    default:
      misbehave<<<1, 1, 0, stream>>>(1, nullptr);
      cudaDeviceSynchronize();
  }
}
