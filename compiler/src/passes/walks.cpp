#include "passes/walks.h"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace retape::compiler {
namespace {

/// The offsets of the bytes that lie along the dims whose stride is not a multiple of `period`.
struct ByteSpan {
  ByteSpan(const Layout& layout, int64_t offset, int64_t period)
      : begin(offset), end(offset + element_size(layout.dtype)) {
    for (int64_t d = 0; d < layout.shape.size(); ++d) {
      const int64_t stride = layout.strides[d];
      if (period == 0 || stride % period != 0) {
        (stride < 0 ? begin : end) += (layout.shape[d] - 1) * stride;
      }
    }
  }

  int64_t begin;
  int64_t end;
};

Shape walk_of(const Layout& layout) {
  Shape sizes = layout.shape;
  std::ranges::reverse(sizes);
  return sizes;
}

}  // namespace

bool split_walk(Shape& sizes, const Layout& layout) {
  if (std::ranges::equal(sizes, std::views::reverse(layout.shape))) return true;
  Shape split;
  int64_t dim = layout.shape.size();
  int64_t rest = 1;
  for (int64_t size : sizes) {
    do {
      while (rest == 1 && dim > 0) rest = layout.shape[--dim];
      const int64_t piece = std::min(size, rest);
      if (std::max(size, rest) % piece != 0 || (piece == 1 && size > 1)) return false;
      split.push_back(piece);
      size /= piece;
      rest /= piece;
    } while (size > 1);
  }
  while (rest == 1 && dim > 0) rest = layout.shape[--dim];
  if (rest > 1) return false;
  sizes = std::move(split);
  return true;
}

Strides strides_along(const Shape& sizes, const Layout& layout) {
  Strides strides;
  int64_t dim = layout.shape.size() - 1;
  int64_t covered = 1;
  for (const int64_t size : sizes) {
    for (; dim > 0 && covered == layout.shape[dim]; --dim) covered = 1;
    strides.push_back(layout.strides[dim] * covered);
    covered *= size;
  }
  return strides;
}

bool are_same_elements(const Program& program, const Operand& a, const Operand& b) {
  if (a.offset != b.offset) return false;
  if (a.layout == b.layout) return true;
  const Layout& x = program.layout_of(a);
  const Layout& y = program.layout_of(b);
  Shape sizes = walk_of(x);
  return x.dtype == y.dtype && split_walk(sizes, y) &&
         (x.numel() == 1 || strides_along(sizes, x) == strides_along(sizes, y));
}

bool are_apart(const Program& program, const Operand& a, const Operand& b) {
  const Layout& x = program.layout_of(a);
  const Layout& y = program.layout_of(b);
  const ByteSpan all_x(x, a.offset, 0);
  const ByteSpan all_y(y, b.offset, 0);
  if (all_x.end <= all_y.begin || all_y.end <= all_x.begin) return true;

  // Columns interleave, so they are compared within one row.
  const int64_t period = std::gcd(x.strides[0], y.strides[0]);
  if (period == 0) return false;
  const ByteSpan row_x(x, a.offset, period);
  const ByteSpan row_y(y, b.offset, period);
  const int64_t distance = ((row_y.begin - row_x.begin) % period + period) % period;
  return distance >= row_x.end - row_x.begin && distance + row_y.end - row_y.begin <= period;
}

}  // namespace retape::compiler
