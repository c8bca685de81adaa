#pragma once

#include <algorithm>
#include <type_traits>

#include "isa.h"
#include "kernels/walk.h"
#include "loops/pooling.h"
#include "retape/core/memory.h"
#include "retape/core/threads.h"
#include "retape/kernels/network.h"

namespace retape::cpu_backend {

/// The windows along one dim.
class Axis {
 public:
  Axis(int64_t input, int64_t output, kernels::Window window, bool counts_padding = false)
      : spans_(output),
        axis_{{input, output, window.size, window.stride, window.padding, window.dilation},
              spans_.data()} {
    for (int64_t i = 0; i < output; ++i) spans_[i] = pooling::span_of(axis_, i, counts_padding);
  }

  const PoolAxis& operator*() const { return axis_; }

 private:
  detail::Scratch<Span> spans_;
  PoolAxis axis_;
};

inline int64_t input_plane(const Pooling& config) {
  return config.rows.input * config.columns.input;
}
inline int64_t output_plane(const Pooling& config) {
  return config.rows.output * config.columns.output;
}

/// An operand of a pooling loop, which writes it unless T is const.
template <class T>
struct Planes {
  T* first;
  int64_t size;  ///< rows times columns
};

/// A buffer for a few planes of one operand, interleaved so that they look like the channels of one
/// channels-last plane.
template <class T>
class Interleaved {
 public:
  Interleaved(Planes<T> planes, int64_t most) : planes_(planes), buffer_(planes.size * most) {}

  T* load(int64_t first, int64_t count) const {
    if constexpr (std::is_const_v<T>) {
      transpose(buffer_.data(), planes_.first + first * planes_.size, count, planes_.size);
    }
    return buffer_.data();
  }
  void store(int64_t first, int64_t count) const {
    if constexpr (!std::is_const_v<T>) {
      transpose(planes_.first + first * planes_.size, buffer_.data(), planes_.size, count);
    }
  }

 private:
  static void transpose(void* out, const void* in, int64_t rows, int64_t columns) {
    using Bits = std::conditional_t<sizeof(T) == sizeof(float), float, double>;
    float_loops<Bits>().transpose(static_cast<Bits*>(out), rows,
                                  {static_cast<const Bits*>(in), columns, rows, columns});
  }

  Planes<T> planes_;
  detail::Scratch<std::remove_const_t<T>> buffer_;
};

/// Shares out a loop that writes `height` rows of each plane.
template <class Loop, class... T>
void run_by_rows(Loop loop, const Pooling& config, int64_t height, Planes<T>... operands) {
  const int64_t work = (operands.size + ...) / height * config.depth;
  parallel_for(config.planes * height, grain_for(work), [&](int64_t begin, int64_t end) {
    loop(operands.first..., config, RowRange{begin, end});
  });
}

/// As run_by_rows, for a loop that is vectorised along the depth. Planes of depth 1 are interleaved
/// a few at a time, which fills the vectors whatever the size of the windows.
template <class Loop, class... T>
void run_along_depth(Loop loop, const Pooling& config, int64_t height, Planes<T>... operands) {
  if (config.depth > 1 || config.planes == 1) return run_by_rows(loop, config, height, operands...);
  const int64_t most = std::min<int64_t>(max_vector_bytes / sizeof(float), config.planes);
  const int64_t groups = (config.planes + most - 1) / most;
  parallel_for(groups, grain_for(most * (operands.size + ...)), [&](int64_t begin, int64_t end) {
    const auto run_in = [&](const auto&... buffers) {
      for (int64_t first = begin * most; first < end * most; first += most) {
        const int64_t count = std::min(most, config.planes - first);
        loop(buffers.load(first, count)..., {config.rows, config.columns, 1, count, config.divisor},
             RowRange{0, height});
        (buffers.store(first, count), ...);
      }
    };
    run_in(Interleaved<T>(operands, most)...);
  });
}

}  // namespace retape::cpu_backend
