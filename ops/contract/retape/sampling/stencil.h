#pragma once

#include "taps.h"

// The taps of all dims together, as the kernels of grid_sample use them.

namespace retape::sampling {

using Position = long long;

enum class Pass : int {
  read,           ///< writes `values` from `image`
  spread,         ///< adds `values`, which are gradients, to `image`
  differentiate,  ///< writes `grid_grad` from `image` and the gradients in `values`
};

/// The operands of a pass.
struct Operands {
  void* image;
  void* values;      ///< contiguous (batch, channels, points)
  const void* grid;  ///< contiguous (batch, points, dims), as the next is
  void* grid_grad;
  Position batch;
  Position channels;
  Position points;
  Position batch_stride;  ///< the image's, as all strides here are
  Position channel_stride;
  Position sizes[3];  ///< in the order of a point's coordinates, so the last dim comes first
  Position strides[3];
  Settings how;
};

/// Calls `body(i)` for each i below Count, without a loop.
template <int Count, class Body>
[[gnu::always_inline]] inline void unrolled(const Body& body) {
  if constexpr (Count > 0) {
    unrolled<Count - 1>(body);
    body(Count - 1);
  }
}

/// All the elements of a plane that one point reads. The first coordinate's taps vary fastest.
template <class T, int Dims, Mode M>
struct Stencil {
  static constexpr int width = width_of(M);
  static constexpr int count = width * width * (Dims == 3 ? width : 1);

  /// `point` counts through the whole batch.
  void place(const Operands& o, Position point) {
    Tap<T> taps[Dims][width];
    find(taps, o, point);
    Position steps[Dims][width];
    unrolled<Dims * width>([&](int i) {
      const T index = taps[i / width][i % width].index;
      constexpr Position outside = -(Position{1} << 61);
      steps[i / width][i % width] =
          index < 0 ? outside : static_cast<Position>(index) * o.strides[i / width];
    });
    unrolled<count>([&](int k) {
      offsets[k] = steps[0][k % width] + steps[1][k / width % width];
      weights[k] = taps[0][k % width].weight * taps[1][k / width % width].weight;
      if constexpr (Dims == 3) {
        offsets[k] += steps[2][k / width / width];
        weights[k] *= taps[2][k / width / width].weight;
      }
    });
  }

  T element(const T* plane, int k) const { return offsets[k] < 0 ? 0 : plane[offsets[k]]; }

  T read(const T* plane) const {
    T sum = element(plane, 0) * weights[0];
    unrolled<count - 1>([&](int k) { sum += element(plane, k + 1) * weights[k + 1]; });
    return sum;
  }

  /// Writes a point's gradient. For each tap, `sums` has the sum over the channels of its element
  /// times the result's gradient.
  static void differentiate(const Operands& o, Position point, const T* sums) {
    Tap<T> taps[Dims][width];
    find(taps, o, point);
    for (int by = 0; by < Dims; ++by) {
      T total = 0;
      for (int k = 0; k < count; ++k) {
        T term = sums[k];
        unrolled<Dims>([&](int d) {
          const Tap<T>& tap = taps[d][(d == 0   ? k
                                       : d == 1 ? k / width
                                                : k / width / width) %
                                      width];
          term *= d == by ? tap.slope : tap.weight;
        });
        total += term;
      }
      static_cast<T*>(o.grid_grad)[point * Dims + by] = total;
    }
  }

  static void find(Tap<T> (&taps)[Dims][width], const Operands& o, Position point) {
    const T* coordinates = static_cast<const T*>(o.grid) + point * Dims;
    for (int d = 0; d < Dims; ++d) {
      find_taps(taps[d], coordinates[d], static_cast<T>(o.sizes[d]),
                {M, o.how.padding, o.how.align_corners});
    }
  }

  Position offsets[count];  ///< negative where a zero is read
  T weights[count];
};

}  // namespace retape::sampling
