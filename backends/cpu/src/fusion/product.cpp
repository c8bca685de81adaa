// Only the plugin's own loops are prepared. A product that goes to a library is large enough not to
// notice the cost of choosing it.

#include "fusion/product.h"

#include "fusion/fusion.h"
#include "kernels/walk.h"
#include "retape/core/threads.h"

namespace retape::cpu_backend {
namespace {

/// Its `multiply` is null if the product does not suit.
PreparedProduct choose_loops_for(const kernels::Product& wanted) {
  const auto matrices = [](const kernels::Product::Strides& strides) {
    return Matrices{nullptr, strides.row, strides.column, strides.stack};
  };
  Product product{.dtype = wanted.dtype,
                  .count = wanted.count,
                  .rows = wanted.rows,
                  .columns = wanted.columns,
                  .depth = wanted.depth,
                  .a = matrices(wanted.a),
                  .b = matrices(wanted.b),
                  // The choice depends on whether there is one.
                  .bias = wanted.has_bias ? &wanted : nullptr,
                  .result = nullptr};
  const Multiplier multiply = own_multiplier(product);
  product.bias = nullptr;
  product.b_is_packed = wanted.b_is_packed;
  return {product, multiply, wanted.has_bias, wanted.has_addend};
}

int64_t scratch_bytes_of(const PreparedProduct& product) {
  if (product.multiply == multiply_with_vector) return vector_scratch_bytes(product.sizes);
  int64_t bytes = 0;
  if (product.multiply == multiply_in_blocks) {
    switch_float(product.sizes.dtype, [&]<class T>() {
      bytes = float_loops<T>().products->scratch_for(one_of<T>(product.sizes, 0)) * sizeof(T);
    });
  }
  return bytes;
}

class FusedProduct final : public kernels::Fused {
 public:
  FusedProduct(const PreparedProduct& product, int64_t scratch_bytes)
      : product_(product), scratch_bytes_(scratch_bytes) {}

  void run(std::byte* const* operands) const override {
    Product product = product_.reading(operands);
    product.result = operands[0];
    if (scratch_bytes_ > 0) product.scratch = {operands[1], scratch_bytes_};
    product_.multiply(product);
  }

 private:
  PreparedProduct product_;
  size_t scratch_bytes_;
};

template <class T>
class FusedPacking final : public kernels::Fused {
 public:
  explicit FusedPacking(const MatrixProduct<T>& product) : product_(product) {}

  void run(std::byte* const* operands) const override {
    const ProductLoops<T>& loops = *float_loops<T>().products;
    MatrixProduct<T> whole = product_;
    whole.b.first = reinterpret_cast<const T*>(operands[0]);
    const int64_t width = loops.panel_width;
    const int64_t panel_size = width * whole.depth;
    parallel_for((whole.columns + width - 1) / width, grain_for(panel_size),
                 [&](int64_t first, int64_t last) {
                   MatrixProduct<T> part = whole;
                   part.b.first += first * width * part.b.column_stride;
                   part.columns = std::min(last * width, part.columns) - first * width;
                   loops.pack(part, reinterpret_cast<T*>(operands[1]) + first * panel_size);
                 });
  }

 private:
  MatrixProduct<T> product_;
};

}  // namespace

kernels::FusedWithBlock prepare_product(const kernels::Product& wanted) {
  const PreparedProduct product = choose_loops_for(wanted);
  const bool is_blocked = product.multiply == multiply_in_blocks;
  if (!product.multiply || (wanted.has_addend && (!is_blocked || wanted.depth > deepest_block))) {
    return {};
  }
  if (wanted.epilogue.chain) {
    return is_blocked ? prepare_epilogue(product, wanted.epilogue) : kernels::FusedWithBlock();
  }
  const int64_t bytes = scratch_bytes_of(product);
  return {detail::Ref<kernels::Fused>::adopt(new FusedProduct(product, bytes)), bytes};
}

kernels::FusedWithBlock prepare_packing(const kernels::Product& wanted) {
  const PreparedProduct product = choose_loops_for(wanted);
  kernels::FusedWithBlock packing;
  if (product.multiply != multiply_in_blocks || wanted.count > 1) return packing;
  switch_float(wanted.dtype, [&]<class T>() {
    const MatrixProduct<T> whole = one_of<T>(product.sizes, 0);
    if (!float_loops<T>().products->packs_b(whole)) return;
    packing = {detail::Ref<kernels::Fused>::adopt(new FusedPacking<T>(whole)),
               packed_size(whole) * int64_t{sizeof(T)}};
  });
  return packing;
}

}  // namespace retape::cpu_backend
