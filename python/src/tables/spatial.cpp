// Convolutions, pooling, padding and interpolation.

#include "table.h"

namespace retape::python {
namespace {

// The overloads here would otherwise hide the common ones.
using python::load;

/// One item, or a list or tuple of them.
template <class T>
struct OneOrMore : std::vector<T> {};

template <class T>
bool load(nb::handle object, OneOrMore<T>& out) {
  if (!is_list_or_tuple(object)) return load(object, out.emplace_back());
  // A copy, since loading an item can run code that changes a list.
  const nb::object items = checked(PySequence_Tuple(object.ptr()));
  for (const nb::handle item : items) {
    if (!load(item, out.emplace_back())) return false;
  }
  return true;
}

/// Sizes, or a name for them.
struct Padding {
  Shape sizes;
  std::optional<std::string> name;
};

bool load(nb::handle object, Padding& out) {
  std::string_view name;
  if (!load(object, name)) return load(object, out.sizes);
  out.name = name;
  return true;
}

using Factors = std::optional<OneOrMore<double>>;

}  // namespace

template <>
inline constexpr const char* as_parameter<Padding> = "Int | Sequence[Int] | str";
template <>
inline constexpr const char* as_parameter<Factors> = "Float | Sequence[Float] | None";
template <>
inline constexpr const char* as_parameter<OneOrMore<MaybeInt>> =
    "Int | Sequence[Int | None] | None";

namespace {

template <int N>
Sizes<N> sizes(std::string_view parameter, const Shape& list) {
  RETAPE_CHECK(list.size() == 1 || list.size() == N, ValueError,
               "{}: expected one size, or one for each of {} dims; got {}", parameter, N, list);
  Sizes<N> result = list[0];
  for (int d = 1; d < list.size(); ++d) result.values[d] = list[d];
  return result;
}

template <int N>
Sizes<N> pool_stride(const Shape& list) {
  return list.empty() ? Sizes<N>() : sizes<N>("stride", list);
}

template <int N, auto convolve>
void bind_convolution(const Table& table) {
  table.function(
      fmt::format("conv{}d(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)",
                  N),
      [](In x, In weight, const MaybeTensor& bias, const Shape& stride, const Padding& padding,
         const Shape& dilation, int64_t groups) {
        const auto margin = padding.name ? ConvPadding<N>(padding.name->c_str())
                                         : ConvPadding<N>(sizes<N>("padding", padding.sizes));
        return convolve(
            x, weight, bias,
            {sizes<N>("stride", stride), margin, sizes<N>("dilation", dilation), groups});
      });
}

template <int N, auto convolve>
void bind_transposed_convolution(const Table& table) {
  table.function(
      fmt::format("conv_transpose{}d(input, weight, bias=None, stride=1, padding=0, "
                  "output_padding=0, groups=1, dilation=1)",
                  N),
      [](In x, In weight, const MaybeTensor& bias, const Shape& stride, const Shape& padding,
         const Shape& output_padding, int64_t groups, const Shape& dilation) {
        return convolve(
            x, weight, bias,
            {sizes<N>("stride", stride), sizes<N>("padding", padding),
             sizes<N>("output_padding", output_padding), groups, sizes<N>("dilation", dilation)});
      });
}

Tensor returned(Tensor values) { return values; }
Tensors returned(const ValuesAndIndices& pooled) { return {pooled.values, pooled.indices}; }

/// `Flag` is return_indices, where the signature has it.
template <int N, auto pool, class... Flag>
void bind_max_pool(const Table& table, std::string_view suffix, std::string_view ending = ")") {
  table.function(fmt::format("max_pool{}d{}(input, kernel_size, stride=None, padding=0, "
                             "dilation=1, ceil_mode=False{}",
                             N, suffix, ending),
                 [](In x, const Shape& kernel, const MaybeDims& stride, const Shape& padding,
                    const Shape& dilation, bool ceil_mode, Flag...) {
                   return returned(pool(x, sizes<N>("kernel_size", kernel),
                                        {pool_stride<N>(stride), sizes<N>("padding", padding),
                                         sizes<N>("dilation", dilation), ceil_mode}));
                 });
}

template <int N, auto pool, auto with_indices>
void bind_max_pools(const Table& nn) {
  bind_max_pool<N, pool, Literal<false>>(nn, "", ", return_indices=False)");
  bind_max_pool<N, with_indices, Literal<true>>(nn, "", ", return_indices=True)");
  bind_max_pool<N, with_indices, bool>(nn, "_with_indices", ", return_indices=False)");
}

// PyTorch has these at its top level too.
void bind_shared(const Table& table) {
  bind_convolution<1, conv1d>(table);
  bind_convolution<2, conv2d>(table);
  bind_convolution<3, conv3d>(table);
  bind_transposed_convolution<1, conv_transpose1d>(table);
  bind_transposed_convolution<2, conv_transpose2d>(table);
  table.function(
      "avg_pool1d(input, kernel_size, stride=None, padding=0, ceil_mode=False, "
      "count_include_pad=True)",
      [](In x, const Shape& kernel, const MaybeDims& stride, const Shape& padding, bool ceil_mode,
         bool count_include_pad) {
        return avg_pool1d(
            x, sizes<1>("kernel_size", kernel),
            {pool_stride<1>(stride), sizes<1>("padding", padding), ceil_mode, count_include_pad});
      });
}

void bind_averages(const Table& nn) {
  nn.function(
      "avg_pool2d(input, kernel_size, stride=None, padding=0, ceil_mode=False, "
      "count_include_pad=True, divisor_override=None)",
      [](In x, const Shape& kernel, const MaybeDims& stride, const Shape& padding, bool ceil_mode,
         bool count_include_pad, MaybeInt divisor) {
        return avg_pool2d(x, sizes<2>("kernel_size", kernel),
                          {pool_stride<2>(stride), sizes<2>("padding", padding), ceil_mode,
                           count_include_pad, divisor});
      });
  nn.function("adaptive_avg_pool2d(input, output_size)", [](In x, const OneOrMore<MaybeInt>& size) {
    RETAPE_CHECK(size.size() == 1 || size.size() == 2, ValueError,
                 "adaptive_avg_pool2d: expected one output size or two, got {}", size.size());
    // None keeps a size. The op itself refuses an input with too few dims.
    const auto own = [&](int64_t dim) { return x.dim() >= 2 ? x.size(dim) : 0; };
    return adaptive_avg_pool2d(x, {size.front().value_or(own(-2)), size.back().value_or(own(-1))});
  });
}

void bind_resampling(const Table& nn) {
  nn.function("pad(input, pad, mode='constant', value=None)",
              [](In x, const IntList& margins, std::string_view mode, MaybeFloat value) {
                const int chosen =
                    position_of("mode", mode, {"constant", "reflect", "replicate", "circular"});
                return pad(x, margins, {static_cast<PadMode>(chosen), value.value_or(0)});
              });
  nn.function(
      "interpolate(input, size=None, scale_factor=None, mode='nearest', align_corners=None, "
      "recompute_scale_factor=None, antialias=False)",
      long_running([](In x, const MaybeDims& size, const Factors& factors, std::string_view mode,
                      MaybeBool align_corners, MaybeBool recompute, bool antialias) {
        RETAPE_CHECK(!antialias, ValueError, "interpolate: there is no antialias");
        const int chosen =
            position_of("mode", mode, {"nearest", "nearest-exact", "linear", "bilinear"});
        return interpolate(
            x, {size, factors.value_or(OneOrMore<double>()), static_cast<InterpolateMode>(chosen),
                align_corners, recompute.value_or(false)});
      }));
}

}  // namespace

void bind_spatial(const Table& table) {
  const Table nn = table.submodule("_functional");
  bind_shared(table);
  bind_shared(nn);
  bind_max_pool<1, max_pool1d>(table, "");
  bind_max_pool<2, max_pool2d>(table, "");
  bind_max_pool<1, max_pool1d_with_indices>(table, "_with_indices");
  bind_max_pools<1, max_pool1d, max_pool1d_with_indices>(nn);
  bind_max_pools<2, max_pool2d, max_pool2d_with_indices>(nn);
  bind_averages(nn);
  bind_resampling(nn);
}

}  // namespace retape::python
