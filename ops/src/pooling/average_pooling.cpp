// Averaging is linear, so it and its gradient are each other's derivative.

#include "composition.h"
#include "families.h"
#include "pooling/window.h"
#include "retape/core/make.h"
#include "retape/kernels/averaging.h"
#include "retape/ops/attributes.h"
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
  void attributes(AttributeVisitor& a) const {
    detail::list_windows(config.rows, config.columns, a);
    a("count_include_pad", config.counts_padding);
    a("divisor", config.divisor);
    a("adaptive", output_size.given);
  }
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

/// Averages volumes along the depth by `depth`, and then their slices by `slices`.
Tensor average_volumes(const Tensor& input, const AvgPool2d& depth, const AvgPool2d& slices) {
  const auto body = [=](const Tensor& x) -> Tensor {
    const Tensor rows = detail::depth_as_rows(x.to(detail::widened(x.dtype())));
    AvgPool2d first = depth;
    // Integers are only summed at first, since they must be rounded once.
    const bool divides_last = x.dtype() == int64 && depth.config.divisor == 0;
    if (divides_last) first.config.divisor = 1;
    const Tensor thinner = detail::rows_as_depth(call(first, rows), x.shape());
    const Tensor planes = call(slices, thinner.flatten(0, -3).unsqueeze(1));
    Shape shape = thinner.shape();
    shape[x.dim() - 2] = planes.size(2);
    shape.back() = planes.size(3);
    if (!divides_last) return planes.view(shape).to(x.dtype());

    const auto [size, stride, padding, dilation] = depth.config.rows;
    const int64_t counted = depth.config.counts_padding ? padding : 0;
    const Tensor start = arange(thinner.size(-3), x.options()).view({-1, 1, 1}) * stride - padding;
    const Tensor count = (start + size).clamp_max(x.size(-3) + counted) - start.clamp_min(-counted);
    return planes.view(shape).div(count, {.rounding_mode = RoundingMode::trunc});
  };
  return detail::composed<"avg_pool3d">(body, input);
}

template <int N>
Tensor avg_pool(const char* op, const Tensor& input, Sizes<N> size,
                const AvgPoolOptions<N>& options) {
  RETAPE_CHECK(input.is_floating_point() || input.dtype() == int64, DTypeError,
               "{}: expected a floating-point or int64 input, got {}", op, input.dtype());
  detail::check_pooled_shape(op, input, N);
  RETAPE_CHECK(options.divisor_override != 0, ValueError, "{}: divisor_override cannot be 0", op);
  const Sizes<N> stride = options.stride.given ? options.stride : size;
  const auto window = [&](int d) -> Window { return {size[d], stride[d], options.padding[d], 1}; };
  const Averaging config{.rows = N > 1 ? window(N - 2) : detail::single_row,
                         .columns = window(N - 1),
                         .counts_padding = options.count_include_pad,
                         .divisor = options.divisor_override.value_or(0)};
  const AvgPool2d planes{op, config, options.ceil_mode};
  if constexpr (N == 1) return call(planes, input.contiguous().unsqueeze(-2)).squeeze(-2);
  if constexpr (N == 2) return call(planes, input);
  const Averaging depth{window(0), detail::single_row, config.counts_padding,
                        config.divisor != 0 ? 1 : 0};
  return average_volumes(input, {op, depth, options.ceil_mode}, planes);
}

Tensor adaptive_avg_pool(const char* op, const Tensor& input, const Shape& sizes) {
  detail::check_adaptive_pooling(op, input, sizes);
  const int64_t dims = sizes.size();
  const bool is_mean = sizes == Shape::filled(dims, 1);
  // As in PyTorch, a plain mean also takes complex numbers, and no rows or planes take any dtype.
  const bool is_exempt = is_mean ? input.is_complex() : dims < 3 && input.numel() == 0;
  RETAPE_CHECK(input.is_floating_point() || is_exempt, DTypeError,
               "{}: expected a floating-point input, got {}", op, input.dtype());
  if (is_mean) {
    return input.mean(Dims{-3, -2, -1}.sublist(3 - dims, 3), {.keepdim = true});
  }
  const auto to_size = [&](int64_t rows, int64_t columns) {
    return AvgPool2d{.op = op, .config = {}, .output_size = {rows, columns}};
  };
  if (dims == 1) return call(to_size(1, sizes[0]), input.contiguous().unsqueeze(-2)).squeeze(-2);
  if (dims == 2) return call(to_size(sizes[0], sizes[1]), input);
  return average_volumes(input, to_size(sizes[0], 1), to_size(sizes[1], sizes[2]));
}

}  // namespace

Tensor avg_pool1d(const Tensor& input, Size1 kernel_size, const AvgPool1dOptions& options) {
  return avg_pool("avg_pool1d", input, kernel_size, options);
}

Tensor avg_pool2d(const Tensor& input, Size2 kernel_size, const AvgPool2dOptions& options) {
  return avg_pool("avg_pool2d", input, kernel_size, options);
}

Tensor avg_pool3d(const Tensor& input, Size3 kernel_size, const AvgPool3dOptions& options) {
  return avg_pool("avg_pool3d", input, kernel_size, options);
}

Tensor adaptive_avg_pool1d(const Tensor& input, Size1 output_size) {
  return adaptive_avg_pool("adaptive_avg_pool1d", input, detail::listed(output_size));
}

Tensor adaptive_avg_pool2d(const Tensor& input, Size2 output_size) {
  return adaptive_avg_pool("adaptive_avg_pool2d", input, detail::listed(output_size));
}

Tensor adaptive_avg_pool3d(const Tensor& input, Size3 output_size) {
  return adaptive_avg_pool("adaptive_avg_pool3d", input, detail::listed(output_size));
}

void detail::register_average_pooling_ops() {
  OpFamily("layers").add<AvgPool2d, AvgPool2dGradient>().add_composites(
      {"avg_pool1d", "avg_pool3d", "adaptive_avg_pool1d", "adaptive_avg_pool2d",
       "adaptive_avg_pool3d"});
}

}  // namespace retape
