// The kernels that the stand-in acts out, since it cannot run a cubin.
#include <cmath>
#include <cstdio>

#include "driver.hpp"

namespace standin::shim {

struct Index {
  unsigned x;
} blockIdx, threadIdx, blockDim, gridDim;

#define __device__
#define __global__ __attribute__((flatten))  // As NVRTC does, which makes it several times as fast.
#include "../../../src/device/harness/buffer.cu"
#undef __device__
#undef __global__

}  // namespace standin::shim

namespace standin {

struct Act {
  const char* name;
  std::vector<unsigned> parameter_sizes;
  Ranges (*touches)(const Operation&);
  void (*compute)(Context&, const Operation&, const Data&);
  double (*duration)(Context&, const Operation&);
};

namespace {

namespace harness = shim::moonwarp_harness;
using Launch = const Operation&;

constexpr double EMPTY_KERNEL = 2000, DEFAULT_KERNEL = 10000;
constexpr Nanoseconds HANG = 60000000000;
enum Misbehaviour { BEHAVE, ILLEGAL_ADDRESS, ASSERTION, HANGS };

Range reads(Launch launch, int index, u64 size) { return {launch.argument<CUdeviceptr>(index), size, false}; }
Range writes(Launch launch, int index, u64 size) { return {launch.argument<CUdeviceptr>(index), size, true}; }
u64 threads(Launch launch) { return u64(launch.grid[0]) * launch.block[0]; }

// These kernels take one element a thread, so too small a grid leaves the rest untouched.
u64 float_bytes(Launch launch, int count) {
  return 4 * std::min<u64>(std::max(launch.argument<int>(count), 0), threads(launch));
}
u64 float4_bytes(Launch launch, int count) { return 16 * std::min(launch.argument<u64>(count), threads(launch)); }

double lasts_empty(Context&, Launch) { return EMPTY_KERNEL; }
double lasts_argument(Context&, Launch launch) { return EMPTY_KERNEL + launch.argument<u64>(0); }
double streaming(u64 bytes) { return EMPTY_KERNEL + bytes / (0.9 * PEAK_BYTES_PER_NS); }
double lasts_traffic(Context&, Launch launch) { return streaming(launch.ranges[0].size + launch.ranges[1].size); }

double lasts_cached_read(Context& context, Launch launch) {
  const Range& data = launch.ranges[0];
  const bool hit = context.in_l2 == data.address;
  context.in_l2 = data.size <= context.device->l2 ? data.address : 0;
  if (hit) return streaming(data.size / 3);
  constexpr double WRITE_BACK = 0.07;  // Reports put it at 4 to 11% of a kernel that only reads.
  const u64 written_back = context.l2_is_dirty ? std::min(data.size, context.device->l2) : 0;
  context.l2_is_dirty &= data.size < context.device->l2;
  return streaming(data.size + WRITE_BACK * written_back);
}

void compute_copy(Context&, Launch launch, const Data& data) {
  if (launch.ranges[0].size) std::memmove(data[0], data[1], launch.ranges[0].size);
}

void compute_saxpy(Context&, Launch launch, const Data& data) {
  const auto x = reinterpret_cast<float*>(data[0]), y = reinterpret_cast<float*>(data[1]);
  const auto z = reinterpret_cast<float*>(data[2]);
  const float a = launch.argument<float>(1);
  for (u64 i = 0; i < launch.ranges[0].size / 4; i++) z[i] = a * x[i] + y[i];
}

void compute_add_one(Context&, Launch launch, const Data& data) {
  for (u64 i = 0; i < launch.ranges[0].size / 4; i++) reinterpret_cast<float*>(data[0])[i] += 1;
}

// As the driver does, it leaves the text in C's stdout.
void compute_greet(Context&, Launch, const Data& data) {
  std::puts("hello");
  *reinterpret_cast<int*>(data[0]) = 1;
}

void compute_clock(Context& context, Launch launch, const Data& data) {
  const u64 span = launch.argument<u64>(1);
  const u64 reading[] = {u64(span * clock_share(context) * SM_CLOCK_KHZ / 1e6 + 0.5), span};
  std::memcpy(data[0], reading, sizeof reading);
  context.clock_probes++;
  launch.ranges[0].allocation->content = driver.random();  // The next probe may read otherwise.
}

Ranges buffer_touches(Launch launch) {
  using namespace harness;
  constexpr u64 SIZES[] = {1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 1, 1};
  const auto job = launch.argument<Job>(0);
  const bool tallies = job.operation >= COMPARE;
  const bool knows_types = job.target_type <= F8E5M2 && job.source_type <= F8E5M2;
  if (!knows_types || job.operation > MERGE || !job.run || (tallies && !job.report)) {
    violate(CUDA_ERROR_INVALID_VALUE, "moonwarp_buffer is given a malformed job");
  }
  const auto bytes = [&](u64 address, u64 size, u64 spaced) {
    return address ? job.count * size * (job.operation == spaced ? job.spacing : 1) : 0;
  };
  const u64 source_size = job.operation == MERGE ? sizeof(Tally) : SIZES[job.source_type];
  return {Range{job.target, bytes(job.target, SIZES[job.target_type], DECOY), !tallies},
          Range{job.source, bytes(job.source, source_size, GATHER), false},
          Range{job.report, !job.report ? 0 : tallies ? threads(launch) * sizeof(Tally) : 8, true}};
}

void run_buffer_job(Launch launch, const Data& data) {
  using namespace shim;
  auto job = launch.argument<harness::Job>(0);
  const bool tallies = job.operation >= harness::COMPARE;
  job.target = reinterpret_cast<u64>(data[0]);
  job.source = reinterpret_cast<u64>(data[1]);
  job.report = reinterpret_cast<u64>(data[2]);
  gridDim.x = tallies ? launch.grid[0] : 1;
  blockDim.x = tallies ? launch.block[0] : 1;
  // Which thread takes an element changes only a sum's rounding, and long runs suit a CPU's cache.
  job.run = job.count / std::min(gridDim.x * blockDim.x, 1000u) + 1;
  for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++) {
    for (threadIdx.x = 0; threadIdx.x < blockDim.x; threadIdx.x++) moonwarp_buffer(job);
  }
}

// A state's checks mostly compare the same bytes again, which a GPU does in microseconds.
void compare_buffers(Launch launch, const Data& data) {
  static std::array<std::string, 3> last_given;
  static std::string last_report;
  const std::array<std::string_view, 3> given = {{{launch.arguments.data(), launch.arguments.size()},
                                                  {data[0], launch.ranges[0].size},
                                                  {data[1], launch.ranges[1].size}}};
  if (std::equal(given.begin(), given.end(), last_given.begin())) {
    last_report.copy(data[2], last_report.size());
    return;
  }
  run_buffer_job(launch, data);
  std::copy(given.begin(), given.end(), last_given.begin());
  last_report.assign(data[2], launch.ranges[2].size);
}

void compute_buffer(Context&, Launch launch, const Data& data) {
  using namespace shim;
  constexpr u64 MAX_REMEMBERED = 1 << 22;
  const auto job = launch.argument<harness::Job>(0);
  if (job.operation == harness::COMPARE && job.count <= MAX_REMEMBERED) return compare_buffers(launch, data);
  run_buffer_job(launch, data);
  // This reads what it writes, so a repeat is not to be skipped.
  if (job.operation == harness::DECOY && data[0]) launch.ranges[0].allocation->content = driver.random();
}

const Act GATE = {"moonwarp_gate", {8, 4, 8, 8}, [](Launch l) { return Ranges{reads(l, 0, 4), writes(l, 2, 4)}; },
                  nullptr, lasts_empty};

const Act MISBEHAVE = {"misbehave", {4, 8},
                       [](Launch l) { return Ranges{writes(l, 1, l.argument<int>(0) == BEHAVE ? 4 : 0)}; },
                       [](Context&, Launch, const Data& data) {
                         if (data[0]) *reinterpret_cast<int*>(data[0]) = 1;
                       },
                       [](Context&, Launch l) { return l.argument<int>(0) == HANGS ? HANG : DEFAULT_KERNEL; }};

const Act OTHERS[] = {
    {"moonwarp_clock", {8, 8}, [](Launch l) { return Ranges{writes(l, 0, 16)}; }, compute_clock,
     [](Context&, Launch l) { return EMPTY_KERNEL + l.argument<u64>(1); }},
    {"moonwarp_read", {8}, [](Launch l) { return Ranges{reads(l, 0, 16 * threads(l))}; }, nullptr, lasts_cached_read},
    {"moonwarp_spin", {8}, nullptr, nullptr,
     [](Context&, Launch l) { return EMPTY_KERNEL + l.argument<u64>(0) * 1e6 / SM_CLOCK_KHZ; }},
    {"moonwarp_empty", {}, nullptr, nullptr, lasts_empty},
    {"moonwarp_buffer", {sizeof(harness::Job)}, buffer_touches, compute_buffer, lasts_traffic},
    {"selftest_spin", {8}, nullptr, nullptr, lasts_argument},
    {"selftest_copy", {8, 8, 8},
     [](Launch l) { return Ranges{writes(l, 0, float4_bytes(l, 2)), reads(l, 1, float4_bytes(l, 2))}; }, compute_copy,
     lasts_traffic},
    {"selftest_read", {8, 8, 8}, [](Launch l) { return Ranges{reads(l, 0, float4_bytes(l, 1))}; }, nullptr,
     lasts_cached_read},
    {"selftest_store", {8, 8, 4},
     [](Launch l) { return Ranges{Range{l.argument<u64>(0) + 4 * l.argument<u64>(1), 4, true}}; },
     [](Context&, Launch l, const Data& data) { *reinterpret_cast<int*>(data[0]) = l.argument<int>(2); }, lasts_empty},
    {"saxpy", {4, 4, 8, 8, 8},
     [](Launch l) {
       const u64 size = float_bytes(l, 0);
       return Ranges{reads(l, 2, size), reads(l, 3, size), writes(l, 4, size)};
     },
     compute_saxpy, nullptr},
    {"saxpy_reference", {4, 4, 8, 8, 8},
     [](Launch l) {
       const u64 size = 4ull * std::max(l.argument<int>(0), 0);
       return Ranges{reads(l, 2, size), reads(l, 3, size), writes(l, 4, size)};
     },
     compute_saxpy, nullptr},
    {"spin", {8}, nullptr, nullptr, lasts_argument},
    {"greet", {8}, [](Launch l) { return Ranges{writes(l, 0, 4)}; }, compute_greet, nullptr},
    {"add_one", {8, 4},
     [](Launch l) { return Ranges{reads(l, 0, float_bytes(l, 1)), writes(l, 0, float_bytes(l, 1))}; }, compute_add_one,
     nullptr},
    {"copy", {8, 8, 4},
     [](Launch l) { return Ranges{writes(l, 0, float_bytes(l, 2)), reads(l, 1, float_bytes(l, 2))}; }, compute_copy,
     nullptr},
};

// A cubin does not say which parameters are pointers, but no number looks like a device address.
// A kernel that is not acted counts as reading the first byte behind each.
void check_pointers(const Stream& stream, Launch launch) {
  const auto& parameters = launch.function->info.parameters;
  for (size_t i = 0; i < parameters.size(); i++) {
    if (parameters[i].size != 8 || !is_device_address(launch.argument<u64>(i))) continue;
    Range range = reads(launch, i, 0);
    locate_or_violate(range);
    range.size = 1;
    if (!launch.function->act) check_order(stream, range);
  }
}

volatile unsigned& gate_flag(Launch gate, int index) {
  return *reinterpret_cast<volatile unsigned*>(gate.ranges[index].address);
}

}  // namespace

bool is_harness(const Function& function) { return function.name.rfind("moonwarp_", 0) == 0; }

const Act* find_act(const std::string& name, const KernelInfo& info) {
  std::vector<unsigned> sizes;
  for (const Parameter& parameter : info.parameters) sizes.push_back(parameter.size);
  const auto matches = [&](const Act& act) { return name == act.name && sizes == act.parameter_sizes; };
  for (const Act* act : {&GATE, &MISBEHAVE}) {
    if (matches(*act)) return act;
  }
  for (const Act& act : OTHERS) {
    if (matches(act)) return &act;
  }
  return nullptr;
}

// A stray access is a violation in the harness's kernels, and an illegal address in a user's.
void plan_kernel(const Stream& stream, Operation& launch) {
  launch.function = functions.get(launch.handle).get();
  check_pointers(stream, launch);
  const Act* act = launch.function->act;
  if (!act && is_harness(*launch.function)) {
    log_violation(driver.function, "acted.cpp does not know this " + launch.function->name);
  }
  if (act && act->touches) launch.ranges = act->touches(launch);
  for (Range& range : launch.ranges) {
    if (!range.size || locate(range)) continue;
    if (is_harness(*launch.function)) locate_or_violate(range);
    launch.fault = CUDA_ERROR_ILLEGAL_ADDRESS;
  }
  if (act == &GATE && !(launch.ranges[0].allocation->on_host() && launch.ranges[1].allocation->on_host())) {
    violate(CUDA_ERROR_INVALID_VALUE, "the gate's flags are not in mapped host memory");
  }
  if (act == &MISBEHAVE && launch.argument<int>(0) == ILLEGAL_ADDRESS) launch.fault = CUDA_ERROR_ILLEGAL_ADDRESS;
  if (act == &MISBEHAVE && launch.argument<int>(0) == ASSERTION) launch.fault = CUDA_ERROR_ASSERT;
}

bool is_gate(const Operation& operation) { return operation.function && operation.function->act == &GATE; }

void expire_gate(const Operation& gate) { gate_flag(gate, 1) = gate.argument<unsigned>(1); }

bool still_holds(const Operation& launch, Nanoseconds real_wait) {
  if (launch.function->act == &MISBEHAVE) return launch.argument<int>(0) == HANGS && real_wait < HANG;
  if (!is_gate(launch) || int(gate_flag(launch, 0) - launch.argument<unsigned>(1)) >= 0) return false;
  if (u64(real_wait) <= launch.argument<u64>(3)) return true;
  expire_gate(launch);
  return false;
}

void compute_kernel(Context& context, const Operation& launch, const Data& data) {
  const Act* act = launch.function->act;
  const Nanoseconds start = real_time();
  if (act && act->compute) act->compute(context, launch, data);
  context.acting += real_time() - start;
}

Nanoseconds kernel_duration(Context& context, const Operation& launch) {
  const Function& function = *launch.function;
  if (function.set_duration) return perturb(context, launch, *function.set_duration);
  const bool modelled = function.act && function.act->duration;
  return perturb(context, launch, modelled ? function.act->duration(context, launch) : DEFAULT_KERNEL);
}

}  // namespace standin
