// A host function's launches, as call/launches.rs rewrites them. Each runs to its end at once.
#pragma once

#include <setjmp.h>

#include <new>

#include "../moonwarp_cpu.h"

namespace moonwarp {

using Entry = void (*)(Frame*, uint64_t first, uint64_t count);
constexpr size_t kMessageBytes = 1024;

// Mirrors Runtime in src/worker/calls/compiled.rs.
struct Runtime {
  bool (*launch)(Entry, const void* argument, const unsigned (&shape)[7], char (&message)[kMessageBytes]);
  void* (*allocate)(size_t);
  bool (*release)(void*);
};
static const Runtime* worker;

static thread_local cudaError_t last_error;
static inline cudaError_t raise(cudaError_t error) { return last_error = error; }

enum { kFailed = 1, kNeedsGpu };

// The call that this thread is in. A jump leaves it, which no `catch` of the user's can stop.
struct Call;
static thread_local Call* running_call;
struct Call {
  jmp_buf exit = {};
  char* message;
  Call(const Runtime* runtime, char* message) : message(message) {
    worker = runtime;
    running_call = this;
  }
  ~Call() { running_call = nullptr; }
};

[[noreturn]] static inline void leave(const char* cause) {
  if (!running_call) {
    fprintf(stderr, "%s\n", cause);
    abort();
  }
  if (strstr(cause, "needs a GPU: ") == cause) {
    snprintf(running_call->message, kMessageBytes, "%.*s", int(strcspn(cause, ";")), cause);
    longjmp(running_call->exit, kNeedsGpu);
  }
  snprintf(running_call->message, kMessageBytes, "failed: %s", cause);
  longjmp(running_call->exit, kFailed);
}

// The body of the kernel that was called last, with its arguments.
struct HandedOver {
  Entry entry;
  void* body;
};
static thread_local HandedOver handed_over;

// Each thread may change its own copy of the parameters.
template <class Body>
static void run_body(const Body* shared) {
  Body body = *shared;
  body();
}

template <class Body>
static void run_bodies(Frame* frame, uint64_t first, uint64_t count) {
  run_blocks(run_threads<run_body<Body>>, frame, first, count);
  block.frame = nullptr;
}

// A GPU runs no destructor of a kernel's parameter, so this runs none of a copy.
template <class Body>
static void hand_over(const Body& body) {
  if (block.frame) fail("needs a GPU: a launch from a kernel;");
  void* room = aligned_alloc(alignof(Body), sizeof(Body));
  handed_over = {run_bodies<Body>, new (room) Body(body)};
}

static inline cudaError_t launch(dim3 grid, dim3 threads, size_t shared = 0, cudaStream_t = nullptr) {
  const HandedOver kernel = handed_over;
  handed_over = {};
  if (!kernel.entry) fail("needs a GPU: a kernel whose definition a macro hides;");
  const bool fits = grid.x && grid.y && grid.z && grid.x <= INT32_MAX && grid.y <= 65535 && grid.z <= 65535 &&
                    threads.x && threads.y && threads.z && threads.x <= 1024 && threads.y <= 1024 && threads.z <= 64 &&
                    threads.x * threads.y * threads.z <= 1024 && shared <= 227 << 10;
  const unsigned shape[7] = {grid.x, grid.y, grid.z, threads.x, threads.y, threads.z, unsigned(shared)};
  char message[kMessageBytes] = {};
  const bool has_failed = fits && !worker->launch(kernel.entry, kernel.body, shape, message);
  free(kernel.body);
  if (has_failed) leave(message);
  return fits ? cudaSuccess : raise(cudaErrorInvalidConfiguration);
}

template <class... P, size_t... I>
static void call_with(void (*kernel)(P...), void** arguments, Indices<I...>) {
  kernel(Argument<P>(arguments[I]).value()...);
}

}  // namespace moonwarp

template <class... P>
static cudaError_t cudaLaunchKernel(void (*kernel)(P...), dim3 grid, dim3 block, void** arguments, size_t shared = 0,
                                    cudaStream_t = nullptr) {
  moonwarp::call_with(kernel, arguments, moonwarp::CountTo<sizeof...(P)>{});
  return moonwarp::launch(grid, block, shared);
}

// Declares a library's function that takes anything, and that only a GPU can run.
#define MOONWARP_LIBRARY_CALL(Result, name, library) \
  template <class... Arguments>                      \
  static Result name(Arguments&&...) {               \
    moonwarp::fail("needs a GPU: " library ";");     \
  }

MOONWARP_LIBRARY_CALL(cudaError_t, cudaLaunchCooperativeKernel, "grid sync")
