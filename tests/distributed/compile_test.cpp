#include "retape/compile.h"

#include "distributed/training.h"
#include "support/check.h"

namespace retape::testing {
namespace {

using distributed::rank;
using distributed::world_size;

/// A net after ten steps on batches whose size differs between ranks. Rank 0's changes on the way,
/// so that it records while the others replay.
SmallNet trained(const auto& step) {
  SmallNet net = Training::seeded_net(rank());
  nn::DataParallel parallel(net, {.bucket_bytes = 200});
  optim::Adam adam(net.parameters(), {.lr = 1e-2});
  for (int i = 0; i < 10; ++i) {
    const int64_t samples = rank() == 0 && i > 7 ? 2 : 3 + rank();
    const Tensor images = randn({samples, 2, 4, 4}, {.dtype = float64});
    step(net, parallel, adam, images, arange(samples) % 3);
  }
  return net;
}

constexpr auto loss_of = [](SmallNet& net, const Tensor& x, const Tensor& y) {
  return net.loss({x, y});
};

constexpr auto whole_step = [](SmallNet& net, nn::DataParallel& parallel, optim::Adam& adam,
                               const Tensor& x, const Tensor& y) {
  adam.zero_grad();
  parallel.backward(loss_of(net, x, y), x.size(0));
  adam.step();
};

void check_is_eager_for_ranks(const CompileReport& report) {
  INFO(to_string(report));
  CHECK(report.replayed_calls == 0);
  REQUIRE(!report.reasons.empty());
  // In a world of one, only DataParallel's hooks are in the way.
  if (world_size() == 1) return;
  for (const EagerCalls& eager : report.reasons) {
    CHECK(doctest::String(eager.reason.c_str()) == doctest::Contains("with other ranks"));
  }
}

TEST_CASE("a compiled step that takes a DataParallel runs eagerly and says why") {
  const auto step = compile(whole_step);
  CHECK(distance(trained(step), trained(whole_step)) == 0);
  check_is_eager_for_ranks(step.report());
}

TEST_CASE("so does one that captures it, whose collectives run once while it is recorded") {
  nn::DataParallel* captured = nullptr;
  const auto compiled =
      compile(trust_captures([&](SmallNet& net, optim::Adam& adam, const Tensor& x,
                                 const Tensor& y) { whole_step(net, *captured, adam, x, y); }));
  const auto step = [&](SmallNet& net, nn::DataParallel& parallel, optim::Adam& adam,
                        const Tensor& x, const Tensor& y) {
    captured = &parallel;
    // The odd ranks do not compile, and would notice a collective too many or too few.
    rank() % 2 == 0 ? compiled(net, adam, x, y) : whole_step(net, parallel, adam, x, y);
  };
  CHECK(distance(trained(step), trained(whole_step)) == 0);
  if (rank() % 2 == 0) check_is_eager_for_ranks(compiled.report());
}

TEST_CASE("a compiled forward and its backward replay under DataParallel") {
  const auto forward = compile(loss_of);
  const auto step = [&](SmallNet& net, nn::DataParallel& parallel, optim::Adam& adam,
                        const Tensor& x, const Tensor& y) {
    adam.zero_grad();
    parallel.backward(forward(net, x, y), x.size(0));
    adam.step();
  };
  CHECK(distance(trained(step), trained(whole_step)) == 0);
  const CompileReport report = forward.report();
  INFO(to_string(report));
  CHECK(std::ranges::any_of(report.programs, [](const CompiledProgram& program) {
    return program.is_backward && program.replays > 0;
  }));
}

}  // namespace
}  // namespace retape::testing
