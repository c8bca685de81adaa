#pragma once

#include <cublasLt.h>

#include <compare>
#include <vector>

#include "calls.h"

namespace retape::cuda_backend {

/// How a stack of matrices is stored: line by line, where the lines are rows or columns.
struct MatrixLayout {
  bool by_columns = false;
  int64_t line_stride = 0;
  int64_t stack_stride = 0;
  uint32_t alignment = 0;  ///< in bytes, of every matrix's first element

  auto operator<=>(const MatrixLayout&) const = default;
};

/// All that decides which kernel multiplies.
struct MatmulProblem {
  DType dtype;
  bool allows_tf32;
  int64_t count;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  MatrixLayout a;
  MatrixLayout b;
  MatrixLayout result;
  uint32_t bias_alignment;  ///< 0 without a bias

  auto operator<=>(const MatmulProblem&) const = default;
};

struct MatmulData {
  const void* a;
  const void* b;
  const void* bias;
  void* result;
  bool adds_to_result;
};

/// cuBLASLt's description of a product, and its kernels for it, best first.
class MatmulPlan {
 public:
  MatmulPlan(const OnDevice& on, const MatmulProblem& problem);

  /// Returns false if cuBLASLt has no kernel for the problem.
  bool run(const OnDevice& on, const MatmulData& data);

 private:
  using Layout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;

  static Layout describe(const MatmulProblem& problem, const MatrixLayout& layout, int64_t rows,
                         int64_t columns);
  void find_candidates(const OnDevice& on, const MatmulProblem& problem);

  DType dtype_;
  Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> operation_;
  Layout a_;
  Layout b_;
  Layout result_;
  std::vector<cublasLtMatmulHeuristicResult_t> candidates_;
};

}  // namespace retape::cuda_backend
