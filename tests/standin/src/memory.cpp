// Allocations, copies and the ordering of their readers and writers.
#include "driver.hpp"

namespace standin {
namespace {

// Device addresses are never reused and are no host's, so a stale or dereferenced one shows.
constexpr CUdeviceptr FIRST_ADDRESS = 1ull << 56;
constexpr u64 ALIGNMENT = 512, GUARD = 1 << 20;
CUdeviceptr next_address = FIRST_ADDRESS;
auto& allocations = *new std::map<CUdeviceptr, Allocation>;

// An address just past the end still belongs to its allocation, as it does in C.
std::pair<const CUdeviceptr, Allocation>* containing(CUdeviceptr address) {
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return nullptr;
  --after;
  return address - after->first <= after->second.size ? &*after : nullptr;
}

Range host_range(const void* pointer, u64 size, bool written, bool& pageable) {
  const auto address = reinterpret_cast<CUdeviceptr>(pointer);
  if (!pointer || is_device_address(address)) violate(CUDA_ERROR_INVALID_VALUE, "the host pointer is not one");
  const auto* found = containing(address);
  pageable = !found || address == found->first + found->second.size;
  return {address, size, written};
}

void copy_with_host(Operation copy, CUstream handle) {
  const StreamRef stream = find_stream(handle);
  const bool pageable = copy.pageable, to_host = copy.kind == Operation::DTOH;
  if (pageable) {
    forbid_in_capture(*stream, "a pageable copy");
    forbid_behind_gate(*current, "a pageable copy");
    drain(*stream);  // The caller may reuse its memory as soon as the call returns.
  }
  submit(stream, std::move(copy));
  if (pageable && to_host) wait_for(*stream);
}

void free_after_waiting(CUdeviceptr address, bool on_host) {
  const auto found = allocations.find(address);
  if (found == allocations.end() || found->second.on_host() != on_host || found->second.kind == Allocation::GLOBAL ||
      found->second.context != current) {
    violate(CUDA_ERROR_INVALID_VALUE, text("%#llx is a freed or foreign pointer", address));
  }
  forbid_in_capture(*current, "a free");
  forbid_behind_gate(*current, "a free");
  wait_for(*current);
  trace_call(*current, on_host ? "host_free" : "free", "", found->second.size);
  release(address);
}

CUdeviceptr allocate_for_caller(u64 size, Allocation::Kind kind) {
  if (size == 0) violate(CUDA_ERROR_INVALID_VALUE, "an allocation of 0 bytes");
  forbid_in_capture(*current, "an allocation");
  forbid_behind_gate(*current, "an allocation");
  const CUdeviceptr address = allocate(size, kind);
  Allocation& allocation = allocations.at(address);
  allocation.fill({0, std::min<u64>(size, 16 << 20), 0xcd});  // New memory is not zero.
  if (allocation.on_host()) allocation.bytes();
  trace_call(*current, allocation.on_host() ? "host_alloc" : "alloc", "", size);
  return address;
}

}  // namespace

char* Allocation::bytes() {
  std::memset(storage.get() + pending.begin, pending.value, pending.end - pending.begin);
  pending = {};
  return storage.get();
}

void Allocation::fill(Fill next) {
  if (pending.begin < next.begin || pending.end > next.end) bytes();
  pending = next;
}

CUdeviceptr allocate(u64 size, Allocation::Kind kind) {
  Allocation allocation{current, kind, size, {nullptr, std::free}};
  const bool on_host = allocation.on_host();
  if (on_host || size <= current->device->memory - current->used_memory) {
    allocation.storage.reset(static_cast<char*>(std::calloc(size, 1)));
  }
  if (!allocation.storage) refuse(CUDA_ERROR_OUT_OF_MEMORY, text("out of memory for %llu bytes", size));
  const CUdeviceptr address = on_host ? reinterpret_cast<CUdeviceptr>(allocation.storage.get()) : next_address;
  if (!on_host) {
    next_address += (size + GUARD) / ALIGNMENT * ALIGNMENT;
    current->used_memory += size;
  }
  allocations.emplace(address, std::move(allocation));
  return address;
}

void release(CUdeviceptr address) {
  const Allocation& allocation = allocations.at(address);
  if (!allocation.on_host()) allocation.context->used_memory -= allocation.size;
  allocations.erase(address);
}

void release_all(const Context& context) {
  for (auto at = allocations.begin(); at != allocations.end();) {
    at = at->second.context == &context ? allocations.erase(at) : std::next(at);
  }
}

bool is_device_address(u64 value) { return value >= FIRST_ADDRESS && value < next_address; }

// Whether the whole range lies in one allocation of the current context.
bool locate(Range& range) {
  auto* found = containing(range.address);
  range.allocation = found && found->second.context == current ? &found->second : nullptr;
  if (!range.allocation) return false;
  range.offset = range.address - found->first;
  return range.size <= range.allocation->size - range.offset;
}

void locate_or_violate(Range& range) {
  if (locate(range)) return;
  if (!range.allocation) violate(CUDA_ERROR_INVALID_VALUE, text("%#llx is a freed or foreign pointer", range.address));
  violate(CUDA_ERROR_INVALID_VALUE, text("%llu bytes at offset %llu overrun an allocation of %llu", range.size,
                                         range.offset, range.allocation->size));
}

// Call it once the stream's order counts the operation.
void check_order(const Stream& stream, const Range& range) {
  auto& writes = range.allocation->writes;
  const u64 begin = range.offset, end = begin + range.size;
  const auto ordered = [&](const Allocation::Write& write) { return write.count <= stream.order.at(write.slot); };
  if (!range.written) {
    const auto races = [&](const auto& write) { return write.begin < end && begin < write.end && !ordered(write); };
    if (std::any_of(writes.begin(), writes.end(), races)) {
      log_violation(driver.function, text("stream %d reads what another stream wrote, with nothing to order them",
                                          stream.id));
    }
    return;
  }
  const auto settled = [&](const Allocation::Write& write) {
    return write.count <= stream.context->seen_by_host.at(write.slot) ||
           (begin <= write.begin && write.end <= end && ordered(write));
  };
  writes.erase(std::remove_if(writes.begin(), writes.end(), settled), writes.end());
  writes.push_back({begin, end, stream.slot, stream.order.at(stream.slot)});
}

}  // namespace standin

using namespace standin;

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return call(__func__, [&] {
    required(total) = current->device->memory;
    required(free) = *total - current->used_memory;
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  return call(__func__, [&] { required(address) = allocate_for_caller(size, Allocation::DEVICE); });
}

CUresult cuMemFree(CUdeviceptr address) {
  return call(__func__, [&] { free_after_waiting(address, false); });
}

CUresult cuMemHostAlloc(void** pointer, size_t size, unsigned flags) {
  return call(__func__, [&] {
    if (flags > 7) violate(CUDA_ERROR_INVALID_VALUE, "unknown flags");
    const auto kind = flags & CU_MEMHOSTALLOC_DEVICEMAP ? Allocation::MAPPED : Allocation::PINNED;
    required(pointer) = reinterpret_cast<void*>(allocate_for_caller(size, kind));
  });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* pointer, unsigned flags) {
  return call(__func__, [&] {
    Range range{reinterpret_cast<CUdeviceptr>(pointer), 1, false};
    if (flags) violate(CUDA_ERROR_INVALID_VALUE, "flags must be 0");
    if (!locate(range) || range.allocation->kind != Allocation::MAPPED) {
      violate(CUDA_ERROR_INVALID_VALUE, "the memory was not allocated with DEVICEMAP");
    }
    required(address) = range.address;
  });
}

CUresult cuMemFreeHost(void* pointer) {
  return call(__func__, [&] { free_after_waiting(reinterpret_cast<CUdeviceptr>(pointer), true); });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  return call(__func__, [&] {
    if (size == 0) return;
    Operation copy(Operation::HTOD);
    copy.ranges = {Range{to, size, true}, host_range(from, size, false, copy.pageable)};
    copy_with_host(std::move(copy), stream);
  });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  return call(__func__, [&] {
    if (size == 0) return;
    Operation copy(Operation::DTOH);
    copy.ranges = {host_range(to, size, true, copy.pageable), Range{from, size, false}};
    copy_with_host(std::move(copy), stream);
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  return call(__func__, [&] {
    if (size == 0) return;
    if (to < from + size && from < to + size) violate(CUDA_ERROR_INVALID_VALUE, "the ranges overlap");
    Operation copy(Operation::DTOD);
    copy.ranges = {Range{to, size, true}, Range{from, size, false}};
    submit(find_stream(stream), std::move(copy));
  });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream) {
  return call(__func__, [&] {
    if (size == 0) return;
    Operation fill(Operation::MEMSET);
    fill.ranges[0] = {to, size, true};
    fill.value = value;
    submit(find_stream(stream), std::move(fill));
  });
}
