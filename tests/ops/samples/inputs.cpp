#include "ops/samples/inputs.h"

namespace retape::testing {

Tensor between(double low, double high, const Shape& shape) {
  const int64_t count = empty(shape).numel();
  const int64_t cells = count + count % 2;
  const Tensor chosen = randperm(cells, {.dtype = float64}).slice(0, 0, count);
  const Tensor within_cell = 0.3 + 0.4 * rand(count, {.dtype = float64});
  return (low + (chosen + within_cell) / cells * (high - low)).view(shape).detach();
}

Tensor complexes(const Shape& shape) {
  Shape pairs = shape;
  pairs.push_back(2);
  return between(-1.2, 1.2, pairs).view_as_complex().detach();
}

}  // namespace retape::testing
