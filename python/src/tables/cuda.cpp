// What retape.cuda calls. A stream crosses as its handle and its card, and events and graphs are
// kept in capsules.

#include "retape/core/cuda.h"

#include "card_scope.h"
#include "table.h"

namespace retape::python {
namespace {

int card(MaybeDevice device) {
  RETAPE_CHECK(!device || device->type() == DeviceType::cuda, DeviceError,
               "{} is not a CUDA device", *device);
  return device ? device->index() : cuda::current_device();
}

/// Throws, with the reason, if there is no such card.
int existing_card(MaybeDevice device) {
  return empty({0}, {.device = Device(DeviceType::cuda, card(device))}).device().index();
}

cuda::Stream stream_at(int64_t handle, Device device) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): Python's libraries pass streams as integers
  return cuda::Stream::external(reinterpret_cast<CUstream_st*>(handle), card(device));
}

int64_t handle_of(const cuda::Stream& stream) { return reinterpret_cast<int64_t>(stream.handle()); }

constexpr const char* steers_card = "waits for a card, asks about it or changes its settings";

void bind_cards(const Table& table) {
  const Table steering = table.with_host_effect(steers_card);
  table.function("is_available()", long_running(cuda::is_available));
  table.function("device_count()", long_running(cuda::device_count));
  table.function("current_device()", cuda::current_device);
  steering.function("set_device(device)", [](Device device) { cuda::set_device(card(device)); });
  table.function("card(device)", long_running(existing_card));
  steering.function("empty_cache()", long_running(cuda::empty_cache));
  steering.function("synchronize(device=None)",
                    long_running([](MaybeDevice device) { cuda::synchronize(card(device)); }));
  steering.function("memory_allocated(device=None)",
                    [](MaybeDevice device) { return cuda::memory_allocated(card(device)); });
  steering.function("max_memory_allocated(device=None)",
                    [](MaybeDevice device) { return cuda::max_memory_allocated(card(device)); });

  table.function("matmul_tf32()", [] { return cuda::get_allow_tf32().matmul; });
  table.function("convolution_tf32()", [] { return cuda::get_allow_tf32().convolution; });
  steering.function("set_allow_tf32(matmul, convolution)", cuda::set_allow_tf32);
  table.function("is_deterministic()", cuda::is_deterministic);
  steering.function("set_deterministic(mode)", cuda::set_deterministic);
}

// Those that take a Device and no Python object release the GIL, as all work on a card does.
void bind_streams(const Table& table) {
  table.function("new_stream(device)",
                 [](Device device) { return handle_of(cuda::Stream(card(device))); });
  table.function("current_stream(device)",
                 [](Device device) { return handle_of(cuda::current_stream(card(device))); });
  table.function("set_stream(handle, device)", [](int64_t handle, Device device) {
    cuda::set_stream(stream_at(handle, device));
  });
  table.function("query_stream(handle, device)",
                 [](int64_t handle, Device device) { return stream_at(handle, device).query(); });
  table.function("synchronize_stream(handle, device)",
                 [](int64_t handle, Device device) { stream_at(handle, device).synchronize(); });
  table.function("record_stream(tensor, handle, device)", [](In x, int64_t handle, Device device) {
    x.record_stream(stream_at(handle, device));
  });

  // Each recording is a new event, so that one thread may record while another waits.
  table.function("record_event(handle, device)", [](int64_t handle, Device device) {
    cuda::Event event;
    event.record(stream_at(handle, device));
    return boxed(std::move(event));
  });
  table.function("new_event()", [] { return boxed(cuda::Event()); });
  table.function("wait_event(event, handle, device)",
                 [](nb::handle event, int64_t handle, Device device) {
                   stream_at(handle, device).wait_event(unboxed<cuda::Event>(event));
                 });
  table.function("query_event(event)",
                 [](nb::handle event) { return unboxed<cuda::Event>(event).query(); });
  table.function("synchronize_event(event)", [](nb::handle capsule) {
    const auto& event = unboxed<cuda::Event>(capsule);
    const WithoutGil scope(true);
    event.synchronize();
  });
  table.function("elapsed_time(start, end) -> float", [](nb::handle first, nb::handle second) {
    const auto& start = unboxed<cuda::Event>(first);
    const auto& end = unboxed<cuda::Event>(second);
    const WithoutGil scope(true);
    return Scalar(start.elapsed_time(end));
  });

  table.function("enter_device(owner, device)", [](nb::handle owner, Device device) {
    CardScope::enter<cuda::DeviceGuard>(owner, card(device));
  });
  table.function("enter_stream(owner, handle, device)",
                 [](nb::handle owner, int64_t handle, Device device) {
                   CardScope::enter<cuda::StreamGuard>(owner, stream_at(handle, device));
                 });
  table.function("leave(owner)", CardScope::leave);
}

void bind_graphs(const Table& table) {
  table.function("is_capturing()", cuda::is_capturing);
  table.with_host_effect("records a graph").function("begin_capture(owner)", [](nb::handle owner) {
    CardScope::enter<cuda::Capture>(owner);
  });
  table.function("capture_owner()",
                 []() -> nb::object { return nb::borrow(CardScope::capture_owner()); });
  table.function("end_capture(owner)",
                 [](nb::handle owner) { return boxed(CardScope::finish_capture(owner)); });
  table.with_host_effect("replays a graph").function("replay(graph)", [](nb::handle capsule) {
    auto& graph = unboxed<cuda::Graph>(capsule);
    const WithoutGil scope(true);
    graph.replay();
  });
}

}  // namespace

void bind_cuda(const Table& table) {
  table.method("pin_memory(self)", long_running(&Tensor::pin_memory));
  table.with_host_effect("asks about a tensor's storage")
      .method("is_pinned(self)", &Tensor::is_pinned);

  const Table cuda = table.submodule("_cuda");
  bind_cards(cuda);
  bind_streams(cuda.with_host_effect("uses a stream or an event, or chooses a card"));
  bind_graphs(cuda);
}

}  // namespace retape::python
