// Virtual time and the SM clock.
#include <chrono>
#include <thread>

#include "driver.hpp"

namespace standin {
namespace {

Nanoseconds virtual_host_time = 0;

}  // namespace

Nanoseconds real_time() {
  static const auto origin = std::chrono::steady_clock::now();
  return std::chrono::nanoseconds(std::chrono::steady_clock::now() - origin).count();
}

Nanoseconds host_time() { return settings().realtime ? real_time() : virtual_host_time; }

void sleep_unlocked(Nanoseconds span) {
  const char* function = driver.function;
  driver.mutex.unlock();
  std::this_thread::sleep_for(std::chrono::nanoseconds(span));
  driver.mutex.lock();
  driver.function = function;
}

void pass_time_until(Nanoseconds time) {
  virtual_host_time = std::max(virtual_host_time, time);
  if (!settings().realtime) return;
  constexpr Nanoseconds SLEEP_OVERSHOOT = 100000;
  for (Nanoseconds left; (left = time - real_time()) > 0;) {
    if (left > SLEEP_OVERSHOOT) sleep_unlocked(left - SLEEP_OVERSHOOT);
  }
}

// A real host is not in step with the event timer, so rounding to ticks averages out.
Nanoseconds random_phase(const Device& device) { return device.tick ? driver.random() % device.tick : 0; }

double clock_share(const Context& context) {
  constexpr double IDLE = 0.2;
  const Device& device = *context.device;
  const double warm = context.busy < device.clock_ramp ? IDLE + (1 - IDLE) * context.busy / device.clock_ramp : 1;
  const bool throttled = context.clock_probes >= device.throttle_after &&
                         context.clock_probes - device.throttle_after < device.throttle_probes;
  return throttled ? warm * device.throttle : warm;
}

}  // namespace standin
