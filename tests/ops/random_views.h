#pragma once

#include <numeric>
#include <random>
#include <string>

#include "ops/view_model.h"
#include "retape/tensor.h"

// Views chosen at random, and taken of a tensor and of its model at once.

namespace retape::testing::model {

/// One array, as the library and as the model have it.
struct Value {
  Tensor tensor;
  Array array;
};

inline Tensor tensor_of(const std::vector<double>& values, const Sizes& shape) {
  return tensor(values, shape);
}

/// The random choices of a program, and a listing of it for when it fails.
class Author {
 public:
  explicit Author(uint32_t seed) : random_(seed) {}

  const std::string& listing() const { return listing_; }

 protected:
  int64_t below(int64_t count) { return static_cast<int64_t>(random_() % count); }
  bool one_in(int64_t count) { return below(count) == 0; }
  double number() { return static_cast<double>(below(2001) - 1000) / 1000; }

  std::vector<int64_t> shuffled(int64_t count) {
    std::vector<int64_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    for (int64_t i = 1; i < count; ++i) std::swap(order[i], order[below(i + 1)]);
    return order;
  }

  template <class... Args>
  void note(const char* format, const Args&... args) {
    listing_ += fmt::format(fmt::runtime(format), args...) + "\n";
  }

 private:
  std::mt19937 random_;
  std::string listing_;
};

/// Each kind of view. One that does not apply to a value hands it back.
class Views : public Author {
 protected:
  using Author::Author;

  /// With `in_place`, a kind that has such a form changes the tensor itself.
  Value view_of(const Value& x, bool in_place = false) {
    if (x.array.rank() == 0) return one_in(2) ? unsqueezed(x, in_place) : expanded(x);
    const int64_t d = below(x.array.rank());
    const int64_t e = below(x.array.rank());
    switch (below(in_place ? 4 : 14)) {
      case 0: return unsqueezed(x, in_place);
      case 1: return squeezed(x, d, in_place);
      case 2: return transposed(x, d, e, in_place);
      case 3: return restrided(x, in_place);
      case 4: return selected(x, d);
      case 5:
      case 6: return sliced(x, d);
      case 7: return permuted(x);
      case 8: return expanded(x);
      case 9: return diagonal_of(x, d, e);
      case 10: return unfolded(x, d);
      case 11: return through_complex(x);
      default: return reshaped(x);
    }
  }

  static bool holds_pairs(const Tensor& x) {
    const auto even = [](int64_t stride) { return stride % 2 == 0; };
    return x.dim() > 0 && x.size(-1) == 2 && x.stride(-1) == 1 && even(x.storage_offset()) &&
           std::all_of(x.stride().begin(), x.stride().end() - 1, even);
  }

  static Array select(const Array& a, int64_t d, int64_t index) {
    return a.view(without(a.shape, d), [&](const Position& p) { return with(p, d, index); });
  }

  static Array slice(const Array& a, int64_t d, int64_t start, int64_t count, int64_t step = 1) {
    return a.view(replaced(a.shape, d, count),
                  [&](const Position& p) { return replaced(p, d, start + step * p[d]); });
  }

 private:
  Value unsqueezed(const Value& x, bool in_place) {
    if (x.array.rank() >= 4) return x;
    const int64_t d = below(x.array.rank() + 1);
    note("  unsqueeze({})", d);
    return {in_place ? x.tensor.unsqueeze_(d) : x.tensor.unsqueeze(d),
            x.array.reshaped(with(x.array.shape, d, 1))};
  }

  Value squeezed(const Value& x, int64_t d, bool in_place) {
    note("  squeeze({})", d);
    return {in_place ? x.tensor.squeeze_(d) : x.tensor.squeeze(d),
            x.array.shape[d] == 1 ? select(x.array, d, 0) : x.array};
  }

  Value transposed(const Value& x, int64_t d, int64_t e, bool in_place) {
    const auto swapped = [&](Position p) {
      std::swap(p[d], p[e]);
      return p;
    };
    note("  transpose({}, {})", d, e);
    return {in_place ? x.tensor.transpose_(d, e) : x.tensor.transpose(d, e),
            x.array.view(swapped(x.array.shape), swapped)};
  }

  Value restrided(const Value& x, bool in_place) {
    const Sizes shape = {1 + below(3), 1 + below(3)};
    const Sizes strides = {below(5), below(4)};
    const int64_t spare =
        x.array.count() - (shape[0] - 1) * strides[0] - (shape[1] - 1) * strides[1];
    if (spare <= 0 || !x.tensor.is_contiguous()) return x;
    const int64_t skip = below(spare);
    const int64_t offset = x.tensor.storage_offset() + skip;
    note("  as_strided({}, {}, +{})", Shape(shape), Shape(strides), skip);
    return {in_place ? x.tensor.as_strided_(shape, strides, offset)
                     : x.tensor.as_strided(shape, strides, offset),
            x.array.reshaped({x.array.count()}).view(shape, [&](const Position& p) {
              return Position{skip + p[0] * strides[0] + p[1] * strides[1]};
            })};
  }

  Value selected(const Value& x, int64_t d) {
    if (x.array.shape[d] == 0) return x;
    const int64_t index = below(x.array.shape[d]);
    note("  select({}, {})", d, index);
    return {one_in(2) ? x.tensor.select(d, index) : x.tensor.unbind(d)[index],
            select(x.array, d, index)};
  }

  Value sliced(const Value& x, int64_t d) {
    const int64_t size = x.array.shape[d];
    const int64_t start = below(size / 2 + 1);
    const int64_t end = std::max(start, size - below(size / 2 + 1));
    const int64_t step = 1 + below(2);
    note("  slice({}, {}, {}, {})", d, start, end, step);
    const bool by_split = step == 1 && one_in(2);
    return {by_split ? x.tensor.split({start, end - start, size - end}, d)[1]
                     : x.tensor.slice(d, start, end, step),
            slice(x.array, d, start, (end - start + step - 1) / step, step)};
  }

  Value permuted(const Value& x) {
    const Sizes order = shuffled(x.array.rank());
    Sizes shape;
    for (const int64_t d : order) shape.push_back(x.array.shape[d]);
    note("  permute({})", Shape(order));
    return {x.tensor.permute(order), x.array.view(shape, [&](const Position& p) {
              Position source = p;
              for (size_t d = 0; d < p.size(); ++d) source[order[d]] = p[d];
              return source;
            })};
  }

  Value expanded(const Value& x) {
    if (x.array.rank() >= 4 || x.array.count() > 24) return x;
    const Sizes shape = with(x.array.shape, 0, 2);
    note("  expand({})", Shape(shape));
    return {x.tensor.expand(shape), x.array.view(shape, [](const Position& p) { return p; })};
  }

  Value diagonal_of(const Value& x, int64_t d, int64_t e) {
    if (d == e) return x;
    const int64_t offset = below(3) - 1;
    const int64_t row = offset < 0 ? 1 : 0;
    const int64_t column = offset > 0 ? 1 : 0;
    Sizes shape = without(without(x.array.shape, std::max(d, e)), std::min(d, e));
    shape.push_back(
        std::max<int64_t>(0, std::min(x.array.shape[d] - row, x.array.shape[e] - column)));
    note("  diagonal({}, {}, {})", offset, d, e);
    return {x.tensor.diagonal(offset, d, e), x.array.view(shape, [&](const Position& p) {
              Position source(p.begin(), p.end() - 1);
              source = with(with(source, std::min(d, e), 0), std::max(d, e), 0);
              return replaced(replaced(source, d, row + p.back()), e, column + p.back());
            })};
  }

  Value unfolded(const Value& x, int64_t d) {
    const int64_t size = 1 + below(3);
    const int64_t step = 1 + below(3);
    if (x.array.rank() >= 4 || x.array.shape[d] < size) return x;
    Sizes shape = replaced(x.array.shape, d, (x.array.shape[d] - size) / step + 1);
    shape.push_back(size);
    note("  unfold({}, {}, {})", d, size, step);
    return {x.tensor.unfold(d, size, step), x.array.view(shape, [&](const Position& p) {
              return replaced({p.begin(), p.end() - 1}, d, p[d] * step + p.back());
            })};
  }

  Value through_complex(const Value& x) {
    if (!holds_pairs(x.tensor)) return x;
    const Tensor numbers = x.tensor.view_as_complex();
    const int64_t part = below(3);
    note("  view_as_complex, then part {}", part);
    if (part == 2) return {numbers.view_as_real(), x.array};
    return {part == 0 ? numbers.real() : numbers.imag(), select(x.array, x.array.rank() - 1, part)};
  }

  // Only the strides decide whether reshape copies, so here the model has to ask.
  Value reshaped(const Value& x) {
    const int64_t count = x.array.count();
    const int64_t columns = 2 + below(2);
    const Sizes shape = count % columns == 0 ? Sizes{count / columns, columns} : Sizes{count};
    note("  reshape({})", Shape(shape));
    const Tensor result = x.tensor.reshape(shape);
    const bool is_view = result.impl().storage.get() == x.tensor.impl().storage.get();
    return {result, (is_view ? x.array : x.array.copy()).reshaped(shape)};
  }
};

}  // namespace retape::testing::model
