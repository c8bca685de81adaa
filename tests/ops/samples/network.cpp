#include "ops/samples/samples.h"

namespace retape::testing {

SAMPLES(layers) {
  sample("linear", {reals({2, 3}), reals({4, 3}), reals(4)}, OF(linear(a, b, c)));
  sample("linear", {reals({2, 2, 3}), reals({4, 3})}, OF(linear(a, b)));
  sample("linear", {complexes(3), complexes({2, 3}), complexes(2)}, OF(linear(a, b, c)));
}

SAMPLES(losses) {
  const Tensor target = tensor({18, -100, 0});
  sample("cross_entropy", {reals({3, 19}), target}, OF(cross_entropy(a, b)));
  sample("cross_entropy", {reals({3, 19}), target},
         OF(cross_entropy(a, b, {.reduction = Reduction::sum})));
  sample("cross_entropy", {reals({2, 3, 2}), tensor({{0, 2}, {1, 1}})},
         OF(cross_entropy(a, b, {.ignore_index = 2, .reduction = Reduction::none})));
  sample("cross_entropy", {reals(3), tensor(1)}, OF(cross_entropy(a, b)));
}

}  // namespace retape::testing
