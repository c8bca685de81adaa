#include "ops/samples/samples.h"

namespace retape::testing {

SAMPLES(layers) {
  sample("linear", {reals({2, 3}), reals({4, 3}), reals(4)}, OF(linear(a, b, c)));
  sample("linear", {reals({2, 2, 3}), reals({4, 3})}, OF(linear(a, b)));
  sample("linear", {complexes(3), complexes({2, 3}), complexes(2)}, OF(linear(a, b, c)));
}

}  // namespace retape::testing
