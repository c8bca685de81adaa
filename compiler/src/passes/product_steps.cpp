#include "passes/product_steps.h"

#include "passes/passes.h"
#include "retape/kernels/products.h"

namespace retape::compiler {

bool is_row_major(const Layout& layout) {
  int64_t expected = element_size(layout.dtype);
  for (int64_t dim = layout.shape.size(); dim-- > 0; expected *= layout.shape[dim]) {
    if (layout.shape[dim] != 1 && layout.strides[dim] != expected) return false;
  }
  return true;
}

std::optional<kernels::Product> product_of(const Program& program, const Step& step) {
  if (!step.calls(kernels::gemm) || !fuser_of(step.device)) return {};
  const bool has_bias = step.operands.size() > 3;
  if (has_bias && !is_row_major(program.layout_of(step.operands[3]))) return {};
  const Layout& result = program.layout_of(step.operands[0]);
  const int64_t rank = result.shape.size();
  const int64_t size = element_size(result.dtype);
  const auto strides_of = [&](const Operand& operand) -> kernels::Product::Strides {
    const Strides& bytes = program.layout_of(operand).strides;
    return {bytes[rank - 2] / size, bytes[rank - 1] / size, rank == 3 ? bytes[0] / size : 0};
  };
  return kernels::Product{.device = step.device,
                          .dtype = result.dtype,
                          .count = rank == 3 ? result.shape[0] : 1,
                          .rows = result.shape[rank - 2],
                          .columns = result.shape[rank - 1],
                          .depth = program.layout_of(step.operands[1]).shape.back(),
                          .a = strides_of(step.operands[1]),
                          .b = strides_of(step.operands[2]),
                          .has_bias = has_bias};
}

void drop_emptied_steps(Program& program) {
  std::erase_if(program.steps,
                [](const Step& step) { return !step.kernel && !step.fusion && !step.opaque; });
}

void fuse_into(Program& program, Step& step, kernels::FusedWithBlock fused, std::string text,
               detail::SmallVector<Operand, 3> operands) {
  if (fused.bytes > 0) {
    operands.push_back({program.add({Buffer::Role::temporary, step.device, fused.bytes}),
                        program.layouts.add({uint8, {fused.bytes}, {1}}), 0, Access::write});
  }
  step = {.fusion = std::make_shared<const Step::Fusion>(
              Step::Fusion{std::move(fused.work), std::move(text)}),
          .device = step.device,
          .origin = step.origin,
          .operands = std::move(operands)};
}

}  // namespace retape::compiler
