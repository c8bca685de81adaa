// Operators that read a shape, or give a tensor another one.

#include <algorithm>
#include <numeric>

#include "import/operator.h"
#include "retape/core/layout.h"

namespace retape::onnx {
namespace {

const Shape& shape_of_input(const Call& c) { return c.value(0).tensor.shape(); }

Kernel shape(Node& n) {
  return [start = n.integer("start", 0), end = n.integer("end", INT64_MAX)](Call& c) {
    const Shape& sizes = shape_of_input(c);
    const auto bounded = [rank = sizes.size()](int64_t d) {
      return std::clamp<int64_t>(d < 0 ? d + rank : d, 0, rank);
    };
    const int64_t first = bounded(start);
    c.set(0, Call::host_value(sizes.sublist(first, std::max(first, bounded(end))), false));
    return TensorList();
  };
}

TensorList element_count(Call& c) {
  c.set(0, Call::host_value(c.value(0).tensor.numel(), true));
  return {};
}

TensorList pass_on(Call& c) {
  c.set(0, c.take(0));
  return {};
}

Kernel reshaping(Node& n) {
  return [copies_zeros = !n.flag("allowzero")](Call& c) {
    const Tensor x = c[0];
    Shape sizes = c.integers(1);
    for (int64_t d = 0; copies_zeros && d < sizes.size(); ++d) {
      if (sizes[d] == 0) sizes[d] = x.size(d);
    }
    return x.reshape(sizes);
  };
}

Kernel flattening(Node& n) {
  return [axis = n.integer("axis", 1)](Call& c) {
    const Tensor x = c[0];
    const int64_t d = axis == x.dim() ? axis : checked_axis(axis, x.dim());
    return x.reshape({size_between(x.shape(), 0, d), size_between(x.shape(), d, x.dim())});
  };
}

Kernel squeezing(Node& n) {
  return [fixed = n.integers("axes")](Call& c) {
    const Tensor x = c[0];
    const Dims axes = c.has(1) ? c.integers(1) : fixed;
    for (const int64_t axis : axes) {
      RETAPE_CHECK(x.size(axis) == 1, ShapeError, "dim {} of shape {} does not have size 1", axis,
                   x.shape());
    }
    return axes.empty() ? x.squeeze() : x.squeeze(axes);
  };
}

Kernel unsqueezing(Node& n) {
  return [fixed = n.integers("axes")](Call& c) {
    Tensor x = c[0];
    Dims axes = c.has(1) ? c.integers(1) : fixed;
    const int64_t rank = x.dim() + axes.size();
    for (int64_t& axis : axes) axis = checked_axis(axis, rank);
    std::ranges::sort(axes);
    RETAPE_CHECK(std::ranges::adjacent_find(axes) == axes.end(), ValueError, "an axis comes twice");
    for (const int64_t axis : axes) x = x.unsqueeze(axis);
    return x;
  };
}

Kernel transposing(Node& n) {
  return [order = n.integers("perm")](Call& c) {
    const Tensor x = c[0];
    Dims reversed = Dims::filled(x.dim(), 0);
    std::iota(reversed.begin(), reversed.end(), -x.dim());
    for (int64_t& d : reversed) d = -1 - d;
    return x.permute(order.empty() ? reversed : order);
  };
}

TensorList expanding(Call& c) {
  const Tensor x = c[0];
  return x.expand(detail::broadcast_shapes("Expand", x.shape(), c.integers(1)));
}

Kernel splitting(Node& n) {
  n.require(n.output_count() > 0 && n.integer("num_outputs", n.output_count()) == n.output_count(),
            "with a wrong number of outputs");
  return [axis = n.integer("axis", 0), fixed = n.integers("split")](Call& c) {
    const Tensor x = c[0];
    Shape sizes = c.has(1) ? c.integers(1) : fixed;
    if (sizes.empty()) {
      int64_t left = x.size(axis);
      const int64_t part = (left + c.output_count() - 1) / c.output_count();
      for (int64_t k = 0; k < c.output_count(); ++k) {
        sizes.push_back(std::min(part, left));
        left -= sizes.back();
      }
    }
    TensorList parts;
    for (Tensor& part : x.split(sizes, axis)) parts.push_back(std::move(part));
    return parts;
  };
}

Tensor slice_along(const Tensor& x, int64_t dim, int64_t start, int64_t end, int64_t step) {
  if (step >= 0) return x.slice(dim, start, end, step);
  const int64_t size = x.size(dim);
  if (size == 0) return x;
  const int64_t last = std::clamp<int64_t>(start < 0 ? start + size : start, 0, size - 1);
  const int64_t before = std::clamp<int64_t>(end < 0 ? end + size : end, -1, size - 1);
  return x.slice(dim, before + 1, last + 1).flip(dim).slice(dim, {}, {}, -std::max(step, -size));
}

TensorList slicing(Call& c) {
  Tensor x = c[0];
  const Shape starts = c.integers(1);
  const Shape ends = c.integers(2);
  Dims axes = Dims::filled(starts.size(), 0);
  std::iota(axes.begin(), axes.end(), 0);
  if (c.has(3)) axes = c.integers(3);
  const Shape steps = c.has(4) ? c.integers(4) : Shape::filled(starts.size(), 1);
  RETAPE_CHECK(
      ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
      ShapeError, "its starts, ends, axes and steps differ in length");
  for (int64_t i = 0; i < axes.size(); ++i)
    x = slice_along(x, axes[i], starts[i], ends[i], steps[i]);
  return x;
}

enum class Beyond : uint8_t { constant, reflect, edge, wrap };

/// `before` and `after` are not negative.
Tensor extended(const Tensor& x, int64_t dim, int64_t before, int64_t after, Beyond mode) {
  const int64_t size = x.size(dim);
  RETAPE_CHECK(size > 0, ShapeError, "there is nothing to repeat in dim {} of shape {}", dim,
               x.shape());
  const Tensor at = positions_to(before + size + after, x) - before;
  if (mode == Beyond::wrap) return x.index_select(dim, at.remainder(size));
  if (mode == Beyond::edge || size == 1) return x.index_select(dim, at.clamp(0, size - 1));
  return x.index_select(dim, (size - 1) - ((size - 1) - at.remainder(2 * size - 2)).abs());
}

Kernel padding(Node& n) {
  return [mode = n.choice<Beyond>("mode", {"constant", "reflect", "edge", "wrap"})](Call& c) {
    Tensor x = c[0];
    const Shape pads = c.integers(1);
    Dims axes = Dims::filled(x.dim(), 0);
    std::iota(axes.begin(), axes.end(), 0);
    if (c.has(3)) axes = c.integers(3);
    RETAPE_CHECK(pads.size() == 2 * axes.size(), ShapeError, "{} axes cannot take the pads {}",
                 axes.size(), pads);
    Shape sizes = Shape::filled(2 * x.dim(), 0);
    for (int64_t i = 0; i < axes.size(); ++i) {
      const int64_t place = 2 * (x.dim() - 1 - checked_axis(axes[i], x.dim()));
      sizes[place] = pads[i];
      sizes[place + 1] = pads[axes.size() + i];
    }
    Shape crops = sizes;
    for (int64_t i = 0; i < sizes.size(); ++i) {
      crops[i] = std::min<int64_t>(sizes[i], 0);
      sizes[i] = std::clamp<int64_t>(sizes[i], 0, INT64_MAX / 4);
    }
    const auto cropped = [&](const Tensor& y) {
      return crops == Shape::filled(crops.size(), 0) ? y : pad(y, crops);
    };
    // A crop at one end may reach into the constant that is added at the other.
    if (mode == Beyond::constant) {
      if (!c.has(2) || c.value(2).on_host)
        return cropped(pad(x, sizes, {.value = c.has(2) ? c.scalar(2) : 0}));
      return cropped(
          where(pad(ones_like(x, {.dtype = bool_}), sizes), pad(x, sizes), c[2].reshape({})));
    }
    x = cropped(x);
    for (int64_t d = 0; d < x.dim(); ++d) {
      const int64_t place = 2 * (x.dim() - 1 - d);
      if (sizes[place] + sizes[place + 1] > 0)
        x = extended(x, d, sizes[place], sizes[place + 1], mode);
    }
    return x;
  };
}

/// DCR has the block's rows and columns before the depth, and CRD has them after it.
Kernel between_depth_and_space(Node& n, bool to_space) {
  const int64_t block = n.integer("blocksize");
  n.require(block > 0 && block <= INT32_MAX, "with such a blocksize");
  return [=, depth_first = n.choice<bool>("mode", {"DCR", "CRD"})](Call& c) {
    const auto reordered = [&](const Tensor& x, const Shape& parts) {
      return depth_first ? x : x.unflatten(1, parts).transpose(1, 2).flatten(1, 2);
    };
    return to_space ? pixel_shuffle(reordered(c[0], {block * block, -1}), block)
                    : reordered(pixel_unshuffle(c[0], block), {-1, block * block});
  };
}

}  // namespace

void add_shape_operators(Operators& table) {
  constexpr Traits second_on_host = {.on_host = inputs_at(1)};
  table.add("Shape", shape, {.reads_only_shape = true});
  table.add("Size", element_count, {.reads_only_shape = true});
  table.add("Identity", pass_on);
  table.add("Reshape", reshaping, second_on_host);
  table.add("Flatten", flattening);
  table.add("Squeeze", squeezing, second_on_host);
  table.add("Unsqueeze", unsqueezing, second_on_host);
  table.add("Transpose", transposing);
  table.add("Expand", expanding, second_on_host);
  table.add("Split", splitting, second_on_host);
  table.add("Slice", slicing, {.on_host = inputs_at(1, 2, 3, 4)});
  table.add("Pad", padding, {.on_host = inputs_at(1, 2, 3)});
  table.add(
      "Tile", [](Call& c) -> TensorList { return c[0].repeat(c.integers(1)); }, second_on_host);
  table.add("Concat", [](Node& n) -> Kernel {
    return [axis = n.integer("axis")](Call& c) { return cat(c.all(), axis); };
  });
  table.add(
      "Trilu",
      [](Node& n) -> Kernel {
        return [upper = n.flag("upper", true)](Call& c) {
          const int64_t diagonal = c.has(1) ? c.integer(1) : 0;
          return upper ? c[0].triu(diagonal) : c[0].tril(diagonal);
        };
      },
      second_on_host);
  table.add("DepthToSpace", [](Node& n) { return between_depth_and_space(n, true); });
  table.add("SpaceToDepth", [](Node& n) { return between_depth_and_space(n, false); });
}

}  // namespace retape::onnx
