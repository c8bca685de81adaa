#pragma once

#include <cstdint>

#include "retape/core/kernel_table.h"

namespace retape::kernels {

/// result = a @ b + bias, for two matrices or two equally long stacks of them, of one dtype and in
/// any strides. The result is contiguous; the bias is absent, or has one value a column.
RETAPE_KERNEL(gemm, void(Out<> result, const Tensor& a, const Tensor& b, const Tensor& bias));

/// One entry for each spatial dim, of which there are one to three.
struct ConvolutionGeometry {
  Shape stride;
  Shape padding;
  Shape dilation;
  int64_t groups = 1;
};

inline void visit_tensors(const ConvolutionGeometry& /*has_none*/, Access /*access*/,
                          TensorVisitor /*visit*/) {}

/// The tensors of a convolution, or their gradients. All have one floating-point dtype, and those
/// that a kernel writes have no gaps. `input` and `output` are (batch, channels, spatial...), and
/// `weight` is (output channels, input channels / groups, spatial...).
struct ConvolutionTensors {
  Tensor input = {};
  Tensor weight = {};
  Tensor bias = {};  ///< may be absent
  Tensor output = {};
};

inline void visit_tensors(const ConvolutionTensors& t, Access access, TensorVisitor visit) {
  visit_each(visit, access, t.input, t.weight, t.bias, t.output);
}

/// Writes `tensors.output`.
RETAPE_KERNEL(convolution, void(const ConvolutionGeometry& geometry,
                                Out<ConvolutionTensors, &ConvolutionTensors::output> tensors));

/// From `grads.output`, writes whichever of `grads.input` and `grads.weight` are present, reading
/// `weight` for the first and `input` for the second. `grads.bias` may come with `grads.weight`.
RETAPE_KERNEL(convolution_backward, void(const ConvolutionGeometry& geometry,
                                         Out<ConvolutionTensors, &ConvolutionTensors::input,
                                             &ConvolutionTensors::weight, &ConvolutionTensors::bias>
                                             grads,
                                         const Tensor& input, const Tensor& weight));

}  // namespace retape::kernels
