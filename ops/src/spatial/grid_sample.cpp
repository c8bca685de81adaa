// Kernels give the result and the usual gradients. A recorded backward and the tangent find the
// same taps in ops.

#include "retape/kernels/grid_sample.h"

#include <algorithm>
#include <vector>

#include "bilinear.h"
#include "composition.h"
#include "families.h"
#include "retape/core/cuda.h"
#include "retape/ops/attributes.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "spatial/spatial.h"

namespace retape {
namespace {

/// The stencils of all points, as tensors of (batch, 1, taps, points).
class Stencils {
 public:
  Stencils(const Shape& input, const Tensor& grid, const sampling::Settings& how)
      : dims_(input.size() - 2) {
    const Tensor points = grid.flatten(1, -2).unsqueeze(1);
    const int width = sampling::width_of(how.mode);
    int64_t stride = 1;
    for (int64_t d = 0; d < dims_; ++d) {
      const int64_t size = input[input.size() - 1 - d];
      sampling::Tap<Tensor> taps[4];
      find_taps(taps, points.select(-1, d), static_cast<double>(size), how);
      const auto stacked = [&](Tensor sampling::Tap<Tensor>::* part) {
        std::vector<Tensor> parts;
        for (int k = 0; k < width; ++k) parts.push_back(taps[k].*part);
        // Each dim's taps lie along a dim of their own, so that they broadcast with the others'.
        Shape spread = Shape::filled(dims_, 1);
        spread[d] = width;
        return stack(parts, 2).unflatten(2, spread);
      };
      const Tensor index = stacked(&sampling::Tap<Tensor>::index).to(int64);
      offsets_ = d == 0 ? index : offsets_ + index * stride;
      inside_ = d == 0 ? index >= 0 : inside_ & (index >= 0);
      weights_[d] = stacked(&sampling::Tap<Tensor>::weight);
      slopes_[d] = stacked(&sampling::Tap<Tensor>::slope);
      stride *= size;
    }
    offsets_ = offsets_.clamp_min(0).flatten(2);
    inside_ = inside_.flatten(2, -2);
  }

  /// The derivatives of the result by each coordinate: (batch, channels, points, dims).
  Tensor slopes_of(const Tensor& x) const {
    const Tensor read = x.flatten(2).gather(2, offsets_.expand({-1, x.size(1), -1}));
    const Tensor elements = where(inside_, read.unflatten(2, inside_.shape().sublist(2, 4)), 0);
    std::vector<Tensor> slopes;
    for (int64_t d = 0; d < dims_; ++d) slopes.push_back((elements * weights(d)).sum(2));
    return stack(slopes, -1);
  }

  /// The input's gradient, from one of (batch, channels, points).
  Tensor spread(const Tensor& grad, const Shape& input) const {
    const Tensor terms = where(inside_, grad.unsqueeze(2) * weights(-1), 0).flatten(2);
    const Tensor sums = grad.new_zeros(input).flatten(2);
    return sums.scatter_add_(2, offsets_.expand_as(terms), terms).view(input);
  }

 private:
  /// Or their derivatives by a coordinate, unless `by` is -1.
  Tensor weights(int64_t by) const {
    Tensor product = by == 0 ? slopes_[0] : weights_[0];
    for (int64_t d = 1; d < dims_; ++d) product = product * (d == by ? slopes_[d] : weights_[d]);
    return product.flatten(2, -2);
  }

  int64_t dims_;
  Tensor offsets_;  ///< in a contiguous plane, with the taps and the points as one dim
  Tensor inside_;
  Tensor weights_[3];
  Tensor slopes_[3];
};

Tensor at_least_float32(const Tensor& x) { return x.to(detail::widened(x.dtype())); }

struct GridSample {
  static constexpr const char* name = "grid_sample";
  static constexpr Batching batching = Batching::folded;
  static constexpr AutocastRule autocast = AutocastRule::float32;
  sampling::Settings how;

  bool has_slopes() const { return how.mode != sampling::Mode::nearest; }

  void check(const Tensor& x, const Tensor& grid) const {
    RETAPE_CHECK(x.is_floating_point() && grid.dtype() == x.dtype(), DTypeError,
                 "{}: expected an input and a grid of one floating-point dtype, got {} and {}",
                 name, x.dtype(), grid.dtype());
    const int64_t dims = x.dim() - 2;
    RETAPE_CHECK((dims == 2 || dims == 3) && grid.dim() == x.dim() && grid.size(0) == x.size(0) &&
                     grid.size(-1) == dims,
                 ShapeError,
                 "{}: expected an input of (batch, channels, 2 or 3 spatial dims) and a grid of "
                 "(batch, as many dims, a coordinate for each), got {} and {}",
                 name, x.shape(), grid.shape());
    RETAPE_CHECK(dims == 2 || how.mode != sampling::Mode::cubic, ShapeError,
                 "{}: bicubic takes 2 spatial dims, got shape {}", name, x.shape());
    const int bits = x.dtype() == float64 ? 53 : 24;
    for (int64_t d = 2; d < x.dim(); ++d) {
      RETAPE_CHECK(x.size(d) > 0 && x.size(d) <= int64_t{1} << bits, ShapeError,
                   "{}: in {} a spatial dim has from 1 to 2^{} elements, got shape {}", name,
                   x.dtype(), bits, x.shape());
    }
  }

  Tensor forward(const Tensor& x, const Tensor& grid) const {
    check(x, grid);
    Shape shape = grid.shape().sublist(0, grid.dim() - 1);
    shape.insert(1, x.size(1));
    detail::checked_numel(name, shape);
    const Tensor result = detail::make_empty(shape, detail::widened(x.dtype()), x.device());
    if (result.numel() > 0) {
      kernels::grid_sample.on(x)(result, at_least_float32(x), at_least_float32(grid).contiguous(),
                                 how);
    }
    return result.to(x.dtype());
  }

  void save(Saver& saver) const {
    if (saver.wants(1) && has_slopes()) saver.input(0);
    saver.input(1);
  }

  TensorList backward(const Context& c) const {
    const Tensor g = at_least_float32(c.grad());
    const Tensor grid = at_least_float32(c.input(1));
    const bool is_empty = g.numel() == 0;
    const bool by_grid = c.wants(1) && has_slopes() && !is_empty;
    const Tensor x = by_grid ? at_least_float32(c.input(0)) : Tensor();
    // Unlike the kernel's atomic additions, scatter_add can keep to an order.
    const bool in_order = c.wants(0) && g.is_cuda() && cuda::is_deterministic();
    Tensor input_grad;
    Tensor grid_grad = c.wants(1) && !by_grid ? g.new_zeros(grid.shape()) : Tensor();
    if (!c.wants(0) && !by_grid) return {input_grad, grid_grad};
    if (is_empty) return {g.new_zeros(c.shape(0)), grid_grad};
    if (c.recording() || in_order) {
      const Stencils stencils(by_grid ? x.shape() : c.shape(0), grid, how);
      const Tensor rows = g.flatten(2);
      if (c.wants(0)) input_grad = stencils.spread(rows, c.shape(0));
      if (by_grid) grid_grad = (stencils.slopes_of(x) * rows.unsqueeze(-1)).sum(1).reshape_as(grid);
      return {input_grad, grid_grad};
    }
    if (c.wants(0)) input_grad = g.new_zeros(c.shape(0));
    if (by_grid) grid_grad = g.new_empty(grid.shape());
    kernels::grid_sample_backward.on(g)(input_grad, by_grid ? grid_grad : Tensor(), g.contiguous(),
                                        x, grid.contiguous(), how);
    return {input_grad, grid_grad};
  }

  TensorList tangent(const TangentContext& t) const {
    const Tensor by_input = t.has(0) ? call(*this, t.of(0), t.input(1)) : Tensor();
    if (!t.has(1) || !has_slopes() || t.output().numel() == 0) return by_input;
    const Stencils stencils(t.input(0).shape(), at_least_float32(t.input(1)), how);
    const Tensor steps = t.of(1).flatten(1, -2).unsqueeze(1);
    const Tensor by_grid = (stencils.slopes_of(at_least_float32(t.input(0))) * steps).sum(-1);
    return detail::sum_of_tangents(by_input, by_grid.reshape_as(t.output()));
  }
  void attributes(AttributeVisitor& a) const {
    a("mode", how.mode);
    a("padding", how.padding);
    a("align_corners", how.align_corners);
  }
};

/// The coordinates of the centres of `size` elements.
Tensor element_centres(const Tensor& like, int64_t size, bool align_corners) {
  const int64_t span = align_corners && size > 1 ? size - 1 : size;
  return arange(1 - size, size, 2, like.options()) / span;
}

}  // namespace

Tensor grid_sample(const Tensor& input, const Tensor& grid, const GridSampleOptions& options) {
  return call(GridSample{{static_cast<sampling::Mode>(options.mode),
                          static_cast<sampling::Padding>(options.padding_mode),
                          options.align_corners.value_or(false)}},
              input, grid);
}

Tensor affine_grid(const Tensor& theta, const Shape& size, const AffineGridOptions& options) {
  const auto body = [=](const Tensor& matrices) -> Tensor {
    constexpr const char* op = "affine_grid";
    RETAPE_CHECK(matrices.is_floating_point(), ValueError,
                 "{}: expected a floating-point theta, got {}", op, matrices.dtype());
    const int64_t dims = size.size() - 2;
    RETAPE_CHECK((dims == 2 || dims == 3) && matrices.shape() == Shape({size[0], dims, dims + 1}),
                 ShapeError,
                 "{}: expected a theta of (batch, 2, 3) with a size of (batch, channels, height, "
                 "width), or one of (batch, 3, 4) with a depth too; got {} and {}",
                 op, matrices.shape(), size);
    RETAPE_CHECK(*std::min_element(size.begin() + 1, size.end()) > 0, ValueError,
                 "{}: only the batch can be empty, got size {}", op, size);
    Shape shape = size;
    shape[1] = dims;
    detail::checked_numel(op, shape);
    // Each coordinate is summed in a plane of its own, so that the kernels' runs are long.
    const Tensor wide = at_least_float32(matrices);
    Tensor planes = wide.select(2, dims);
    for (int64_t d = 0; d < dims; ++d) {
      Shape across = Shape::filled(d + 2, 1);
      across[0] = dims;
      const Tensor slope = wide.select(2, dims - 1 - d).unflatten(1, across);
      const Tensor at = element_centres(wide, size[2 + d], options.align_corners.value_or(false));
      planes = planes.unsqueeze(-1) + slope * at;
    }
    return planes.movedim(1, -1).contiguous().to(matrices.dtype());
  };
  return detail::composed<"affine_grid">(body, theta);
}

void detail::register_grid_sample_ops() {
  OpFamily("layers").add<GridSample>().add_composites({"affine_grid"});
}

}  // namespace retape
