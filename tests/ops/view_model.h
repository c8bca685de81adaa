#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <set>
#include <vector>

// A model of tensors that shares nothing with the library: it has no strides and no tape. An array
// is a list of cells, a view lists the same cells again, and derivatives are carried forwards.

namespace retape::testing::model {

/// A number with its derivatives along two fixed directions, u and v, in the space of the leaves.
struct Jet {
  double value = 0;
  double du = 0;
  double dv = 0;
  double duv = 0;

  friend Jet operator+(const Jet& a, const Jet& b) {
    return {a.value + b.value, a.du + b.du, a.dv + b.dv, a.duv + b.duv};
  }
  friend Jet operator*(const Jet& a, const Jet& b) {
    return {a.value * b.value, a.du * b.value + a.value * b.du, a.dv * b.value + a.value * b.dv,
            a.duv * b.value + a.du * b.dv + a.dv * b.du + a.value * b.duv};
  }
  friend Jet sin(const Jet& a) {
    const double sine = std::sin(a.value);
    const double cosine = std::cos(a.value);
    return {sine, cosine * a.du, cosine * a.dv, cosine * a.duv - sine * a.du * a.dv};
  }
};

using Sizes = std::vector<int64_t>;
using Position = std::vector<int64_t>;

/// Every position in a shape, in row-major order.
inline std::vector<Position> positions_in(const Sizes& shape) {
  std::vector<Position> all = {{}};
  for (const int64_t size : shape) {
    std::vector<Position> longer;
    for (const Position& prefix : all) {
      for (int64_t i = 0; i < size; ++i) longer.emplace_back(prefix).push_back(i);
    }
    all = std::move(longer);
  }
  return all;
}

inline Position with(Position p, int64_t dim, int64_t value) {
  p.insert(p.begin() + dim, value);
  return p;
}

inline Position without(Position p, int64_t dim) {
  p.erase(p.begin() + dim);
  return p;
}

inline Position replaced(Position p, int64_t dim, int64_t value) {
  p[dim] = value;
  return p;
}

struct Memory {
  std::vector<Jet> cells;
  bool of_leaf = false;
  bool saved = false;  ///< a backward may read it
};

struct Array {
  /// A new array with `element(position)` in cells of its own.
  template <class Element>
  static Array of(const Sizes& shape, const Element& element) {
    Array array{std::make_shared<Memory>(), shape, {}};
    for (const Position& p : positions_in(shape)) {
      array.cells.push_back(array.count());
      array.memory->cells.push_back(element(p));
    }
    return array;
  }

  int64_t rank() const { return std::ssize(shape); }
  int64_t count() const { return std::ssize(cells); }

  /// The position may be in any shape that this one broadcasts to.
  int64_t cell(const Position& p) const {
    int64_t flat = 0;
    for (int64_t d = 0; d < rank(); ++d) {
      flat = flat * shape[d] + (shape[d] == 1 ? 0 : p[std::ssize(p) - rank() + d]);
    }
    return cells[flat];
  }
  Jet& operator[](const Position& p) const { return memory->cells[cell(p)]; }

  /// A view whose element at each position is this array's at `source(position)`.
  template <class Source>
  Array view(const Sizes& sizes, const Source& source) const {
    Array array{memory, sizes, {}};
    for (const Position& p : positions_in(sizes)) array.cells.push_back(cell(source(p)));
    return array;
  }
  Array reshaped(const Sizes& sizes) const { return {memory, sizes, cells}; }
  Array copy() const {
    return of(shape, [&](const Position& p) { return (*this)[p]; });
  }

  std::vector<double> values() const {
    std::vector<double> all;
    all.reserve(cells.size());
    for (const int64_t index : cells) all.push_back(memory->cells[index].value);
    return all;
  }
  bool repeats_a_cell() const { return std::set(cells.begin(), cells.end()).size() < cells.size(); }
  bool shares_a_cell(const Array& other) const {
    return memory == other.memory && std::ranges::find_first_of(cells, other.cells) != cells.end();
  }

  std::shared_ptr<Memory> memory;
  Sizes shape;
  std::vector<int64_t> cells;
};

}  // namespace retape::testing::model
