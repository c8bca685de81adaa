// Runs a plan.

#include <algorithm>
#include <cstring>

#include "fourier/plan.h"
#include "isa.h"
#include "kernels/walk.h"
#include "retape/core/memory.h"
#include "retape/core/threads.h"

namespace retape::cpu_backend {
namespace {

using Bytes = detail::Scratch<std::byte>;

/// Calls `body(matrix, first column, count)` for groups of columns that fill the lanes. The last of
/// each matrix takes the odd ones too.
void for_each_column_group(int64_t matrices, int64_t rows, int64_t columns, int64_t lanes,
                           FunctionRef<void(int64_t, int64_t, int64_t)> body) {
  const int64_t groups = std::max<int64_t>(columns / lanes, 1);
  parallel_for(matrices * groups, grain_for(2 * rows * lanes), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t first = i % groups * lanes;
      body(i / groups, first, i % groups == groups - 1 ? columns - first : lanes);
    }
  });
}

template <class T>
void widen_real_row(T* wide, const T* row, int64_t length, bool is_spectrum) {
  if (is_spectrum) {
    wide[0] = row[0];
    wide[1] = 0;
    for (int64_t k = 1; k <= length / 2; ++k) {
      wide[2 * k] = wide[2 * (length - k)] = row[2 * k];
      wide[2 * k + 1] = row[2 * k + 1];
      wide[2 * (length - k) + 1] = -row[2 * k + 1];
    }
  } else {
#pragma omp simd
    for (int64_t k = 0; k < length; ++k) {
      wide[2 * k] = row[k];
      wide[2 * k + 1] = 0;
    }
  }
}

template <class T>
void narrow_real_row(T* row, const T* wide, int64_t length, bool is_spectrum) {
  if (is_spectrum) {
    std::memcpy(row, wide, (length + 1) * sizeof(T));
    row[1] = 0;
  } else {
#pragma omp simd
    for (int64_t k = 0; k < length; ++k) row[k] = wide[2 * k];
  }
}

}  // namespace

int64_t FourierPlan::rows_at_once() const {
  if (method_ == Method::four_step) return 1;
  return first_ ? first_->rows_at_once() : lanes_for(dtype_) * std::max<int64_t>(128 / length_, 1);
}

void FourierPlan::transform_rows(FourierRows out, FourierRows in, int64_t count, bool inverse,
                                 double scale) const {
  switch (method_) {
    case Method::in_lanes:
      return in_lanes({out.data, out.bytes_apart / point_bytes_, 1},
                      {in.data, in.bytes_apart / point_bytes_, 1}, count, inverse, scale);
    case Method::four_step:
      for (int64_t row = 0; row < count; ++row) four_step(out[row], in[row], inverse, scale);
      return;
    case Method::bluestein: return bluestein(out, in, count, inverse, scale);
    case Method::even_real: return even_real(out, in, count, inverse, scale);
    case Method::odd_real: return odd_real(out, in, count, inverse, scale);
  }
}

void FourierPlan::transform_columns(std::byte* out, std::byte* in, int64_t matrices,
                                    int64_t columns, bool inverse, double scale) const {
  const auto transform = [&](int64_t matrix, int64_t first, int64_t count) {
    const int64_t start = (matrix * length_ * columns + first) * point_bytes_;
    in_lanes({out + start, 1, columns}, {in + start, 1, columns}, count, inverse, scale);
  };
  for_each_column_group(matrices, length_, columns, lanes_for(dtype_), transform);
}

void FourierPlan::in_lanes(FourierLines out, FourierLines in, int64_t count, bool inverse,
                           double scale) const {
  const Bytes work(2 * length_ * vector_loops().vector_bytes);
  loops_->transform(
      {stages_.data(), length_, places_.data(), out, in, count, inverse, scale, work.data()});
}

// The transforms of the columns are stored as rows, which leaves the terms in their order at the
// end.
void FourierPlan::four_step(std::byte* out, std::byte* in, bool inverse, double scale) const {
  const int64_t height = first_->length_;
  const int64_t width = second_->length_;
  const Bytes between(length_ * point_bytes_);
  const auto transform = [&](int64_t /*matrix*/, int64_t first, int64_t count) {
    const int64_t start = first * height * point_bytes_;
    std::byte* rows = &between[start];
    first_->in_lanes({rows, height, 1}, {in + first * point_bytes_, 1, width}, count, inverse, 1);
    loops_->multiply(rows, rows, &factors_[start], count * height, inverse);
  };
  for_each_column_group(1, height, width, lanes_for(dtype_), transform);
  second_->transform_columns(out, between.data(), 1, height, inverse, scale);
}

void FourierPlan::bluestein(FourierRows out, FourierRows in, int64_t count, bool inverse,
                            double scale) const {
  const int64_t padded = first_->length_;
  const int64_t row_bytes = length_ * point_bytes_;
  // The gap keeps the rows from meeting in one set of the cache.
  const int64_t bytes_apart = padded * point_bytes_ + detail::block_alignment;
  const Bytes memory(count * bytes_apart);
  const FourierRows rows = {memory.data(), bytes_apart};
  const std::byte* chirp = factors_.data();
  for (int64_t row = 0; row < count; ++row) {
    loops_->multiply(rows[row], in[row], chirp, length_, inverse);
    std::memset(rows[row] + row_bytes, 0, bytes_apart - row_bytes);
  }
  first_->transform_rows(rows, rows, count, false, 1);
  for (int64_t row = 0; row < count; ++row) {
    loops_->multiply(rows[row], rows[row], chirp + row_bytes, padded, inverse);
  }
  first_->transform_rows(rows, rows, count, true, scale);
  for (int64_t row = 0; row < count; ++row) {
    loops_->multiply(out[row], rows[row], chirp, length_, inverse);
  }
}

void FourierPlan::even_real(FourierRows out, FourierRows in, int64_t count, bool inverse,
                            double scale) const {
  if (!inverse) first_->transform_rows(out, in, count, false, scale);
  loops_->untangle(out, inverse ? in : out, count, factors_.data(), length_ / 2, inverse);
  if (inverse) first_->transform_rows(out, out, count, true, 2 * scale);
}

void FourierPlan::odd_real(FourierRows out, FourierRows in, int64_t count, bool inverse,
                           double scale) const {
  const Bytes memory(count * length_ * point_bytes_);
  const FourierRows wide = {memory.data(), length_ * point_bytes_};
  switch_float(to_real(dtype_), [&]<class T>() {
    const auto numbers = [](std::byte* row) { return reinterpret_cast<T*>(row); };
    for (int64_t row = 0; row < count; ++row) {
      widen_real_row(numbers(wide[row]), numbers(in[row]), length_, inverse);
    }
    first_->transform_rows(wide, wide, count, inverse, scale);
    for (int64_t row = 0; row < count; ++row) {
      narrow_real_row(numbers(out[row]), numbers(wide[row]), length_, !inverse);
    }
  });
}

}  // namespace retape::cpu_backend
