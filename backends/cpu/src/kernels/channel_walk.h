#pragma once

#include <algorithm>

#include "isa.h"
#include "kernels/walk.h"
#include "loops/norms.h"
#include "retape/core/memory.h"
#include "retape/core/threads.h"

namespace retape::cpu_backend {

/// Runs the sums and elementwise maps of batch norm and group norm over (batch, channels, ...),
/// contiguous or channels last. A "cell" is one channel of the whole batch for batch norm, and one
/// channel of one sample for group norm. A "set" is `width` consecutive cells that share a mean and
/// a variance.
template <class T>
class ChannelWalk {
 public:
  /// A range of cells that consists of whole sets. For group norm it lies within one sample.
  struct Part {
    int64_t first;
    int64_t last;
  };

  ChannelWalk(const Tensor& input, int64_t sets, bool whole_batch)
      : channels(input.size(1)),
        cells(whole_batch ? channels : input.size(0) * channels),
        width(cells / sets),
        cell_size(input.numel() / cells),
        sums(cells),
        numbers_(5 * cells),
        positions_(input.numel() / input.size(0) / channels),
        by_columns_(positions_ == 1 || !input.is_contiguous()),
        by_samples_(whole_batch && !by_columns_ && !pays_to_follow_channels()) {}

  /// Parts are as small as the layout allows, so that a later pass over one finds it in the cache.
  template <class Body>
  void for_each_part(const Body& body) const {
    const int64_t size = by_columns_ || by_samples_ ? channels : width;
    parallel_for(cells / size, grain_for(2 * size * cell_size), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) body(Part{i * size, (i + 1) * size});
    });
  }

  /// Where the coefficients of a cell are, with those of the later cells after them.
  NormCoefficients<T> of(int64_t cell) const {
    T* first = &numbers_[cell];
    return {first, first + cells, first + 2 * cells, first + 3 * cells, first + 4 * cells};
  }

  /// Fills `sums` in each cell's unit and about its centre.
  void sum(Part part, const T* x, const T* grad) const {
    if (by_columns_) return sum_columns(part, x, grad);
    if (by_samples_) return sum_samples(x, grad);
    const int64_t start = part.first * positions_;
    loops_.sum_lines(&sums[part.first], part.last - part.first,
                     planes(x + start, cell_size / positions_), advanced(grad, start),
                     of(part.first));
  }

  /// Applies each cell's coefficients.
  void map(Part part, T* out, const T* x, const T* grad) const {
    if (by_columns_) {
      return parallel_for(cell_size, grain_for(channels), [&](int64_t begin, int64_t end) {
        const int64_t start = part.first * cell_size + begin * channels;
        loops_.map_columns(out + start, rows(x + start, end - begin), advanced(grad, start),
                           of(part.first));
      });
    }
    const int64_t samples = cell_size / positions_;
    const int64_t count = part.last - part.first;
    if (count == 1) {
      const int64_t start = part.first * positions_;
      return loops_.map_lines(out + start, planes(x + start, samples), advanced(grad, start),
                              of(part.first), 0);
    }
    parallel_for(samples, grain_for(count * positions_), [&](int64_t begin, int64_t end) {
      for (int64_t sample = begin; sample < end; ++sample) {
        const int64_t start = (sample * channels + part.first) * positions_;
        loops_.map_lines(out + start, {x + start, positions_, count, positions_},
                         advanced(grad, start), of(part.first), 1);
      }
    });
  }

  const int64_t channels;
  const int64_t cells;
  const int64_t width;
  const int64_t cell_size;
  const detail::Scratch<NormSums> sums;

 private:
  /// Finishing one channel at a time saves reading a large tensor from memory twice. But planes
  /// that are short defeat the prefetcher, and a small tensor is best split by samples, so that
  /// each thread reads what it wrote in the previous op.
  bool pays_to_follow_channels() const {
    return positions_ * sizeof(T) >= 4096 && cells * cell_size * sizeof(T) > 8 << 20;
  }

  static const T* advanced(const T* data, int64_t count) { return data ? data + count : nullptr; }

  MatrixLines<T> planes(const T* first, int64_t samples) const {
    return {first, channels * positions_, samples, positions_};
  }
  MatrixLines<T> rows(const T* first, int64_t count) const {
    return {first, channels, count, channels};
  }

  void sum_samples(const T* x, const T* grad) const {
    const int64_t samples = cell_size / positions_;
    // Summing several samples together shares the cost of adding up a vector's lanes, but each is
    // one more stream for the prefetcher to follow.
    const int64_t band = std::clamp<int64_t>(512 / positions_, 1, 8);
    const int64_t bands = (samples + band - 1) / band;
    const detail::Scratch<NormSums> partial(bands * channels);
    parallel_for(bands, grain_for(band * channels * positions_), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t start = i * band * channels * positions_;
        loops_.sum_lines(&partial[i * channels], channels,
                         planes(x + start, std::min(band, samples - i * band)),
                         advanced(grad, start), of(0));
      }
    });
    std::fill_n(sums.data(), channels, NormSums());
    for (int64_t i = 0; i < bands; ++i) {
      for (int64_t c = 0; c < channels; ++c) {
        sums[c].plain += partial[i * channels + c].plain;
        sums[c].product += partial[i * channels + c].product;
      }
    }
  }

  void sum_columns(Part part, const T* x, const T* grad) const {
    constexpr int64_t band = 256;
    const int64_t bands = (cell_size + band - 1) / band;
    const detail::Scratch<T> partial(2 * bands * channels);
    parallel_for(bands, grain_for(band * channels), [&](int64_t begin, int64_t end) {
      std::fill_n(&partial[2 * begin * channels], 2 * (end - begin) * channels, 0);
      for (int64_t i = begin; i < end; ++i) {
        const int64_t start = part.first * cell_size + i * band * channels;
        T* own = &partial[2 * i * channels];
        loops_.sum_columns(own, own + channels,
                           rows(x + start, std::min(band, cell_size - i * band)),
                           advanced(grad, start), of(part.first));
      }
    });
    NormSums* totals = &sums[part.first];
    std::fill_n(totals, channels, NormSums());
    for (int64_t i = 0; i < bands; ++i) {
      for (int64_t c = 0; c < channels; ++c) {
        totals[c].plain += partial[2 * i * channels + c];
        totals[c].product += partial[(2 * i + 1) * channels + c];
      }
    }
  }

  const NormLoops<T>& loops_ = *float_loops<T>().norms;
  detail::Scratch<T> numbers_;
  int64_t positions_;
  bool by_columns_;
  bool by_samples_;  ///< all channels at once, in memory order
};

}  // namespace retape::cpu_backend
