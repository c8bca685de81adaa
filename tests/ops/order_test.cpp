#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/check.h"
#include "support/values.h"

namespace retape::testing {
namespace {

bool is_below(double a, double b) { return a < b || (std::isnan(b) && !std::isnan(a)); }

Tensor stable_order(const Tensor& row, bool descending) {
  const Values numbers = values(row);
  std::vector<int64_t> order(numbers.size());
  std::iota(order.begin(), order.end(), 0);
  const auto precedes = [&](int64_t i, int64_t j) {
    return descending ? is_below(numbers[j], numbers[i]) : is_below(numbers[i], numbers[j]);
  };
  std::ranges::sort(order,
                    [&](int64_t i, int64_t j) { return i < j ? !precedes(j, i) : precedes(i, j); });
  return tensor(order);
}

/// Many ties, and for floats every kind of special number.
Tensor awkward(int64_t length, DType dtype) {
  if (!is_floating_point(dtype)) {
    return (randint(-20, 20, length) * 0x0102030405060708 / 4).to(dtype);
  }
  const Tensor pool = cat({tensor({nan, -nan, inf, -inf, 0.0, -0.0, 1e-40}), randn(20) * 100});
  return pool[randint(0, pool.numel(), length)].to(dtype);
}

constexpr DType ordered_dtypes[] = {uint8,   int8,     int16,   int32,  int64,
                                    float16, bfloat16, float32, float64};

}  // namespace

TEST_CASE("sort is stable and topk is its head, with NaN on top") {
  manual_seed(0);
  for (const DType dtype : ordered_dtypes) {
    for (const int64_t length : {1, 7, 30, 100, 1000}) {
      for (const bool descending : {false, true}) {
        INFO(to_string(dtype), " ", length, " ", descending);
        const Tensor x = awkward(length, dtype);
        const Tensor order = stable_order(x, descending);
        const auto [sorted, indices] = x.sort(0, {.descending = descending});
        CHECK_SAME(indices, order);
        CHECK_SAME(sorted, x[order]);
        for (const int64_t k : {int64_t{0}, length / 100, length / 2, length}) {
          const auto [top, places] = x.topk(k, 0, {.largest = descending});
          CHECK_SAME(top, sorted.slice(0, 0, k));
          CHECK_SAME(x[places], top);
          CHECK(places.unique().values.numel() == k);
        }
      }
    }
  }
  CHECK_SAME(tensor({true, false, true}).argsort(), tensor({1, 0, 2}));
  CHECK_SAME(tensor({INT64_MAX, INT64_MIN, INT64_MAX - 1}).argsort(), tensor({1, 2, 0}));
  CHECK(ones({3, 4}).t().sort(0).values.stride() == Strides{1, 4});
}

TEST_CASE("the median is the lower middle of the stable order, or the first NaN") {
  manual_seed(0);
  for (const int64_t length : {1, 2, 6, 101}) {
    const Tensor x = randint(0, 5, {length, 3});
    CHECK_SAME(x.median(0).indices, x.argsort(0)[(length - 1) / 2]);
    CHECK_SAME(x.median(), x.flatten().sort().values[(3 * length - 1) / 2]);
  }
  const auto [value, index] = tensor({2.0, nan, 1.0, nan, 2.0, 2.0}).median(0);
  CHECK_SAME(value, tensor(nan));
  CHECK_SAME(index, tensor(1));
}

TEST_CASE("unique finds elements and slices") {
  const Unique flat = tensor({{nan, 1.0, nan}, {0.0, -0.0, 1.0}})
                          .unique({.return_inverse = true, .return_counts = true});
  CHECK_SAME(flat.values, tensor({0.0, 1.0, nan, nan}));
  CHECK_SAME(flat.inverse_indices, tensor({{2, 1, 3}, {0, 0, 1}}));
  CHECK_SAME(flat.counts, tensor({2, 2, 1, 1}));
  CHECK_FALSE(tensor(3).unique({.return_counts = true}).inverse_indices.defined());
  CHECK_SAME(zeros({2, 0}).unique({.dim = 1}).values, zeros({2, 0}));

  // Rows of binary digits sort as the numbers that they spell.
  manual_seed(0);
  const Tensor digits = randint(0, 2, {60, 5});
  const Tensor place_values = tensor({16, 8, 4, 2, 1});
  const Unique rows = digits.unique({.return_inverse = true, .return_counts = true, .dim = 0});
  const Unique numbers = digits.mv(place_values).unique({.return_counts = true});
  CHECK_SAME(rows.values.mv(place_values), numbers.values);
  CHECK_SAME(rows.counts, numbers.counts);
  CHECK_SAME(rows.values[rows.inverse_indices], digits);
  CHECK_SAME(digits.t().unique({.dim = -1}).values, rows.values.t());
}

TEST_CASE("searchsorted counts the elements below each value") {
  manual_seed(0);
  for (const DType dtype : ordered_dtypes) {
    for (const int64_t length : {0, 1, 2, 13, 64}) {
      const Tensor rows = randint(0, 9, {2, length}).to(dtype);
      const Tensor wanted = randint(0, 11, {2, 7}).to(dtype);
      const auto [sorted, sorter] = rows.sort();
      CHECK_SAME(searchsorted(sorted, wanted), (rows.unsqueeze(1) < wanted.unsqueeze(2)).sum(2));
      CHECK_SAME(searchsorted(rows, wanted, {.out_int32 = true, .right = true, .sorter = sorter}),
                 (rows.unsqueeze(1) <= wanted.unsqueeze(2)).sum(2).to(int32));
    }
  }
  CHECK_SAME(searchsorted(tensor({1, 2, 3}), 2.5), tensor(2));
  CHECK_SAME(searchsorted(tensor({1, 100}, {.dtype = uint8}), 300), tensor(2));
  CHECK_SAME(searchsorted(tensor({1.0, 2.0, nan}), tensor({{nan}, {2.0}})), tensor({{2}, {1}}));
}

TEST_CASE("bincount counts, or adds weights") {
  const Tensor x = tensor({3, 0, 3}, {.dtype = uint8});
  CHECK_SAME(x.bincount({}, {.minlength = 5}), tensor({1, 0, 0, 2, 0}));
  CHECK_SAME(x.bincount(tensor({0.5, 2.0, 1.0})), tensor({2.0, 0.0, 0.0, 1.5}));
  CHECK_SAME(x.bincount(x), tensor({0, 0, 0, 6}, {.dtype = float64}));
  CHECK_SAME(x.slice(0, 0, 0).bincount({}, {.minlength = 1}), tensor({0}));
}

TEST_CASE("the order ops refuse bad input in their own name") {
  const Tensor z = zeros(2, {.dtype = complex64});
  const Tensor x = tensor({3, 1});
  CHECK_ERROR(DTypeError, "sort: complex", z.sort());
  CHECK_ERROR(DTypeError, "unique: complex", z.unique());
  CHECK_ERROR(DTypeError, "median: complex", z.median());
  CHECK_ERROR(DTypeError, "topk: it is not defined for bool", (x > 0).topk(1));
  CHECK_ERROR(ShapeError, "topk: k must be from 0 to 2", x.topk(3));
  CHECK_ERROR(ShapeError, "unique: the slices", zeros({2, 0}).unique({.dim = 0}));
  CHECK_ERROR(ShapeError, "searchsorted: the sequence", searchsorted(ones({2, 3}), ones({3, 3})));
  CHECK_ERROR(ShapeError, "searchsorted: the sorter must hold", searchsorted(x, 2, {.sorter = x}));
  CHECK_ERROR(ShapeError, "bincount: there is no bin for the element -3", (-x).bincount());
  CHECK_ERROR(ShapeError, "bincount: the weights", x.bincount(ones(3)));
  CHECK_ERROR(DTypeError, "bincount: expected integers", ones(2).bincount());
  CHECK_ERROR(AutogradError, "unique: this op has no derivative",
              leaf({1, 2}).unique().values.sum().backward());
}

TEST_CASE("long rows sort stably, however their keys cluster and on any number of threads") {
  manual_seed(0);
  const int before = get_num_threads();
  for (const int64_t length : {12, 13, 25, 4097, 100003}) {
    const auto whole = [&](int64_t limit) { return randint(-limit, limit, length); };
    const Tensor near_one = 1 + whole(5000).to(float64) * 0x1p-52;
    // The last three have keys that differ only in bits for which a position leaves no room.
    for (const Tensor& x :
         {randn(length), awkward(length, float32), whole(3), zeros(length), -arange(length),
          whole(INT64_MAX), whole(60).abs().exp2(), awkward(length, float64),
          where(rand(length) < 0.1, randn(length, {.dtype = float64}), near_one),
          whole(3) * (int64_t{1} << 61) + whole(4) * 1024}) {
      const bool descending = length % 2 == 0;
      const Tensor expected = stable_order(x, descending);
      for (const int threads : {1, 3}) {
        INFO(to_string(x.dtype()), " ", length, " ", threads);
        set_num_threads(threads);
        CHECK_SAME(x.argsort(0, {.descending = descending}), expected);
      }
    }
  }
  set_num_threads(before);
}

}  // namespace retape::testing
