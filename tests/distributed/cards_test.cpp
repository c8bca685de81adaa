#include "retape/core/cuda.h"
#include "retape/nn/data_parallel.h"
#include "support/check.h"

namespace retape::distributed {
namespace {

using namespace testing;

struct Pair : nn::Module {
  void members(nn::Visitor& v) override {
    v("a", a);
    v("b", b);
  }

  Tensor a = full({1000}, 1.0 + rank(), {.requires_grad = true});
  Tensor b = full({1000}, 2.0 + rank(), {.requires_grad = true});
};

void check_on(Device card) {
  const double size = world_size();
  const Tensor own = full({3}, 1.0 + rank(), {.device = card});
  CHECK_SAME(all_gather(own).cpu(), (arange(size) + 1).unsqueeze(1).repeat({1, 3}));
  const Tensor sum = own.clone();
  all_reduce(sum);
  CHECK_SAME(sum.cpu(), full({3}, size * (size + 1) / 2));
  broadcast(own, world_size() - 1);
  CHECK_SAME(own.cpu(), full({3}, size));

  Pair net;
  net.to(card);
  nn::DataParallel parallel(net, {.bucket_bytes = 1});
  parallel.backward((net.a * net.b).sum() * (rank() + 1));
  CHECK_CLOSE(net.a.grad().cpu(), full({1000}, size + 1));
  CHECK_CLOSE(net.b.grad().cpu(), full({1000}, (size + 1) / 2));
}

TEST_CASE("on cards" * doctest::skip()) {
  cuda::set_device(local_rank());
  // A stream that does not wait for the default one shows what is not ordered after it.
  const cuda::StreamGuard own_stream{cuda::Stream()};
  for (const bool nccl : {true, false}) {
    CAPTURE(nccl);
    init({.nccl = nccl});
    check_on("cuda");
  }
}

}  // namespace
}  // namespace retape::distributed
