#include <algorithm>
#include <numeric>

#include "blas.h"
#include "convolution.h"
#include "retape/core/memory.h"
#include "team.h"

// A convolution as matrix products. The patches of one group of one image form a matrix with a row
// for each element of the window and a column for each position, built a tile of columns at a time.

namespace retape::cpu_backend {
namespace {

using Target = ConvolutionPass::Target;

constexpr int64_t elements_in_tile = int64_t{1} << 17;

/// One spatial dim. A convolution with fewer than three gets leading ones of size 1.
struct Axis {
  int64_t input = 1;
  int64_t window = 1;
  int64_t output = 1;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;

  /// The input element under `tap` of the window at `position`, or -1 in the padding.
  int64_t source(int64_t position, int64_t tap) const {
    const int64_t at = position * stride + tap * dilation - padding;
    return at >= 0 && at < input ? at : -1;
  }
};

Axis axis_of(const ConvolutionPass& pass, int64_t from_last) {
  const kernels::ConvolutionGeometry& geometry = pass.geometry;
  const int64_t dim = geometry.stride.size() - 1 - from_last;
  if (dim < 0) return {};
  return {pass.input.shape()[dim + 2], pass.weight.shape()[dim + 2], pass.output.shape()[dim + 2],
          geometry.stride[dim],        geometry.padding[dim],        geometry.dilation[dim]};
}

/// The positions from `first`, `count` of them.
struct Tile {
  int64_t first;
  int64_t count;
};

class Patches {
 public:
  explicit Patches(const ConvolutionPass& pass)
      : z_(axis_of(pass, 2)),
        y_(axis_of(pass, 1)),
        x_(axis_of(pass, 0)),
        rows_(pass.weight.numel() / pass.weight.shape()[0]) {}

  int64_t rows() const { return rows_; }

  /// Calls `visit(index in the tile's matrix, index in the group's channels or -1)` for each entry.
  template <class Visit>
  void for_each(Tile tile, const Visit& visit) const {
    for (int64_t row = 0; row < rows_; ++row) {
      const int64_t tap_x = row % x_.window;
      const int64_t tap_y = row / x_.window % y_.window;
      const int64_t tap_z = row / x_.window / y_.window % z_.window;
      const int64_t channel = row / x_.window / y_.window / z_.window;
      int64_t index = row * tile.count;
      const int64_t end = index + tile.count;
      int64_t column = tile.first % x_.output;
      for (int64_t line = tile.first / x_.output; index < end; ++line, column = 0) {
        const int64_t z = z_.source(line / y_.output, tap_z);
        const int64_t y = y_.source(line % y_.output, tap_y);
        const int64_t start = ((channel * z_.input + z) * y_.input + y) * x_.input;
        for (; column < x_.output && index < end; ++column) {
          const int64_t x = x_.source(column, tap_x);
          visit(index++, z < 0 || y < 0 || x < 0 ? -1 : start + x);
        }
      }
    }
  }

 private:
  Axis z_;
  Axis y_;
  Axis x_;
  int64_t rows_;
};

/// One thread's means to run a pass on single images.
template <class T>
class Worker {
 public:
  /// The gradients of weight and bias are added to `weight` and `bias`.
  Worker(const ConvolutionPass& pass, T* weight, T* bias)
      : pass_(pass),
        patches_(pass),
        weight_(weight),
        bias_(bias),
        filters_(pass.weight.shape()[0] / pass.geometry.groups),
        positions_(pass.positions()),
        tile_width_(
            std::min(std::max<int64_t>(elements_in_tile / patches_.rows(), 64), positions_)),
        matrix_(patches_.rows() * tile_width_) {}

  void run(int64_t image) const {
    const int64_t groups = pass_.geometry.groups;
    const int64_t input_count = pass_.input.numel() / pass_.batch() / groups;
    for (int64_t group = 0; group < groups; ++group) {
      const int64_t block = image * groups + group;
      const Group data{
          .input = pass_.input.template data_ptr<T>() + block * input_count,
          .weight = weight_ + group * filters_ * patches_.rows(),
          .bias = bias_ ? bias_ + group * filters_ : nullptr,
          .output = pass_.output.template data_ptr<T>() + block * filters_ * positions_};
      if (pass_.target == Target::input) std::fill_n(data.input, input_count, T(0));
      for (int64_t first = 0; first < positions_; first += tile_width_) {
        const Tile tile{first, std::min(tile_width_, positions_ - first)};
        switch (pass_.target) {
          case Target::output: write_output(data, tile); break;
          case Target::input: add_to_input(data, tile); break;
          case Target::weight: add_to_weight(data, tile); break;
        }
      }
    }
  }

 private:
  struct Group {
    T* input;
    T* weight;
    T* bias;
    T* output;
  };

  void gather(const T* input, Tile tile) const {
    patches_.for_each(tile, [&](int64_t index, int64_t source) {
      matrix_[index] = source < 0 ? T(0) : input[source];
    });
  }

  void write_output(const Group& data, Tile tile) const {
    gather(data.input, tile);
    T* output = data.output + tile.first;
    for (int64_t filter = 0; data.bias && filter < filters_; ++filter) {
      std::fill_n(output + filter * positions_, tile.count, data.bias[filter]);
    }
    const int64_t rows = patches_.rows();
    blas::multiply<T>(filters_, tile.count, rows, {data.weight, rows, 1},
                      {matrix_.data(), tile.count, 1}, {output, positions_, data.bias != nullptr});
  }

  void add_to_input(const Group& data, Tile tile) const {
    const int64_t rows = patches_.rows();
    blas::multiply<T>(rows, tile.count, filters_, {data.weight, 1, rows},
                      {data.output + tile.first, positions_, 1},
                      {matrix_.data(), tile.count, false});
    patches_.for_each(tile, [&](int64_t index, int64_t source) {
      if (source >= 0) data.input[source] += matrix_[index];
    });
  }

  void add_to_weight(const Group& data, Tile tile) const {
    gather(data.input, tile);
    const T* output = data.output + tile.first;
    const int64_t rows = patches_.rows();
    blas::multiply<T>(filters_, rows, tile.count, {output, positions_, 1},
                      {matrix_.data(), 1, tile.count}, {data.weight, rows, true});
    for (int64_t filter = 0; data.bias && filter < filters_; ++filter) {
      const T* line = output + filter * positions_;
      data.bias[filter] += std::accumulate(line, line + tile.count, T(0));
    }
  }

  const ConvolutionPass& pass_;
  Patches patches_;
  T* weight_;
  T* bias_;
  int64_t filters_;  ///< output channels in a group
  int64_t positions_;
  int64_t tile_width_;
  detail::Scratch<T> matrix_;
};

template <class T>
void convolve(const ConvolutionPass& pass) {
  const int threads = threads_for(pass.multiplications());
  const int64_t shares = std::min<int64_t>(threads, pass.batch());
  T* const weight = pass.weight.data_ptr<T>();
  T* const bias = pass.bias.defined() ? pass.bias.data_ptr<T>() : nullptr;
  const int64_t weight_count = pass.weight.numel();
  const int64_t bias_count = bias ? pass.bias.numel() : 0;

  // The first share sums its gradients in place, and each of the others in a row of its own.
  const bool sums = pass.target == Target::weight;
  const int64_t row = weight_count + bias_count;
  const detail::Scratch<T> rows(sums ? (shares - 1) * row : 0);
  for_each_share(shares, pass.batch(), [&](int64_t share, int64_t first, int64_t last) {
    const bool in_place = !sums || share == 0;
    T* own_weight = in_place ? weight : &rows[(share - 1) * row];
    T* own_bias = in_place || !bias ? bias : own_weight + weight_count;
    if (sums) {
      std::fill_n(own_weight, weight_count, T(0));
      std::fill_n(own_bias, bias_count, T(0));
    }
    const TeamSize team(shares == 1 ? threads : 1);
    const Worker<T> worker(pass, own_weight, own_bias);
    for (int64_t image = first; image < last; ++image) worker.run(image);
  });
  for (int64_t other = 0; sums && other < shares - 1; ++other) {
    add_into(weight, &rows[other * row], weight_count);
    add_into(bias, &rows[other * row] + weight_count, bias_count);
  }
}

}  // namespace

void convolve_with_im2col(const ConvolutionPass& pass) {
  blas::load();
  pass.output.dtype() == float64 ? convolve<double>(pass) : convolve<float>(pass);
}

}  // namespace retape::cpu_backend
