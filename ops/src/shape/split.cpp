// Views that cut a tensor into parts. Each op has a result for every part, so that its backward
// fills one buffer rather than adding up a mostly empty one for each.

#include <algorithm>
#include <iterator>
#include <utility>

#include "composition.h"
#include "families.h"
#include "retape/core/layout.h"
#include "retape/core/limits.h"
#include "retape/ops/attributes.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "shape/view_op.h"

namespace retape {
namespace {

using detail::existing_dim;
using detail::Layout;

/// The gradient of each part. One zero stands in for all the elements of the unused ones.
template <class ShapeOf>
std::vector<Tensor> grads_of_parts(const Context& c, int64_t count, const ShapeOf& shape_of) {
  std::vector<Tensor> grads(count);
  Tensor zero;
  for (int64_t i = 0; i < count; ++i) {
    if (!c.has_grad(i) && !zero.defined()) zero = zeros({}, {c.dtype(0), c.device(0)});
    grads[i] = c.has_grad(i) ? c.grad(i) : zero.expand(shape_of(i));
  }
  return grads;
}

/// Joins the parts in the order in memory of the first one's dims. If they were cut from a permuted
/// view, as attention's heads are, undoing the permutation then leaves nothing to copy.
Tensor join_as_laid_out(std::vector<Tensor> parts, int64_t dim) {
  const Strides strides = parts[0].stride();
  if (!detail::is_dense(parts[0]) || parts[0].is_contiguous()) return cat(parts, dim);
  Dims order;
  for (int64_t d = 0; d < strides.size(); ++d) order.push_back(d);
  std::ranges::sort(order, {}, [&](int64_t d) { return std::pair(-strides[d], d); });
  Dims back = order;
  for (int64_t d = 0; d < order.size(); ++d) back[order[d]] = d;
  for (Tensor& part : parts) part = part.permute(order);
  return cat(parts, back[dim]).permute(back);
}

int64_t dim_to_cut(const char* op, const Tensor& x, int64_t dim) {
  RETAPE_CHECK(x.dim() > 0, ShapeError, "{}: a 0-d tensor has no dim to cut", op);
  return detail::wrap_dim(op, dim, x.dim());
}

/// An expanded dim needs no memory, so it can ask for more parts than would fit in memory.
void check_part_count(const char* op, int64_t count) {
  RETAPE_CHECK(count <= detail::max_parts, ShapeError,
               "{}: {} parts are too many; the limit is 2^24", op, count);
}

/// Parts of `size` each, and a shorter last one where that does not divide `length`.
Shape even_parts(const char* op, int64_t length, int64_t size) {
  check_part_count(op, length / size);
  Shape sizes = Shape::filled(length / size, size);
  if (length % size != 0) sizes.push_back(length % size);
  return sizes;
}

/// Cuts by one of three attributes: the size of a part, the number of parts, or a list of sizes.
struct Split : detail::ViewOp {
  static constexpr const char* name = "split";
  int64_t dim;
  std::optional<int64_t> part_size = {};
  std::optional<int64_t> chunks = {};
  Shape listed = {};

  Shape sizes_in(const Shape& shape) const {
    const int64_t length = shape[dim];
    if (part_size) {
      RETAPE_CHECK(*part_size > 0 || (*part_size == 0 && length == 0), ValueError,
                   "split: the size of a part must be positive, got {}", *part_size);
      return length == 0 ? Shape{0} : even_parts(name, length, *part_size);
    }
    if (chunks) {
      RETAPE_CHECK(*chunks > 0, ValueError, "chunk: the number of chunks must be positive, got {}",
                   *chunks);
      if (length > 0) return even_parts("chunk", length, (length - 1) / *chunks + 1);
      check_part_count("chunk", *chunks);
      return Shape::filled(*chunks, 0);
    }
    int64_t left = length;
    for (const int64_t part : listed) left = part >= 0 && part <= left ? left - part : -1;
    RETAPE_CHECK(left == 0, ShapeError,
                 "split: parts of sizes {} do not make up dim {} of shape {}", listed, dim, shape);
    return listed;
  }

  TensorList forward(const Tensor& x) const {
    TensorList parts;
    Layout layout(x);
    for (const int64_t size : sizes_in(x.shape())) {
      layout.shape[dim] = size;
      parts.push_back(layout.over(x));
      layout.offset += size * layout.strides[dim];
    }
    return parts;
  }
  TensorList backward(const Context& c) const {
    const Shape sizes = sizes_in(c.shape(0));
    const auto shape_of = [&](int64_t part) {
      Shape shape = c.shape(0);
      shape[dim] = sizes[part];
      return shape;
    };
    return join_as_laid_out(grads_of_parts(c, sizes.size(), shape_of), dim);
  }
  void attributes(AttributeVisitor& a) const { a("dim", dim); }
};

struct Unbind : detail::ViewOp {
  static constexpr const char* name = "unbind";
  int64_t dim;

  TensorList forward(const Tensor& x) const {
    TensorList parts;
    Layout layout(x);
    layout.erase(dim);
    for (int64_t i = 0; i < x.shape()[dim]; ++i) {
      parts.push_back(layout.over(x));
      layout.offset += x.stride()[dim];
    }
    return parts;
  }
  TensorList backward(const Context& c) const {
    Shape shape = c.shape(0);
    shape.erase(dim);
    return stack(grads_of_parts(c, c.shape(0)[dim], [&](int64_t) { return shape; }), dim);
  }
  void attributes(AttributeVisitor& a) const { a("dim", dim); }
};

template <class Op>
std::vector<Tensor> parts_of(const Op& op, const Tensor& x) {
  TensorList parts = call_all(op, InputList(x));
  return {std::make_move_iterator(parts.begin()), std::make_move_iterator(parts.end())};
}

Shape nearly_even_parts(int64_t length, int64_t sections) {
  RETAPE_CHECK(sections > 0, ValueError,
               "tensor_split: the number of sections must be positive, got {}", sections);
  check_part_count("tensor_split", sections);
  Shape sizes = Shape::filled(sections, length / sections);
  for (int64_t i = 0; i < length % sections; ++i) ++sizes[i];
  return sizes;
}

/// The positions count as the ends of slices do, so they may be negative or out of range.
std::vector<Tensor> parts_between(const Tensor& x, const Shape& indices, int64_t dim) {
  const int64_t length = x.size(dim);
  Shape ends = {0};
  for (const int64_t index : indices) {
    ends.push_back(std::clamp<int64_t>(index < 0 ? index + length : index, 0, length));
  }
  ends.push_back(length);
  Shape sizes;
  for (int64_t i = 1; i < ends.size(); ++i) sizes.push_back(ends[i] - ends[i - 1]);
  if (std::ranges::is_sorted(ends)) return x.split(sizes, dim);
  // Positions that go back make parts that overlap.
  std::vector<Tensor> parts;
  for (int64_t i = 1; i < ends.size(); ++i) parts.push_back(x.slice(dim, ends[i - 1], ends[i]));
  return parts;
}

/// Cuts into `sections` parts if that is given, and otherwise at `indices`.
std::vector<Tensor> split_tensor(const Tensor& x, std::optional<int64_t> sections,
                                 const Shape& indices, int64_t dim) {
  const auto body = [=](const std::vector<Tensor>& inputs) {
    const Tensor& whole = inputs[0];
    const int64_t d = dim_to_cut("tensor_split", whole, dim);
    return sections ? whole.split(nearly_even_parts(whole.size(d), *sections), d)
                    : parts_between(whole, indices, d);
  };
  return detail::composed_of_list<"tensor_split">(body, {x});
}

}  // namespace

std::vector<Tensor> Tensor::split(int64_t split_size, int64_t dim) const {
  return parts_of(Split{{}, dim_to_cut("split", *this, dim), split_size}, *this);
}

std::vector<Tensor> Tensor::split(const Shape& split_sizes, int64_t dim) const {
  return parts_of(Split{{}, dim_to_cut("split", *this, dim), {}, {}, split_sizes}, *this);
}

std::vector<Tensor> Tensor::chunk(int64_t chunks, int64_t dim) const {
  return parts_of(Split{{}, dim_to_cut("chunk", *this, dim), {}, chunks}, *this);
}

std::vector<Tensor> Tensor::tensor_split(int64_t sections, int64_t dim) const {
  return split_tensor(*this, sections, {}, dim);
}

std::vector<Tensor> Tensor::tensor_split(const Shape& indices, int64_t dim) const {
  return split_tensor(*this, {}, indices, dim);
}

std::vector<Tensor> tensor_split(const Tensor& x, int64_t sections, int64_t dim) {
  return x.tensor_split(sections, dim);
}

std::vector<Tensor> tensor_split(const Tensor& x, const Shape& indices, int64_t dim) {
  return x.tensor_split(indices, dim);
}

std::vector<Tensor> tensor_split(const Tensor& x, const Tensor& indices_or_sections, int64_t dim) {
  const Tensor& given = indices_or_sections;
  RETAPE_CHECK(given.dtype() == int64, DTypeError,
               "tensor_split: the positions or sections must be int64, got {}", given.dtype());
  RETAPE_CHECK(given.dim() <= 1, ShapeError,
               "tensor_split: expected a number of sections or a vector of positions, got shape {}",
               given.shape());
  if (given.dim() == 0) return x.tensor_split(given.item<int64_t>(), dim);
  check_part_count("tensor_split", given.numel());
  return x.tensor_split(Shape(given.to_vector<int64_t>()), dim);
}

std::vector<Tensor> Tensor::unbind(int64_t dim) const {
  const int64_t d = existing_dim("unbind", *this, dim);
  check_part_count("unbind", size(d));
  return parts_of(Unbind{{}, d}, *this);
}

void detail::register_split_ops() {
  OpFamily("shape").add<Split, Unbind>().add_composites({"chunk", "tensor_split"});
}

}  // namespace retape
