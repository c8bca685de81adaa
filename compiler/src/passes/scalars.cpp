#include <fmt/format.h>

#include <optional>

#include "passes/passes.h"
#include "passes/registers.h"
#include "passes/scalar_builder.h"

namespace retape::compiler {
namespace {

/// Finds runs of steps on tiny tensors.
class ScalarRuns {
 public:
  explicit ScalarRuns(const Program& program) : program_(program), views_(program.buffers.size()) {}

  /// A run also ends before it would show a buffer in a second dtype, since a register holds one
  /// whole element.
  int end_of_run(int begin) {
    for (int end = begin; end < std::ssize(program_.steps); ++end) {
      const Step& step = program_.steps[end];
      if (!ScalarBuilder::suits(program_, step)) return end;
      for (const Operand& operand : step.operands) {
        const DType dtype = program_.layout_of(operand).dtype;
        View& view = views_[operand.buffer];
        if (view.run == begin && view.dtype != dtype) return end;
        view = {begin, dtype};
      }
    }
    return static_cast<int>(program_.steps.size());
  }

 private:
  struct View {
    int run = -1;
    DType dtype = {};
  };

  const Program& program_;
  std::vector<View> views_;
};

/// The one step that stands for a run, unless the backend declines.
std::optional<Step> interpreted(Program& program, ScalarBuilder& builder, int begin, int end) {
  using kernels::ScalarCode;
  builder.build(begin, end);
  allocate_registers(builder.code);
  Ref<kernels::Fused> work = fuser_of({})->scalars(builder.code);
  if (!work) return std::nullopt;

  const int64_t registers = builder.code.registers + ScalarCode::spare_registers;
  const int file =
      program.add({Buffer::Role::temporary, {}, registers * ScalarCode::register_bytes});
  const int layout = program.layouts.add({int64, {registers}, {ScalarCode::register_bytes}});
  builder.operands.insert(0, {file, layout, 0, Access::write});
  return Step{.fusion = std::make_shared<Step::Fusion>(
                  Step::Fusion{std::move(work), fmt::format("scalars({} kernels)", end - begin)}),
              .origin = program.steps[begin].origin,
              .operands = std::move(builder.operands)};
}

}  // namespace

void interpret_scalars(Program& program) {
  if (!fuser_of({})) return;
  ScalarRuns runs(program);
  ScalarBuilder builder(program);
  std::vector<Step>& steps = program.steps;
  int kept = 0;
  for (int begin = 0; begin < std::ssize(steps);) {
    const int end = std::max(runs.end_of_run(begin), begin + 1);
    if (auto step = end - begin > 1 ? interpreted(program, builder, begin, end) : std::nullopt) {
      steps[kept++] = std::move(*step);
      begin = end;
    }
    for (; begin < end; ++begin, ++kept) {
      if (kept != begin) steps[kept] = std::move(steps[begin]);
    }
  }
  steps.erase(steps.begin() + kept, steps.end());
}

}  // namespace retape::compiler
