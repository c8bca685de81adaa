#include "retape/nn/conv.h"

#include <algorithm>

#include "parameter.h"
#include "repr.h"
#include "retape/nn/detail/forms.h"

namespace retape {
namespace {

std::string name_of(const detail::ConvolutionSettings& settings) {
  return fmt::format("Conv{}{}d", settings.transposed ? "Transpose" : "",
                     settings.kernel_size.size());
}

}  // namespace

Shape detail::convolution_weight_shape(const ConvolutionSettings& s) {
  const std::string layer = name_of(s);
  const int64_t dims = s.kernel_size.size();
  const auto check_at_least = [&](const char* name, const Shape& sizes, int64_t least) {
    RETAPE_CHECK(sizes.size() == dims && *std::ranges::min_element(sizes) >= least, ValueError,
                 "{}: {} must be {} sizes of at least {}, got {}", layer, name, dims, least, sizes);
  };
  RETAPE_CHECK(dims > 0, ValueError, "convolution: kernel_size is empty");
  RETAPE_CHECK(s.in_channels >= 0 && s.out_channels >= 0, ShapeError,
               "{}: channel counts cannot be negative, got {} and {}", layer, s.in_channels,
               s.out_channels);
  RETAPE_CHECK(s.groups > 0 && s.in_channels % s.groups == 0 && s.out_channels % s.groups == 0,
               ValueError, "{}: groups must be positive and divide both {} and {} channels, got {}",
               layer, s.in_channels, s.out_channels, s.groups);
  check_at_least("kernel_size", s.kernel_size, 1);
  check_at_least("stride", s.stride, 1);
  check_at_least("dilation", s.dilation, 1);
  if (s.padding) check_at_least("padding", *s.padding, 0);
  if (s.transposed) check_at_least("output_padding", s.output_padding, 0);
  RETAPE_CHECK(s.padding || s.stride == Shape::filled(dims, 1), ValueError,
               R"({}: padding "same" needs a stride of 1, got {})", layer, s.stride);

  Shape shape = s.transposed ? Shape{s.in_channels, s.out_channels / s.groups}
                             : Shape{s.out_channels, s.in_channels / s.groups};
  shape.append(s.kernel_size.begin(), s.kernel_size.end());
  return shape;
}

Tensor detail::pad_for_convolution(const Tensor& input, const Tensor& weight,
                                   const std::optional<Shape>& padding, const Shape& dilation,
                                   PadMode mode) {
  RETAPE_CHECK(!padding || padding->size() == dilation.size(), ValueError,
               "convolution: expected {} sizes of padding, got {}", dilation.size(), *padding);
  Shape sizes;
  for (int64_t d = dilation.size() - 1; d >= 0; --d) {
    const int64_t both = padding ? 2 * (*padding)[d] : dilation[d] * (weight.size(2 + d) - 1);
    sizes.push_back(both / 2);
    sizes.push_back(both - both / 2);
  }
  return pad(input, sizes, {.mode = mode});
}

Shape detail::output_padding_for(const Shape& output_size, const Tensor& input,
                                 const Tensor& weight, const Shape& stride, const Shape& padding,
                                 const Shape& dilation) {
  const int64_t dims = weight.dim() - 2;
  RETAPE_CHECK(stride.size() == dims && padding.size() == dims && dilation.size() == dims,
               ValueError, "ConvTranspose{}d: stride, padding and dilation need {} sizes", dims,
               dims);
  RETAPE_CHECK(
      input.dim() > dims && (output_size.size() == dims || output_size.size() == input.dim()),
      ShapeError, "ConvTranspose{}d: output_size {} does not suit an input of shape {}", dims,
      output_size, input.shape());
  Shape extra;
  for (int64_t d = 0; d < dims; ++d) {
    const int64_t least = (input.size(d - dims) - 1) * stride[d] - 2 * padding[d] +
                          dilation[d] * (weight.size(2 + d) - 1) + 1;
    const int64_t wanted = output_size[output_size.size() - dims + d];
    RETAPE_CHECK(wanted >= least && wanted - least < stride[d], ValueError,
                 "ConvTranspose{}d: spatial dim {} can have {} to {} elements, not {}", dims, d,
                 least, least + stride[d] - 1, wanted);
    extra.push_back(wanted - least);
  }
  return extra;
}

namespace nn {
namespace {

using detail::all_are;
using detail::as_shape;
using detail::shown_if;
using detail::tuple;

template <class Layer, class Options>
void set_up(Layer& layer, const detail::ConvolutionSettings& settings, const Options& options) {
  const TensorOptions type{.dtype = options.dtype, .device = options.device};
  const std::string name = name_of(settings);
  layer.weight = detail::make_parameter(name, convolution_weight_shape(settings), type);
  if (options.bias) layer.bias = detail::make_parameter(name, settings.out_channels, type);
  layer.reset_parameters();
}

template <int N>
std::optional<Shape> unless_same(const ConvPadding<N>& padding) {
  if (padding.same) return std::nullopt;
  return as_shape(padding);
}

template <class Layer>
std::string describe(const Layer& layer, bool pads_same, const std::string& output_padding) {
  return fmt::format("kernel_size={}, stride={}",
                     tuple(layer.weight.shape().sublist(2, layer.weight.dim())),
                     tuple(as_shape(layer.stride))) +
         shown_if(pads_same, "padding", "same") +
         shown_if(!all_are(layer.padding, 0), "padding", tuple(as_shape(layer.padding))) +
         shown_if(!all_are(layer.dilation, 1), "dilation", tuple(as_shape(layer.dilation))) +
         output_padding + shown_if(layer.groups != 1, "groups", layer.groups) +
         shown_if(!layer.bias.defined(), "bias", "False");
}

template <int N>
Tensor convolve(const Tensor& input, const Conv<N>& layer, const retape::ConvOptions<N>& options) {
  if constexpr (N == 1) return conv1d(input, layer.weight, layer.bias, options);
  if constexpr (N == 2) return conv2d(input, layer.weight, layer.bias, options);
  if constexpr (N == 3) return conv3d(input, layer.weight, layer.bias, options);
}

template <int N>
Tensor convolve(const Tensor& input, const ConvTranspose<N>& layer,
                const retape::ConvTransposeOptions<N>& options) {
  if constexpr (N == 1) return conv_transpose1d(input, layer.weight, layer.bias, options);
  if constexpr (N == 2) return conv_transpose2d(input, layer.weight, layer.bias, options);
  if constexpr (N == 3) return conv_transpose3d(input, layer.weight, layer.bias, options);
}

}  // namespace

template <int N>
Conv<N>::Conv(int64_t in_channels, int64_t out_channels, Sizes<N> kernel_size,
              const nn::ConvOptions<N>& options)
    : Conv::LayerWith({options.stride, options.padding, options.dilation, options.groups}),
      padding_mode(options.padding_mode) {
  set_up(*this,
         {false,
          in_channels,
          out_channels,
          as_shape(kernel_size),
          as_shape(options.stride),
          unless_same(options.padding),
          as_shape(options.dilation),
          {},
          options.groups},
         options);
}

template <int N>
void Conv<N>::members(Visitor& visitor) {
  visitor("weight", weight);
  visitor("bias", bias);
}

template <int N>
std::string Conv<N>::extra_repr() const {
  constexpr const char* modes[] = {"zeros", "reflect", "replicate", "circular"};
  return fmt::format("{}, {}, ", weight.size(1) * this->groups, weight.size(0)) +
         describe(*this, this->padding.same, "") +
         shown_if(padding_mode != PadMode::constant, "padding_mode",
                  modes[static_cast<int>(padding_mode)]);
}

template <int N>
Tensor Conv<N>::forward(const Tensor& input) const {
  if (padding_mode == PadMode::constant) return convolve<N>(input, *this, *this);
  const Tensor padded = detail::pad_for_convolution(input, weight, unless_same(this->padding),
                                                    as_shape(this->dilation), padding_mode);
  return convolve<N>(padded, *this, {this->stride, 0, this->dilation, this->groups});
}

template <int N>
void Conv<N>::reset_parameters() {
  detail::reset_dense(weight, bias);
}

template <int N>
ConvTranspose<N>::ConvTranspose(int64_t in_channels, int64_t out_channels, Sizes<N> kernel_size,
                                const nn::ConvTransposeOptions<N>& options)
    : ConvTranspose::LayerWith({options.stride, options.padding, options.output_padding,
                                options.groups, options.dilation}) {
  set_up(*this,
         {true, in_channels, out_channels, as_shape(kernel_size), as_shape(options.stride),
          as_shape(options.padding), as_shape(options.dilation), as_shape(options.output_padding),
          options.groups},
         options);
}

template <int N>
void ConvTranspose<N>::members(Visitor& visitor) {
  visitor("weight", weight);
  visitor("bias", bias);
}

template <int N>
std::string ConvTranspose<N>::extra_repr() const {
  return fmt::format("{}, {}, ", weight.size(0), weight.size(1) * this->groups) +
         describe(*this, false,
                  shown_if(!all_are(this->output_padding, 0), "output_padding",
                           tuple(as_shape(this->output_padding))));
}

template <int N>
Tensor ConvTranspose<N>::forward(const Tensor& input) const {
  return convolve<N>(input, *this, *this);
}

template <int N>
Tensor ConvTranspose<N>::forward(const Tensor& input, const Shape& output_size) const {
  const Shape extra = detail::output_padding_for(output_size, input, weight, as_shape(this->stride),
                                                 as_shape(this->padding), as_shape(this->dilation));
  retape::ConvTransposeOptions<N> options = *this;
  for (int d = 0; d < N; ++d) options.output_padding.values[d] = extra[d];
  return convolve<N>(input, *this, options);
}

template <int N>
void ConvTranspose<N>::reset_parameters() {
  detail::reset_dense(weight, bias);
}

template class Conv<1>;
template class Conv<2>;
template class Conv<3>;
template class ConvTranspose<1>;
template class ConvTranspose<2>;
template class ConvTranspose<3>;

}  // namespace nn
}  // namespace retape
