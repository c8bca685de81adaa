#include "ops/samples/samples.h"

namespace retape::testing {

SAMPLES(matmul) {
  sample("mm", {reals({2, 3}), reals({3, 4})}, OF(mm(a, b)));
  sample("mm", {reals({3, 2}), reals({4, 3})}, OF(mm(a.t(), b.t())));
  sample("mm", {complexes({2, 3}), complexes({3, 2})}, OF(mm(a, b)));
  sample("bmm", {reals({2, 2, 3}), reals({2, 3, 4})}, OF(bmm(a, b)));
  sample("matmul", {reals(3), reals(3)}, OF(matmul(a, b)));
  sample("matmul", {reals(3), reals({2, 3, 2})}, OF(matmul(a, b)));
  sample("matmul", {reals({2, 2, 3}), reals({3, 2})}, OF(matmul(a, b)));
  sample("matmul", {reals({2, 1, 2, 3}), reals({3, 3, 2})}, OF(matmul(a, b)));
}

}  // namespace retape::testing
