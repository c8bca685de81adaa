// A window's sum is taken in two steps: whole rows into a line, which vectorises in either memory
// format, and then along that line.

#include "retape/kernels/averaging.h"

#include <algorithm>
#include <type_traits>
#include <vector>

#include "install.h"
#include "isa.h"
#include "retape/core/memory.h"
#include "retape/core/threads.h"
#include "walk.h"

namespace retape::cpu_backend {
namespace {

using kernels::Averaging;

/// The part of a window that lies in the input, along one dim.
struct Span {
  int64_t first;
  int64_t end;
  int64_t counted;  ///< its factor of the divisor
};

std::vector<Span> spans_of(int64_t input, int64_t output, kernels::Window window,
                           bool counts_padding) {
  std::vector<Span> spans(output);
  for (int64_t i = 0; i < output; ++i) {
    const bool adapts = window.size == 0;
    const int64_t first = adapts ? i * input / output : i * window.stride - window.padding;
    const int64_t end = adapts ? ((i + 1) * input + output - 1) / output
                               : std::min(first + window.size, input + window.padding);
    Span& span = spans[i] = {std::max<int64_t>(first, 0), std::min(end, input), end - first};
    if (!counts_padding) span.counted = span.end - span.first;
  }
  return spans;
}

template <class T>
void add_to(T* __restrict sum, const T* __restrict term, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) sum[i] += term[i];
}

template <class T>
T divided(T sum, int64_t divisor) {
  // The instruction traps on the lowest integer over -1.
  if (std::is_integral_v<T> && divisor == -1) return -sum;
  return sum / static_cast<T>(divisor);
}

/// `flat` tells the compiler that the depth is 1.
template <class T, bool flat>
class Windows {
 public:
  Windows(const Tensor& input, const Tensor& output, const Averaging& how)
      : input_(input.data_ptr<T>()),
        output_(output.data_ptr<T>()),
        planes_(input.size(0)),
        height_(input.size(1)),
        depth_(input.size(3)),
        line_(input.size(2) * depth_),
        divisor_(how.divisor),
        rows_(spans_of(height_, output.size(1), how.rows, how.counts_padding)),
        columns_(spans_of(input.size(2), output.size(2), how.columns, how.counts_padding)) {}

  void average() const {
    const auto row_count = std::ssize(rows_);
    const int64_t work = line_ * (rows_[0].end - rows_[0].first);
    parallel_for(planes_ * row_count, grain_for(work), [&](int64_t begin, int64_t end) {
      const detail::Scratch<T> line(line_);
      T* out = output_ + begin * std::ssize(columns_) * depth();
      for (int64_t i = begin; i < end; ++i) {
        const Span& row = rows_[i % row_count];
        const T* plane = input_ + i / row_count * height_ * line_;
        std::copy_n(plane + row.first * line_, line_, line.data());
        for (int64_t y = row.first + 1; y < row.end; ++y) {
          add_to(line.data(), plane + y * line_, line_);
        }
        for (const Span& column : columns_) {
          write_mean(out, line.data(), column, divisor(row, column));
          out += depth();
        }
      }
    });
  }

  /// Reads the output and writes the input.
  void spread() const {
    parallel_for(planes_, grain_for(height_ * line_), [&](int64_t begin, int64_t end) {
      const detail::Scratch<T> line(line_);
      const T* grad = output_ + begin * std::ssize(rows_) * std::ssize(columns_) * depth();
      for (int64_t i = begin; i < end; ++i) {
        T* plane = input_ + i * height_ * line_;
        std::fill_n(plane, height_ * line_, T(0));
        for (const Span& row : rows_) {
          std::fill_n(line.data(), line_, T(0));
          for (const Span& column : columns_) {
            add_shares(line.data(), grad, column, divisor(row, column));
            grad += depth();
          }
          for (int64_t y = row.first; y < row.end; ++y) {
            add_to(plane + y * line_, line.data(), line_);
          }
        }
      }
    });
  }

 private:
  int64_t depth() const { return flat ? 1 : depth_; }
  int64_t divisor(const Span& row, const Span& column) const {
    return divisor_ != 0 ? divisor_ : row.counted * column.counted;
  }

  void write_mean(T* __restrict out, const T* __restrict line, Span column, int64_t by) const {
    for (int64_t c = 0; c < depth(); ++c) out[c] = line[column.first * depth() + c];
    for (int64_t x = column.first + 1; x < column.end; ++x) {
      for (int64_t c = 0; c < depth(); ++c) out[c] += line[x * depth() + c];
    }
    for (int64_t c = 0; c < depth(); ++c) out[c] = divided(out[c], by);
  }

  void add_shares(T* __restrict line, const T* __restrict grad, Span column, int64_t by) const {
    for (int64_t x = column.first; x < column.end; ++x) {
      for (int64_t c = 0; c < depth(); ++c) line[x * depth() + c] += divided(grad[c], by);
    }
  }

  T* input_;
  T* output_;
  int64_t planes_;
  int64_t height_;
  int64_t depth_;
  int64_t line_;  ///< the elements in a row of the input
  int64_t divisor_;
  std::vector<Span> rows_;
  std::vector<Span> columns_;
};

template <class Run>
void with_windows(const Tensor& input, const Tensor& output, const Averaging& how, const Run& run) {
  if (input.dtype() == int64) return run(Windows<int64_t, false>(input, output, how));
  switch_float(input.dtype(), [&]<class T>() {
    input.size(3) == 1 ? run(Windows<T, true>(input, output, how))
                       : run(Windows<T, false>(input, output, how));
  });
}

void avg_pool2d(const Tensor& result, const Tensor& input, const Averaging& how) {
  with_windows(input, result, how, [](const auto& windows) { windows.average(); });
}

void avg_pool2d_backward(const Tensor& input_grad, const Tensor& grad, const Averaging& how) {
  with_windows(input_grad, grad, how, [](const auto& windows) { windows.spread(); });
}

}  // namespace

void install_averaging() {
  kernels::avg_pool2d.set(DeviceType::cpu, avg_pool2d);
  kernels::avg_pool2d_backward.set(DeviceType::cpu, avg_pool2d_backward);
}

}  // namespace retape::cpu_backend
