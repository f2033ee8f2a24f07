// For each word of shared memory: which bytes exist, which were written, and who has touched them
// since the block's last barrier.
#pragma once

#include <stdlib.h>

#include "order.h"
#include "report.h"

namespace moonwarp::sanitizer {

class Shadow {
 public:
  Order order;

  void cover(uintptr_t start, uintptr_t end) {
    base = start;
    size = end - start;
    words = static_cast<Word*>(calloc(size / 4 + 1, sizeof(Word)));
    if (!words) abort();
  }

  bool covers(uintptr_t address) const { return address - base < size; }

  // Makes the variable's bytes exist, and never written.
  void reset(const SharedVariable& variable) {
    each_word(variable.start, variable.size, [&](Word& word, unsigned bytes) {
      word.existing |= bytes;
      word.watched |= variable.is_watched ? bytes : 0;
      word.unwritten = word.watched;
      return true;
    });
  }

  // Forgets every touch.
  void barrier() {
    interval++;
    touch_count = 1;
    spare = 0;
  }

  bool exists(const Access& access) {
    return access.size <= base + size - access.address &&
           each_word(access.address, access.size, [](Word& word, unsigned bytes) { return !(bytes & ~word.existing); });
  }

  bool is_written(const Access& access) {
    return each_word(access.address, access.size, [](Word& word, unsigned bytes) { return !(bytes & word.unwritten); });
  }

  // Notes the access. If it races with an earlier one, returns false and gives that in `rival`.
  bool record(const Access& access, Access& rival) {
    return each_word(access.address, access.size, [&](Word& word, unsigned bytes) {
      return !(bytes & word.watched) || record_in(word, bytes, access, rival);
    });
  }

 private:
  // Sets of a word's bytes have a bit for each.
  struct Word {
    uint32_t interval, newest_touch;
    uint8_t existing, watched, unwritten;
  };

  struct Touch {
    uintptr_t site;
    uint32_t time, older;
    uint16_t thread;
    uint8_t bytes;
    Kind kind;
  };

  // Stops at the first word for which `visit` returns false.
  template <class Visit>
  bool each_word(uintptr_t address, uintptr_t length, Visit visit) {
    for (uintptr_t at = address - base, end = at + length; at < end;) {
      const unsigned first = at % 4, count = end - at < 4 - first ? end - at : 4 - first;
      if (!visit(words[at / 4], ((1u << count) - 1) << first)) return false;
      at += count;
    }
    return true;
  }

  static bool conflict(Kind earlier, Kind later) {
    if (later == Kind::kRewrite) return false;
    if (later == Kind::kRead) return earlier == Kind::kWrite || earlier == Kind::kAtomic;
    return later == Kind::kWrite || earlier != Kind::kAtomic;
  }

  // A word's list stays short. A touch is dropped once a like one comes after it, and two like
  // touches from different warps stand for all: any later access is in another warp than one of them.
  bool record_in(Word& word, unsigned bytes, const Access& access, Access& rival) {
    if (word.interval != interval) word.interval = interval, word.newest_touch = 0;
    if (access.kind != Kind::kRead) word.unwritten &= ~bytes;
    // A thread that has stored a value itself reads that, whoever else stored the same.
    unsigned unsettled = bytes;
    bool has_own_warp = false, has_other_warp = false;
    for (uint32_t* link = &word.newest_touch; *link;) {
      Touch& touch = touches[*link];
      const bool is_ordered = order.precedes(touch.thread, touch.time, access.thread);
      if (!is_ordered && (touch.bytes & unsettled) && conflict(touch.kind, access.kind)) {
        const uintptr_t address = base + 4 * (&word - words) + __builtin_ctz(touch.bytes & unsettled);
        rival = {address, 1, touch.site, touch.thread, touch.kind};
        return false;
      }
      if (is_ordered && touch.kind == Kind::kRewrite && access.kind == Kind::kRead) unsettled &= ~touch.bytes;
      const bool is_alike = touch.kind == access.kind && touch.bytes == bytes;
      const bool is_own_warp = touch.thread / 32 == access.thread / 32;
      if (is_alike && (is_ordered || (!is_own_warp && has_other_warp))) {
        unlink(link);
        continue;
      }
      (is_own_warp ? has_own_warp : has_other_warp) |= is_alike;
      link = &touch.older;
    }
    if (has_own_warp && has_other_warp && access.kind != Kind::kRewrite) return true;
    const uint32_t index = new_touch();
    touches[index] = {access.site, order.now(), word.newest_touch, uint16_t(access.thread), uint8_t(bytes), access.kind};
    word.newest_touch = index;
    return true;
  }

  void unlink(uint32_t* link) {
    const uint32_t index = *link;
    *link = touches[index].older;
    touches[index].older = spare;
    spare = index;
  }

  uint32_t new_touch() {
    if (const uint32_t index = spare) {
      spare = touches[index].older;
      return index;
    }
    if (touch_count >= capacity) {
      capacity = 2 * capacity + 65536;
      void* grown = realloc(touches, capacity * sizeof(Touch));
      if (!grown) abort();
      touches = static_cast<Touch*>(grown);
    }
    return touch_count++;
  }

  uintptr_t base = 0, size = 0;
  Word* words = nullptr;
  uint32_t interval = 0;
  Touch* touches = nullptr;  // The index 0 ends a list.
  uint32_t touch_count = 0, capacity = 0, spare = 0;
};

}  // namespace moonwarp::sanitizer
