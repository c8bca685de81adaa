// Collectives, and the averaging of gradients among ranks.

#include "retape/distributed.h"

#include "python_function.h"
#include "retape/nn/data_parallel.h"
#include "table.h"

namespace retape::python {
namespace {

/// The tensors of a Python module, under their positions.
struct TensorsAsModule final : nn::Module {
  void members(nn::Visitor& visitor) override {
    visitor("parameters", trained);
    for (size_t i = 0; i < shared.size(); ++i) visitor.buffer(std::to_string(i), shared[i]);
  }

  Tensors trained;
  Tensors shared;
};

nb::object make_data_parallel(const Tensors& parameters, const Tensors& buffers,
                              int64_t bucket_bytes) {
  TensorsAsModule module;
  module.trained = parameters;
  module.shared = buffers;
  return boxed([&] {
    const WithoutGil scope(true);
    return nn::DataParallel(module, {.bucket_bytes = bucket_bytes, .plain_backward = true});
  }());
}

nb::object open_no_sync(nb::handle parallel) {
  using Scope = nn::DataParallel::NoSync;
  return nb::capsule(new Scope(unboxed<nn::DataParallel>(parallel).no_sync()),
                     [](void* scope) noexcept { delete static_cast<Scope*>(scope); });
}

}  // namespace

void bind_distributed(const Table& table) {
  const Table ranks = table.submodule("_distributed").with_host_effect("talks to other ranks");
  ranks.function("init(timeout)",
                 long_running([](MaybeFloat timeout) { distributed::init({.timeout = timeout}); }));
  ranks.function("barrier()", long_running(distributed::barrier));
  ranks.function("all_reduce(tensor, op)", long_running([](In tensor, int64_t op) {
                   RETAPE_CHECK(op >= 0 && op <= static_cast<int>(distributed::ReduceOp::max),
                                ValueError, "all_reduce: op must be a ReduceOp");
                   distributed::all_reduce(tensor, static_cast<distributed::ReduceOp>(op));
                 }));
  ranks.function("broadcast(tensor, src)", long_running([](In tensor, int64_t src) {
                   RETAPE_CHECK(std::in_range<int>(src), ValueError, "there is no rank {}", src);
                   distributed::broadcast(tensor, static_cast<int>(src));
                 }));
  ranks.function("all_gather(tensor)", long_running(distributed::all_gather));
  ranks.function("data_parallel(parameters, buffers, bucket_bytes)", make_data_parallel);
  ranks.function("no_sync(parallel)", open_no_sync);
  ranks.function("set_buffers(parallel, buffers)", [](nb::handle parallel, const Tensors& buffers) {
    unboxed<nn::DataParallel>(parallel).set_buffers(buffers);
  });

  const Table place = table.submodule("_distributed");
  place.function("rank()", distributed::rank);
  place.function("world_size()", distributed::world_size);
  place.function("local_rank()", distributed::local_rank);
}

}  // namespace retape::python
