#include <complex>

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
  sample("matmul", {reals({1, 2, 3}), reals({2, 3, 2})}, OF(matmul(a, b)));
  sample("matmul", {reals({2, 2, 3}), reals({1, 3, 2})}, OF(matmul(a, b)));
  sample("matmul", {reals({2, 1, 2, 3}), reals({3, 3, 2})}, OF(matmul(a, b)));
}

SAMPLES(products) {
  sample("mv", {reals({2, 3}), reals(3)}, OF(mv(a, b)));
  sample("dot", {complexes(3), complexes(3)}, OF(dot(a, b)));
  sample("outer", {reals(2), reals(3)}, OF(outer(a, b)));
  sample("kron", {reals(2), reals({2, 3})}, OF(kron(a, b)));
  sample("trace", {reals({2, 3})}, OF(trace(a)));
  sample("cross", {reals({3, 2}), reals({3, 1})}, OF(cross(a, b)));
  sample("addmm", {reals(2), reals({2, 3}), reals({3, 2})}, OF(addmm(a, b, c)));
  sample("addmm", {reals({2, 2})}, OF(a.addmm_(a, a, {.beta = 0.5, .alpha = -1})));
  sample("addmm", {complexes({2, 1}), complexes({2, 2}), complexes({2, 2})},
         OF(addmm(a, b, c, {std::complex(0.5, 1.0), std::complex(0.0, -1.0)})));
  sample("baddbmm", {reals({}), reals({2, 2, 3}), reals({2, 3, 2})},
         OF(baddbmm(a, b, c, {.beta = 2})));
  sample("einsum", {reals({2, 2, 3}), reals({1, 3, 2})}, OF(einsum("...ij,...jk", {a, b})));
  sample("einsum", {reals({2, 3, 2}), reals(3), reals(2)}, OF(einsum("iji,j,k->ki", {a, b, c})));
  sample("cdist", {reals({2, 2, 3}), reals({3, 3})}, OF(cdist(wide(a), wide(b))));
  sample("cdist", {reals({26, 2}), reals({1, 2})}, OF(cdist(a, b + 5)));
  sample("cdist", {reals({2, 3}), positive({2, 3})}, OF(cdist(wide(a), wide(b), {.p = 3})));
  sample("cdist", {reals({2, 3}), positive({2, 3})}, OF(cdist(wide(a), wide(b), {.p = inf})));
}

}  // namespace retape::testing
