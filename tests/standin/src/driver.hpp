// The driver's objects, and the frame around every entry point.
#pragma once

#include <cuda.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <memory>
#include <mutex>
#include <random>
#include <type_traits>
#include <unordered_map>

#include "image.hpp"
#include "log.hpp"
#include "settings.hpp"

namespace standin {

// These end the call with `code`. A violation is a fault in the caller. A refusal is an error that
// the real driver reports reliably and that a user's input can cause, such as too large a block.
[[noreturn]] void violate(CUresult code, const std::string& what);
[[noreturn]] void refuse(CUresult code, const std::string& what);

// For each stream's slot, how many of its operations are known to come first: a vector clock.
class Order {
 public:
  u64 at(size_t slot) const { return slot < counts.size() ? counts[slot] : 0; }
  void set(size_t slot, u64 count) {
    if (counts.size() <= slot) counts.resize(slot + 1);
    counts[slot] = count;
  }
  void join(const Order& other) {
    for (size_t slot = 0; slot < other.counts.size(); slot++) set(slot, std::max(at(slot), other.counts[slot]));
  }

 private:
  std::vector<u64> counts;
};

struct Stream;
struct Capture;
struct Mark;
struct Act;

// What the noise of the user's next kernel depends on.
struct History {
  CUfunction kernel = nullptr;
  std::vector<char> arguments;
  u64 series = 0, launches = 0;  // How many series have begun, and the launches before this in the last.
  double wander = 0, shifted_level = 1;
  Nanoseconds shift_begins = 0, shift_ends = 0;
};

struct Context {
  const Device* device;
  int references = 0;
  u64 used_memory = 0;
  unsigned stack_bytes = 1024;
  CUresult fault = CUDA_SUCCESS;
  std::shared_ptr<Stream> null_stream;
  std::vector<std::weak_ptr<Stream>> slots;
  Order issued, seen_by_host;
  Nanoseconds busy = 0, idle_at = 0;
  Nanoseconds acting = 0;  // Real time spent on the arithmetic of kernels.
  u64 clock_probes = 0;
  CUdeviceptr in_l2 = 0;
  bool l2_is_dirty = false;
  History history = {};
  std::shared_ptr<Stream> collector = {};  // Follows all other streams, for cuCtxRecordEvent.
  std::shared_ptr<Mark> awaited = {};      // By cuCtxWaitEvent, which holds for later streams too.
};

struct Allocation {
  struct Write {
    u64 begin, end;
    size_t slot;
    u64 count;
  };
  struct Fill {
    u64 begin, end;
    unsigned char value;
  };
  enum Kind { DEVICE, GLOBAL, PINNED, MAPPED };

  Context* context;
  Kind kind;
  u64 size;
  std::unique_ptr<char, void (*)(void*)> storage;
  Fill pending = {};  // A memset not yet carried out, since nobody reads what flushes the L2.
  u64 content = 0;    // Stands for the bytes, so that a repeat of the last write can be skipped.
  std::vector<Write> writes = {};

  bool on_host() const { return kind == PINNED || kind == MAPPED; }
  char* bytes();
  void fill(Fill next);
};

struct Range {
  CUdeviceptr address;
  u64 size;
  bool written;
  Allocation* allocation = nullptr;
  u64 offset = 0;
};
using Ranges = std::array<Range, 3>;  // Those of size 0 are unused.
using Data = std::array<char*, 3>;

struct Function {
  Context* context;
  KernelInfo info;
  std::string name;
  const Act* act;
  std::optional<Nanoseconds> set_duration;
  int max_dynamic_shared;
  bool loaded = false, large_clusters = false;
};

// A place in a stream, which an event names.
struct Mark {
  Order order;
  size_t slot;
  bool reached = false, after_replay = false;
  Nanoseconds time = 0;
};

struct Operation {
  enum Kind { KERNEL, HTOD, DTOH, DTOD, MEMSET, EVENT, WAIT, GRAPH };
  explicit Operation(Kind kind) : kind(kind) {}

  Kind kind;
  Nanoseconds submitted = 0;
  Ranges ranges = {};  // A copy's target, then its source.
  bool pageable = false, in_graph = false;
  unsigned char value = 0;
  std::shared_ptr<Mark> mark;
  CUfunction handle = nullptr;
  Function* function = nullptr;
  Dim grid = {}, block = {};
  std::vector<char> arguments;
  CUresult fault = CUDA_SUCCESS;

  template <class T>
  T argument(size_t index) const {
    T result;
    std::memcpy(&result, &arguments[function->info.parameters[index].offset], sizeof result);
    return result;
  }
};

struct Stream {
  Context* context;
  int id;
  size_t slot;
  Order order;
  std::deque<Operation> queue;
  Nanoseconds ready = 0;
  bool after_replay = false;  // Its last work was a kernel with a recorded duration.
  std::optional<Nanoseconds> held_since;  // In real time, while a gate or a hang is at the front.
  int calls_behind_gate = 0;
  std::shared_ptr<Capture> capture;
  size_t lane = 0;
  bool is_blocking = false;
};
using StreamRef = std::shared_ptr<Stream>;

struct Event {
  Context* context;
  bool timing;
  std::shared_ptr<Mark> mark = {};
  std::shared_ptr<Capture> capture = {};  // Set if it was last recorded in a capture.
  size_t captured_step = 0;
};

struct Driver {
  std::mutex mutex;
  const char* function = "";
  bool initialised = false, eager = false, launch_blocking = false;
  CUresult sticky = CUDA_SUCCESS;  // Once the caller has been told.
  std::vector<const Device*> visible;
  std::vector<Context*> primary;
  std::vector<InjectedFailure> failures = settings().failures;
  std::mt19937_64 random{settings().seed};
  uintptr_t last_handle = 0x1000;
};
inline Driver& driver = *new Driver;  // Never destroyed, as calls may come during exit.
inline thread_local Context* current = nullptr;
// The caller is the user's code, which moonwarp may try behind a brief gate and in a capture.
inline thread_local bool in_runtime = false;

// Handles are never reused, so a stale one is always caught.
template <class Handle, class T>
class Handles {
 public:
  explicit Handles(const char* noun) : noun(noun) {}

  Handle add(std::shared_ptr<T> object) {
    const auto handle = reinterpret_cast<Handle>(driver.last_handle += 16);
    objects.emplace(handle, std::move(object));
    return handle;
  }

  const std::shared_ptr<T>& get(Handle handle) const {
    const auto found = objects.find(handle);
    if (found == objects.end()) violate(CUDA_ERROR_INVALID_HANDLE, text("the %s is destroyed or unknown", noun));
    // cppcheck-suppress derefInvalidIteratorRedundantCheck ; violate does not return
    if (found->second->context != current) {
      violate(CUDA_ERROR_INVALID_HANDLE, text("the %s belongs to another context", noun));
    }
    return found->second;
  }

  void remove(Handle handle) {
    get(handle);
    objects.erase(handle);
  }

 private:
  const char* noun;
  std::unordered_map<Handle, std::shared_ptr<T>>& objects = *new std::unordered_map<Handle, std::shared_ptr<T>>;
};
inline Handles<CUstream, Stream> streams("stream");
inline Handles<CUevent, Event> events("event");
inline Handles<CUfunction, Function> functions("function");

enum class Needs { NOTHING, INIT, CONTEXT };
void enter(const char* function, Needs needs);

template <class Body>
CUresult call(const char* function, Needs needs, Body body) {
  const std::lock_guard<std::mutex> lock(driver.mutex);
  try {
    enter(function, needs);
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return CUDA_SUCCESS;
    } else {
      return body();
    }
  } catch (CUresult code) {
    return code;
  }
}

template <class Body>
CUresult call(const char* function, Body body) {
  return call(function, Needs::CONTEXT, body);
}

template <class T>
T& required(T* pointer) {
  if (!pointer) violate(CUDA_ERROR_INVALID_VALUE, "a required pointer is null");
  return *pointer;
}

// driver.cpp
void trace(const Context& context, int stream, const char* kind, const std::string& name, u64 bytes, Nanoseconds start,
           Nanoseconds end);
void trace_call(const Context& context, const char* kind, const std::string& name = "", u64 bytes = 0);
void report_fault(const Context& context);

// clock.cpp
Nanoseconds real_time();
Nanoseconds host_time();
void pass_time_until(Nanoseconds time);
void sleep_unlocked(Nanoseconds span);
Nanoseconds random_phase(const Device& device);
double clock_share(const Context& context);

// noise.cpp
Nanoseconds perturb(Context& context, const Operation& launch, double duration);
bool is_replayed(const Device& device, const Operation& operation);
Nanoseconds stray(const Device& device);

// queue.cpp
StreamRef new_stream(Context& context);
void advance();
void submit(const StreamRef& stream, Operation operation);
void enqueue(const StreamRef& stream, Operation operation);
std::shared_ptr<Mark> enqueue_mark(const StreamRef& stream);
void enqueue_wait(const StreamRef& stream, const std::shared_ptr<Mark>& mark);
void count_queued_call(Stream& stream);
void forbid_behind_gate(const Context& context, const char* what);
void drain(Stream& stream);
void wait_for(Stream& stream);
void wait_for(Context& context, const Mark& mark);
void wait_for(Context& context);

// streams.cpp
const StreamRef& find_stream(CUstream handle);

// memory.cpp
CUdeviceptr allocate(u64 size, Allocation::Kind kind);
void release(CUdeviceptr address);
void release_all(const Context& context);
bool is_device_address(u64 value);
bool locate(Range& range);
void locate_or_violate(Range& range);
void check_order(const Stream& stream, const Range& range);

// modules.cpp
void load(Function& function);
int max_threads(const Function& function);
int max_shared_per_block(const Device& device);

// acted.cpp
const Act* find_act(const std::string& name, const KernelInfo& info);
void plan_kernel(const Stream& stream, Operation& launch);
bool is_harness(const Function& function);
bool is_gate(const Operation& operation);
bool still_holds(const Operation& operation, Nanoseconds real_wait);
void expire_gate(const Operation& gate);
void compute_kernel(Context& context, const Operation& launch, const Data& data);
Nanoseconds kernel_duration(Context& context, const Operation& launch);

// execute.cpp
void execute(Stream& stream, Operation& operation);

// graphs.cpp
void capture_operation(Stream& stream, Operation operation);
void capture_event(Stream& stream, Event& event);
void capture_wait(const StreamRef& stream, const Event& event);
void check_implicit_capture(const Stream& stream);
void forbid_in_capture(const Stream& stream, const char* what);
void forbid_in_capture(Context& context, const char* what, bool even_relaxed = false);

}  // namespace standin
