#include "ops/samples/samples.h"

namespace retape::testing {

SAMPLES(copy) {
  sample("clone", {reals({2, 3})}, OF(a.clone()));
  sample("contiguous", {reals({2, 3, 2, 2})}, OF(a.contiguous(MemoryFormat::channels_last)));
  sample("to", {reals(3)}, OF(a.to(complex128)));
  sample("to", {complexes(3)}, OF(a.to(float64)));
  sample("copy", {reals({2, 3}), reals(3)}, OF(a.copy_(b)));
  sample("copy", {reals({4, 3}), reals(3)}, OF(a * a.slice(0, 0, 4, 2).copy_(b).sum()));
  sample("fill", {reals({2, 3}), reals({})}, OF(a.fill_(b)));
  sample("zero", {reals({2, 3})}, OF(a.zero_()));
}

SAMPLES(views) {
  sample("view", {reals({2, 6})}, OF(a.view({2, -1, 2})));
  sample("reshape", {reals({2, 6})}, OF(a.t().reshape({3, 4})));
  sample("flatten", {reals({2, 3, 2})}, OF(a.flatten(1)));
  sample("squeeze", {reals({1, 3, 1})}, OF(a.squeeze()));
  sample("squeeze", {reals({1, 3, 1})}, OF(a.squeeze(-1)));
  sample("unsqueeze", {reals({2, 3})}, OF(a.unsqueeze(1)));
  sample("permute", {reals({2, 3, 4})}, OF(a.permute({2, 0, -2})));
  sample("transpose", {reals({2, 3, 4})}, OF(a.transpose(0, -1)));
  sample("t", {reals({2, 3})}, OF(a.t()));
  sample("expand", {reals({3, 1})}, OF(a.expand({2, -1, 4})));
  sample("select", {reals({2, 3})}, OF(a.select(1, -1)));
  sample("slice", {reals({2, 7})}, OF(a.slice(1, 1, -1, 2)));
  sample("as_strided", {reals(8)}, OF(a.contiguous().as_strided({3, 3}, {2, 1}, 1)));
  sample("view_as_real", {complexes({2, 3})}, OF(a.view_as_real()));
  sample("view_as_complex", {reals({3, 2})}, OF(a.to(float64).contiguous().view_as_complex()));
}

}  // namespace retape::testing
