#include "table.h"

namespace retape::python {
namespace {

using Number = const Scalar&;
using Size = const IntList&;

std::string with_options(std::string_view start) {
  return fmt::format("{}, dtype, device, requires_grad)", start);
}

template <Tensor (*Make)(const Shape&, const TensorOptions&)>
Tensor sized(Size size, const TensorOptions& options) {
  return Make(size, options);
}

LikeOptions with_format(LikeOptions options, MaybeFormat format) {
  if (format) options.memory_format = *format;
  return options;
}

template <Tensor (*Make)(In, const LikeOptions&)>
Tensor like(In x, MaybeFormat format, const TensorOptions& options) {
  return Make(x, with_format(options, format));
}

template <Tensor (Tensor::*Make)(const Shape&, const TensorOptions&) const>
Tensor sibling(In x, Size size, const TensorOptions& options) {
  return (x.*Make)(size, options);
}

void bind_filled(const Table& table) {
  table.function(with_options("zeros(*size"), sized<zeros>);
  table.function(with_options("ones(*size"), sized<ones>);
  table.function(with_options("empty(*size, memory_format=None"),
                 [](Size size, MaybeFormat format, const TensorOptions& options) -> Tensor {
                   if (!format) return empty(size, options);
                   return empty(size, {options.dtype, options.device})
                       .contiguous(*format)
                       .requires_grad_(options.requires_grad);
                 });
  table.function(with_options("full(size, fill_value, *"),
                 [](Size size, Number value, const TensorOptions& options) {
                   return full(size, value, options);
                 });

  table.function(with_options("zeros_like(input, *, memory_format=None"), like<zeros_like>);
  table.function(with_options("ones_like(input, *, memory_format=None"), like<ones_like>);
  table.function(with_options("empty_like(input, *, memory_format=None"), like<empty_like>);
  table.function(with_options("full_like(input, fill_value, *, memory_format=None"),
                 [](In x, Number value, MaybeFormat format, const TensorOptions& options) {
                   return full_like(x, value, with_format(options, format));
                 });

  table.method(with_options("new_zeros(self, *size"), sibling<&Tensor::new_zeros>);
  table.method(with_options("new_ones(self, *size"), sibling<&Tensor::new_ones>);
  table.method(with_options("new_empty(self, *size"), sibling<&Tensor::new_empty>);
  table.method(with_options("new_full(self, size, fill_value, *"),
               [](In x, Size size, Number value, const TensorOptions& options) {
                 return x.new_full(size, value, options);
               });
}

void bind_ranges(const Table& table) {
  table.function(
      with_options("arange(end, *"),
      long_running([](Number end, const TensorOptions& options) { return arange(end, options); }));
  table.function(
      with_options("arange(start, end, step=1, *"),
      long_running([](Number start, Number end, Number step, const TensorOptions& options) {
        return arange(start, end, step, options);
      }));
  table.function(
      with_options("linspace(start, end, steps, *"),
      long_running([](Other start, Other end, int64_t steps, const TensorOptions& options) {
        return detail::linspace_between(*start, *end, steps, options);
      }));
  table.function(
      with_options("logspace(start, end, steps, base, *"),
      long_running([](Other start, Other end, int64_t steps, const LogspaceOptions& options) {
        return detail::logspace_between(*start, *end, steps, options);
      }));
  table.function(with_options("eye(n, m=None, *"),
                 long_running([](int64_t n, MaybeInt m, const TensorOptions& options) {
                   return eye(n, m.value_or(n), options);
                 }));
  table.function(with_options("tril_indices(row, col, offset=0, *"), long_running(tril_indices));
  table.function(with_options("triu_indices(row, col, offset=0, *"), long_running(triu_indices));
}

}  // namespace

void bind_creation(const Table& table) {
  bind_filled(table);
  bind_ranges(table);
}

}  // namespace retape::python
