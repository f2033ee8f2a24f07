// Carries out an operation whose turn has come: its effect on memory, and its place in virtual time.
#include <string_view>

#include "driver.hpp"

namespace standin {
namespace {

constexpr Nanoseconds COPY_LATENCY = 1500;
constexpr double PCIE_BYTES_PER_NS = 50;
const char* const KIND_NAMES[] = {"kernel", "htod", "dtoh", "dtod", "memset", "event", "wait", "graph"};

u64 mix(u64 hash, u64 value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15ull;
  return hash ^ hash >> 29;
}

// Stands for what the operation writes. 0 if that cannot be told, as the host shares the memory.
u64 outcome(const Operation& operation) {
  u64 hash = std::hash<std::string_view>()({operation.arguments.data(), operation.arguments.size()});
  hash = mix(mix(hash, reinterpret_cast<u64>(operation.handle)), operation.kind << 8 | operation.value);
  hash = mix(mix(hash, operation.grid[0]), operation.block[0]);
  for (const Range& range : operation.ranges) {
    if (!range.size) continue;
    if (!range.allocation || range.allocation->on_host()) return 0;
    hash = mix(mix(hash, range.address), range.size);
    if (!range.written) hash = mix(hash, range.allocation->content);
  }
  return hash;
}

// Whether memory would change. A benchmark repeats one launch thousands of times in no real time.
bool note_writes(const Operation& operation) {
  static u64 unknown_contents = 0;
  const u64 hash = outcome(operation);
  bool changes = hash == 0;
  for (const Range& range : operation.ranges) {
    if (!range.written || !range.allocation) continue;
    changes |= range.allocation->content != hash;
    range.allocation->content = hash ? hash : ++unknown_contents;
  }
  return changes;
}

void change_memory(Context& context, const Operation& operation) {
  if (!note_writes(operation)) return;
  const Range& target = operation.ranges[0];
  if (operation.kind == Operation::MEMSET) {
    target.allocation->fill({target.offset, target.offset + target.size, operation.value});
    if (target.allocation->on_host()) target.allocation->bytes();
    return;
  }
  Data data = {};
  for (size_t i = 0; i < data.size(); i++) {
    const Range& range = operation.ranges[i];
    if (!range.size) continue;
    data[i] = range.allocation ? range.allocation->bytes() + range.offset : reinterpret_cast<char*>(range.address);
  }
  if (operation.kind == Operation::KERNEL) return compute_kernel(context, operation, data);
  std::memmove(data[0], data[1], target.size);
}

Nanoseconds perform(Context& context, const Operation& operation) {
  const u64 bytes = operation.ranges[0].size;
  context.fault = operation.fault;
  if (!operation.fault) change_memory(context, operation);
  if (operation.kind == Operation::MEMSET && bytes >= context.device->l2) {
    context.in_l2 = 0;
    context.l2_is_dirty = true;
  }
  switch (operation.kind) {
    case Operation::KERNEL: return kernel_duration(context, operation);
    case Operation::MEMSET: return COPY_LATENCY + bytes / (0.9 * PEAK_BYTES_PER_NS);
    case Operation::DTOD: return COPY_LATENCY + 2 * bytes / (0.9 * PEAK_BYTES_PER_NS);
    default: return COPY_LATENCY + bytes / PCIE_BYTES_PER_NS;
  }
}

}  // namespace

void execute(Stream& stream, Operation& operation) {
  Context& context = *stream.context;
  const Nanoseconds start = std::max(stream.ready, operation.submitted);
  if (operation.kind == Operation::EVENT) {
    operation.mark->reached = true;
    operation.mark->time = start;
    operation.mark->after_replay = stream.after_replay;
  }
  if (context.fault) return;
  Nanoseconds end = start;
  if (operation.kind == Operation::WAIT) {
    end = std::max(start, operation.mark->time);
  } else if (operation.kind != Operation::EVENT && operation.kind != Operation::GRAPH) {
    end += perform(context, operation);
    context.busy += end - start;
    stream.after_replay = is_replayed(*context.device, operation);
  }
  if (is_gate(operation)) end = std::max(end, host_time()) + random_phase(*context.device);
  const bool is_kernel = operation.kind == Operation::KERNEL;
  if (const Nanoseconds tick = context.device->tick; tick && context.device->ends_on_tick) {
    if (is_kernel && !operation.in_graph) end = (end + tick - 1) / tick * tick;
  }
  stream.ready = end;
  context.idle_at = std::max(context.idle_at, end);
  if (!settings().trace) return;
  trace(context, stream.id, KIND_NAMES[operation.kind], is_kernel ? operation.function->name : "",
        is_kernel ? 0 : operation.ranges[0].size, start, end);
}

}  // namespace standin
