#include "support/check.h"

// Threads, tiles and views all cut a tensor into vectors in their own way.

TEST_CASE("sin, cos and tan of an element do not depend on its neighbours") {
  constexpr int64_t count = 20000;
  for (const rt::DType dtype : {rt::float32, rt::float64}) {
    const rt::Tensor x = rt::rand({count}, {.dtype = dtype}) * 14;
    const rt::Tensor beside_large = rt::stack({x, rt::full_like(x, 1e15)}, 1);
    CHECK_SAME(beside_large.sin().select(1, 0), x.sin());
    CHECK_SAME(beside_large.cos().select(1, 0), x.cos());
    CHECK_SAME(beside_large.tan().select(1, 0), x.tan());
  }
}
