#pragma once

#include <algorithm>
#include <cstdint>

#include "loops/convolution.h"
#include "retape/core/memory.h"

// The im2col matrix of a convolution, with a row for each weight and a column for each position,
// without writing it out in full. Each channel is copied to one shifted and padded plane for each
// column of the window. The rows of the window then share that plane, each starting a few lines
// further down.

namespace retape::cpu_backend {

/// One spatial dim. A convolution with fewer than three gets leading ones of size 1.
struct WindowAxis {
  int64_t input = 1;
  int64_t window = 1;
  int64_t output = 1;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;
};

/// The channels of one group of one image.
struct WindowShape {
  int64_t channels;
  WindowAxis z;
  WindowAxis y;
  WindowAxis x;

  int64_t taps() const { return z.window * y.window * x.window; }
  int64_t volume() const { return z.input * y.input * x.input; }
  int64_t positions() const { return z.output * y.output * x.output; }
};

/// The planes hold one tile of positions at a time: some whole lines, or a part of one.
class Patches {
 public:
  struct Tile {
    int64_t z;
    int64_t y;
    int64_t x;
    int64_t lines;
    int64_t length;
    int64_t first;  ///< among all the positions

    int64_t count() const { return lines * length; }
  };

  Patches(const WindowShape& shape, int64_t element_size);

  int64_t tiles() const { return shape_.z.output * line_tiles_ * column_tiles_; }
  Tile tile(int64_t index) const;

  /// In elements. After the channels' planes comes one more, which is for the bias.
  int64_t plane_size() const { return plane_size_; }
  int64_t planes() const { return shape_.channels * shape_.z.window * planes_in_slice(); }
  /// How many planes a slice of a channel has. It has one slice for each depth in the window.
  int64_t planes_in_slice() const { return phases_ * shape_.x.window; }

  /// Where each row of the matrix starts, in the order of a filter's weights and then its bias.
  const int64_t* offsets() const { return offsets_.data(); }

  /// Calls `visit(sampling)` for each plane's part that is not padding.
  template <class T, class Visit>
  void for_each_sampling(const Tile& tile, T* image, T* planes, const Visit& visit) const {
    const auto& [channels, z, y, x] = shape_;
    for (int64_t plane = 0; plane < z.window * planes_in_slice(); ++plane) {
      const Span depth = inside(z, plane / planes_in_slice(), tile.z, 1);
      const Span lines = inside(y, plane / x.window % phases_, tile.y, tile.lines + extra_lines_);
      const Span columns = inside(x, plane % x.window, tile.x, tile.length);
      if (std::min({depth.count, lines.count, columns.count}) <= 0) continue;
      T* const from = image + (depth.source * y.input + lines.source) * x.input + columns.source;
      T* const to = planes + plane * plane_size_ + lines.skipped * length_ + columns.skipped;
      for (int64_t channel = 0; channel < channels; ++channel) {
        visit(Sampling<T>{
            .image = {from + channel * shape_.volume(), std::min(y.stride, y.input) * x.input},
            .step = x.stride,
            .plane = {to + channel * z.window * planes_in_slice() * plane_size_, length_},
            .rows = lines.count,
            .columns = columns.count});
      }
    }
  }

 private:
  struct Span {
    int64_t skipped;  ///< positions, since they see padding
    int64_t count;
    int64_t source;  ///< the input element that the first of those counted sees
  };

  /// Those of `count` positions from `first` on at which `tap` of the window lies in the input.
  static Span inside(const WindowAxis& axis, int64_t tap, int64_t first, int64_t count);

  WindowShape shape_;
  int64_t phases_;       ///< rows of the window that cannot share a plane
  int64_t extra_lines_;  ///< which a plane holds for the rows that do
  int64_t lines_;        ///< of a whole tile
  int64_t length_;
  int64_t line_tiles_;
  int64_t column_tiles_;
  int64_t plane_size_;
  detail::Scratch<int64_t> offsets_;
};

}  // namespace retape::cpu_backend
