// The entry points for streams and events.
#include "driver.hpp"

namespace standin {
namespace {

// In virtual time, asking is as good as waiting.
bool has_passed(Nanoseconds time) { return !settings().realtime || time <= host_time(); }

const Event& uncaptured_event(CUevent handle) {
  const Event& event = *events.get(handle);
  if (event.capture) violate(CUDA_ERROR_CAPTURED_EVENT, "the event was last recorded in a capture");
  return event;
}

// The host must have seen the event finish; that it happens to have finished is not enough.
const Mark& finished_mark(CUevent handle) {
  const Event& event = uncaptured_event(handle);
  if (!event.timing) violate(CUDA_ERROR_INVALID_HANDLE, "the event has timing disabled");
  if (!event.mark) violate(CUDA_ERROR_INVALID_HANDLE, "the event was never recorded");
  const Mark& mark = *event.mark;
  if (mark.order.at(mark.slot) > current->seen_by_host.at(mark.slot)) {
    violate(CUDA_ERROR_NOT_READY, "the event is read before any wait or query showed it complete");
  }
  return mark;
}

// A recorded duration has been through a timer already.
Nanoseconds reading(const Device& device, const Mark& from, const Mark& to) {
  if (!device.tick || to.after_replay) return to.time - from.time;
  const Nanoseconds on_grid = (to.time / device.tick - from.time / device.tick) * device.tick;
  return on_grid > 0 ? std::max(on_grid + stray(device), 0ll) : on_grid;
}

CUresult elapsed_time(const char* function, float* milliseconds, CUevent start, CUevent end) {
  return call(function, [&] {
    const Mark& from = finished_mark(start);
    required(milliseconds) = reading(*current->device, from, finished_mark(end)) / 1e6;
  });
}

// For a call that is about all of them.
std::vector<StreamRef> streams_of(CUcontext handle) {
  if (reinterpret_cast<Context*>(handle) != current) violate(CUDA_ERROR_INVALID_CONTEXT, "it is not the current context");
  forbid_in_capture(*current, "an event of the whole context", true);
  std::vector<StreamRef> all;
  for (const auto& slot : current->slots) {
    if (const StreamRef stream = slot.lock(); stream && stream != current->collector) all.push_back(stream);
  }
  return all;
}

}  // namespace

const StreamRef& find_stream(CUstream handle) {
  const bool is_default = !handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
  return is_default ? current->null_stream : streams.get(handle);
}

}  // namespace standin

using namespace standin;

CUresult cuStreamCreate(CUstream* handle, unsigned flags) {
  return call(__func__, [&] {
    if (flags > CU_STREAM_NON_BLOCKING) violate(CUDA_ERROR_INVALID_VALUE, "unknown flags");
    const StreamRef stream = new_stream(*current);
    stream->is_blocking = flags == CU_STREAM_DEFAULT;
    required(handle) = streams.add(stream);
  });
}

CUresult cuStreamDestroy(CUstream handle) {
  return call(__func__, [&] {
    forbid_in_capture(*streams.get(handle), "destroying the stream");
    streams.remove(handle);
  });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return call(__func__, [&] {
    const StreamRef stream = find_stream(handle);
    forbid_in_capture(*stream, "a wait");
    wait_for(*stream);
  });
}

CUresult cuStreamQuery(CUstream handle) {
  return call(__func__, [&] {
    Stream& stream = *find_stream(handle);
    forbid_in_capture(stream, "a query");
    if (!stream.queue.empty() || !has_passed(stream.ready)) return CUDA_ERROR_NOT_READY;
    wait_for(stream);
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event_handle, unsigned flags) {
  return call(__func__, [&] {
    const StreamRef& stream = find_stream(handle);
    const Event& event = *events.get(event_handle);
    if (flags) violate(CUDA_ERROR_INVALID_VALUE, "flags must be 0");
    if (!event.mark && !event.capture) violate(CUDA_ERROR_INVALID_HANDLE, "the event was never recorded");
    if (stream->capture || event.capture) return capture_wait(stream, event);
    count_queued_call(*stream);
    enqueue_wait(stream, event.mark);
  });
}

CUresult cuEventCreate(CUevent* handle, unsigned flags) {
  return call(__func__, [&] {
    if (flags > (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)) violate(CUDA_ERROR_INVALID_VALUE, "unknown flags");
    required(handle) = events.add(std::make_shared<Event>(Event{current, !(flags & CU_EVENT_DISABLE_TIMING)}));
  });
}

CUresult cuEventDestroy(CUevent handle) {
  return call(__func__, [&] { events.remove(handle); });
}

CUresult cuEventRecord(CUevent handle, CUstream stream_handle) {
  return call(__func__, [&] {
    Event& event = *events.get(handle);
    const StreamRef& stream = find_stream(stream_handle);
    if (stream->capture) return capture_event(*stream, event);
    count_queued_call(*stream);
    event.capture.reset();
    event.mark = enqueue_mark(stream);
  });
}

CUresult cuCtxRecordEvent(CUcontext context, CUevent handle) {
  return call(__func__, [&] {
    Event& event = *events.get(handle);
    const std::vector<StreamRef> all = streams_of(context);
    StreamRef& collector = current->collector;
    if (!collector) collector = new_stream(*current);
    for (const StreamRef& stream : all) enqueue_wait(collector, enqueue_mark(stream));
    // Streams that are gone may have had work too.
    collector->order.join(current->issued);
    collector->ready = std::max(collector->ready, current->idle_at);
    event.capture.reset();
    event.mark = enqueue_mark(collector);
  });
}

CUresult cuCtxWaitEvent(CUcontext context, CUevent handle) {
  return call(__func__, [&] {
    const auto mark = uncaptured_event(handle).mark;
    if (!mark) violate(CUDA_ERROR_INVALID_HANDLE, "the event was never recorded");
    for (const StreamRef& stream : streams_of(context)) enqueue_wait(stream, mark);
    current->awaited = mark;
  });
}

CUresult cuEventQuery(CUevent handle) {
  return call(__func__, [&] {
    const auto mark = uncaptured_event(handle).mark;
    if (mark && !(mark->reached && has_passed(mark->time))) return CUDA_ERROR_NOT_READY;
    if (mark) wait_for(*current, *mark);
    return CUDA_SUCCESS;
  });
}

CUresult cuEventSynchronize(CUevent handle) {
  return call(__func__, [&] {
    if (const auto mark = uncaptured_event(handle).mark) wait_for(*current, *mark);
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return elapsed_time(__func__, milliseconds, start, end);
}

// The header renames the function above to _v2. Drivers export the old name too.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return elapsed_time(__func__, milliseconds, start, end);
}
