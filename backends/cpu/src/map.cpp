// Runs a pointwise loop over a plan. Loops want one dtype and no gaps, so any other operand passes
// through a buffer, a cache-sized run at a time.

#include "cast.h"
#include "install.h"
#include "isa.h"
#include "retape/core/threads.h"
#include "retape/kernels/pointwise.h"
#include "walk.h"

namespace retape::cpu_backend {
namespace {

constexpr int64_t buffer_bytes = 4096;

class Mapper {
 public:
  Mapper(const MapLoop& loop, DType computed, const Plan& plan)
      : loop_(loop), plan_(plan), computed_(computed) {
    for (int i = 0; i < plan.count; ++i) {
      const DType stored = plan.operands[i].dtype;
      const int64_t stride = plan.strides[0][i];
      if (stored == wanted(i) && stride == element_size(stored)) continue;
      casts_[i] = i == 0 ? cast_loop(stored, wanted(0)) : cast_loop(computed, stored);
      if (i == 0 || stride != 0) longest_run_ = buffer_bytes / element_size(computed);
    }
  }

  void operator()(int64_t begin, int64_t end) const {
    for_each_run(
        plan_, begin, end, [&](const Cursor& cursor, int64_t count) { run(cursor, count); },
        longest_run_);
  }

 private:
  DType wanted(int operand) const { return operand == 0 && loop_.gives_bool ? bool_ : computed_; }

  void run(const Cursor& cursor, int64_t count) const {
    alignas(max_vector_bytes) std::byte buffers[Plan::max_operands][buffer_bytes];
    const int64_t size = element_size(computed_);
    MapOperand inputs[Plan::max_operands];
    for (int i = 1; i < plan_.count; ++i) {
      const int64_t stride = plan_.strides[0][i];
      inputs[i] = {casts_[i] ? buffers[i] : cursor.data(i), stride != 0 ? 1 : 0};
      if (!casts_[i]) continue;
      casts_[i](buffers[i], size, cursor.data(i), stride,
                stride != 0 ? count : max_vector_bytes / size);
    }
    loop_.run(casts_[0] ? buffers[0] : cursor.data(0), inputs + 1, count);
    if (casts_[0]) {
      casts_[0](cursor.data(0), plan_.strides[0][0], buffers[0], element_size(wanted(0)), count);
    }
  }

  const MapLoop& loop_;
  const Plan& plan_;
  DType computed_;
  CastLoop casts_[Plan::max_operands] = {};
  int64_t longest_run_ = INT64_MAX;
};

/// The usual small op: one short run that the loop can take as it is.
bool run_directly(const MapLoop& loop, DType computed, const Plan& plan) {
  if (plan.rank > 1 || plan.numel >= parallel_grain || loop.gives_bool) return false;
  MapOperand operands[Plan::max_operands];
  for (int i = 0; i < plan.count; ++i) {
    const Plan::Operand& operand = plan.operands[i];
    if (operand.dtype != computed || plan.strides[0][i] != element_size(computed)) return false;
    operands[i] = {operand.data, 1};
  }
  loop.run(plan.operands[0].data, operands + 1, plan.numel);
  return true;
}

void map(kernels::PointwisePart part, DType dtype, const Plan& plan) {
  const DType computed = compute_dtype(dtype);
  const MapLoop& loop = function_loops(computed).map[part.function][part.part];
  if (run_directly(loop, computed, plan)) return;
  parallel_for(plan.numel, parallel_grain, Mapper(loop, computed, plan));
}

}  // namespace

void install_map() { kernels::map.set(DeviceType::cpu, map); }

}  // namespace retape::cpu_backend
