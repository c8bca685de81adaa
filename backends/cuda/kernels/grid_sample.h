#pragma once

#include "grid.h"
#include "retape/sampling/stencil.h"

namespace retape::gpu {

/// One pass of grid_sample, with a thread for each point. It goes through all the channels.
template <int DType, int Dims, int Mode, int Pass>
struct GridSample {
  using Arguments = sampling::Operands;
  using T = Element<DType>;
  using Stencil = sampling::Stencil<T, Dims, static_cast<sampling::Mode>(Mode)>;
  static constexpr auto pass = static_cast<sampling::Pass>(Pass);

  static void run(const Arguments& a) {
    for_each_index(a.batch * a.points, [&](Int64 point) {
      const Int64 sample = point / a.points;
      Stencil stencil;
      stencil.place(a, point);
      T sums[Stencil::count] = {};
      for (Int64 c = 0; c < a.channels; ++c) {
        T* plane = static_cast<T*>(a.image) + sample * a.batch_stride + c * a.channel_stride;
        T& value = static_cast<T*>(a.values)[(sample * (a.channels - 1) + c) * a.points + point];
        if constexpr (pass == sampling::Pass::read) {
          value = stencil.read(plane);
        } else {
          const T grad = value;
          for (int k = 0; k < Stencil::count; ++k) {
            if constexpr (pass == sampling::Pass::differentiate) {
              sums[k] += grad * stencil.element(plane, k);
            } else if (stencil.offsets[k] >= 0) {
              atomicAdd(plane + stencil.offsets[k], grad * stencil.weights[k]);
            }
          }
        }
      }
      if constexpr (pass == sampling::Pass::differentiate) Stencil::differentiate(a, point, sums);
    });
  }
};

}  // namespace retape::gpu
