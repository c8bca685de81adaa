// Ops that replace the elements which a view shows.

#include "composition.h"
#include "families.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

void replace_part(const char* op, const Tensor& part, const Tensor& src) {
  RETAPE_CHECK(src.shape() == part.shape(), ShapeError,
               "{}: the source must have the shape {} of the part that it replaces, got {}", op,
               part.shape(), src.shape());
  RETAPE_CHECK(src.device() == part.device(), DeviceError,
               "{}: the tensor is on {}, but the source is on {}", op, part.device(), src.device());
  part.copy_(src);
}

}  // namespace

Tensor Tensor::select_scatter(const Tensor& src, int64_t dim, int64_t index) const {
  constexpr const char* op = "select_scatter";
  Tensor result = clone();
  replace_part(op, result.select(position_of(op, dim), index), src);
  return result;
}

Tensor Tensor::slice_scatter(const Tensor& src, int64_t dim, std::optional<int64_t> start,
                             std::optional<int64_t> end, int64_t step) const {
  constexpr const char* op = "slice_scatter";
  Tensor result = clone();
  replace_part(op, result.slice(position_of(op, dim), start, end, step), src);
  return result;
}

Tensor Tensor::diagonal_scatter(const Tensor& src, int64_t offset, int64_t dim1,
                                int64_t dim2) const {
  constexpr const char* op = "diagonal_scatter";
  Tensor result = clone();
  replace_part(op, result.diagonal(offset, position_of(op, dim1), position_of(op, dim2)), src);
  return result;
}

const Tensor& Tensor::fill_diagonal_(const Scalar& fill_value, bool wrap) const {
  const auto body = [=](const Tensor& x) -> Tensor {
    RETAPE_CHECK(
        x.dim() == 2 || (x.dim() > 2 && x.shape() == Shape::filled(x.dim(), x.size(0))), ShapeError,
        "fill_diagonal_: expected a matrix, or more dims of one size, got shape {}", x.shape());
    fill_value.check_fits("fill_diagonal_", x.dtype());
    Tensor rest = x;
    if (wrap && x.size(0) > x.size(1)) {
      // One row is left out between each square and the next.
      const int64_t period = x.size(1) + 1;
      const int64_t blocks = x.size(0) / period;
      x.slice(0, 0, blocks * period)
          .unflatten(0, {blocks, period})
          .diagonal(0, 1, 2)
          .fill_(fill_value);
      rest = x.slice(0, blocks * period);
    }
    while (rest.dim() > 1) rest = rest.diagonal();
    rest.fill_(fill_value);
    return x;
  };
  detail::composed<"fill_diagonal">(body, *this);
  return *this;
}

void detail::register_view_scatter_ops() {
  OpFamily("indexing")
      .add_composites({"select_scatter", "slice_scatter", "diagonal_scatter", "fill_diagonal"});
}

}  // namespace retape
