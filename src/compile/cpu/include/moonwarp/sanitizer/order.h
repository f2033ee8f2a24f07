// Which accesses are ordered between two barriers of a block: vector clocks within each warp.
#pragma once

#include <stdint.h>

namespace moonwarp::sanitizer {

class Order {
 public:
  // Never goes back, so nothing needs clearing at a barrier or for a new block.
  uint32_t now() const { return time; }

  // Whether what `earlier` did at the time `then` comes before what `thread` does now.
  bool precedes(unsigned earlier, uint32_t then, unsigned thread) const {
    if (earlier == thread) return true;
    if (earlier / 32 == thread / 32 && then < met[thread][earlier % 32]) return true;
    return then < fenced[earlier] && then < acquired[thread];
  }

  void meet(unsigned warp, unsigned lanes) {
    time++;
    uint32_t known[32] = {}, last_atomic = 0;
    for (unsigned left = lanes; left; left &= left - 1) {
      const unsigned lane = __builtin_ctz(left), thread = warp * 32 + lane;
      for (unsigned i = 0; i < 32; i++) known[i] = later(known[i], met[thread][i]);
      known[lane] = time;
      last_atomic = later(last_atomic, acquired[thread]);
    }
    for (unsigned left = lanes; left; left &= left - 1) {
      const unsigned thread = warp * 32 + __builtin_ctz(left);
      for (unsigned i = 0; i < 32; i++) met[thread][i] = known[i];
      acquired[thread] = last_atomic;
    }
  }

  // A fence in one thread and a later atomic in another hand data over, as a lock or a counter does.
  void fence(unsigned thread) { fenced[thread] = ++time; }
  void atomic(unsigned thread) { acquired[thread] = time; }

 private:
  static uint32_t later(uint32_t a, uint32_t b) { return a > b ? a : b; }

  uint32_t time = 0;
  // When each thread last heard from each lane of its warp, directly or through another.
  uint32_t met[1024][32] = {};
  uint32_t fenced[1024] = {}, acquired[1024] = {};
};

}  // namespace moonwarp::sanitizer
