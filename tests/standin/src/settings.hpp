// What the STANDIN variable asks for. README.md describes each key.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace standin {

using u64 = unsigned long long;
using Nanoseconds = long long;

constexpr int SM_CLOCK_KHZ = 1980000, MEMORY_CLOCK_KHZ = 2619000, BUS_BITS = 5120, SM_COUNT = 132;
constexpr double PEAK_BYTES_PER_NS = 2.0 * MEMORY_CLOCK_KHZ * BUS_BITS / 8 / 1e6;
constexpr u64 FOR_EVER = ~0ull;

struct Device {
  int index;  // In PCI order, whatever CUDA_VISIBLE_DEVICES says.
  std::string name, uuid, pci_id;
  std::array<unsigned char, 16> uuid_bytes;
  int sm;
  u64 memory, l2;
  int memory_clock_khz, bus_bits;
  bool integrated;
  std::map<std::string, Nanoseconds> kernels;
  double scale, noise, correlation, spikes, spike, first, shift;
  Nanoseconds shift_every, shift_lasts;
  std::vector<std::vector<Nanoseconds>> replay;
  Nanoseconds tick, clock_ramp;
  double off_tick;
  bool ends_on_tick;
  double throttle;
  u64 throttle_after, throttle_probes, throttle_reasons;
  bool slow_with_clock;
  unsigned other_process, power_watts, mean_power_watts, power_limit_watts, temperature;
};

struct InjectedFailure {
  std::string function;
  int code;
  u64 after;
};

struct Settings {
  std::vector<Device> devices;
  std::vector<InjectedFailure> failures;
  int driver, init_error;
  unsigned wide_records;
  u64 seed;
  double process_noise;
  Nanoseconds launch_cost;
  bool realtime, trace, nvml, nvml_reversed, peer, nvlink, mps;
};

const Settings& settings();

}  // namespace standin
