#include <numeric>
#include <vector>

#include "support/check.h"

namespace {

/// Counts up from `first`, in matrices that have gaps between their rows.
template <class T>
void check_transposed_copy(int64_t rows, int64_t columns, T first) {
  constexpr int64_t planes = 3;
  const int64_t pitch = columns + 5;
  std::vector<T> values(planes * rows * pitch);
  std::iota(values.begin(), values.end(), first);
  const rt::Tensor source = rt::tensor(values, {planes, rows, pitch}).narrow(2, 1, columns);
  const rt::Tensor target = rt::zeros({planes, columns, rows + 3}, source.options());
  target.narrow(2, 2, rows).copy_(source.mT());

  std::vector<T> expected(target.numel());
  for (int64_t i = 0; i < planes * rows; ++i) {
    for (int64_t column = 0; column < columns; ++column) {
      expected[(i / rows * columns + column) * (rows + 3) + 2 + i % rows] =
          values[i * pitch + 1 + column];
    }
  }
  CHECK(target.to_vector<T>() == expected);
}

}  // namespace

TEST_CASE("a stack of tiny matrices is copied into another layout and dtype") {
  const rt::Tensor values = rt::arange(2 * 703 * 15, {.dtype = rt::int32});
  const rt::Tensor source = values.view({2, 703, 3, 5}).narrow(1, 1, 701).mT();
  std::vector<double> expected;
  for (int i = 0; i < 2 * 701 * 15; ++i) {
    const int matrix = i / (701 * 15) * 703 + i / 15 % 701 + 1;
    const int position = matrix * 15 + i % 3 * 5 + i % 15 / 3;
    expected.push_back(position);
  }
  CHECK(rt::empty(source.shape(), {.dtype = rt::float64}).copy_(source).to_vector<double>() ==
        expected);
}

TEST_CASE("a transposed copy moves each element's bits, and nothing beyond its edges") {
  for (const rt::Shape& shape : {rt::Shape{64, 32}, {77, 45}, {3, 500}, {200, 9}}) {
    const int64_t rows = shape[0];
    const int64_t columns = shape[1];
    INFO(rows, " by ", columns);
    // As floats, these would be signalling NaNs.
    check_transposed_copy<int32_t>(rows, columns, 0x7f800001);
    check_transposed_copy<int64_t>(rows, columns, 0x7ff0000000000001);
    check_transposed_copy<float>(rows, columns, 1);
    check_transposed_copy<int16_t>(rows, columns, 1);
  }
}
