#include <algorithm>
#include <cmath>

#include "convolution.h"
#include "isa.h"
#include "patches.h"
#include "retape/core/memory.h"
#include "team.h"

// A convolution as products of the filters and the patches, by the plugin's own loops. A block is
// one group of one image, and a filter is a row of weights that ends in its bias, if it has one.

namespace retape::cpu_backend {
namespace {

using Direction = ConvolutionProblem::Direction;

WindowShape window_of(const ConvolutionProblem& problem) {
  const auto axis = [&](int64_t from_last) -> WindowAxis {
    const auto& [stride, padding, dilation, groups] = problem.geometry;
    const int64_t dim = stride.size() - 1 - from_last;
    if (dim < 0) return {};
    return {problem.input.shape()[dim + 2],
            problem.weight.shape()[dim + 2],
            problem.output.shape()[dim + 2],
            stride[dim],
            padding[dim],
            dilation[dim]};
  };
  return {problem.weight.shape()[1], axis(2), axis(1), axis(0)};
}

/// One thread's planes, which hold a tile's patches or their gradient.
template <class T>
class Planes {
 public:
  explicit Planes(const Patches& patches)
      : patches_(patches),
        size_(patches.planes() * patches.plane_size()),
        data_(size_ + patches.plane_size()) {
    clear();
    std::fill_n(&data_[size_], patches.plane_size(), T(1));
  }

  T* data() const { return data_.data(); }
  void clear() const { std::fill_n(data(), size_, T(0)); }

  /// Returns the first `rows` rows of the tile's patches.
  ListedRows<T> read(T* block, const Patches::Tile& tile, int64_t rows) {
    // The padding must be zeroed again for a new tile. The same tile of another block has its
    // padding in the same places, so it needs no clearing.
    if (last_read_ >= 0 && last_read_ != tile.first) clear();
    last_read_ = tile.first;
    patches_.for_each_sampling(tile, block, data(), float_loops<T>().convolution->copy_to_plane);
    return {data(), patches_.offsets(), rows, tile.count()};
  }

 private:
  const Patches& patches_;
  int64_t size_;
  detail::Scratch<T> data_;
  int64_t last_read_ = -1;
};

template <class T>
class Direct {
 public:
  explicit Direct(const ConvolutionProblem& problem)
      : problem_(problem),
        shape_(window_of(problem)),
        input_(problem.input.data_ptr<T>()),
        weight_(problem.weight.data_ptr<T>()),
        bias_(problem.bias.defined() ? problem.bias.data_ptr<T>() : nullptr),
        output_(problem.output.data_ptr<T>()),
        filters_(problem.weight.shape()[0] / groups_) {}

  void run() const {
    switch (problem_.direction) {
      case Direction::forward: return write_output();
      case Direction::backward_weights: return write_weight();
      case Direction::backward_data:
        return std::ranges::max(problem_.geometry.stride) == 1 ? write_input_by_mirror()
                                                               : write_input_by_planes();
    }
  }

 private:
  int64_t weights() const { return shape_.channels * shape_.taps(); }
  int64_t filter_size() const { return weights() + (bias_ ? 1 : 0); }
  int64_t shares_of(int64_t items) const {
    return std::min<int64_t>(threads_for(problem_.multiplications()), items);
  }

  void stream([[maybe_unused]] T* output, [[maybe_unused]] int64_t image) const {
    if constexpr (std::is_same_v<T, float>) {
      if (problem_.stream) (*problem_.stream)(output, image, 1);
    }
  }

  /// Calls `body(share, block, tile, patches, output)` for each tile of each block of `images`.
  /// `output` is the block's part of `outputs`, which has `output_size` elements for each.
  template <class Body>
  void for_each_tile(const WindowShape& shape, const Patches& patches, T* images, int64_t rows,
                     T* outputs, int64_t output_size, const Body& body) const {
    const int64_t items = blocks_ * patches.tiles();
    for_each_share(shares_of(items), items, [&](int64_t share, int64_t first, int64_t last) {
      Planes<T> planes(patches);
      const detail::Scratch<T> streamed(problem_.stream ? output_size : 0);
      // Each thread finishes one tile position in all its blocks before the next, so that the
      // planes rarely need clearing.
      for (int64_t start = first; start < std::min(last, first + patches.tiles()); ++start) {
        const Patches::Tile tile = patches.tile(start % patches.tiles());
        for (int64_t item = start; item < last; item += patches.tiles()) {
          const int64_t block = item / patches.tiles();
          T* const image = images + block * shape.channels * shape.volume();
          T* const output = problem_.stream ? streamed.data() : outputs + block * output_size;
          if (problem_.direction != Direction::forward) stream(output, block);
          body(share, block, tile, planes.read(image, tile, rows), output);
          if (problem_.direction == Direction::forward) stream(output, block);
        }
      }
    });
  }

  /// `filters` are those of the first group, and the other groups' follow them.
  void convolve(const WindowShape& shape, T* from, const Factors<T>& filters, T* to) const {
    const int64_t positions = shape.positions();
    // A volume's window makes long sums, which round least if they are added up in about as many
    // parts as each part has terms.
    const auto root = static_cast<int64_t>(std::sqrt(static_cast<double>(filters.row_stride)));
    const int64_t terms = shape.z.window > 1 ? root + 1 : filters.row_stride;
    for_each_tile(
        shape, Patches(shape, sizeof(T)), from, filters.row_stride, to, filters.rows * positions,
        [&](int64_t, int64_t block, const Patches::Tile& tile, const ListedRows<T>& seen,
            T* output) {
          Factors<T> own = filters;
          own.first += block % groups_ * own.rows * own.row_stride;
          for (int64_t first = 0; first < seen.count; first += terms) {
            loops_.multiply(
                {output + tile.first, positions}, own,
                {seen.base, seen.offsets + first, std::min(terms, seen.count - first), seen.length},
                first > 0);
            own.first += terms * own.column_stride;
          }
        });
  }

  void write_output() const {
    if (!bias_) return convolve(shape_, input_, {weight_, weights(), 1, filters_}, output_);
    const detail::Scratch<T> filters(groups_ * filters_ * filter_size());
    for (int64_t i = 0; i < groups_ * filters_; ++i) {
      *std::copy_n(weight_ + i * weights(), weights(), &filters[i * filter_size()]) = bias_[i];
    }
    convolve(shape_, input_, {filters.data(), filter_size(), 1, filters_}, output_);
  }

  /// Without a stride, the input's gradient is a convolution too: from the filters to the channels,
  /// with the window reversed.
  void write_input_by_mirror() const {
    const int64_t channels = shape_.channels;
    const int64_t taps = shape_.taps();
    const detail::Scratch<T> mirrored(groups_ * filters_ * weights());
    T* next = mirrored.data();
    for (int64_t channel = 0; channel < groups_ * channels; ++channel) {
      const T* first =
          weight_ + channel / channels * filters_ * weights() + channel % channels * taps;
      for (int64_t i = 0; i < filters_; ++i, first += weights()) {
        next = std::reverse_copy(first, first + taps, next);
      }
    }
    const auto back = [](WindowAxis axis) {
      std::swap(axis.input, axis.output);
      axis.padding = axis.dilation * (axis.window - 1) - axis.padding;
      return axis;
    };
    convolve({filters_, back(shape_.z), back(shape_.y), back(shape_.x)}, output_,
             {mirrored.data(), filters_ * taps, 1, channels}, input_);
  }

  /// The input's gradient for a strided convolution. It accumulates the gradient of the patches in
  /// the planes, and adds each plane to the input elements that the forward would copy it from.
  void write_input_by_planes() const {
    const Patches patches(shape_, sizeof(T));
    const int64_t positions = shape_.positions();
    const int64_t block_size = shape_.channels * shape_.volume();
    const int64_t taps_in_slice = shape_.y.window * shape_.x.window;
    const int64_t slice_size = patches.planes_in_slice() * patches.plane_size();
    const detail::Scratch<int64_t> starts(filters_);
    for (int64_t i = 0; i < filters_; ++i) starts[i] = i * positions;

    for_each_share(shares_of(blocks_), blocks_, [&](int64_t, int64_t first, int64_t last) {
      const Planes<T> planes(patches);
      for (int64_t block = first; block < last; ++block) {
        T* const image = input_ + block * block_size;
        const T* const filters = weight_ + block % groups_ * filters_ * weights();
        std::fill_n(image, block_size, T(0));
        for (int64_t index = 0; index < patches.tiles(); ++index) {
          const Patches::Tile tile = patches.tile(index);
          const ListedRows<T> grads{output_ + block * filters_ * positions + tile.first,
                                    starts.data(), filters_, tile.count()};
          for (int64_t tap = 0; tap < taps_in_slice; ++tap) {
            loops_.multiply({planes.data() + patches.offsets()[tap], slice_size},
                            {filters + tap, taps_in_slice, weights(), weights() / taps_in_slice},
                            grads, true);
          }
          patches.for_each_sampling(tile, image, planes.data(), loops_.add_to_image);
          planes.clear();
        }
      }
    });
  }

  /// Each share sums the gradients of all the filters on its own.
  void write_weight() const {
    const Patches patches(shape_, sizeof(T));
    const int64_t positions = shape_.positions();
    const int64_t shares = shares_of(blocks_ * patches.tiles());
    const int64_t count = groups_ * filters_ * filter_size();
    const int64_t pitch = count + detail::block_alignment;
    const detail::Scratch<T> sums(shares * pitch);
    std::fill_n(sums.data(), shares * pitch, T(0));
    for_each_tile(
        shape_, patches, input_, filter_size(), output_, filters_ * positions,
        [&](int64_t share, int64_t block, const Patches::Tile& tile, const ListedRows<T>& seen,
            T* output) {
          T* const sum = &sums[share * pitch + block % groups_ * filters_ * filter_size()];
          loops_.add_dots({sum, filter_size()}, {output + tile.first, positions}, filters_, seen);
        });
    for (int64_t share = 1; share < shares; ++share) {
      add_into(sums.data(), &sums[share * pitch], count);
    }
    for (int64_t i = 0; i < groups_ * filters_; ++i) {
      std::copy_n(&sums[i * filter_size()], weights(), weight_ + i * weights());
      if (bias_) bias_[i] = sums[i * filter_size() + weights()];
    }
  }

  const ConvolutionProblem& problem_;
  const ConvolutionLoops<T>& loops_ = *float_loops<T>().convolution;
  WindowShape shape_;
  T* input_;
  T* weight_;
  T* bias_;
  T* output_;
  int64_t groups_ = problem_.geometry.groups;
  int64_t blocks_ = problem_.batch() * groups_;
  int64_t filters_;  ///< in a group
};

}  // namespace

bool goes_image_by_image(const ConvolutionProblem& problem) {
  return problem.direction != Direction::backward_data && problem.geometry.groups == 1 &&
         problem.output.is_contiguous() && Patches(window_of(problem), sizeof(float)).tiles() == 1;
}

void convolve_directly(const ConvolutionProblem& problem) {
  switch_float(problem.output.dtype(), [&]<class T>() { Direct<T>(problem).run(); });
}

}  // namespace retape::cpu_backend
