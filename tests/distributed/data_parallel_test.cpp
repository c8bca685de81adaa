#include "retape/nn/data_parallel.h"

#include "distributed/training.h"
#include "retape/autograd/engine.h"
#include "retape/autograd/hooks.h"
#include "retape/nn/activation.h"
#include "retape/nn/normalization.h"
#include "retape/nn/sequential.h"
#include "support/check.h"
#include "support/values.h"

namespace retape::nn {
namespace {

using namespace testing;
using distributed::all_gather;
using distributed::rank;
using distributed::world_size;

constexpr Tolerance rounding = {1e-12, 1e-14};

/// Three parameters of two ones each.
struct Three : Module {
  void members(Visitor& v) override {
    v("a", a);
    v("b", b);
    v("c", c);
  }

  Tensor a = leaf({1, 1});
  Tensor b = leaf({1, 1});
  Tensor c = leaf({1, 1});
};

/// A loss whose gradient is rank + 1 in each element, and the average of that.
Tensor by_rank(const Tensor& parameter) { return parameter.sum() * (rank() + 1); }
Tensor average_by_rank() { return full({2}, (world_size() + 1) / 2.0, {.dtype = float64}); }

void check_same_on_all_ranks(const Tensor& own) {
  const Tensor all = all_gather(own);
  CHECK_SAME(all, all[0].expand_as(all));
}

TEST_CASE("50 steps give the parameters of one process on the joined batches") {
  Training alone(Way::as_one_process);
  alone.run_until(50);
  Training together(Way::in_parallel);
  CHECK(distance(together.net, alone.net) > 0.1);
  together.run_until(50);
  const double gap = distance(together.net, alone.net);
  if (rank() == 0) MESSAGE(world_size(), " ranks are ", gap, " from one process");
  CHECK(gap < 1e-10);
  for (const Tensor& parameter : together.net.parameters()) check_same_on_all_ranks(parameter);
}

TEST_CASE("all ranks start from rank 0's parameters and buffers") {
  BatchNorm1d norm(2);
  norm.bias.requires_grad_(false);
  for (const auto& [name, tensor] : norm.state_dict()) tensor.fill_(7 + rank());
  const DataParallel parallel(norm);
  CHECK(norm.state_dict().size() == 5);
  for (const auto& [name, tensor] : norm.state_dict()) CHECK_SAME(tensor, full_like(tensor, 7));
}

TEST_CASE("after a backward all ranks have rank 0's running statistics") {
  BatchNorm1d norm(2);
  BatchNorm1d alone(2);
  DataParallel parallel(norm);
  for (int step = 0; step < 2; ++step) {
    const Tensor x = tensor({{1.0, 2.0}, {3.0, 8.0}});
    parallel.backward(norm(x * (1 + rank())).mean());
    const Tensor of_rank_0 = alone(x);
    for (const auto& [name, value] : alone.state_dict()) CHECK_SAME(norm.state_dict()[name], value);
  }
}

TEST_CASE("an empty shard leaves batch norm's statistics and the gradients finite") {
  BatchNorm1d norm(2);
  DataParallel parallel(norm);
  const Tensor x = randn({rank() == 0 ? 4 : 0, 2});
  parallel.backward(norm(x).mean(), x.size(0));
  CHECK_CLOSE(norm.bias.grad(), full({2}, 0.5));
  for (const Tensor& buffer : norm.buffers()) CHECK(buffer.isfinite().all().item<bool>());
}

TEST_CASE("buckets leave while backward runs, also past a parameter that it does not reach") {
  Three net;
  DataParallel parallel(net, {.bucket_bytes = 16});
  parallel.backward(by_rank(net.a.clone() * net.b.clone()));
  CHECK_CLOSE(net.a.grad(), average_by_rank(), rounding);
  if (world_size() == 1) return;
  CHECK(parallel.traffic().bytes == 48);
  CHECK(parallel.traffic().buckets == 3);

  net.zero_grad();
  const Tensor first = net.a.clone();
  parallel.backward(by_rank(first * net.b));
  CHECK(parallel.traffic().early_buckets == 2);
}

TEST_CASE(
    "a parameter that only some ranks use is averaged, and one that none uses has no gradient") {
  for (const int64_t bucket_bytes : {1, 1000}) {
    Three net;
    DataParallel parallel(net, {.bucket_bytes = bucket_bytes});
    parallel.backward(by_rank(net.a) + (rank() == world_size() - 1 ? net.c.sum() : zeros({})));
    CHECK_CLOSE(net.a.grad(), average_by_rank(), rounding);
    CHECK(!net.b.grad().defined());
    CHECK_CLOSE(net.c.grad(), ones_like(net.c) / world_size(), rounding);
  }
}

TEST_CASE("gradients add up over passes, with and without no_sync, as in one process") {
  Training alone(Way::as_one_process);
  for (const data::Batch& batch : alone.loader) alone.net.loss(batch).backward();

  Training together(Way::in_parallel);
  DataParallel& parallel = *together.parallel;
  for (const data::Batch& batch : together.loader) {
    const int64_t number = together.loader.batches_done();
    if (number == 2 || number == 5) {
      parallel.backward(together.net.loss(batch), batch[0].size(0));
    } else {
      const auto later = parallel.no_sync();
      parallel.backward(together.net.loss(batch), batch[0].size(0));
      CHECK(parallel.traffic().bytes == 0);
    }
  }
  for (size_t i = 0; i < alone.net.parameters().size(); ++i) {
    CHECK_CLOSE(together.net.parameters()[i].grad(), alone.net.parameters()[i].grad(), rounding);
  }
}

TEST_CASE("a plain backward throws, but under no_sync and after the DataParallel") {
  Three net;
  {
    DataParallel parallel(net);
    CHECK_ERROR(AutogradError, "open its no_sync scope", net.c.sum().backward());
    CHECK(values(autograd::grad({net.a.sum()}, {net.a})[0]) == Values{1, 1});
    {
      const auto later = parallel.no_sync();
      for (int pass = 0; pass <= rank(); ++pass) net.a.sum().backward();
    }
    const Tensor held = net.a.grad();
    parallel.backward(net.b.sum());
    CHECK_CLOSE(held, average_by_rank(), rounding);
  }
  net.b.sum().backward();
  CHECK_CLOSE(net.b.grad(), 2 * ones_like(net.b), rounding);
}

TEST_CASE("a nested pass may add to a gradient that has been sent") {
  Three net;
  DataParallel parallel(net, {.bucket_bytes = 1});
  const Tensor first = net.a.clone();
  first.register_hook([&](const Tensor&) {
    const GradMode on(true);
    if (rank() == 0) (net.c.sum() * world_size()).backward();
  });
  parallel.backward(by_rank(first * net.c));
  CHECK_CLOSE(net.c.grad(), average_by_rank() + 1, rounding);
}

TEST_CASE("parameters may be frozen, thawed and converted between steps") {
  Three net;
  net.a.requires_grad_(false);
  DataParallel parallel(net);
  net.a.requires_grad_(true);
  net.b.requires_grad_(false);
  for (const DType dtype : {float16, bfloat16, float32, complex64}) {
    net.zero_grad();
    net.a.set_data(net.a.detach().to(dtype));
    parallel.backward(by_rank(net.a.abs() * net.b * net.c));
    CHECK_CLOSE(net.a.grad(), average_by_rank().to(dtype));
    CHECK(!net.b.grad().defined());
    CHECK_CLOSE(net.c.grad(), average_by_rank(), rounding);
  }
}

TEST_CASE("a gradient keeps its parameter's memory format") {
  Conv2d conv(2, 3, 2);
  conv.to(MemoryFormat::channels_last);
  DataParallel parallel(conv);
  const Tensor positions = arange(24, {.dtype = float32}).view({3, 2, 2, 2});
  parallel.backward(by_rank(conv.weight * positions));
  CHECK_CLOSE(conv.weight.grad(), positions * (world_size() + 1) / 2);
  CHECK(conv.weight.grad().stride() == conv.weight.stride());
}

TEST_CASE("a pass that throws on one rank throws on all, and the next one works") {
  Three net;
  DataParallel parallel(net, {.bucket_bytes = 1});
  const bool fails = rank() == world_size() - 1;
  const Tensor first = net.a.clone();
  first.register_hook([&](const Tensor&) { RETAPE_CHECK(!fails, IndexError, "bad luck"); });
  if (fails) {
    CHECK_ERROR(IndexError, "bad luck", parallel.backward(by_rank(first * net.c)));
  } else {
    const std::string message = fmt::format("it failed on rank {}: bad luck", world_size() - 1);
    CHECK_ERROR(DistributedError, message.c_str(), parallel.backward(by_rank(first * net.c)));
  }
  net.zero_grad();
  parallel.backward(by_rank(net.a));
  CHECK_CLOSE(net.a.grad(), average_by_rank(), rounding);
}

TEST_CASE("a hook cannot put a collective between the buckets") {
  if (world_size() == 1) return;
  Three net;
  DataParallel parallel(net);
  net.a.register_hook([](const Tensor&) { distributed::barrier(); });
  CHECK_ERROR(DistributedError, "call it afterwards", parallel.backward(net.a.sum()));
}

TEST_CASE("ranks with different models all learn the first difference") {
  if (world_size() == 1) return;
  const bool is_odd_one = rank() == 1;
  CHECK_ERROR(DistributedError, R"(where rank 1 has parameter "hidden.weight" of float64 (9, 48))",
              DataParallel(SmallNet(is_odd_one ? 9 : 8)));
  CHECK_ERROR(DistributedError, "where rank 1 has no further parameter",
              DataParallel(Linear(2, 2, {.bias = !is_odd_one})));
  CHECK_ERROR(DistributedError, "where rank 1 has (0): Tanh()",
              DataParallel(is_odd_one ? Sequential(Tanh()) : Sequential(ReLU())));

  Three net;
  DataParallel parallel(net);
  (is_odd_one ? net.a : net.b).requires_grad_(false);
  CHECK_ERROR(DistributedError, "the ranks differ", parallel.backward(net.c.sum()));
}

TEST_CASE("DataParallel refuses bad arguments") {
  Three net;
  CHECK_ERROR(ValueError, "bucket_bytes", DataParallel(net, {.bucket_bytes = 0}));
  DataParallel parallel(net);
  CHECK_ERROR(ValueError, "got -1", parallel.backward(net.a.sum(), -1));
  CHECK_ERROR(ValueError, "undefined", parallel.backward(Tensor()));
  CHECK_ERROR(AutogradError, "one real number", parallel.backward(net.a * 2));
  CHECK_ERROR(AutogradError, "create_graph",
              parallel.backward(net.a.sum(), 1, {.create_graph = true}));
  parallel.backward(Tensor(), 0);
  CHECK(!net.a.grad().defined());
}

TEST_CASE("with plain_backward, one backward averages each model that it reaches") {
  Three first;
  Three second;
  second.requires_grad_(false);
  DataParallel one(first, {.plain_backward = true});
  const DataParallel other(second, {.plain_backward = true});
  second.b.requires_grad_();
  {
    const auto later = one.no_sync();
    by_rank(first.a).backward();
  }
  (by_rank(first.a) + by_rank(second.b)).backward();
  CHECK_CLOSE(first.a.grad(), 2 * average_by_rank(), rounding);
  CHECK_CLOSE(second.b.grad(), average_by_rank(), rounding);
  CHECK(!first.b.grad().defined());
  CHECK_ERROR(AutogradError, "no derivative", by_rank(first.c).backward({.create_graph = true}));
}

}  // namespace
}  // namespace retape::nn
