// Kernels that compare the elements of a row.

#include <algorithm>
#include <bit>
#include <cmath>

#include "for_each_row.h"
#include "install.h"
#include "isa.h"
#include "retape/kernels/reduction.h"

namespace retape::cpu_backend {
namespace {

/// The rows as float32, float64 or int64, whichever holds their values.
Tensor comparable(const Tensor& rows) {
  return rows.to(rows.is_floating_point() ? detail::widened(rows.dtype()) : int64);
}

void arg_extreme(const Tensor& positions, const Tensor& narrow_rows, bool largest) {
  const Tensor rows = comparable(narrow_rows);
  const int64_t length = rows.shape().back();
  auto* out = positions.data_ptr<int64_t>();
  if (rows.dtype() == int64) {
    for_each_row(rows, 2, [&](int64_t row, int64_t start) {
      const int64_t* in = rows.data_ptr<int64_t>() + start;
      out[row] =
          (largest ? std::max_element(in, in + length) : std::min_element(in, in + length)) - in;
    });
    return;
  }
  switch_float(rows.dtype(), [&]<class T>() {
    for_each_row(rows, 1, [&](int64_t row, int64_t start) {
      out[row] = float_loops<T>().arg_extreme(rows.data_ptr<T>() + start, length, largest);
    });
  });
}

/// An integer that orders as the number does, with the two zeros equal and NaN on top.
int64_t sort_key(double number) {
  if (std::isnan(number)) return INT64_MAX;
  const auto magnitude = std::bit_cast<int64_t>(std::abs(number));
  return number < 0 ? -magnitude : magnitude;
}

void argsort(const Tensor& positions, const Tensor& narrow_rows, bool descending) {
  // The position breaks ties, which makes the sort stable.
  using Entry = std::pair<int64_t, int64_t>;
  const Tensor rows = narrow_rows.to(narrow_rows.is_floating_point() ? float64 : int64);
  const int64_t length = rows.shape().back();
  for_each_row(rows, 32, [&](int64_t /*row*/, int64_t start) {
    const detail::Scratch<Entry> entries(length);
    for (int64_t i = 0; i < length; ++i) {
      const int64_t key = rows.dtype() == int64 ? rows.data_ptr<int64_t>()[start + i]
                                                : sort_key(rows.data_ptr<double>()[start + i]);
      entries[i] = {descending ? ~key : key, i};
    }
    std::sort(entries.data(), entries.data() + length);
    int64_t* out = positions.data_ptr<int64_t>() + start;
    for (int64_t i = 0; i < length; ++i) out[i] = entries[i].second;
  });
}

}  // namespace

void install_order() {
  kernels::arg_extreme.set(DeviceType::cpu, arg_extreme);
  kernels::argsort.set(DeviceType::cpu, argsort);
}

}  // namespace retape::cpu_backend
