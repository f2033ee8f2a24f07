// Stream capture and graphs. A graph is the captured steps, replayed on as many streams as it forked.
#include "driver.hpp"

namespace standin {

struct Capture {
  struct Step {
    size_t lane;
    Operation operation;
    size_t awaited = 0;  // For a WAIT, the index of its EVENT.
    Order order = {};    // For an EVENT, by lane.
  };

  Context* context;
  bool strict;
  bool invalid = false, ended = false;
  std::vector<Step> steps = {};
  std::vector<StreamRef> members = {};  // By lane, until the end. The first began the capture.
  std::vector<Order> orders = {};
};

namespace {

struct Executable {
  Context* context;
  std::vector<Capture::Step> steps;
  std::vector<StreamRef> lanes;
  bool uploaded = false;
};
Handles<CUgraph, Capture> graphs("graph");
Handles<CUgraphExec, Executable> executables("executable graph");

[[noreturn]] void invalidate(Capture& capture, CUresult code, const std::string& what) {
  capture.invalid = true;
  violate(code, what);
}

void join_capture(const StreamRef& stream, const std::shared_ptr<Capture>& capture) {
  stream->capture = capture;
  stream->lane = capture->members.size();
  capture->members.push_back(stream);
  capture->orders.emplace_back();
}

Capture& valid_capture(const Stream& stream) {
  if (stream.capture->invalid) violate(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "the capture was invalidated");
  return *stream.capture;
}

void end_capture(Capture& capture) {
  for (const StreamRef& member : capture.members) member->capture.reset();
  capture.members.clear();
  capture.ended = true;
  if (capture.invalid) throw CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  for (size_t lane = 1; lane < capture.orders.size(); lane++) {
    if (capture.orders[0].at(lane) < capture.orders[lane].at(lane)) {
      violate(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "a forked stream was not joined");
    }
  }
}

void upload(Executable& graph) {
  if (!graph.uploaded) forbid_behind_gate(*current, "uploading a graph");
  graph.uploaded = true;
}

void replay(const Executable& graph, const StreamRef& origin) {
  enqueue(origin, Operation(Operation::GRAPH));
  std::unordered_map<size_t, std::shared_ptr<Mark>> marks;
  for (size_t i = 0; i < graph.steps.size(); i++) {
    const Capture::Step& step = graph.steps[i];
    const StreamRef& stream = step.lane ? graph.lanes[step.lane - 1] : origin;
    switch (step.operation.kind) {
      case Operation::EVENT: marks[i] = enqueue_mark(stream); break;
      case Operation::WAIT: enqueue_wait(stream, marks.at(step.awaited)); break;
      default: enqueue(stream, step.operation);
    }
  }
}

}  // namespace

void capture_operation(Stream& stream, Operation operation) {
  Capture& capture = valid_capture(stream);
  operation.in_graph = true;
  capture.steps.push_back({stream.lane, std::move(operation)});
  capture.orders[stream.lane].set(stream.lane, capture.steps.size());
}

void capture_event(Stream& stream, Event& event) {
  Capture& capture = valid_capture(stream);
  event.capture = stream.capture;
  event.captured_step = capture.steps.size();
  capture.steps.push_back({stream.lane, Operation(Operation::EVENT), 0, capture.orders[stream.lane]});
}

void capture_wait(const StreamRef& stream, const Event& event) {
  if (event.capture && event.capture->ended) violate(CUDA_ERROR_CAPTURED_EVENT, "the event's capture has ended");
  if (!stream->capture) join_capture(stream, event.capture);
  Capture& capture = valid_capture(*stream);
  if (event.capture != stream->capture) {
    invalidate(capture, event.capture ? CUDA_ERROR_STREAM_CAPTURE_MERGE : CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
               "a capture waits on an event from outside it");
  }
  capture.orders[stream->lane].join(capture.steps[event.captured_step].order);
  capture.steps.push_back({stream->lane, Operation(Operation::WAIT), event.captured_step});
}

void check_implicit_capture(const Stream& stream) {
  if (&stream != stream.context->null_stream.get()) return;
  for (const auto& slot : stream.context->slots) {
    const StreamRef other = slot.lock();
    if (other && other->capture && other->is_blocking) {
      invalidate(*other->capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the null stream, while a blocking one is captured");
    }
  }
}

void forbid_in_capture(const Stream& stream, const char* what) {
  if (stream.capture) invalidate(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, text("%s in a capture", what));
}

void forbid_in_capture(Context& context, const char* what, bool even_relaxed) {
  for (const auto& slot : context.slots) {
    const StreamRef stream = slot.lock();
    if (stream && stream->capture && (even_relaxed || stream->capture->strict)) forbid_in_capture(*stream, what);
  }
}

}  // namespace standin

using namespace standin;

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  return call(__func__, [&] {
    const StreamRef& stream = find_stream(handle);
    if (stream == current->null_stream) violate(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "capturing the null stream");
    if (stream->capture) violate(CUDA_ERROR_ILLEGAL_STATE, "the stream is already in a capture");
    join_capture(stream, std::make_shared<Capture>(Capture{current, mode != CU_STREAM_CAPTURE_MODE_RELAXED}));
  });
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  return call(__func__, [&] {
    const auto& capture = find_stream(handle)->capture;
    const auto begun = capture && capture->invalid ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    required(status) = capture ? begun : CU_STREAM_CAPTURE_STATUS_NONE;
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  return call(__func__, [&] {
    const Stream& stream = *find_stream(handle);
    const auto capture = stream.capture;
    required(graph) = nullptr;
    if (!capture) violate(CUDA_ERROR_ILLEGAL_STATE, "the stream is not in a capture");
    if (stream.lane) invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "another stream began the capture");
    end_capture(*capture);
    *graph = graphs.add(capture);
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* handle, CUgraph graph, unsigned long long flags) {
  return call(__func__, [&] {
    const Capture& capture = *graphs.get(graph);
    if (flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD || flags > 15) violate(CUDA_ERROR_INVALID_VALUE, "unusable flags");
    forbid_behind_gate(*current, "instantiating a graph");
    const auto executable = std::make_shared<Executable>(Executable{current, capture.steps, {}});
    while (executable->lanes.size() + 1 < capture.orders.size()) executable->lanes.push_back(new_stream(*current));
    required(handle) = executables.add(executable);
  });
}

CUresult cuGraphUpload(CUgraphExec graph, CUstream stream) {
  return call(__func__, [&] {
    forbid_in_capture(*find_stream(stream), "uploading a graph");
    upload(*executables.get(graph));
  });
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream_handle) {
  return call(__func__, [&] {
    const StreamRef stream = find_stream(stream_handle);
    const auto graph = executables.get(handle);
    forbid_in_capture(*stream, "launching a graph");
    upload(*graph);
    pass_time_until(host_time() + settings().launch_cost);
    for (size_t i = 0; i < graph->steps.size(); i++) count_queued_call(*stream);
    replay(*graph, stream);
  });
}

CUresult cuGraphExecDestroy(CUgraphExec graph) {
  return call(__func__, [&] { executables.remove(graph); });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return call(__func__, [&] { graphs.remove(graph); });
}
