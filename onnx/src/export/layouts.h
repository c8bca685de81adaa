#pragma once

#include "export/builder.h"

// ONNX has no views. These read and write a view by the positions of its elements in its base.

namespace retape::onnx {

/// Whether the base has no gaps, and the view shows only elements of it.
bool lies_in(const Tensor& view, const Tensor& base);

/// The view's value, given that of the base.
Symbol read_view(const Tensor& view, const Tensor& base, const Symbol& of_base);

/// The base's value after `values` have been written to the view.
Symbol write_view(const Tensor& view, const Symbol& values, const Tensor& base,
                  const Symbol& of_base);

}  // namespace retape::onnx
