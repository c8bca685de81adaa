// Running and scattered extremes, against the CPU's.

#include "backends/cuda/on_both.h"

namespace retape::testing {

TEST_CASE("running extremes agree, in one piece and in several") {
  for (const Shape& shape : {Shape{3, 5, 7}, {2, 30011, 1}, {1, 701, 40}}) {
    INFO(brief(shape));
    // A walk sets new records all along, and repeats them.
    const Tensor walk = whole(shape, int64).cumsum(1);
    CHECK_ON_BOTH((walk), a.cummin(1).indices);
    const Tensor floats = walk.to(float64);
    floats(0, shape[1] / 2) = nan;
    CHECK_ON_BOTH((floats), a.cummax(1).indices);
  }
  CHECK_ON_BOTH((100 * randn({3, 700})), a.logcumsumexp(1));
}

TEST_CASE("scattered extremes agree, by atomics and by sorting") {
  const bool was_deterministic = cuda::is_deterministic();
  for (const bool deterministic : {false, true}) {
    cuda::set_deterministic(deterministic);
    for (const DType dtype : {int8, float32, float64}) {
      const Tensor source = (10 * randn({300, 3})).to(dtype);
      if (dtype != int8) source(7, 1) = nan;
      for (const Reduce reduce : {Reduce::amax, Reduce::amin}) {
        CHECK_ON_BOTH((whole({41, 3}, dtype), randint(0, 40, 300), source),
                      a.index_reduce(0, b, c, reduce, {reduce == Reduce::amax}));
      }
    }
  }
  cuda::set_deterministic(was_deterministic);
}

}  // namespace retape::testing
