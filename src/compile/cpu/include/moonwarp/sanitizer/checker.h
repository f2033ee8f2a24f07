// Judges each access of the running block.
#pragma once

#include "interface.h"
#include "shadow.h"

namespace moonwarp::sanitizer {

class Checker {
 public:
  void set_up(const Setup& given) {
    setup = given;
    shadow.cover(setup.shared_start, setup.shared_end);
  }

  void start_block(uint64_t rank) {
    block = rank;
    load.size = store.size = 0;
    shadow.barrier();
    for (size_t i = 0; i < setup.variable_count; i++) {
      const SharedVariable& variable = setup.variables[i];
      shadow.reset(variable);
      for (size_t at = 0; variable.is_watched && at < variable.size; at++) bytes_at(variable.start)[at] = setup.fill;
    }
  }

  void thread_runs(unsigned rank) {
    settle();
    thread = rank;
  }

  void block_meets() {
    settle();
    shadow.barrier();
  }

  void lanes_meet(unsigned warp, unsigned lanes) {
    settle();
    shadow.order.meet(warp, lanes);
  }

  void fence() {
    settle();
    shadow.order.fence(thread);
  }

  // Called before the access happens.
  void check(const volatile void* pointer, size_t size, Kind kind, void* site) {
    // Constructors of globals run before `set_up`.
    if (!setup.report || size == 0) return;
    if (--setup.report->steps_left < 0) abandon_block();
    const uintptr_t address = reinterpret_cast<uintptr_t>(pointer);
    if (shadow.covers(address)) {
      check_shared({address, size, reinterpret_cast<uintptr_t>(site), thread, kind});
    } else if (const Zone* zone = zone_of(address)) {
      check_global({address, size, reinterpret_cast<uintptr_t>(site), thread, kind}, *zone);
    }
  }

  // Local arrays are let off: a GPU keeps most of them in registers.
  void check_alignment(uintptr_t address, size_t alignment, void* site) {
    const Zone* zone = zone_of(address);
    if ((zone || shadow.covers(address)) && (address - (zone ? zone->origin : 0)) % alignment) {
      fail(Mistake::kMisaligned, {address, alignment, reinterpret_cast<uintptr_t>(site), thread, Kind::kRead});
    }
  }

 private:
  static constexpr size_t kMaxCompared = 256, kMaxPeeks = 16;
  // What an access to shared memory costs, in accesses to other memory.
  static constexpr int kSharedSteps = 4;

  static uint8_t* bytes_at(uintptr_t address) { return reinterpret_cast<uint8_t*>(address); }

  const Zone* zone_of(uintptr_t address) const {
    const Zone* zone = setup.zones;
    for (size_t count = setup.zone_count; count > 1; count -= count / 2) {
      if (zone[count / 2].reach_start <= address) zone += count / 2;
    }
    return setup.zone_count && zone->reach_start <= address && address < zone->reach_end ? zone : nullptr;
  }

  void check_global(const Access& access, const Zone& zone) {
    if (access.address < zone.start || access.address > zone.end || access.size > zone.end - access.address) {
      fail(Mistake::kOutsideZone, access);
    }
    if (access.kind == Kind::kRead) return;
    settle();
    if (access.kind == Kind::kAtomic) shadow.order.atomic(thread);
    store = access;
  }

  void check_shared(Access access) {
    setup.report->steps_left -= kSharedSteps + access.size / 4;
    if (!shadow.exists(access)) fail(Mistake::kOutsideShared, access);
    if (access.kind == Kind::kAtomic && load.size && load.address == access.address) note_peek();
    settle_load();
    // A copy announces its store and then its load, and only then happens.
    const bool overlaps = access.address < store.address + store.size && store.address < access.address + access.size;
    if (access.kind != Kind::kRead || overlaps) settle_store();
    const bool is_written = shadow.is_written(access);
    if (access.kind == Kind::kWrite) {
      store = access;
      may_be_rewrite = is_written && access.size <= kMaxCompared;
      for (size_t at = 0; may_be_rewrite && at < access.size; at++) before[at] = bytes_at(access.address)[at];
      return;
    }
    Finding& uninitialised = setup.report->uninitialised;
    if (!is_written && uninitialised.mistake == Mistake::kNone) {
      uninitialised = {Mistake::kUninitialised, block, access, {}};
    }
    if (access.kind == Kind::kRead) {
      load = access;
    } else {
      shadow.order.atomic(thread);
      record(access);
    }
  }

  // A load just before an atomic on its address only guesses the value, as in a loop of atomicCAS.
  void note_peek() {
    if (!is_peek(load.site) && peek_count < kMaxPeeks) peeks[peek_count++] = load.site;
  }

  bool is_peek(uintptr_t site) const {
    for (size_t i = 0; i < peek_count; i++) {
      if (peeks[i] == site) return true;
    }
    return false;
  }

  void settle() {
    settle_load();
    settle_store();
  }

  void settle_load() {
    if (!load.size) return;
    if (is_peek(load.site)) load.kind = Kind::kAtomic;
    record(load);
    load.size = 0;
  }

  void settle_store() {
    if (!store.size) return;
    const uint8_t* value = bytes_at(store.address);
    if (shadow.covers(store.address)) {
      for (size_t at = 0; may_be_rewrite && at < store.size; at++) may_be_rewrite = before[at] == value[at];
      if (may_be_rewrite) store.kind = Kind::kRewrite;
      record(store);
    } else {
      constexpr uint64_t kFnvPrime = 0x100000001b3;
      uint64_t digest = (setup.report->digest ^ store.address) * kFnvPrime;
      for (size_t at = 0; at < store.size; at++) digest = (digest ^ value[at]) * kFnvPrime;
      setup.report->digest = digest;
    }
    store.size = 0;
  }

  void record(const Access& access) {
    Access rival;
    if (!shadow.record(access, rival)) fail(Mistake::kRace, access, rival);
  }

  [[noreturn]] void fail(Mistake mistake, const Access& access, const Access& earlier = {}) {
    setup.report->error = {mistake, block, access, earlier};
    abandon_block();
  }

  Setup setup = {};
  Shadow shadow;
  uint64_t block = 0;
  unsigned thread = 0;
  // The running thread's last load and store, which are judged once more is known. Size 0 is none.
  Access load = {}, store = {};
  bool may_be_rewrite = false;
  uint8_t before[kMaxCompared] = {};
  uintptr_t peeks[kMaxPeeks] = {};
  size_t peek_count = 0;
};

}  // namespace moonwarp::sanitizer
