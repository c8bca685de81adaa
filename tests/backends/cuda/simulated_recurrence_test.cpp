#include "backends/cuda/counted.h"
#include "retape/ops/recurrence.h"
#include "support/check.h"

namespace retape::testing {

TEST_CASE("a step of a recurrence is a product and one launch, in each direction") {
  const TensorOptions on_card{.device = Device("cuda"), .requires_grad = true};
  for (const auto kind : {detail::CellKind::tanh, detail::CellKind::gru, detail::CellKind::lstm}) {
    const Tensor weight = randn({detail::gates_of(kind) * 4, 4}, on_card);
    const Tensor bias = randn(weight.size(0), on_card);
    const Tensor h = randn({2, 4}, on_card);
    const Tensor c = kind == detail::CellKind::lstm ? h : Tensor();
    const auto launches_for = [&](int64_t steps) {
      const Tensor x = randn({steps, 2, 4}, on_card);
      const int64_t before = counted().launches;
      autograd::grad({detail::run_cell(kind, {x, h, c, weight, weight, bias, bias}).h.sum()}, {x});
      return counted().launches - before;
    };
    launches_for(3);
    CHECK(launches_for(8) - launches_for(3) == 5 * 4);
  }
}

}  // namespace retape::testing
