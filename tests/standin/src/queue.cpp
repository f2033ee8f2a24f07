// Streams as queues. An operation is checked when it is queued, and runs as soon as nothing holds it.
#include "driver.hpp"

namespace standin {
namespace {

constexpr int MAX_QUEUE_DEPTH = 1000;
constexpr u64 BRIEF_GATE = 3000000000;
auto& unfinished = *new std::vector<StreamRef>;

bool front_is_held(Stream& stream) {
  const Operation& front = stream.queue.front();
  if (stream.context->fault) return false;
  if (front.kind == Operation::WAIT) return !front.mark->reached;
  if (front.kind != Operation::KERNEL) return false;
  if (!still_holds(front, stream.held_since ? real_time() - *stream.held_since : 0)) return false;
  if (!stream.held_since) stream.held_since = real_time();
  return true;
}

void run_front(Stream& stream) {
  execute(stream, stream.queue.front());
  stream.queue.pop_front();
  stream.held_since.reset();
  stream.calls_behind_gate = 0;
}

Stream* gated_stream(const Context& context) {
  for (const StreamRef& stream : unfinished) {
    if (stream->context == &context && !stream->queue.empty() && is_gate(stream->queue.front())) return stream.get();
  }
  return nullptr;
}

template <class Done>
void block_until(const Context& context, Done done) {
  while (!done()) {
    if (gated_stream(context)) {
      forbid_behind_gate(context, "a wait");
    } else {
      sleep_unlocked(5000000);  // Only a hung kernel is left.
      advance();
    }
  }
}

void finish_wait(Context& context, const Order& order, Nanoseconds time) {
  report_fault(context);
  context.seen_by_host.join(order);
  if (time > host_time()) pass_time_until(time + random_phase(*context.device));
}

void plan(const Stream& stream, Operation& operation) {
  if (operation.kind == Operation::KERNEL) return plan_kernel(stream, operation);
  const Range* pageable = operation.pageable ? &operation.ranges[operation.kind == Operation::HTOD] : nullptr;
  for (Range& range : operation.ranges) {
    if (range.size && &range != pageable) locate_or_violate(range);
  }
}

}  // namespace

// A slot is reused once all its work is known to be over, so that orders stay short.
StreamRef new_stream(Context& context) {
  static int last_id = 0;
  size_t slot = 0;
  while (slot < context.slots.size() &&
         !(context.slots[slot].expired() && context.issued.at(slot) <= context.seen_by_host.at(slot))) {
    slot++;
  }
  if (slot == context.slots.size()) context.slots.emplace_back();
  const auto stream = std::make_shared<Stream>();
  stream->context = &context;
  stream->id = context.null_stream ? ++last_id : 0;
  stream->slot = slot;
  context.slots[slot] = stream;
  if (context.awaited) enqueue_wait(stream, context.awaited);
  return stream;
}

void advance() {
  for (bool moved = true; moved && !unfinished.empty();) {
    moved = false;
    for (const StreamRef& stream : unfinished) {
      for (; !stream->queue.empty() && !front_is_held(*stream); moved = true) run_front(*stream);
    }
    const auto idle = [](const StreamRef& stream) { return stream->queue.empty(); };
    unfinished.erase(std::remove_if(unfinished.begin(), unfinished.end(), idle), unfinished.end());
  }
}

void enqueue(const StreamRef& stream, Operation operation) {
  Context& context = *stream->context;
  const u64 count = context.issued.at(stream->slot) + 1;
  context.issued.set(stream->slot, count);
  stream->order.join(context.seen_by_host);
  stream->order.set(stream->slot, count);
  plan(*stream, operation);
  for (const bool written : {false, true}) {
    for (const Range& range : operation.ranges) {
      if (range.allocation && range.written == written) check_order(*stream, range);
    }
  }
  if (operation.kind == Operation::EVENT) operation.mark->order = stream->order;
  operation.submitted = host_time();
  if (stream->queue.empty()) unfinished.push_back(stream);
  stream->queue.push_back(std::move(operation));
  advance();
}

void submit(const StreamRef& stream, Operation operation) {
  if (stream->capture) return capture_operation(*stream, std::move(operation));
  check_implicit_capture(*stream);
  count_queued_call(*stream);
  enqueue(stream, std::move(operation));
}

std::shared_ptr<Mark> enqueue_mark(const StreamRef& stream) {
  Operation record(Operation::EVENT);
  const auto mark = record.mark = std::make_shared<Mark>();
  mark->slot = stream->slot;
  enqueue(stream, std::move(record));
  return mark;
}

void enqueue_wait(const StreamRef& stream, const std::shared_ptr<Mark>& mark) {
  Operation wait(Operation::WAIT);
  wait.mark = mark;
  stream->order.join(mark->order);
  enqueue(stream, std::move(wait));
}

void count_queued_call(Stream& stream) {
  if (!stream.queue.empty() && ++stream.calls_behind_gate > MAX_QUEUE_DEPTH) {
    forbid_behind_gate(*stream.context, "a queue deeper than 1000");
  }
}

// On a GPU the call would block until the gate timed out. Here the gate times out at once.
void forbid_behind_gate(const Context& context, const char* what) {
  const Stream* gated = gated_stream(context);
  if (!gated) return;
  const bool is_trial = in_runtime && gated->queue.front().argument<u64>(3) <= BRIEF_GATE;
  if (!is_trial) log_violation(driver.function, text("%s behind a closed gate", what));
  while (Stream* stream = gated_stream(context)) {
    expire_gate(stream->queue.front());
    run_front(*stream);
    advance();
  }
}

void drain(Stream& stream) {
  block_until(*stream.context, [&] { return stream.queue.empty(); });
}

void wait_for(Stream& stream) {
  drain(stream);
  finish_wait(*stream.context, stream.order, stream.ready);
}

void wait_for(Context& context, const Mark& mark) {
  block_until(context, [&] { return mark.reached; });
  finish_wait(context, mark.order, mark.time);
}

void wait_for(Context& context) {
  const auto ours = [&](const StreamRef& stream) { return stream->context == &context; };
  block_until(context, [&] { return std::none_of(unfinished.begin(), unfinished.end(), ours); });
  finish_wait(context, context.issued, context.idle_at);
}

}  // namespace standin
