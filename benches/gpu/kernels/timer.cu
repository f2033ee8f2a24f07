// Counts cycles, so unlike a spin on the GPU's timer it can end between two of the timer's ticks.
__global__ void spin(unsigned long long cycles) {
  const long long start = clock64();
  while (static_cast<unsigned long long>(clock64() - start) < cycles) {
  }
}
