#include "convolution_primitives.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

#include "isa.h"
#include "kernels/walk.h"
#include "primitive_cache.h"
#include "retape/core/threads.h"
#include "trusted_geometry.h"

namespace retape::cpu_backend::onednn {
namespace {

using Direction = ConvolutionProblem::Direction;
using Sizes = dnnl::memory::dims;
using Tag = dnnl::memory::format_tag;

Sizes to_sizes(const Shape& shape) { return {shape.begin(), shape.end()}; }

/// A tensor as oneDNN sees it.
struct Operand {
  Sizes sizes;
  dnnl::memory::data_type type;
  bool channels_last;
  size_t channel_dim = 1;

  Layout any() const { return {sizes, type, Tag::any}; }
  Layout stored() const { return gapless(channels_last); }

  Layout gapless(bool channels_innermost) const {
    Sizes strides(sizes.size(), 1);
    int64_t stride = channels_innermost ? sizes[channel_dim] : 1;
    for (size_t dim = sizes.size(); dim-- > 0;) {
      if (channels_innermost && dim == channel_dim) continue;
      strides[dim] = stride;
      stride *= sizes[dim];
    }
    return {sizes, type, strides};
  }
};

Operand images_of(const Tensor& tensor, int64_t images) {
  Operand operand{to_sizes(tensor.shape()), data_type(tensor.dtype()), !tensor.is_contiguous()};
  operand.sizes[0] = images;
  return operand;
}

Operand weight_of(const Tensor& tensor, int64_t groups) {
  Operand operand = images_of(tensor, tensor.shape()[0] / groups);
  if (groups > 1) {
    operand.sizes.insert(operand.sizes.begin(), groups);
    operand.channel_dim = 2;
  }
  return operand;
}

Primitive make_primitive(const ConvolutionProblem& problem, const Layout& input,
                         const Operand& weight, const Layout& output) {
  const Sizes stride = to_sizes(problem.geometry.stride);
  const Sizes padding = to_sizes(problem.geometry.padding);
  Sizes gaps = to_sizes(problem.geometry.dilation);
  for (int64_t& gap : gaps) --gap;
  const Layout bias = problem.bias.defined()
                          ? Layout({problem.bias.numel()}, data_type(float32), Tag::a)
                          : Layout();
  const auto direct = dnnl::algorithm::convolution_direct;

  // The weight's layout is left to oneDNN, which has only reference code for a fixed one.
  const auto forward = describe<dnnl::convolution_forward>(
      engine(), attributes(), dnnl::prop_kind::forward_training, direct, input, weight.any(), bias,
      output, stride, gaps, padding, padding);
  switch (problem.direction) {
    case Direction::forward:
      return {forward, {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_BIAS, DNNL_ARG_DST}};
    case Direction::backward_data: {
      auto backward = describe_backward<dnnl::convolution_backward_data>(
          engine(), attributes(), forward, direct, input, weight.any(), output, stride, gaps,
          padding, padding);
      skip_nested_implementations(backward);
      return {backward, {DNNL_ARG_DIFF_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_BIAS, DNNL_ARG_DIFF_DST}};
    }
    case Direction::backward_weights: break;
  }
  return {describe_backward<dnnl::convolution_backward_weights>(
              engine(), attributes(), forward, direct, input, weight.any(), bias, output, stride,
              gaps, padding, padding),
          {DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_BIAS, DNNL_ARG_DIFF_DST}};
}

/// If `wanted` is the contiguous layout with a block of channels moved innermost, and that block
/// fills vectors, returns the block's size. Otherwise returns 0.
int64_t channels_in_block(const Operand& images, const Layout& wanted) {
  if (images.channels_last || images.type != data_type(float32)) return 0;
  const int64_t channels = images.sizes[1];
  const auto has = [&](int64_t block, std::array<Tag, 3> by_rank) {
    return channels % block == 0 &&
           wanted == Layout(images.sizes, images.type, by_rank[images.sizes.size() - 3]);
  };
  if (has(16, {Tag::aBc16b, Tag::aBcd16b, Tag::aBcde16b})) return 16;
  if (has(8, {Tag::aBc8b, Tag::aBcd8b, Tag::aBcde8b})) return 8;
  return channels >= 16 && wanted == images.gapless(true) ? channels : 0;
}

/// `block` comes from channels_in_block. If it is not 0, the plugin's own transposition is used,
/// which is faster than oneDNN's reorder.
Staging make_staging(const Operand& operand, const Layout& wanted, int64_t block, bool is_written) {
  Staging staging{.bytes = wanted.get_size()};
  const Layout stored = operand.stored();
  if (stored == wanted) return staging;
  const Sizes& sizes = operand.sizes;
  const int64_t area = std::reduce(sizes.begin() + 2, sizes.end(), int64_t{1}, std::multiplies());
  if (block > 0) {
    staging.transposition = {sizes[0] * sizes[1] / block, is_written ? area : block,
                             is_written ? block : area};
  } else {
    staging.reorder =
        is_written ? Primitive::reorder(wanted, stored) : Primitive::reorder(stored, wanted);
  }
  return staging;
}

/// oneDNN 2.6 and 3.13 overrun their scratchpad in the weight's gradient of a strided window of one
/// element, if the images are channels last and their channels do not fill whole vectors.
bool is_sound_in_channels_last(const ConvolutionProblem& problem) {
  if (problem.direction != Direction::backward_weights) return true;
  const Shape& weight = problem.weight.shape();
  const bool skips_input = problem.weight.numel() == weight[0] * weight[1] &&
                           std::ranges::max(problem.geometry.stride) > 1;
  return !skips_input || weight[1] % 16 == 0;
}

ConvolutionPrimitives make_primitives(const ConvolutionProblem& problem, int64_t images) {
  const Operand input = images_of(problem.input, images);
  const Operand weight = weight_of(problem.weight, problem.geometry.groups);
  const Operand output = images_of(problem.output, images);
  // Channels-last images are used in place. Others must be reordered whatever the choice, and then
  // oneDNN's own layout is the cheaper one to reach.
  const bool in_place =
      (input.channels_last || output.channels_last) && is_sound_in_channels_last(problem);
  Primitive convolution =
      in_place ? make_primitive(problem, input.gapless(true), weight, output.gapless(true))
               : make_primitive(problem, input.any(), weight, output.any());
  const auto staging = [&](const Operand& operand, size_t position, Direction written_in) {
    const Layout wanted = convolution.layout(position);
    const int64_t block =
        written_in == Direction::backward_weights ? 0 : channels_in_block(operand, wanted);
    return make_staging(operand, wanted, block, problem.direction == written_in);
  };
  return {.convolution = convolution,
          .input = staging(input, 0, Direction::backward_data),
          .weight = staging(weight, 1, Direction::backward_weights),
          .output = staging(output, 3, Direction::forward),
          .output_layout = convolution.layout(3)};
}

}  // namespace

void Transposition::run(const float* from, float* to) const {
  const int64_t size = rows * columns;
  parallel_for(count, grain_for(size), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      float_loops<float>().transpose(to + i * size, rows,
                                     {from + i * size, columns, rows, columns});
    }
  });
}

void Staging::convert(const void* from, void* to) {
  if (transposition) transposition->run(static_cast<const float*>(from), static_cast<float*>(to));
  if (reorder) reorder->run({from, to});
}

ConvolutionPrimitives* find_convolution(const ConvolutionProblem& problem, int64_t images,
                                        int threads) {
  if (!is_trusted(problem)) return nullptr;
  const kernels::ConvolutionGeometry& geometry = problem.geometry;
  Key key{threads,         static_cast<int64_t>(problem.direction),
          images,          static_cast<int64_t>(problem.input.dtype()),
          geometry.groups, problem.bias.defined() ? 1 : 0};
  for (const Tensor* tensor : {&problem.input, &problem.weight, &problem.output}) {
    key.push_back(tensor->is_contiguous() ? 1 : 0);
    key.append(tensor->shape().begin() + 1, tensor->shape().end());
  }
  for (const Shape* list : {&geometry.stride, &geometry.padding, &geometry.dilation}) {
    key.append(list->begin(), list->end());
  }
  return PrimitiveCache<ConvolutionPrimitives>::find(
      key, [&] { return make_primitives(problem, images); });
}

}  // namespace retape::cpu_backend::onednn
