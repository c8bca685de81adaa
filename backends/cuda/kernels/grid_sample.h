#pragma once

#include "grid.h"
#include "retape/sampling/operands.h"

namespace retape::gpu {

/// One pass of grid_sample, with a thread for each point. It goes through all the channels.
template <int DType, int Dims, int Mode, int Pass>
struct GridSample {
  using Arguments = sampling::Operands;
  using T = Element<DType>;
  static constexpr auto mode = static_cast<sampling::Mode>(Mode);
  static constexpr auto pass = static_cast<sampling::Pass>(Pass);
  static constexpr int width = sampling::width_of(mode);
  static constexpr int count = width * width * (Dims == 3 ? width : 1);

  /// All the elements of a plane that one point reads.
  struct Stencil {
    const sampling::Tap<T>& tap(int k, int d) const {
      return axes[d][(d == 0 ? k : d == 1 ? k / width : k / width / width) % width];
    }

    /// Negative where a zero is read.
    Int64 offset(int k, const Arguments& a) const {
      Int64 sum = 0;
      for (int d = 0; d < Dims; ++d) {
        if (tap(k, d).index < 0) return -1;
        sum += static_cast<Int64>(tap(k, d).index) * a.strides[d];
      }
      return sum;
    }

    /// Or its derivative by a coordinate, unless `by` is -1.
    T weight(int k, int by) const {
      T product = 1;
      for (int d = 0; d < Dims; ++d) product *= d == by ? tap(k, d).slope : tap(k, d).weight;
      return product;
    }

    sampling::Tap<T> axes[Dims][width];
  };

  static void run(const Arguments& a) {
    for_each_index(a.batch * a.points, [&](Int64 point) {
      Stencil stencil;
      for (int d = 0; d < Dims; ++d) {
        find_taps(stencil.axes[d], static_cast<const T*>(a.grid)[point * Dims + d],
                  static_cast<T>(a.sizes[d]), {mode, a.how.padding, a.how.align_corners});
      }
      Int64 offsets[count];
      for (int k = 0; k < count; ++k) offsets[k] = stencil.offset(k, a);

      const Int64 sample = point / a.points;
      T sums[count] = {};  // of each element times the result's gradient
      for (Int64 c = 0; c < a.channels; ++c) {
        T* plane = static_cast<T*>(a.image) + sample * a.batch_stride + c * a.channel_stride;
        T* cell = static_cast<T*>(a.values) + (sample * (a.channels - 1) + c) * a.points + point;
        const auto element = [&](int k) { return offsets[k] < 0 ? 0 : plane[offsets[k]]; };
        T value = pass == sampling::Pass::read ? 0 : *cell;
        for (int k = 0; k < count; ++k) {
          if constexpr (pass == sampling::Pass::read) {
            value += element(k) * stencil.weight(k, -1);
          } else if constexpr (pass == sampling::Pass::differentiate) {
            sums[k] += value * element(k);
          } else if (offsets[k] >= 0) {
            atomicAdd(plane + offsets[k], value * stencil.weight(k, -1));
          }
        }
        if constexpr (pass == sampling::Pass::read) *cell = value;
      }
      for (int by = 0; pass == sampling::Pass::differentiate && by < Dims; ++by) {
        T total = 0;
        for (int k = 0; k < count; ++k) total += sums[k] * stencil.weight(k, by);
        static_cast<T*>(a.grid_grad)[point * Dims + by] = total;
      }
    });
  }
};

}  // namespace retape::gpu
