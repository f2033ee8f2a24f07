// How far a kernel's duration and a timer's reading stray. README.md gives the model and its fit.
#include <unistd.h>

#include <cmath>

#include "driver.hpp"

namespace standin {
namespace {

double normal() {
  static std::normal_distribution<> distribution;
  return distribution(driver.random);
}

bool chance(double share) { return share && std::bernoulli_distribution(std::min(share, 1.0))(driver.random); }
double exponential(double mean) { return mean * std::exponential_distribution<>()(driver.random); }

double process_factor() {
  static const double factor = [] {
    std::mt19937_64 random(settings().seed << 32 ^ getpid());
    return 1 + settings().process_noise * std::normal_distribution<>()(random);
  }();
  return factor;
}

// A launch unlike the one before begins a series, as a benchmark's next state does.
void count_launch(History& history, const Operation& launch) {
  const bool repeats = history.series && launch.handle == history.kernel && launch.arguments == history.arguments;
  history.launches = repeats ? history.launches + 1 : 0;
  if (repeats) return;
  history.series++;
  history.kernel = launch.handle;
  history.arguments = launch.arguments;
  history.wander = normal();
}

// The level leaves its usual value at random times of the device's clock, and later comes back.
double level(History& history, const Device& device, Nanoseconds now) {
  constexpr double SLOWER = 0.88;
  if (!device.shift) return 1;
  while (history.shift_ends <= now) {
    history.shift_begins = history.shift_ends + exponential(device.shift_every);
    history.shift_ends = history.shift_begins + 1 + exponential(device.shift_lasts);
    history.shifted_level = std::exp(std::abs(device.shift * normal()) * (chance(SLOWER) ? 1 : -1));
  }
  return now >= history.shift_begins ? history.shifted_level : 1;
}

double user_factor(Context& context) {
  constexpr double FADING = 0.25;
  const Device& device = *context.device;
  History& history = context.history;
  history.wander = device.correlation * history.wander + std::sqrt(1 - std::pow(device.correlation, 2)) * normal();
  const double spike = chance(device.spikes) ? exponential(device.spike) : 0;
  const double odd_start = (device.first - 1) * std::pow(FADING, history.launches);
  return (1 + device.noise * history.wander + spike + odd_start) * level(history, device, context.idle_at);
}

}  // namespace

Nanoseconds perturb(Context& context, const Operation& launch, double duration) {
  const Device& device = *context.device;
  if (is_harness(*launch.function)) {
    if (device.noise) duration *= 1 + device.noise * normal();
  } else {
    count_launch(context.history, launch);
    if (is_replayed(device, launch)) {
      const auto& series = device.replay[(context.history.series - 1) % device.replay.size()];
      return series[context.history.launches % series.size()];
    }
    duration *= user_factor(context);
  }
  duration *= device.scale * process_factor();
  if (device.slow_with_clock) duration /= clock_share(context);
  return std::max(duration, 0.0) + 0.5;
}

bool is_replayed(const Device& device, const Operation& operation) {
  return !device.replay.empty() && operation.kind == Operation::KERNEL && !is_harness(*operation.function);
}

// On an RTX A4000 and an RTX 3090, strays lie one to four steps of 32 ns from the grid, mostly below.
Nanoseconds stray(const Device& device) {
  constexpr double BELOW = 0.75;
  if (!chance(device.off_tick)) return 0;
  const Nanoseconds size = 32 * (1 + driver.random() % 4);
  return chance(BELOW) ? -size : size;
}

}  // namespace standin
