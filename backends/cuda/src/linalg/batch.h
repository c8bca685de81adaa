#pragma once

#include <cstdint>
#include <vector>

#include "kernels/linalg_arguments.h"
#include "launch.h"
#include "solver/solver.h"

// What the kernels of linear algebra share.

namespace retape::cuda_backend {

/// The matrices of a tensor that is stored by columns, or absent ones.
class Batch {
 public:
  /// Throws if a matrix has more elements than cuSOLVER can count.
  Batch(const char* op, const Tensor& matrices);

  int64_t count() const { return count_; }
  int rows() const { return first_.rows; }
  int columns() const { return first_.columns; }
  DType dtype() const { return first_.dtype; }

  Matrix operator[](int64_t number) const;

  /// Whether the matrices are small enough for retape's own kernels and for batched Jacobi, which
  /// take the whole batch at once.
  bool is_small() const;

  gpu::MatricesArguments arguments(int* statuses = nullptr) const;

  /// A team for each small matrix.
  Geometry teams(const OnDevice& on) const;

 private:
  Matrix first_;
  int64_t count_ = 0;
};

/// A number on the card for each matrix: the position at which it failed, or zero.
class Statuses {
 public:
  /// Throws if a graph is being recorded.
  Statuses(const char* op, Device card, int64_t count);

  int* data() const { return numbers_.data_ptr<int32_t>(); }

  // These two wait for the card.
  std::vector<int32_t> read() const;
  kernels::Failure first_failure() const;

 private:
  Tensor numbers_;
};

/// This thread's solver for the card, set to its stream. The first call loads cuSOLVER.
Solver& solver(const OnDevice& on, const char* op);

}  // namespace retape::cuda_backend
