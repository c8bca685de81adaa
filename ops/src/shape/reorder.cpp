// Views that reorder or repeat whole dims.

#include <utility>

#include "composition.h"
#include "families.h"
#include "retape/core/limits.h"
#include "retape/ops/attributes.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "shape/view_op.h"

namespace retape {
namespace {

using detail::Layout;
using detail::wrap_dim;

struct Permute : detail::ViewOp {
  static constexpr const char* name = "permute";
  Dims dims;

  Tensor forward(const Tensor& x) const {
    RETAPE_CHECK(dims.size() == x.dim(), ShapeError,
                 "permute: {} does not list each dim of a tensor of shape {}", dims, x.shape());
    const detail::DimSet each_once(name, dims, x.dim());
    Layout layout(x);
    for (int64_t d = 0; d < x.dim(); ++d) {
      layout.shape[d] = x.size(dims[d]);
      layout.strides[d] = x.stride(dims[d]);
    }
    return layout.over(x);
  }
  TensorList backward(const Context& c) const {
    Dims inverse = dims;
    for (int64_t d = 0; d < dims.size(); ++d) inverse[wrap_dim(name, dims[d], dims.size())] = d;
    return c.grad().permute(inverse);
  }
  Tensor view_of(const Tensor& other) const { return call(*this, other); }
  void attributes(AttributeVisitor& a) const { a("dims", dims); }
};

struct Transpose : detail::ViewOp {
  static constexpr const char* name = "transpose";
  int64_t dim0;
  int64_t dim1;

  Tensor forward(const Tensor& x) const {
    const int64_t a = wrap_dim(name, dim0, x.dim());
    const int64_t b = wrap_dim(name, dim1, x.dim());
    Layout layout(x);
    if (a != b) {
      std::swap(layout.shape[a], layout.shape[b]);
      std::swap(layout.strides[a], layout.strides[b]);
    }
    return layout.over(x);
  }
  TensorList backward(const Context& c) const { return c.grad().transpose(dim0, dim1); }
  Tensor view_of(const Tensor& other) const { return call(*this, other); }
  void attributes(AttributeVisitor& a) const {
    a("dim0", dim0);
    a("dim1", dim1);
  }
};

struct Expand : detail::ViewOp {
  static constexpr const char* name = "expand";
  Shape shape;
  const char* op = name;

  Tensor forward(const Tensor& x) const {
    const int64_t added = shape.size() - x.dim();
    RETAPE_CHECK(added >= 0, ShapeError, "{}: {} has fewer dims than the tensor's shape {}", op,
                 shape, x.shape());
    Layout layout(x);
    for (int64_t d = 0; d < added; ++d) layout.insert(0, 1, 0);
    for (int64_t d = shape.size() - 1; d >= 0; --d) {
      if (d < added && x.dim() > 0) layout.strides[d] = layout.shape[d + 1] * layout.strides[d + 1];
      if (shape[d] == layout.shape[d] || (shape[d] == -1 && d >= added)) continue;
      RETAPE_CHECK(layout.shape[d] == 1 && shape[d] >= 0, ShapeError,
                   "{}: shape {} cannot become {}: only a dim of size 1 can grow", op, x.shape(),
                   shape);
      layout.shape[d] = shape[d];
      layout.strides[d] = 0;
    }
    detail::checked_view_numel(op, layout.shape);
    return layout.over(x);
  }
  static TensorList backward(const Context& c) { return c.grad(); }
};

}  // namespace

Tensor Tensor::permute(const Dims& dims) const { return call(Permute{{}, dims}, *this); }

Tensor Tensor::movedim(const Dims& source, const Dims& destination) const {
  RETAPE_CHECK(source.size() == destination.size(), ShapeError,
               "movedim: the source {} and the destination {} differ in length", source,
               destination);
  const detail::DimSet moved("movedim", source, dim());
  const detail::DimSet taken("movedim", destination, dim());
  if (dim() == 0) return permute({});
  Dims order = Dims::filled(dim(), 0);
  for (int64_t i = 0; i < source.size(); ++i) {
    order[wrap_dim("movedim", destination[i], dim())] = source[i];
  }
  for (int64_t place = 0, next = 0; place < dim(); ++place) {
    if (taken.contains(place)) continue;
    while (moved.contains(next)) ++next;
    order[place] = next++;
  }
  return permute(order);
}

Tensor Tensor::transpose(int64_t dim0, int64_t dim1) const {
  return call(Transpose{{}, dim0, dim1}, *this);
}

Tensor Tensor::t() const {
  RETAPE_CHECK(dim() <= 2, ShapeError, "t: expected at most 2 dims, got shape {}; use transpose",
               shape());
  return transpose(0, -1);
}

Tensor Tensor::T() const {
  Dims reversed;
  for (int64_t d = dim() - 1; d >= 0; --d) reversed.push_back(d);
  return permute(reversed);
}

Tensor Tensor::mT() const {
  RETAPE_CHECK(dim() != 1, ShapeError, "mT: expected matrices, got shape {}", shape());
  return dim() == 0 ? T() : transpose(-2, -1);
}

Tensor Tensor::expand(const Shape& shape) const { return call(Expand{{}, shape}, *this); }

Tensor Tensor::expand_as(const Tensor& other) const {
  const auto body = [=](const Tensor& x, const Tensor& model) -> Tensor {
    return call(Expand{{}, model.shape(), "expand_as"}, x);
  };
  return detail::composed<"expand_as">(body, *this, other);
}

Tensor Tensor::broadcast_to(const Shape& shape) const {
  return call(Expand{{}, shape, "broadcast_to"}, *this);
}

std::vector<Tensor> broadcast_tensors(const std::vector<Tensor>& inputs) {
  const auto body = [=](const std::vector<Tensor>& tensors) -> std::vector<Tensor> {
    constexpr const char* op = "broadcast_tensors";
    Shape shape;
    for (const Tensor& x : tensors) shape = detail::broadcast_shapes(op, shape, x.shape());
    std::vector<Tensor> views = tensors;
    for (Tensor& x : views) {
      if (x.shape() != shape) x = call(Expand{{}, shape, op}, x);
    }
    return views;
  };
  return detail::composed_of_list<"broadcast_tensors">(body, inputs);
}

std::vector<Tensor> meshgrid(const std::vector<Tensor>& inputs, const MeshgridOptions& options) {
  const auto body = [=](const std::vector<Tensor>& tensors) -> std::vector<Tensor> {
    RETAPE_CHECK(!tensors.empty(), ValueError, "meshgrid: it needs at least one tensor");
    Shape shape;
    for (const Tensor& x : tensors) {
      RETAPE_CHECK(x.dim() <= 1, ShapeError, "meshgrid: expected 0-d or 1-d tensors, got shape {}",
                   x.shape());
      RETAPE_CHECK(x.dtype() == tensors[0].dtype(), DTypeError,
                   "meshgrid: the tensors are {} and {}; convert them with to()",
                   tensors[0].dtype(), x.dtype());
      RETAPE_CHECK(x.device() == tensors[0].device(), DeviceError,
                   "meshgrid: the tensors are on {} and {}; move one of them with to()",
                   tensors[0].device(), x.device());
      shape.push_back(x.numel());
    }
    const bool swapped = options.indexing == GridIndexing::xy && shape.size() > 1;
    if (swapped) std::swap(shape[0], shape[1]);
    detail::checked_view_numel("meshgrid", shape);
    std::vector<Tensor> grids;
    for (int64_t i = 0; i < shape.size(); ++i) {
      Shape line = Shape::filled(shape.size(), 1);
      line[swapped && i < 2 ? 1 - i : i] = tensors[i].numel();
      grids.push_back(tensors[i].view(line).expand(shape));
    }
    return grids;
  };
  return detail::composed_of_list<"meshgrid">(body, inputs);
}

void detail::register_reorder_ops() {
  OpFamily("shape").add<Permute, Transpose, Expand>().add_composites(
      {"movedim", "t", "T", "mT", "expand_as", "broadcast_to", "broadcast_tensors", "meshgrid"});
}

}  // namespace retape
