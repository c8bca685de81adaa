#include "retape/kernels/distances.h"

#include <algorithm>

#include "isa.h"
#include "loops/distances.h"
#include "retape/core/memory.h"
#include "retape/core/threads.h"

// Shares tiles of pairs out among threads. No sum is split, so any number gives the same bits.

namespace retape::cpu_backend {
namespace {

using kernels::Metric;

/// The indices from `first` on, of which there are `count`.
struct Stretch {
  int64_t first;
  int64_t count;
};

/// A dim in stretches of at most `step`.
struct Stretches {
  int64_t count() const { return (size + step - 1) / step; }
  Stretch operator[](int64_t i) const {
    const int64_t first = std::min(i * step, size);
    return {first, std::min(step, size - first)};
  }
  int64_t longest() const { return std::min(size, step); }

  int64_t size;
  int64_t step;
};

/// A tensor of three dims.
template <class T>
struct Cube {
  explicit Cube(const Tensor& x) : first(x.data_ptr<T>()), strides(x.stride()) {}

  const T* at(int64_t matrix, int64_t row, int64_t column) const {
    return first + matrix * strides[0] + row * strides[1] + column * strides[2];
  }
  StridedRows<const T> points(int64_t matrix, int64_t row, int64_t coordinate = 0) const {
    return {at(matrix, row, coordinate), strides[1]};
  }
  PairValues<T> pairs(int64_t matrix, int64_t row, int64_t column) const {
    return {at(matrix, row, column), strides[1], strides[2]};
  }

  const T* first;
  Strides strides;
};

/// Calls `body(tile, scratch)` for tiles of that many pairs, with that many coordinates.
template <class Body>
void for_each_tile_of_pairs(int64_t tiles, int64_t pairs, int64_t width, const Body& body) {
  // A root or a division takes as long as a few dozen coordinates, and a tile has a fixed cost too.
  const double work = static_cast<double>(pairs + 64) * static_cast<double>(width + 32);
  parallel_for(tiles, static_cast<int64_t>(0x1p18 / work) + 1, [&](int64_t begin, int64_t end) {
    const detail::Scratch<double> scratch(distance_scratch);
    for (int64_t tile = begin; tile < end; ++tile) body(tile, scratch.data());
  });
}

void distances(const Tensor& result, const Tensor& a, const Tensor& b, Metric metric) {
  const Stretches rows{a.size(1), points_in_tile};
  const Stretches columns{b.size(1), points_in_tile};
  const int64_t width = a.size(2);
  const int64_t tiles = rows.count() * columns.count();
  switch_float(a.dtype(), [&]<class T>() {
    const Cube<T> left(a);
    const Cube<T> right(b);
    T* const out = result.data_ptr<T>();
    const auto fill_tile = [&](int64_t tile, double* scratch) {
      const int64_t matrix = tile / tiles;
      const Stretch i = rows[tile % tiles / columns.count()];
      const Stretch j = columns[tile % columns.count()];
      float_loops<T>().distances->forward(
          {out + (matrix * rows.size + i.first) * columns.size + j.first, columns.size},
          {left.points(matrix, i.first), right.points(matrix, j.first), i.count, j.count, width,
           metric},
          scratch);
    };
    for_each_tile_of_pairs(a.size(0) * tiles, rows.longest() * columns.longest(), width, fill_tile);
  });
}

void distances_backward(const Tensor& a_grads, const Tensor& grad, const Tensor& distances,
                        const Tensor& a, const Tensor& b, Metric metric) {
  const int64_t pieces = a_grads.size(0);
  const int64_t batch = a.size(0);
  const Stretches rows{a.size(1), points_in_band};
  const Stretches columns{b.size(1), (b.size(1) + pieces - 1) / pieces};
  const Stretches coordinates{a.size(2), coordinates_in_tile};
  const int64_t tiles = coordinates.count() * rows.count();
  switch_float(a.dtype(), [&]<class T>() {
    const Cube<T> left(a);
    const Cube<T> right(b);
    const Cube<T> grads(grad);
    const Cube<T> results(distances);
    T* const out = a_grads.data_ptr<T>();
    const auto fill_tile = [&](int64_t tile, double* scratch) {
      const int64_t term = tile / tiles;
      const int64_t matrix = term % batch;
      const Stretch i = rows[tile % rows.count()];
      const Stretch j = columns[term / batch];
      const Stretch k = coordinates[tile % tiles / rows.count()];
      float_loops<T>().distances->backward(
          {out + (term * rows.size + i.first) * coordinates.size + k.first, coordinates.size},
          {left.points(matrix, i.first, k.first), right.points(matrix, j.first, k.first), i.count,
           j.count, k.count, metric},
          grads.pairs(matrix, i.first, j.first), results.pairs(matrix, i.first, j.first), scratch);
    };
    for_each_tile_of_pairs(pieces * batch * tiles, rows.longest() * columns.longest(),
                           coordinates.longest(), fill_tile);
  });
}

}  // namespace

void install_distances() {
  kernels::distances.set(DeviceType::cpu, distances);
  kernels::distances_backward.set(DeviceType::cpu, distances_backward);
}

}  // namespace retape::cpu_backend
