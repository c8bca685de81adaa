#include "support/check.h"
#include "support/values.h"

namespace retape::testing {
namespace {

/// What index_reduce along dim 0 should give, from the ordinary reductions of each row's values.
Tensor row_by_row(const Tensor& base, const Tensor& index, const Tensor& source, Reduce reduce,
                  bool include_self) {
  std::vector<Tensor> rows;
  for (int64_t i = 0; i < base.size(0); ++i) {
    Tensor met = source[index == i];
    if (include_self || met.size(0) == 0) met = cat({base.narrow(0, i, 1), met});
    const Tensor results[] = {met.sum(0), met.prod(0), met.sum(0) / met.size(0), met.amax(0),
                              met.amin(0)};
    rows.push_back(results[static_cast<int>(reduce)]);
  }
  return stack(rows);
}

}  // namespace

TEST_CASE("values that meet are reduced, and differentiated, as by the ordinary reductions") {
  manual_seed(1);
  const Tensor index = tensor({3, 0, 3, 3, 1, 0, 3, 3, 3, 3});
  // Small whole numbers give many ties and zeros.
  const Tensor base = randint(-2, 3, {5, 9}).to(float64).requires_grad_();
  const Tensor source = randint(-2, 3, {10, 9}).to(float64).requires_grad_();
  const Tensor seed = randn({5, 9}, {.dtype = float64});
  const Tensor spread = index.unsqueeze(1).expand_as(source);
  for (const Reduce reduce :
       {Reduce::sum, Reduce::prod, Reduce::mean, Reduce::amax, Reduce::amin}) {
    for (const bool with_self : {false, true}) {
      INFO(static_cast<int>(reduce), " ", with_self);
      const Tensor expected = row_by_row(base, index, source, reduce, with_self);
      const auto slopes = autograd::grad({(expected * seed).sum()}, {base, source});
      for (const Tensor& actual :
           {base.index_reduce(0, index, source, reduce, {with_self}),
            base.scatter_reduce(0, spread, source, reduce, {with_self}),
            base.scatter_reduce(0, spread.contiguous(), source, reduce, {with_self})}) {
        CHECK_CLOSE(actual, expected, {1e-14, 0});
        const auto found = autograd::grad({(actual * seed).sum()}, {base, source});
        CHECK_CLOSE(found[0], slopes[0], {1e-14, 0});
        CHECK_CLOSE(found[1], slopes[1], {1e-14, 0});
      }
    }
  }
}

TEST_CASE("a scattered product has every derivative at zeros") {
  const Tensor x = leaf({0, 0, 0});
  Tensor y = ones(1, x.options()).scatter_reduce(0, tensor({0, 0, 0}), x, Reduce::prod).sum();
  for (int64_t i = 0; i < 3; ++i) y = autograd::grad({y}, {x}, {.create_graph = true})[0][i];
  CHECK(y.item<double>() == 1);
}

TEST_CASE("NaN wins a scattered extreme, wherever it comes") {
  const Tensor index = tensor({0, 0, 1, 1, 2});
  const Tensor source = tensor({nan, 1.0, 1.0, nan, 5.0});
  for (const Reduce reduce : {Reduce::amax, Reduce::amin}) {
    CHECK_SAME(tensor({0.0, 0.0, nan, 7.0}).scatter_reduce(0, index, source, reduce),
               tensor({nan, nan, nan, 7.0}));
  }
}

TEST_CASE("a scattered mean does not overflow a narrow dtype, and rounds integers down") {
  const Tensor index = zeros(300, {int64});
  for (const auto& [dtype, value] : {std::pair{int8, 100}, {float16, 60000}}) {
    CHECK_SAME(zeros(1, {dtype})
                   .scatter_reduce(0, index, full(300, value, {dtype}), Reduce::mean, {false}),
               full(1, value, {dtype}));
  }
  CHECK_SAME(tensor({0}).scatter_reduce(0, tensor({0}), tensor({-3}), Reduce::mean), tensor({-2}));
}

TEST_CASE("a reduction in place may read its own target, and a bad index changes nothing") {
  for (const Reduce reduce : {Reduce::sum, Reduce::prod, Reduce::mean, Reduce::amax}) {
    const Tensor x = tensor({2, 0, 0});
    const Tensor expected = x.scatter_reduce(0, x, x, reduce, {false});
    CHECK_SAME(x.scatter_reduce_(0, x, x, reduce, {false}), expected);
    CHECK_ERROR(IndexError, "scatter_reduce: index 3",
                x.scatter_reduce_(0, tensor({0, 3}), x, reduce, {false}));
    CHECK_SAME(x, expected);
  }
}

TEST_CASE("masked_scatter needs only as many values as the mask selects") {
  const Tensor x = zeros(3);
  CHECK_SAME(x.masked_scatter(tensor({false, true, true}), tensor({1.0, 2.0})),
             tensor({0.0, 1.0, 2.0}));
  CHECK_SAME(x.masked_scatter(tensor(false), zeros(0)), x);
  CHECK_ERROR(ValueError, "masked_scatter: the source has fewer",
              x.masked_scatter_(tensor(true), ones(2)));
  CHECK_SAME(x, zeros(3));
}

TEST_CASE("unravel_index refuses a position outside the shape") {
  CHECK_SAME(stack(unravel_index(tensor({5, 1}), {2, 3})), tensor({{1, 0}, {2, 1}}));
  CHECK_ERROR(ValueError, "out of range", unravel_index(tensor(6), {2, 3}));
  CHECK_ERROR(ValueError, "out of range", unravel_index(tensor(-1), {2, 3}));
}

}  // namespace retape::testing
