#include "retape/nn/activation.h"
#include "support/check.h"

namespace retape::testing {

TEST_CASE("a softmax layer without a dim takes the last of one or two, and refuses more") {
  const Tensor x = randn({2, 3});
  CHECK_SAME(nn::Softmax()(x), x.softmax(1));
  CHECK_SAME(nn::LogSoftmax()(x[0]), x[0].log_softmax(0));
  CHECK_SAME(nn::Softmin()(x), (-x).softmax(1));
  CHECK(nn::Softmin().extra_repr() == "dim=None");
  CHECK_ERROR(ShapeError, "Softmax: give a dim", nn::Softmax()(x.unsqueeze(0)));
}

}  // namespace retape::testing
