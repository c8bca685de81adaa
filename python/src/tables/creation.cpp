#include "table.h"

namespace retape::python {
namespace {

Scalar end_point(const char* op, Other value) {
  RETAPE_CHECK(value->dim() == 0, ShapeError, "{}: an end must be a number or 0-d, got shape {}",
               op, value->shape());
  RETAPE_CHECK(!value->requires_grad(), AutogradError,
               "{}: no gradient reaches the ends; detach them", op);
  return value->item();
}

using Number = const Scalar&;
using Size = const IntList&;

std::string with_options(std::string_view start) {
  return fmt::format("{}, dtype=None, device=None, requires_grad=False)", start);
}

template <Tensor (*Make)(const Shape&, const TensorOptions&)>
Tensor sized(Size size, MaybeDType dtype, MaybeDevice device, bool requires_grad) {
  return Make(size, {dtype, device, requires_grad});
}

template <Tensor (*Make)(In, const LikeOptions&)>
Tensor like(In x, MaybeFormat format, MaybeDType dtype, MaybeDevice device, bool requires_grad) {
  return Make(x, {dtype, device, requires_grad, format.value_or(MemoryFormat::preserve)});
}

template <Tensor (Tensor::*Make)(const Shape&, const TensorOptions&) const>
Tensor sibling(In x, Size size, MaybeDType dtype, MaybeDevice device, bool requires_grad) {
  return (x.*Make)(size, {dtype, device, requires_grad});
}

void bind_filled(const Table& table) {
  table.function(with_options("zeros(*size"), sized<zeros>);
  table.function(with_options("ones(*size"), sized<ones>);
  table.function(
      with_options("empty(*size, memory_format=None"),
      [](Size size, MaybeFormat format, MaybeDType dtype, MaybeDevice device, bool grad) -> Tensor {
        if (!format) return empty(size, {dtype, device, grad});
        return empty(size, {dtype, device}).contiguous(*format).requires_grad_(grad);
      });
  table.function(with_options("full(size, fill_value, *"),
                 [](Size size, Number value, MaybeDType dtype, MaybeDevice device, bool grad) {
                   return full(size, value, {dtype, device, grad});
                 });

  table.function(with_options("zeros_like(input, *, memory_format=None"), like<zeros_like>);
  table.function(with_options("ones_like(input, *, memory_format=None"), like<ones_like>);
  table.function(with_options("empty_like(input, *, memory_format=None"), like<empty_like>);
  table.function(
      with_options("full_like(input, fill_value, *, memory_format=None"),
      [](In x, Number value, MaybeFormat format, MaybeDType dtype, MaybeDevice device, bool grad) {
        return full_like(x, value, {dtype, device, grad, format.value_or(MemoryFormat::preserve)});
      });

  table.method(with_options("new_zeros(self, *size"), sibling<&Tensor::new_zeros>);
  table.method(with_options("new_ones(self, *size"), sibling<&Tensor::new_ones>);
  table.method(with_options("new_empty(self, *size"), sibling<&Tensor::new_empty>);
  table.method(with_options("new_full(self, size, fill_value, *"),
               [](In x, Size size, Number value, MaybeDType dtype, MaybeDevice device, bool grad) {
                 return x.new_full(size, value, {dtype, device, grad});
               });
}

void bind_ranges(const Table& table) {
  table.function(with_options("arange(end, *"),
                 long_running([](Number end, MaybeDType dtype, MaybeDevice device, bool grad) {
                   return arange(end, {dtype, device, grad});
                 }));
  table.function(
      with_options("arange(start, end, step=1, *"),
      long_running([](Number start, Number end, Number step, MaybeDType dtype, MaybeDevice device,
                      bool grad) { return arange(start, end, step, {dtype, device, grad}); }));
  table.function(with_options("linspace(start, end, steps, *"),
                 long_running([](Other start, Other end, int64_t steps, MaybeDType dtype,
                                 MaybeDevice device, bool grad) {
                   return linspace(end_point("linspace", start), end_point("linspace", end), steps,
                                   {dtype, device, grad});
                 }));
  table.function(with_options("logspace(start, end, steps, base=10.0, *"),
                 long_running([](Other start, Other end, int64_t steps, double base,
                                 MaybeDType dtype, MaybeDevice device, bool grad) {
                   return logspace(end_point("logspace", start), end_point("logspace", end), steps,
                                   {base, dtype, device, grad});
                 }));
  table.function(
      with_options("eye(n, m=None, *"),
      long_running([](int64_t n, MaybeInt m, MaybeDType dtype, MaybeDevice device, bool grad) {
        return eye(n, m.value_or(n), {dtype, device, grad});
      }));
}

}  // namespace

void bind_creation(const Table& table) {
  bind_filled(table);
  bind_ranges(table);
}

}  // namespace retape::python
