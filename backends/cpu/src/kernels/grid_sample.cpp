#include "retape/kernels/grid_sample.h"

#include <algorithm>
#include <cstring>

#include "kernels/walk.h"
#include "retape/core/threads.h"

namespace retape::cpu_backend {
namespace {

/// So many points have their taps found at a time, and then go through one plane after another.
constexpr int64_t points_in_block = 64;

/// Some channels of one sample, at one block of points.
struct SampledBlock {
  int64_t sample;
  int64_t first_point;
  int64_t first_channel;
  int64_t end_channel;
};

// Every processor has vectors of this size, and wider ones gain little where elements are fetched
// one by one.
using FourFloats [[gnu::vector_size(16)]] = float;
using TwoDoubles [[gnu::vector_size(16)]] = double;

/// All the elements of a plane that a few points read, with a point in each lane of a V.
template <class T, class V>
class PointLanes {
 public:
  static constexpr int lanes = 16 / sizeof(T);

  /// Takes `count` points. Further lanes repeat the last.
  void place(const sampling::Operands& o, const T* grid, int count) {
    const int width = sampling::width_of(o.how.mode);
    taps_ = 0;
    Element along[3][4];
    for (int d = 0; d < o.dims; ++d) {
      const V coordinates =
          each_lane([&](int i) { return grid[std::min(i, count - 1) * o.dims + d]; });
      find_taps(axes_[d], coordinates, static_cast<T>(o.sizes[d]), o.how);
      for (int j = 0; j < width; ++j) {
        const sampling::Tap<V>& tap = axes_[d][j];
        Element& element = along[d][j];
        element.weight = tap.weight;
        element.inside = tap.index >= 0;
        const V index = element.inside ? tap.index : 0;
#pragma GCC unroll 4
        for (int i = 0; i < lanes; ++i) {
          element.offsets[i] = static_cast<int64_t>(index[i]) * o.strides[d];
        }
      }
    }
    for (int z = 0; z < (o.dims == 3 ? width : 1); ++z) {
      for (int y = 0; y < width; ++y) {
        Element deep;
        if (o.dims == 3) combine(deep, along[1][y], along[2][z]);
        const Element& row = o.dims == 3 ? deep : along[1][y];
        for (int x = 0; x < width; ++x) combine(elements_[taps_++], along[0][x], row);
      }
    }
  }

  V read(const T* plane) const {
    V sum = {};
    for (int k = 0; k < taps_; ++k) sum += fetch(plane, k) * elements_[k].weight;
    return sum;
  }

  void spread(T* plane, V grad) const {
    for (int k = 0; k < taps_; ++k) {
      const Element& element = elements_[k];
      const V terms = element.inside ? grad * element.weight : 0;
#pragma GCC unroll 4
      for (int i = 0; i < lanes; ++i) plane[element.offsets[i]] += terms[i];
    }
  }

  /// Sums each element times the result's gradient over the channels.
  void collect(const T* plane, V grad, bool is_first) {
    for (int k = 0; k < taps_; ++k) sums_[k] = (is_first ? V{} : sums_[k]) + grad * fetch(plane, k);
  }

  /// The gradient of one coordinate, from those sums.
  V gradient(const sampling::Operands& o, int by) const {
    const int width = sampling::width_of(o.how.mode);
    const auto factor = [&](int d, int j) {
      return d == by ? axes_[d][j].slope : axes_[d][j].weight;
    };
    const V* sum = sums_;
    V total = {};
    for (int z = 0; z < (o.dims == 3 ? width : 1); ++z) {
      for (int y = 0; y < width; ++y) {
        V row = {};
        for (int x = 0; x < width; ++x) row += *sum++ * factor(0, x);
        total += row * (o.dims == 3 ? factor(1, y) * factor(2, z) : factor(1, y));
      }
    }
    return total;
  }

  template <class Lane>
  static V each_lane(const Lane& lane) {
    if constexpr (lanes == 4) {
      return V{lane(0), lane(1), lane(2), lane(3)};
    } else {
      return V{lane(0), lane(1)};
    }
  }

 private:
  /// A lane that lies outside has the offset of some element too, so that no access needs a branch.
  struct Element {
    int64_t offsets[lanes];
    V weight;
    decltype(V{} < 0) inside;
  };

  static void combine(Element& both, const Element& a, const Element& b) {
#pragma GCC unroll 4
    for (int i = 0; i < lanes; ++i) both.offsets[i] = a.offsets[i] + b.offsets[i];
    both.weight = a.weight * b.weight;
    both.inside = a.inside & b.inside;
  }

  V fetch(const T* plane, int k) const {
    const V fetched = each_lane([&](int i) { return plane[elements_[k].offsets[i]]; });
    return elements_[k].inside ? fetched : 0;
  }

  int taps_;
  sampling::Tap<V> axes_[3][4];
  Element elements_[16];
  V sums_[16];
};

template <class T, class V>
void sample_block(const sampling::Operands& o, sampling::Pass pass, const SampledBlock& block) {
  constexpr int lanes = PointLanes<T, V>::lanes;
  const auto count =
      static_cast<int>(std::min<int64_t>(points_in_block, o.points - block.first_point));
  const int64_t first = (block.sample * o.points + block.first_point) * o.dims;
  PointLanes<T, V> groups[points_in_block / lanes];
  for (int i = 0; i < count; i += lanes) {
    groups[i / lanes].place(o, static_cast<const T*>(o.grid) + first + i * o.dims, count - i);
  }
  for (int64_t c = block.first_channel; c < block.end_channel; ++c) {
    T* plane = static_cast<T*>(o.image) + block.sample * o.batch_stride + c * o.channel_stride;
    T* values =
        static_cast<T*>(o.values) + (block.sample * o.channels + c) * o.points + block.first_point;
    // A last vector that is not full has gradients of zero in its other lanes.
    V vectors[points_in_block / lanes];
    if (pass != sampling::Pass::read) {
      vectors[(count - 1) / lanes] = V{};
      std::memcpy(vectors, values, count * sizeof(T));
    }
    for (int i = 0; i * lanes < count; ++i) {
      switch (pass) {
        case sampling::Pass::read: vectors[i] = groups[i].read(plane); break;
        case sampling::Pass::spread: groups[i].spread(plane, vectors[i]); break;
        case sampling::Pass::differentiate: groups[i].collect(plane, vectors[i], c == 0); break;
      }
    }
    if (pass == sampling::Pass::read) std::memcpy(values, vectors, count * sizeof(T));
  }
  if (pass != sampling::Pass::differentiate) return;
  for (int i = 0; i < count; i += lanes) {
    for (int d = 0; d < o.dims; ++d) {
      const V gradient = groups[i / lanes].gradient(o, d);
      T* out = static_cast<T*>(o.grid_grad) + first + i * o.dims + d;
      for (int lane = 0; lane < std::min(lanes, count - i); ++lane)
        out[lane * o.dims] = gradient[lane];
    }
  }
}

void run_sampling(sampling::Pass pass, const Tensor& image, const sampling::Operands& o) {
  const auto sample =
      image.dtype() == float32 ? sample_block<float, FourFloats> : sample_block<double, TwoDoubles>;
  const int64_t blocks = (o.points + points_in_block - 1) / points_in_block;
  constexpr int64_t cost = 8;
  if (pass != sampling::Pass::spread) {
    const int64_t grain = grain_for(cost * points_in_block * o.channels);
    return parallel_for(o.batch * blocks, grain, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        sample(o, pass, {i / blocks, i % blocks * points_in_block, 0, o.channels});
      }
    });
  }
  // A thread owns whole planes, so the order of each sum does not depend on the number of threads.
  parallel_for(o.batch * o.channels, grain_for(cost * o.points), [&](int64_t begin, int64_t end) {
    for (int64_t n = begin / o.channels; n * o.channels < end; ++n) {
      for (int64_t i = 0; i < blocks; ++i) {
        sample(o, pass,
               {n, i * points_in_block, std::max<int64_t>(begin - n * o.channels, 0),
                std::min<int64_t>(end - n * o.channels, o.channels)});
      }
    }
  });
}

void grid_sample(const Tensor& result, const Tensor& input, const Tensor& grid,
                 const sampling::Settings& how) {
  run_sampling(sampling::Pass::read, input,
               kernels::sampling_operands(input, result, grid, {}, how));
}

void grid_sample_backward(const Tensor& input_grad, const Tensor& grid_grad, const Tensor& grad,
                          const Tensor& input, const Tensor& grid, const sampling::Settings& how) {
  if (input_grad.defined()) {
    run_sampling(sampling::Pass::spread, input_grad,
                 kernels::sampling_operands(input_grad, grad, grid, {}, how));
  }
  if (grid_grad.defined()) {
    run_sampling(sampling::Pass::differentiate, input,
                 kernels::sampling_operands(input, grad, grid, grid_grad, how));
  }
}

}  // namespace

void install_grid_sample() {
  kernels::grid_sample.set(DeviceType::cpu, grid_sample);
  kernels::grid_sample_backward.set(DeviceType::cpu, grid_sample_backward);
}

}  // namespace retape::cpu_backend
