// On the cpu device, turns a kernel's `__launch_bounds__` into the name of a symbol.
template <int Threads>
struct moonwarp_bounds {
  __attribute__((used)) static void note() {}
};

constexpr int moonwarp_first_bound(int threads, int = 0, int = 0) { return threads; }

#define MOONWARP_NOTE_BOUNDS(...) moonwarp_bounds<moonwarp_first_bound(__VA_ARGS__)>::note()
