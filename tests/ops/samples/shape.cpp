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
  sample("view_as", {reals(6), reals({2, 3})}, OF(a.view_as(b)));
  sample("reshape_as", {reals({2, 3}), reals(6)}, OF(a.t().reshape_as(b)));
  sample("unflatten", {reals({2, 6})}, OF(a.unflatten(-1, {-1, 2})));
  sample("movedim", {reals({2, 3, 2})}, OF(a.movedim({0, -1}, {1, 0})));
  sample("T", {reals({2, 3})}, OF(a.T()));
  sample("mT", {reals({2, 3, 2})}, OF(a.mT()));
  sample("expand_as", {reals({3, 1}), reals({3, 2})}, OF(a.expand_as(b)));
  sample("broadcast_to", {reals(3)}, OF(a.broadcast_to({2, 3})));
  sample("broadcast_tensors", {reals({3, 1}), reals(2)}, OF(broadcast_tensors({a, b})));
  sample("meshgrid", {reals(2), reals(3), reals({})}, OF(meshgrid({a, b, c}, {GridIndexing::xy})));
  sample("narrow", {reals({2, 5})}, OF(a.narrow(1, -4, 2)));
  sample("diagonal", {reals({3, 2, 4})}, OF(a.diagonal(-1, 2, 0)));
  sample("unfold", {reals({6, 2})}, OF(a.unfold(0, 3, 2)));
  sample("unfold", {reals({2, 7})}, OF(a.unfold(-1, 2, 3)));
  sample("unfold", {reals({})}, OF(a.unfold(0, 1, 1)));
  sample("t", {reals({2, 2})}, OF(a.t_().unsqueeze_(1)));
}

SAMPLES(parts) {
  sample("split", {reals({2, 5})}, OF(a.split(2, 1)));
  sample("split", {reals({4, 2})}, OF(a.split({1, 0, 3}).at(2)));
  sample("chunk", {complexes(5)}, OF(a.chunk(3)));
  sample("unbind", {reals({2, 3})}, OF(a.unbind(-1)));
  sample("unbind", {reals(3)}, OF(a.unbind().at(1)));
  sample("cat", {reals({2, 1}), reals({2, 3})}, OF(cat({a, b, a}, -1)));
  sample("cat", {reals(0), reals({2, 2}), complexes({2, 1})}, OF(cat({a, b, c}, 1)));
  sample("stack", {reals({2, 3}), reals({2, 3})}, OF(stack({a, b}, 1)));
  sample("stack", {reals({}), reals({})}, OF(stack({a, b, a})));
  sample("hstack", {reals({}), reals(2)}, OF(hstack({a, b})));
  sample("vstack", {reals(2), reals({2, 2})}, OF(vstack({a, b})));
}

SAMPLES(rearranging) {
  sample("repeat", {reals({2, 1})}, OF(a.repeat({2, 1, 3})));
  sample("tile", {reals({2, 2})}, OF(a.tile(2)));
  sample("repeat_interleave", {reals({2, 2})}, OF(a.repeat_interleave(2)));
  sample("repeat_interleave", {reals({2, 3}), tensor({2, 0, 1})}, OF(a.repeat_interleave(b, 1)));
  sample("flip", {reals({2, 3, 2})}, OF(a.flip({0, -1})));
  sample("roll", {reals({3, 4})}, OF(a.roll({1, -5}, {0, 1})));
  sample("roll", {reals({2, 3})}, OF(a.roll(2)));
  sample("tril", {reals({2, 3, 2})}, OF(a.tril(-1)));
  sample("triu", {reals({3, 4})}, OF(a.triu_(1)));
  sample("diag", {reals(2)}, OF(a.diag(-1)));
  sample("diag", {reals({3, 4})}, OF(a.diag(1)));
}

}  // namespace retape::testing
