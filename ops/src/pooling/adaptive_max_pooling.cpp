// The windows are copied side by side in one size, and then pooled as ordinary ones. One that is
// shorter repeats its last element, which changes neither its maximum nor the first place of that.

#include <numeric>

#include "composition.h"
#include "families.h"
#include "pooling/max_pooling.h"
#include "pooling/window.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "spatial/spatial.h"

namespace retape {
namespace {

/// The elements of `count` windows over `length`, with `size` for each.
Tensor adaptive_windows(int64_t length, int64_t count, int64_t size, Device device) {
  const TensorOptions type{.dtype = int64, .device = device};
  const Tensor start = arange(0, count, 1, type).unsqueeze(1) * length;
  const Tensor last = (start + (length - 1)).floor_divide(count);
  return (start.floor_divide(count) + arange(0, size, 1, type)).minimum(last).flatten();
}

TensorList adaptive_maxima(const char* op, const Tensor& x, const Shape& sizes, bool with_indices) {
  RETAPE_CHECK(x.is_floating_point(), DTypeError, "{}: expected a floating-point input, got {}", op,
               x.dtype());
  detail::check_adaptive_pooling(op, x, sizes);
  const int64_t leading = x.dim() - sizes.size();
  Shape shape = x.shape().sublist(0, leading);
  shape.append(sizes.begin(), sizes.end());
  if (detail::checked_numel(op, shape) == 0) {
    const Tensor none = x.narrow(-1, 0, 0).reshape(shape).clone();
    return {none, none.new_empty(shape, {.dtype = int64})};
  }

  detail::PoolWindows windows = {};
  Tensor places[3];  // where each element of the copy comes from, along the dims that change
  const auto copy_windows = [&](const Tensor& from, int64_t dim, int64_t place) {
    const int64_t d = sizes.size() - 1 - place;
    const int64_t length = from.size(dim);
    const int64_t count = sizes[d];
    const int64_t size = (length - std::gcd(length, count) + count - 1) / count + 1;
    windows[d] = {size, size, 0, 1};
    if (size * count == length) return from;
    places[d] = adaptive_windows(length, count, size, x.device());
    return from.index_select(dim, places[d]);
  };
  // The gradient is rounded to 16 bits once, not after each dim.
  const Tensor wide = x.requires_grad() ? x.to(detail::widened(x.dtype())) : x;
  const Tensor copy = detail::resize_last_dims(wide, sizes.size(), copy_windows);
  TensorList pooled = detail::pool_maxima(op, copy, sizes.size(), windows, false, with_indices);
  pooled[0] = pooled[0].to(x.dtype());
  if (!with_indices || copy.shape() == x.shape()) return pooled;

  Tensor origins = zeros(1, pooled[1].options());
  for (int64_t d = 0; d < sizes.size(); ++d) {
    const int64_t length = x.size(leading + d);
    const Tensor along = places[d].defined() ? places[d] : arange(length, origins.options());
    origins = (origins.unsqueeze(1) * length + along).flatten();
  }
  const Tensor indices = origins.index_select(0, pooled[1].flatten()).view(shape);
  return {pooled[0], indices.contiguous(detail::format_of(pooled[0]))};
}

TensorList adaptive_max_pool(const char* op, const Tensor& input, const Shape& sizes,
                             bool with_indices) {
  return detail::composed<"adaptive_max_pool">(
      [=](const Tensor& x) { return adaptive_maxima(op, x, sizes, with_indices); }, input);
}

ValuesAndIndices as_values_and_indices(const TensorList& pooled) { return {pooled[0], pooled[1]}; }

}  // namespace

Tensor adaptive_max_pool1d(const Tensor& input, Size1 output_size) {
  return adaptive_max_pool("adaptive_max_pool1d", input, detail::listed(output_size), false)[0];
}

Tensor adaptive_max_pool2d(const Tensor& input, Size2 output_size) {
  return adaptive_max_pool("adaptive_max_pool2d", input, detail::listed(output_size), false)[0];
}

Tensor adaptive_max_pool3d(const Tensor& input, Size3 output_size) {
  return adaptive_max_pool("adaptive_max_pool3d", input, detail::listed(output_size), false)[0];
}

ValuesAndIndices adaptive_max_pool1d_with_indices(const Tensor& input, Size1 output_size) {
  return as_values_and_indices(
      adaptive_max_pool("adaptive_max_pool1d", input, detail::listed(output_size), true));
}

ValuesAndIndices adaptive_max_pool2d_with_indices(const Tensor& input, Size2 output_size) {
  return as_values_and_indices(
      adaptive_max_pool("adaptive_max_pool2d", input, detail::listed(output_size), true));
}

ValuesAndIndices adaptive_max_pool3d_with_indices(const Tensor& input, Size3 output_size) {
  return as_values_and_indices(
      adaptive_max_pool("adaptive_max_pool3d", input, detail::listed(output_size), true));
}

void detail::register_adaptive_max_pooling_ops() {
  OpFamily("layers").add_composites({"adaptive_max_pool1d", "adaptive_max_pool2d",
                                     "adaptive_max_pool3d", "adaptive_max_pool1d_with_indices",
                                     "adaptive_max_pool2d_with_indices",
                                     "adaptive_max_pool3d_with_indices"});
}

}  // namespace retape
