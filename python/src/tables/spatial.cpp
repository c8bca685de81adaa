// Convolutions, patches, pooling, padding and resampling.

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

template <>
const Choices choices<GridSampleMode> = {"grid_sample: mode", {"bilinear", "nearest", "bicubic"}};
template <>
const Choices choices<GridSamplePadding> = {"grid_sample: padding_mode",
                                            {"zeros", "border", "reflection"}};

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

template <int N>
Sizes<N> output_size(const char* kind, In x, const OneOrMore<MaybeInt>& given) {
  RETAPE_CHECK(given.size() == 1 || given.size() == N, ValueError,
               "adaptive_{}_pool{}d: expected one output size, or one for each dim; got {}", kind,
               N, given.size());
  // None keeps a size. The op itself refuses an input with too few dims.
  Sizes<N> size = 0;
  for (int d = 0; d < N && x.dim() >= N; ++d) {
    size.values[d] = given[given.size() == 1 ? 0 : d].value_or(x.size(d - N));
  }
  return size;
}

template <int N, auto pool>
void bind_adaptive_avg_pool(const Table& table) {
  table.function(fmt::format("adaptive_avg_pool{}d(input, output_size)", N),
                 [](In x, const OneOrMore<MaybeInt>& size) {
                   return pool(x, output_size<N>("avg", x, size));
                 });
}

template <int N, auto pool, class... Flag>
void bind_adaptive_max_pool(const Table& table, std::string_view suffix, std::string_view ending) {
  table.function(fmt::format("adaptive_max_pool{}d{}(input, output_size{}", N, suffix, ending),
                 [](In x, const OneOrMore<MaybeInt>& size, Flag...) {
                   return returned(pool(x, output_size<N>("max", x, size)));
                 });
}

template <int N, auto pool, auto with_indices>
void bind_adaptive_max_pools(const Table& nn) {
  bind_adaptive_max_pool<N, pool, Literal<false>>(nn, "", ", return_indices=False)");
  bind_adaptive_max_pool<N, with_indices, Literal<true>>(nn, "", ", return_indices=True)");
  bind_adaptive_max_pool<N, with_indices, bool>(nn, "_with_indices", ", return_indices=False)");
}

template <int N, auto pool>
void bind_avg_pool(const Table& nn) {
  nn.function(fmt::format("avg_pool{}d(input, kernel_size, stride=None, padding=0, "
                          "ceil_mode=False, count_include_pad=True, divisor_override=None)",
                          N),
              [](In x, const Shape& kernel, const MaybeDims& stride, const Shape& padding,
                 bool ceil_mode, bool count_include_pad, MaybeInt divisor) {
                return pool(x, sizes<N>("kernel_size", kernel),
                            {pool_stride<N>(stride), sizes<N>("padding", padding), ceil_mode,
                             count_include_pad, divisor});
              });
}

// PyTorch has these at its top level too.
void bind_shared(const Table& table) {
  bind_convolution<1, conv1d>(table);
  bind_convolution<2, conv2d>(table);
  bind_convolution<3, conv3d>(table);
  bind_transposed_convolution<1, conv_transpose1d>(table);
  bind_transposed_convolution<2, conv_transpose2d>(table);
  bind_transposed_convolution<3, conv_transpose3d>(table);
  bind_adaptive_avg_pool<1, adaptive_avg_pool1d>(table);
  table.function("pixel_shuffle(input, upscale_factor)", pixel_shuffle);
  table.function("pixel_unshuffle(input, downscale_factor)", pixel_unshuffle);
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

FoldOptions fold_options(const Shape& dilation, const Shape& padding, const Shape& stride) {
  return {sizes<2>("dilation", dilation), sizes<2>("padding", padding), sizes<2>("stride", stride)};
}

void bind_patches(const Table& nn) {
  nn.function("unfold(input, kernel_size, dilation=1, padding=0, stride=1)",
              [](In x, const Shape& kernel, const Shape& dilation, const Shape& padding,
                 const Shape& stride) {
                return unfold(x, sizes<2>("kernel_size", kernel),
                              fold_options(dilation, padding, stride));
              });
  nn.function("fold(input, output_size, kernel_size, dilation=1, padding=0, stride=1)",
              [](In x, const Shape& size, const Shape& kernel, const Shape& dilation,
                 const Shape& padding, const Shape& stride) {
                return fold(x, sizes<2>("output_size", size), sizes<2>("kernel_size", kernel),
                            fold_options(dilation, padding, stride));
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
        const int chosen = position_of("mode", mode,
                                       {"nearest", "nearest-exact", "linear", "bilinear",
                                        "trilinear", "bicubic", "lanczos", "area"});
        return interpolate(
            x, {size, factors.value_or(OneOrMore<double>()), static_cast<InterpolateMode>(chosen),
                align_corners, recompute.value_or(false), antialias});
      }));
  nn.function("grid_sample(input, grid, mode, padding_mode, align_corners)", grid_sample);
  nn.function("affine_grid(theta, size, align_corners)", long_running(affine_grid));
}

}  // namespace

void bind_spatial(const Table& table) {
  const Table nn = table.submodule("_functional");
  bind_shared(table);
  bind_shared(nn);
  bind_max_pool<1, max_pool1d>(table, "");
  bind_max_pool<2, max_pool2d>(table, "");
  bind_max_pool<3, max_pool3d>(table, "");
  bind_max_pool<1, max_pool1d_with_indices>(table, "_with_indices");
  bind_max_pools<1, max_pool1d, max_pool1d_with_indices>(nn);
  bind_max_pools<2, max_pool2d, max_pool2d_with_indices>(nn);
  bind_max_pools<3, max_pool3d, max_pool3d_with_indices>(nn);
  bind_avg_pool<2, avg_pool2d>(nn);
  bind_avg_pool<3, avg_pool3d>(nn);
  bind_adaptive_avg_pool<2, adaptive_avg_pool2d>(nn);
  bind_adaptive_avg_pool<3, adaptive_avg_pool3d>(nn);
  bind_adaptive_max_pool<1, adaptive_max_pool1d_with_indices>(table, "", ")");
  bind_adaptive_max_pools<1, adaptive_max_pool1d, adaptive_max_pool1d_with_indices>(nn);
  bind_adaptive_max_pools<2, adaptive_max_pool2d, adaptive_max_pool2d_with_indices>(nn);
  bind_adaptive_max_pools<3, adaptive_max_pool3d, adaptive_max_pool3d_with_indices>(nn);
  bind_patches(nn);
  bind_resampling(nn);
}

}  // namespace retape::python
