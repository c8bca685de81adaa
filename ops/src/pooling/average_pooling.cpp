// Averaging is linear, so it and its gradient are each other's derivative.

#include <algorithm>

#include "families.h"
#include "pooling/window.h"
#include "retape/core/make.h"
#include "retape/kernels/averaging.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "spatial/spatial.h"

namespace retape {
namespace {

using kernels::Averaging;
using kernels::Window;

Tensor planes_of(const Tensor& x, MemoryFormat format) {
  const int64_t depth = format == MemoryFormat::channels_last ? x.size(1) : 1;
  const Shape planes{x.numel() / x.size(-2) / x.size(-1) / depth, x.size(-2), x.size(-1), depth};
  return detail::alias(x, planes, detail::contiguous_strides(planes), x.impl().offset);
}

/// Runs either kernel, for a result whose planes have the given height and width.
Tensor average_planes(const char* op, decltype(kernels::avg_pool2d)& kernel, const Tensor& x,
                      const Averaging& config, MemoryFormat format, int64_t height, int64_t width) {
  Shape shape = x.shape();
  shape[x.dim() - 2] = height;
  shape.back() = width;
  detail::checked_numel(op, shape);
  const DType wide = detail::widened(x.dtype());
  const Tensor result = detail::make_in(format, shape, wide, x.device());
  if (result.numel() == 0 || x.numel() == 0) return result.zero_().to(x.dtype());
  kernel.on(x)(planes_of(result, format), planes_of(x.to(wide).contiguous(format), format), config);
  return result.to(x.dtype());
}

struct AvgPool2d {
  static constexpr const char* name = "avg_pool2d";
  static constexpr bool linear = true;
  static constexpr Batching batching = Batching::folded;
  const char* op;
  Averaging config;
  bool ceil_mode = false;
  Size2 output_size = {};                          ///< of adaptive pooling
  MemoryFormat format = MemoryFormat::contiguous;  ///< the input's, noted by save

  Tensor forward(const Tensor& x) const {
    const auto size = [&](int d, Window window) {
      if (output_size.given) return output_size[d];
      return detail::pooled_size(op, x.size(d - 2), window, ceil_mode);
    };
    const int64_t height = size(0, config.rows);
    return average_planes(op, kernels::avg_pool2d, x, config, detail::format_of(x), height,
                          size(1, config.columns));
  }
  void save(Saver& saver) { format = detail::format_of(saver.peek(0)); }
  TensorList backward(const Context& c) const;
};

struct AvgPool2dGradient {
  static constexpr const char* name = "avg_pool2d_gradient";
  static constexpr bool linear = true;
  static constexpr Batching batching = Batching::folded;
  AvgPool2d pool;
  int64_t input_height;
  int64_t input_width;

  Tensor forward(const Tensor& g) const {
    return average_planes(name, kernels::avg_pool2d_backward, g, pool.config, pool.format,
                          input_height, input_width);
  }
  TensorList backward(const Context& c) const { return call(pool, c.grad()); }
};

TensorList AvgPool2d::backward(const Context& c) const {
  const Shape& shape = c.shape(0);
  return call(AvgPool2dGradient{*this, shape[shape.size() - 2], shape.back()}, c.grad());
}

template <int N>
Tensor pool(const char* op, const Tensor& input, Sizes<N> size, const AvgPoolOptions<N>& options) {
  RETAPE_CHECK(input.is_floating_point() || input.dtype() == int64, DTypeError,
               "{}: expected a floating-point or int64 input, got {}", op, input.dtype());
  detail::check_pooled_shape(op, input, N);
  RETAPE_CHECK(options.divisor_override != 0, ValueError, "{}: divisor_override cannot be 0", op);
  const Sizes<N> stride = options.stride.given ? options.stride : size;
  const auto window = [&](int d) -> Window { return {size[d], stride[d], options.padding[d], 1}; };
  const Averaging config{.rows = N == 2 ? window(0) : detail::single_row,
                         .columns = window(N - 1),
                         .counts_padding = options.count_include_pad,
                         .divisor = options.divisor_override.value_or(0)};
  const Tensor x = N == 2 ? input : input.contiguous().unsqueeze(-2);
  const Tensor result = call(AvgPool2d{op, config, options.ceil_mode}, x);
  return N == 2 ? result : result.squeeze(-2);
}

}  // namespace

Tensor avg_pool1d(const Tensor& input, Size1 kernel_size, const AvgPool1dOptions& options) {
  return pool("avg_pool1d", input, kernel_size, options);
}

Tensor avg_pool2d(const Tensor& input, Size2 kernel_size, const AvgPool2dOptions& options) {
  return pool("avg_pool2d", input, kernel_size, options);
}

Tensor adaptive_avg_pool2d(const Tensor& input, Size2 output_size) {
  constexpr const char* op = "adaptive_avg_pool2d";
  const int64_t rows = output_size[0];
  const int64_t columns = output_size[1];
  RETAPE_CHECK(input.is_floating_point(), DTypeError, "{}: expected a floating-point input, got {}",
               op, input.dtype());
  detail::check_pooled_shape(op, input, 2);
  RETAPE_CHECK(output_size.given && std::min(rows, columns) >= 0, ValueError,
               "{}: expected an output size that is not negative, got ({}, {})", op, rows, columns);
  if (rows == 1 && columns == 1) return input.mean({-2, -1}, {.keepdim = true});
  RETAPE_CHECK(std::max({rows, columns, input.size(-2), input.size(-1)}) <= INT32_MAX, ShapeError,
               "{}: heights and widths must be below 2^31, got shape {} and output size ({}, {})",
               op, input.shape(), rows, columns);
  return call(AvgPool2d{.op = op, .config = {}, .output_size = output_size}, input);
}

void detail::register_average_pooling_ops() {
  OpFamily("layers").add<AvgPool2d, AvgPool2dGradient>().add_composites(
      {"avg_pool1d", "adaptive_avg_pool2d"});
}

}  // namespace retape
