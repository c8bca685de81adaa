#include "streams.h"

#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "counts.h"
#include "memory.h"

namespace simulator {
namespace {

using Clock = std::chrono::steady_clock;

/// The host may get this far ahead of a stream.
constexpr size_t longest_queue = 1024;

/// Unfinished work is "not ready" this many times before a query runs it.
constexpr int polls_before_progress = 2;

struct Stream;

/// The moment at which a stream has run its first `count` items.
struct Point {
  std::shared_ptr<Stream> stream;
  uint64_t count = 0;
};

struct Item {
  std::vector<Point> after;
  std::function<void()> work;
};

struct Graph {
  int card = 0;
  std::vector<std::function<void()>> nodes = {};
  bool is_spoiled = false;
};

struct Executable {
  std::shared_ptr<const Graph> graph;
  Point last_launch = {};
};

struct Stream : std::enable_shared_from_this<Stream> {
  int card = 0;
  bool is_legacy = false;
  bool is_blocking = false;  ///< takes turns with the legacy stream
  bool is_destroyed = false;
  std::deque<Item> queue;
  uint64_t done = 0;
  int polls = 0;
  std::shared_ptr<Graph> capture;

  Point end() { return {shared_from_this(), done + queue.size()}; }
};

struct Event {
  int card = 0;
  bool is_timed = false;
  Point point = {};
  std::shared_ptr<Clock::time_point> time = {};
  std::optional<std::weak_ptr<Graph>> captured_in = {};
  int polls = 0;
};

/// The live objects of one kind, by handle.
template <class T>
auto& live() {
  static auto* const all = new std::map<const void*, std::shared_ptr<T>>;
  return *all;
}

template <class Handle, class T>
Handle make_handle(std::shared_ptr<T> object) {
  const auto handle = reinterpret_cast<Handle>(object.get());
  live<T>()[handle] = std::move(object);
  return handle;
}

template <class T>
const std::shared_ptr<T>& find(const void* handle) {
  const auto found = live<T>().find(handle);
  require(found != live<T>().end(), cudaErrorInvalidResourceHandle);
  return found->second;
}

template <class T>
void destroy(const void* handle) {
  require(live<T>().erase(handle) == 1, cudaErrorInvalidResourceHandle);
}

Stream& legacy_stream(int card) {
  static Stream* streams[card_count];
  if (!streams[card]) {
    streams[card] = make_handle<Stream*>(std::make_shared<Stream>());
    streams[card]->card = card;
    streams[card]->is_legacy = true;
  }
  return *streams[card];
}

Stream& find_stream(cudaStream_t handle) {
  if (!handle || handle == cudaStreamLegacy) return legacy_stream(current_card());
  Stream& stream = *find<Stream>(handle);
  require(!stream.is_destroyed, cudaErrorInvalidResourceHandle);
  return stream;
}

bool is_reached(const Point& point) { return !point.stream || point.stream->done >= point.count; }

void run_until(const Point& point) {
  while (!is_reached(point)) {
    Stream& stream = *point.stream;
    const Item& item = stream.queue.front();
    for (const Point& earlier : item.after) run_until(earlier);
    if (item.work) {
      open_card(stream.card);
      item.work();
    }
    stream.queue.pop_front();
    ++stream.done;
  }
}

void poll(const Point& point, int& polls) {
  require(is_reached(point) || polls++ >= polls_before_progress, cudaErrorNotReady);
  polls = 0;
  run_until(point);
}

void forbid_capture(Stream& stream, cudaError_t error = cudaErrorStreamCaptureUnsupported) {
  if (!stream.capture) return;
  stream.capture->is_spoiled = true;
  throw Failure{error};
}

void push(Stream& stream, Item item) {
  if (stream.capture) {
    require(!stream.capture->is_spoiled, cudaErrorStreamCaptureInvalidated);
    if (item.work) stream.capture->nodes.push_back(std::move(item.work));
    return;
  }
  if (stream.is_blocking) item.after.push_back(legacy_stream(stream.card).end());
  if (stream.is_legacy) {
    for (const auto& [handle, other] : live<Stream>()) {
      if (!other->is_blocking || other->card != stream.card) continue;
      forbid_capture(*other, cudaErrorStreamCaptureImplicit);
      item.after.push_back(other->end());
    }
  }
  stream.queue.push_back(std::move(item));
  if (stream.queue.size() > longest_queue) {
    run_until({stream.shared_from_this(), stream.done + longest_queue / 2});
  }
}

/// An event that the host can wait for, which one from a capture is not.
Event& find_real_event(cudaEvent_t handle) {
  Event& event = *find<Event>(handle);
  if (event.captured_in) {
    if (const auto graph = event.captured_in->lock()) graph->is_spoiled = true;
    throw Failure{cudaErrorCapturedEvent};
  }
  return event;
}

}  // namespace

void enqueue(cudaStream_t handle, std::function<void()> work) {
  Stream& stream = find_stream(handle);
  require(stream.card == current_card(), cudaErrorInvalidResourceHandle);
  // Counting a real step's launches would take minutes if their work were done.
  static const bool skips_work = std::getenv("RETAPE_SIMULATOR_SKIP_WORK") != nullptr;
  if (skips_work) work = nullptr;
  push(stream, {{}, std::move(work)});
  if (!stream.capture) count_launch();
}

void forbid_capture(cudaStream_t stream) { forbid_capture(find_stream(stream)); }

void finish_card(int card) {
  for (const auto& [handle, stream] : live<Stream>()) {
    if (stream->card == card) run_until(stream->end());
  }
  std::erase_if(live<Stream>(), [](const auto& entry) {
    return entry.second->is_destroyed && entry.second->queue.empty();
  });
}

}  // namespace simulator

using namespace simulator;

cudaError_t cudaDeviceSynchronize() {
  return runtime_call([] {
    for (const auto& [handle, stream] : live<Stream>()) {
      if (stream->card == current_card()) forbid_capture(*stream);
    }
    finish_card(current_card());
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* handle, unsigned flags) {
  return runtime_call([&] {
    require(flags == cudaStreamDefault || flags == cudaStreamNonBlocking, cudaErrorInvalidValue);
    const auto stream = std::make_shared<Stream>();
    stream->card = current_card();
    stream->is_blocking = flags == cudaStreamDefault;
    *handle = make_handle<cudaStream_t>(stream);
  });
}

cudaError_t cudaStreamCreate(cudaStream_t* handle) {
  return cudaStreamCreateWithFlags(handle, cudaStreamDefault);
}

cudaError_t cudaStreamDestroy(cudaStream_t handle) {
  return runtime_call([&] {
    Stream& stream = find_stream(handle);
    require(!stream.is_legacy, cudaErrorInvalidResourceHandle);
    stream.is_destroyed = true;  // its work still runs
    stream.capture = nullptr;
  });
}

cudaError_t cudaStreamQuery(cudaStream_t handle) {
  return runtime_call([&] {
    Stream& stream = find_stream(handle);
    forbid_capture(stream);
    poll(stream.end(), stream.polls);
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t handle) {
  return runtime_call([&] {
    Stream& stream = find_stream(handle);
    forbid_capture(stream);
    if (stream.is_legacy) push(stream, {});
    run_until(stream.end());
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t handle, cudaEvent_t event_handle, unsigned flags) {
  return runtime_call([&] {
    require(flags == cudaEventWaitDefault, cudaErrorInvalidValue);
    Stream& stream = find_stream(handle);
    const Event& event = *find<Event>(event_handle);
    if (event.captured_in) {
      // A capture that spreads to a second stream is not simulated.
      require(stream.capture && stream.capture == event.captured_in->lock(), cudaErrorNotSupported);
    } else if (event.point.stream) {
      forbid_capture(stream, cudaErrorStreamCaptureIsolation);
      push(stream, {{event.point}, {}});
    }
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* handle, unsigned flags) {
  return runtime_call([&] {
    *handle = make_handle<cudaEvent_t>(std::make_shared<Event>(
        Event{.card = current_card(), .is_timed = (flags & cudaEventDisableTiming) == 0}));
  });
}

cudaError_t cudaEventRecord(cudaEvent_t handle, cudaStream_t stream_handle) {
  return runtime_call([&] {
    Event& event = *find<Event>(handle);
    Stream& stream = find_stream(stream_handle);
    require(event.card == stream.card, cudaErrorInvalidResourceHandle);
    event = {.card = event.card, .is_timed = event.is_timed};
    if (stream.capture) {
      event.captured_in = stream.capture;
      return;
    }
    event.time = std::make_shared<Clock::time_point>();
    push(stream, {{}, [time = event.time] { *time = Clock::now(); }});
    event.point = stream.end();
  });
}

cudaError_t cudaEventQuery(cudaEvent_t handle) {
  return runtime_call([&] {
    Event& event = find_real_event(handle);
    poll(event.point, event.polls);
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t handle) {
  return runtime_call([&] { run_until(find_real_event(handle).point); });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t from, cudaEvent_t to) {
  return runtime_call([&] {
    const Event& start = find_real_event(from);
    const Event& end = find_real_event(to);
    require(start.is_timed && start.time && end.is_timed && end.time && start.card == end.card,
            cudaErrorInvalidResourceHandle);
    require(is_reached(start.point) && is_reached(end.point), cudaErrorNotReady);
    *milliseconds = std::chrono::duration<float, std::milli>(*end.time - *start.time).count();
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t handle) {
  return runtime_call([&] { destroy<Event>(handle); });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t handle, cudaStreamCaptureMode mode) {
  return runtime_call([&] {
    if (mode != cudaStreamCaptureModeRelaxed) die("only relaxed capture is simulated");
    Stream& stream = find_stream(handle);
    require(!stream.is_legacy, cudaErrorStreamCaptureUnsupported);
    require(!stream.capture, cudaErrorIllegalState);
    stream.capture = std::make_shared<Graph>(Graph{.card = stream.card});
    ++simulator_counts.captures;
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t handle, cudaStreamCaptureStatus* status) {
  return runtime_call([&] {
    const auto& capture = find_stream(handle).capture;
    *status = !capture              ? cudaStreamCaptureStatusNone
              : capture->is_spoiled ? cudaStreamCaptureStatusInvalidated
                                    : cudaStreamCaptureStatusActive;
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t handle, cudaGraph_t* graph) {
  return runtime_call([&] {
    *graph = nullptr;
    const auto capture = std::exchange(find_stream(handle).capture, nullptr);
    require(capture != nullptr, cudaErrorIllegalState);
    require(!capture->is_spoiled, cudaErrorStreamCaptureInvalidated);
    *graph = make_handle<cudaGraph_t>(std::make_shared<Graph>(std::move(*capture)));
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  return runtime_call([&] {
    *executable = make_handle<cudaGraphExec_t>(
        std::make_shared<Executable>(Executable{.graph = find<Graph>(graph)}));
  });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t handle, cudaStream_t stream_handle) {
  return runtime_call([&] {
    Executable& executable = *find<Executable>(handle);
    Stream& stream = find_stream(stream_handle);
    forbid_capture(stream);
    require(stream.card == current_card() && stream.card == executable.graph->card,
            cudaErrorInvalidResourceHandle);
    push(stream, {{executable.last_launch}, [graph = executable.graph] {
                    for (const auto& node : graph->nodes) node();
                  }});
    executable.last_launch = stream.end();
    ++simulator_counts.graphs;
    count_launch();
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return runtime_call([&] { destroy<Graph>(graph); });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return runtime_call([&] { destroy<Executable>(executable); });
}
