#pragma once

#include "isa.h"
#include "products/matrix_parts.h"
#include "retape/kernels/fused_product.h"
#include "retape/kernels/fusion.h"

namespace retape::cpu_backend {

/// A product that lacks only its addresses.
struct PreparedProduct {
  /// Fills in what the product reads, and advances past those operands.
  Product reading(std::byte* const*& operands) const {
    Product product = sizes;
    product.a.data = *operands++;
    product.b.data = *operands++;
    if (has_bias) product.bias = *operands++;
    if (has_addend) product.addend = *operands++;
    return product;
  }

  Product sizes;
  Multiplier multiply;
  bool has_bias;
  bool has_addend;
};

/// How many elements ProductLoops::pack writes.
template <class T>
int64_t packed_size(const MatrixProduct<T>& product) {
  const int64_t width = float_loops<T>().products->panel_width;
  return (product.columns + width - 1) / width * width * product.depth;
}

/// For a product that the blocked loops compute.
kernels::FusedWithBlock prepare_epilogue(const PreparedProduct& product,
                                         const kernels::Product::Epilogue& epilogue);

}  // namespace retape::cpu_backend
