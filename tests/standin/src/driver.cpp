// The rules that hold for every call, and how errors are named and reported.
#include "driver.hpp"

#include <unistd.h>

namespace standin {
namespace {

bool is_sticky(int code) {
  return code == 226 || code == 700 || code == 702 || code == 710 || (code >= 714 && code <= 719) || code == 721 ||
         code == 810 || code == 911;
}

void inject_failures(const char* function) {
  for (InjectedFailure& failure : driver.failures) {
    if (failure.function != function && failure.function + "_v2" != function) continue;
    if (failure.after > 0) {
      failure.after--;
      continue;
    }
    if (is_sticky(failure.code)) driver.sticky = CUresult(failure.code);
    throw CUresult(failure.code);
  }
}

const std::pair<CUresult, const char*> ERROR_NAMES[] = {
#include "error_names.inc"
};

const char* error_name(CUresult code) {
  for (const auto& [known, name] : ERROR_NAMES) {
    if (known == code) return name;
  }
  return nullptr;
}

const char* error_text(CUresult code) {
  switch (code) {
    case CUDA_SUCCESS: return "no error";
    case CUDA_ERROR_INVALID_VALUE: return "invalid argument";
    case CUDA_ERROR_OUT_OF_MEMORY: return "out of memory";
    case CUDA_ERROR_NO_DEVICE: return "no CUDA-capable device is detected";
    case CUDA_ERROR_ILLEGAL_ADDRESS: return "an illegal memory access was encountered";
    case CUDA_ERROR_ASSERT: return "device-side assert triggered";
    default: return error_name(code);
  }
}

}  // namespace

void violate(CUresult code, const std::string& what) {
  if (in_runtime && code >= CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED && code <= CUDA_ERROR_CAPTURED_EVENT) refuse(code, what);
  log_violation(driver.function, what);
  throw code;
}

void refuse(CUresult code, const std::string& what) {
  log_line(text("REFUSED pid=%d %s: %s", getpid(), driver.function, what.c_str()));
  throw code;
}

void enter(const char* function, Needs needs) {
  driver.function = function;
  if (driver.sticky) violate(driver.sticky, text("called after the sticky error %d", driver.sticky));
  inject_failures(function);
  if (needs == Needs::NOTHING) return;
  if (!driver.initialised) violate(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded");
  if (needs == Needs::CONTEXT && !current) violate(CUDA_ERROR_INVALID_CONTEXT, "no current context");
  if (needs == Needs::CONTEXT && !current->references) {
    violate(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the current context was released");
  }
  advance();
}

void report_fault(const Context& context) {
  // moonwarp has not heard of a fault that only the runtime was told of.
  if (context.fault) throw in_runtime ? context.fault : driver.sticky = context.fault;
}

void trace(const Context& context, int stream, const char* kind, const std::string& name, u64 bytes, Nanoseconds start,
           Nanoseconds end) {
  log_line(text("TRACE pid=%d device=%d stream=%d kind=%s name=%s bytes=%llu start=%lld end=%lld", getpid(),
                context.device->index, stream, kind, name.c_str(), bytes, start, end));
}

void trace_call(const Context& context, const char* kind, const std::string& name, u64 bytes) {
  if (settings().trace) trace(context, 0, kind, name, bytes, host_time(), host_time());
}

}  // namespace standin

using namespace standin;

CUresult cuGetErrorName(CUresult error, const char** name) {
  return (*name = error_name(error)) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char** description) {
  return (*description = error_text(error)) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetExportTable(const void**, const CUuuid*) { return CUDA_ERROR_NOT_SUPPORTED; }

extern "C" void standin_set_in_runtime(bool is_in) { in_runtime = is_in; }

// Their header, cudaProfiler.h, is in none of the wheels that the tests install.
extern "C" CUresult cuProfilerStart() {
  return call(__func__, [] { trace_call(*current, "profiler_start"); });
}

extern "C" CUresult cuProfilerStop() {
  return call(__func__, [] { trace_call(*current, "profiler_stop"); });
}
