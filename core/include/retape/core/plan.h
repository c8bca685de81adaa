#pragma once

#include <cstddef>
#include <cstdint>

#include "retape/core/api.h"
#include "retape/core/layout.h"
#include "retape/core/tensor_list.h"

namespace retape::kernels {

/// A walk over several operands in step, with broadcasting resolved, the dims put in memory order
/// and neighbouring dims merged. Dim 0 is the innermost, and there is always at least one.
///
/// It is plain data, left uninitialised beyond `rank` and `count`, so building one costs little.
struct RETAPE_API Plan {
  static constexpr int max_operands = 8;

  struct Operand {
    std::byte* data;
    detail::Storage* storage;  ///< which `data` lies in
    DType dtype;
    bool on_host;  ///< true for every CPU tensor, and for a number used on another device
  };

  /// The caller fills in everything.
  Plan() {}  // NOLINT: "= default" would let `{}` zero the arrays

  /// Walks `shape`, to which every tensor must broadcast. The first tensor is the one written.
  Plan(const Shape& shape, Inputs tensors);

  /// Walks only the `chosen` dims of `shape`, in the memory order of the last tensor.
  Plan(const Shape& shape, Inputs tensors, detail::DimSet chosen);

  /// Begins a walk over one run as long as `model`, on its device. The caller fills in the operands
  /// and their strides, starting from the first input, and lastly the one that is written.
  explicit Plan(const detail::TensorImpl& model)
      : device(model.device), rank(1), count(1), numel(model.numel), is_alike(true) {
    sizes[0] = numel;
  }

  Device device;  ///< that of the first tensor
  int rank = 0;
  int count = 0;
  int64_t numel = 1;
  bool is_alike = false;  ///< known to be one run, without gaps and all in the kernel's dtype
  Operand operands[max_operands];
  int64_t sizes[max_rank];
  int64_t strides[max_rank][max_operands];  ///< in bytes

 private:
  void set_operands(Inputs tensors);
  void add_dim(const Shape& shape, int64_t dim, Inputs tensors);
  void simplify();
};

/// A reduction as two nested walks: one result for each step of `kept`, folded over `reduced`.
struct RETAPE_API ReductionPlan {
  ReductionPlan() {}  // NOLINT: as for a Plan

  /// `result` has the rank of `input`, with size 1 in the reduced dims.
  ReductionPlan(const Tensor& result, const Tensor& input, detail::DimSet dims);

  Plan kept;     ///< operands: result, input
  Plan reduced;  ///< operand: input
};

}  // namespace retape::kernels
