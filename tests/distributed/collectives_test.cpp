#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <thread>

#include "retape/distributed.h"
#include "support/check.h"
#include "support/values.h"

namespace retape::distributed {
namespace {

using namespace testing;

/// Small whole numbers, whose sums and products every dtype holds exactly.
Tensor numbers_of(int rank, DType dtype) {
  return tensor({{1, 2, rank + 1}, {rank % 2, 3 - rank, 1}}).to(dtype);
}

Tensor numbers_of_all(DType dtype) {
  std::vector<Tensor> all;
  for (int other = 0; other < world_size(); ++other) all.push_back(numbers_of(other, dtype));
  return stack(all);
}

Tensor reduced(const Tensor& own, ReduceOp op) {
  all_reduce(own, op);
  return own;
}

TEST_CASE("all_reduce combines every real dtype in every way") {
  for (const DType dtype :
       {float16, bfloat16, float32, float64, int64, int32, int16, int8, uint8}) {
    CAPTURE(brief(dtype));
    const Tensor all = numbers_of_all(float64);
    const auto own = [&] { return numbers_of(rank(), dtype); };
    CHECK_SAME(reduced(own(), ReduceOp::sum), all.sum(0).to(dtype));
    CHECK_SAME(reduced(own(), ReduceOp::product), all.prod(0).to(dtype));
    CHECK_SAME(reduced(own(), ReduceOp::min), all.amin(0).to(dtype));
    CHECK_SAME(reduced(own(), ReduceOp::max), all.amax(0).to(dtype));
    if (is_inexact(dtype)) CHECK_CLOSE(reduced(own(), ReduceOp::avg), all.mean(0).to(dtype));
  }
}

TEST_CASE("all_reduce takes bool and complex numbers") {
  CHECK_SAME(reduced(numbers_of(rank(), bool_), ReduceOp::sum), numbers_of_all(bool_).any(0));
  CHECK_SAME(reduced(numbers_of(rank(), bool_), ReduceOp::min), numbers_of_all(bool_).all(0));
  const Tensor own = tensor({1.0, 1.0 * rank()}, {.dtype = float64}).view_as_complex();
  const double size = world_size();
  CHECK(values(reduced(own, ReduceOp::sum).view_as_real()) == Values{size, size * (size - 1) / 2});
}

TEST_CASE(
    "all_reduce keeps every bit of an int64, a NaN, and a float16 that a sum would overflow") {
  constexpr int64_t large = (int64_t{1} << 60) + 1;
  CHECK(reduced(full({}, large), ReduceOp::sum).item<int64_t>() == large * world_size());
  for (const ReduceOp op : {ReduceOp::min, ReduceOp::max}) {
    const Tensor own = ones({world_size() + 1});
    own[rank()] = testing::nan;
    CHECK_SAME(reduced(own, op).isnan(), arange(world_size() + 1) < world_size());
  }
  CHECK(reduced(full({}, 60000, {.dtype = float16}), ReduceOp::avg).item<double>() == 60000);
}

TEST_CASE("broadcast and all_gather move every dtype") {
  for (int code = 0; code < dtype_count; ++code) {
    const auto dtype = static_cast<DType>(code);
    CAPTURE(brief(dtype));
    const Tensor own = numbers_of(rank(), dtype);
    CHECK_SAME(all_gather(own), numbers_of_all(dtype));
    broadcast(own, world_size() - 1);
    CHECK_SAME(own, numbers_of(world_size() - 1, dtype));
  }
}

TEST_CASE("ranks may lay out their tensors differently, and tensors may be empty") {
  const auto own = [] {
    const Tensor numbers = numbers_of(rank(), float32);
    return rank() % 2 == 1 ? numbers : zeros({3, 4}).slice(1, 1, 4, 2).t().copy_(numbers);
  };
  CHECK_SAME(reduced(own(), ReduceOp::sum), numbers_of_all(float32).sum(0));
  CHECK_SAME(all_gather(own()), numbers_of_all(float32));
  const Tensor received = own();
  broadcast(received);
  CHECK_SAME(received, numbers_of(0, float32));

  CHECK_SAME(reduced(zeros({0, 3}), ReduceOp::max), zeros({0, 3}));
  CHECK_SAME(all_gather(zeros({0, 3})), zeros({world_size(), 0, 3}));
}

TEST_CASE("a tensor of more than 64 MiB travels in pieces") {
  if (world_size() != 2 || !get_default_device().is_cpu()) return;
  const Tensor positions = arange((8 << 20) + 3);
  const Tensor own = positions + rank();
  CHECK((all_gather(own) - positions == tensor({{0}, {1}})).all().item<bool>());
  CHECK((reduced(own.clone(), ReduceOp::sum) == 2 * positions + 1).all().item<bool>());
  broadcast(own, 1);
  CHECK((own == positions + 1).all().item<bool>());
}

TEST_CASE("no rank leaves a barrier before the last has come") {
  using Clock = std::chrono::steady_clock;
  const auto now = [] { return full({}, int64_t{Clock::now().time_since_epoch().count()}); };
  if (rank() == world_size() - 1) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const Tensor came = now();
  barrier();
  const Tensor left = now();
  CHECK((reduced(came, ReduceOp::max) <= left).item<bool>());
  CHECK(local_rank() == rank());
}

TEST_CASE("collectives refuse bad arguments") {
  CHECK_ERROR(ValueError, "undefined", all_reduce(Tensor()));
  CHECK_ERROR(ValueError, "undefined", all_gather(Tensor()));
  CHECK_ERROR(DTypeError, "avg needs floating-point", all_reduce(arange(2), ReduceOp::avg));
  CHECK_ERROR(DTypeError, "only sum and avg",
              all_reduce(zeros({2}, {.dtype = complex64}), ReduceOp::max));
  CHECK_ERROR(ValueError, "there is no rank -1", broadcast(zeros({2}), -1));
  CHECK_ERROR(ValueError, "there is no rank", broadcast(zeros({2}), world_size()));
  CHECK_ERROR(ValueError, "expanded", broadcast(zeros({1}).expand({2})));
  CHECK_ERROR(AutogradError, "pass its detach()", all_reduce(leaf({1}) * 2));
  CHECK_ERROR(ValueError, "above 0 seconds", init({.timeout = 0}));
  CHECK_ERROR(ValueError, "above 0 seconds", init({.timeout = testing::nan}));
}

TEST_CASE("ranks that make different calls all throw, lose nothing and can go on") {
  if (world_size() == 1) return;
  const bool is_odd_one = rank() == 1;
  const Tensor own = ones({is_odd_one ? 3 : 2});
  CHECK_ERROR(DistributedError, "rank 1 to all_reduce (sum) of float32 (3", all_reduce(own));
  CHECK_SAME(own, ones_like(own));
  CHECK_ERROR(DistributedError, "rank 1 to barrier", is_odd_one ? barrier() : broadcast(own));
  CHECK_ERROR(DistributedError, "(from 1)", broadcast(ones({2}), is_odd_one ? 1 : 0));
  CHECK(reduced(ones({}), ReduceOp::sum).item<int>() == world_size());
}

TEST_CASE("a forked child cannot take its parent's turn, nor end the job") {
  if (world_size() == 1) return;
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0)
    std::exit(message_of<DistributedError>([] { barrier(); }).starts_with("a forked") ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
  barrier();
}

}  // namespace
}  // namespace retape::distributed
