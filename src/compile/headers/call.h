// Calls a host function with the bytes that the worker has for its arguments. The user's macros
// follow this header, so what is named after them starts with `moonwarp_`.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include <exception>
#include <stdexcept>
#include <type_traits>
#include <utility>

namespace moonwarp_calling {

// These mirror worker/calls/compiled.rs.
enum Outcome { kDone, kFailed, kUnfit };
constexpr size_t kMessageBytes = 1024;

#ifdef MOONWARP_CPU
using moonwarp_runtime = moonwarp::Runtime;
#else
struct moonwarp_runtime;
// A reset would destroy the buffers, and the events that time the call.
#define cudaDeviceReset cudaDeviceSynchronize
#endif

template <class T>
using Plain = std::remove_cv_t<std::remove_reference_t<T>>;

// A null pointer whose type signature.h can describe.
template <class Result, class... P>
constexpr auto moonwarp_as_kernel(Result (*)(P...)) {
  static_assert((std::is_trivially_destructible<Plain<P>>::value && ...),
                "moonwarp: it takes an object such as a vector or a tensor; call it from a function that takes "
                "pointers and numbers, or as a Python extension");
  return static_cast<void (*)(Plain<P>...)>(nullptr);
}

template <class Parameters>
struct moonwarp_overload;
template <class... P>
struct moonwarp_overload<void(P...)> {
  template <class Result>
  static constexpr auto moonwarp_of(Result (*function)(P...)) {
    return function;
  }
};

// The `cudaGetLastError` of the runtime inside an imported function's library, if it has one.
static cudaError_t (*imported_last_error)();

// That function lies `to_last_error` bytes after the symbol, or 0 if there is none.
template <const char* path, const char* symbol, long to_last_error, class Signature>
struct moonwarp_import;
template <const char* path, const char* symbol, long to_last_error, class Result, class... P>
struct moonwarp_import<path, symbol, to_last_error, Result(P...)> {
  static Result moonwarp_forward(P... arguments) {
    static void* const function = [] {
      void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
      void* found = library ? dlsym(library, symbol) : nullptr;
      if (found && to_last_error) {
        imported_last_error = reinterpret_cast<cudaError_t (*)()>(static_cast<char*>(found) + to_last_error);
      }
      if (found) return found;
      const char* cause = dlerror();
      throw std::runtime_error(cause + strspn(cause, "/.") - (*cause == '/'));
    }();
    return reinterpret_cast<Result (*)(P...)>(function)(arguments...);
  }
};

template <class T>
constexpr bool is_stream = std::is_same<Plain<T>, CUstream_st*>::value;

// The worker has no bytes for a stream.
template <class... P>
constexpr size_t given_before(size_t parameter) {
  const bool streams[] = {is_stream<P>..., false};
  size_t count = 0;
  for (size_t at = 0; at < parameter; at++) count += !streams[at];
  return count;
}

template <class T>
struct Argument {
  alignas(Plain<T>) char bytes[sizeof(Plain<T>)];
  // cppcheck-suppress pointerSize
  Argument(const void* const* given, CUstream_st* stream) { memcpy(bytes, is_stream<T> ? &stream : *given, sizeof bytes); }
  T&& value() { return static_cast<T&&>(*reinterpret_cast<Plain<T>*>(bytes)); }
};

template <class Result, class... P, size_t... I>
Result invoke(Result (*function)(P...), const void* const* given, CUstream_st* stream, std::index_sequence<I...>) {
  return function(Argument<P>(given + given_before<P...>(I), stream).value()...);
}

inline Outcome report(char* message, const char* what, cudaError_t error) {
  if (error == cudaSuccess) return kDone;
  snprintf(message, kMessageBytes, "%s the CUDA error %d: %s", what, int(error), cudaGetErrorString(error));
  return error == cudaErrorLaunchOutOfResources || error == cudaErrorNoKernelImageForDevice ? kUnfit : kFailed;
}

// Libraries call such an enum an error, a status or a result, and 0 means success.
template <class Code>
Outcome report_code(char* message, Code code) {
  const char* type = strstr(__PRETTY_FUNCTION__, "Code = ");
  if (code == Code() || !type || !(strstr(type, "rror") || strstr(type, "tatus") || strstr(type, "esult"))) return kDone;
  snprintf(message, kMessageBytes, "returned %lld, a %.*s", (long long)code, int(strcspn(type + 7, ";]")), type + 7);
  return kFailed;
}

static cudaError_t take_last_error() {
  const cudaError_t own = cudaGetLastError(), imported = imported_last_error ? imported_last_error() : cudaSuccess;
  return own == cudaSuccess ? imported : own;
}

template <class Result, class... P>
Outcome run_and_report(Result (*function)(P...), const void* const* given, CUstream_st* stream, char* message) {
  try {
    take_last_error();
    const auto call = [&] { return invoke(function, given, stream, std::index_sequence_for<P...>()); };
    if constexpr (std::is_same<Result, cudaError_t>::value) {
      if (const Outcome outcome = report(message, "returned", call())) return outcome;
    } else if constexpr (std::is_enum<Result>::value) {
      if (const Outcome outcome = report_code(message, call())) return outcome;
    } else {
      call();
    }
    return report(message, "left", take_last_error());
  } catch (const std::exception& error) {
    snprintf(message, kMessageBytes, "threw an exception: %s", error.what());
  } catch (...) {
    snprintf(message, kMessageBytes, "threw an exception");
  }
  return kFailed;
}

template <class Function>
int moonwarp_run(Function function, const void* const* given, CUstream_st* stream, const moonwarp_runtime* worker,
                 char* message) {
#ifdef MOONWARP_CPU
  moonwarp::Call call(worker, message);
  if (const int left = setjmp(call.exit)) return left == moonwarp::kNeedsGpu ? kUnfit : kFailed;
#endif
  return run_and_report(function, given, stream, message);
}

}  // namespace moonwarp_calling
