// The kernels that a GPU's worker puts around a sample.

typedef unsigned long long u64;

__device__ inline u64 nanoseconds() {
  u64 now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

// Holds the stream until the host has queued a whole sample and sets *opened to `ticket`, so that
// the host's launch time stays out of the sample. Both flags are in mapped host memory.
extern "C" __global__ void moonwarp_gate(const volatile unsigned* opened, unsigned ticket,
                                         volatile unsigned* expired, u64 timeout_ns) {
  const u64 start = nanoseconds();
  while (int(*opened - ticket) < 0) {
    if (nanoseconds() - start > timeout_ns) {
      *expired = ticket;
      return;
    }
  }
}

// Writes how many cycles passed in how many nanoseconds, which gives the SM clock's present rate.
// It runs from one tick of the timer to another, because a tick can be as long as a microsecond.
extern "C" __global__ void moonwarp_clock(volatile u64* cycles_then_ns, u64 span_ns) {
  const long long give_up = clock64() + 100000000;
  const u64 before = nanoseconds();
  u64 start = before, end;
  while (start == before && clock64() < give_up) start = nanoseconds();
  const long long first_cycle = clock64();
  do end = nanoseconds();
  while (end - start < span_ns && clock64() < give_up);
  cycles_then_ns[0] = u64(clock64() - first_cycle);
  cycles_then_ns[1] = end - start;
}

// Counts cycles, not ticks of a timer, so it can end anywhere between two of those.
extern "C" __global__ void moonwarp_spin(u64 cycles) {
  const long long start = clock64();
  while (u64(clock64() - start) < cycles) {
  }
}

// Fills the L2 cache with lines that need no writing back. The store never happens; it only keeps
// the compiler from dropping the load.
extern "C" __global__ void moonwarp_read(uint4* zeros) {
  const uint4 value = zeros[u64(blockIdx.x) * blockDim.x + threadIdx.x];
  if (value.x | value.y | value.z | value.w) zeros->x = 0;
}

extern "C" __global__ void moonwarp_empty() {}
