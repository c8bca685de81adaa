// Ops that lay several tensors out in a matrix.

#include "composition.h"
#include "families.h"
#include "retape/core/layout.h"
#include "retape/core/promotion.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

void check_one_device(const char* op, const Tensor& first, const Tensor& x) {
  RETAPE_CHECK(x.device() == first.device(), DeviceError,
               "{}: the tensors are on {} and {}; move one of them with to()", op, first.device(),
               x.device());
}

std::vector<Tensor> along_the_diagonal(const std::vector<Tensor>& tensors) {
  const std::vector<Tensor> blocks = atleast_2d(tensors);
  Shape shape = {0, 0};
  for (const Tensor& block : blocks) {
    RETAPE_CHECK(block.dim() == 2, ShapeError, "block_diag: expected at most 2 dims, got shape {}",
                 block.shape());
    check_one_device("block_diag", blocks[0], block);
    shape = {shape[0] + block.size(0), shape[1] + block.size(1)};
    detail::checked_numel("block_diag", shape);
  }
  const DType dtype = result_type(InputList().add_all(tensors));
  const Tensor result = blocks[0].new_zeros(shape, {.dtype = dtype});
  int64_t row = 0;
  int64_t column = 0;
  for (const Tensor& block : blocks) {
    result.narrow(0, row, block.size(0)).narrow(1, column, block.size(1)).copy_(block);
    row += block.size(0);
    column += block.size(1);
  }
  return {result};
}

}  // namespace

Tensor block_diag(const std::vector<Tensor>& tensors) {
  if (tensors.empty()) return empty({1, 0});
  return detail::composed_of_list<"block_diag">(&along_the_diagonal, tensors)[0];
}

Tensor cartesian_prod(const std::vector<Tensor>& tensors) {
  constexpr const char* op = "cartesian_prod";
  RETAPE_CHECK(!tensors.empty(), ValueError, "{}: it needs at least one tensor", op);
  for (const Tensor& x : tensors) {
    RETAPE_CHECK(x.dim() == 1, ShapeError, "{}: expected vectors, got shape {}", op, x.shape());
    RETAPE_CHECK(x.dtype() == tensors[0].dtype(), DTypeError,
                 "{}: the tensors are {} and {}; convert them with to()", op, tensors[0].dtype(),
                 x.dtype());
    check_one_device(op, tensors[0], x);
  }
  if (tensors.size() == 1) return tensors[0];
  return stack(meshgrid(tensors), -1).flatten(0, -2);
}

void detail::register_assembly_ops() {
  OpFamily("shape").add_composites({"block_diag", "cartesian_prod"});
}

}  // namespace retape
