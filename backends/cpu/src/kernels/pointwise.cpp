// Runs a pointwise loop over a plan. Loops want one dtype and no gaps, so any other operand passes
// through a buffer, a cache-sized run at a time.

#include "retape/kernels/pointwise.h"

#include "isa.h"
#include "kernels/cast.h"
#include "kernels/walk.h"
#include "retape/core/threads.h"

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

/// For rows so short that starting each would cost more than computing it. Many rows are packed
/// into a buffer and computed as one run.
class ShortRowMapper {
 public:
  static bool suits(const Plan& plan) {
    return plan.rank > 1 && plan.sizes[0] <= 8 && plan.sizes[1] >= 8 * plan.sizes[0];
  }

  ShortRowMapper(const MapLoop& loop, DType computed, const Plan& plan)
      : loop_(loop), plan_(plan), computed_(computed), width_(plan.sizes[0]) {}

  /// `begin` and `end` count rows, not elements.
  void operator()(int64_t begin, int64_t end) const {
    const int64_t most = buffer_bytes / element_size(computed_) / width_;
    for (Cursor cursor(plan_, begin, 1); begin < end;) {
      const int64_t rows = std::min({cursor.left_in_row(), end - begin, most});
      run(cursor, rows);
      begin += rows;
      if (begin < end) cursor.advance(rows);
    }
  }

 private:
  DType wanted(int operand) const { return operand == 0 && loop_.gives_bool ? bool_ : computed_; }
  bool is_even(int operand) const {
    return plan_.strides[1][operand] == width_ * plan_.strides[0][operand];
  }
  bool is_ready(int operand) const {
    return is_even(operand) && plan_.operands[operand].dtype == wanted(operand) &&
           plan_.strides[0][operand] == element_size(wanted(operand));
  }

  /// Copies an input into its buffer, or the output out of its buffer. It takes one pass if the
  /// elements are evenly spaced across rows, and otherwise one pass for each column.
  void transfer(int operand, std::byte* buffer, std::byte* data, int64_t rows) const {
    const DType stored = plan_.operands[operand].dtype;
    const CastLoop cast =
        operand == 0 ? cast_loop(stored, wanted(0)) : cast_loop(computed_, stored);
    const int64_t size = element_size(wanted(operand));
    const int64_t passes = is_even(operand) ? 1 : width_;
    const int64_t stride = plan_.strides[passes == 1 ? 0 : 1][operand];
    const int64_t count = rows * width_ / passes;
    for (int64_t i = 0; i < passes; ++i, buffer += size, data += plan_.strides[0][operand]) {
      operand == 0 ? cast(data, stride, buffer, passes * size, count)
                   : cast(buffer, passes * size, data, stride, count);
    }
  }

  void run(const Cursor& cursor, int64_t rows) const {
    alignas(max_vector_bytes) std::byte buffers[Plan::max_operands][buffer_bytes];
    MapOperand inputs[Plan::max_operands];
    for (int i = 1; i < plan_.count; ++i) {
      inputs[i] = {is_ready(i) ? cursor.data(i) : buffers[i], 1};
      if (!is_ready(i)) transfer(i, buffers[i], cursor.data(i), rows);
    }
    loop_.run(is_ready(0) ? cursor.data(0) : buffers[0], inputs + 1, rows * width_);
    if (!is_ready(0)) transfer(0, buffers[0], cursor.data(0), rows);
  }

  const MapLoop& loop_;
  const Plan& plan_;
  DType computed_;
  int64_t width_;
};

[[gnu::noinline]] void map_any(const MapLoop& loop, DType computed, const Plan& plan) {
  if (ShortRowMapper::suits(plan)) {
    return parallel_for(plan.numel / plan.sizes[0], grain_for(plan.sizes[0]),
                        ShortRowMapper(loop, computed, plan));
  }
  parallel_for(plan.numel, parallel_grain, Mapper(loop, computed, plan));
}

/// One short run needs no walk: the loop can take it as it is, once its constants are cast.
[[gnu::noinline]] void map_unlike(kernels::PointwisePart part, DType dtype, const Plan& plan) {
  const DType computed = dtype == bool_ ? bool_ : compute_dtype(dtype);
  const MapLoop& loop = function_loops(computed).map[part.function][part.part];
  if (plan.rank > 1 || plan.numel >= parallel_grain || loop.gives_bool) {
    return map_any(loop, computed, plan);
  }
  const int64_t size = element_size(computed);
  alignas(max_vector_bytes) std::byte constants[Plan::max_operands][max_vector_bytes];
  MapOperand inputs[Plan::max_operands];
  for (int i = 0; i < plan.count; ++i) {
    const Plan::Operand& operand = plan.operands[i];
    const int64_t stride = plan.strides[0][i];
    if (operand.dtype == computed && stride == size) {
      inputs[i] = {operand.data, 1};
    } else if (i > 0 && (stride == 0 || plan.numel == 1)) {
      const int64_t count = plan.numel == 1 ? 1 : max_vector_bytes / size;
      cast_loop(computed, operand.dtype)(constants[i], size, operand.data, 0, count);
      inputs[i] = {constants[i], 0};
    } else {
      return map_any(loop, computed, plan);
    }
  }
  loop.run(plan.operands[0].data, inputs + 1, plan.numel);
}

void map(kernels::PointwisePart part, DType dtype, const Plan& plan) {
  if (!plan.is_alike || plan.numel >= parallel_grain || (dtype != float32 && dtype != float64)) {
    return map_unlike(part, dtype, plan);
  }
  // The usual small op.
  MapOperand inputs[Plan::max_operands];
  for (int i = 1; i < plan.count; ++i) inputs[i] = {plan.operands[i].data, 1};
  function_loops(dtype).map[part.function][part.part].run(plan.operands[0].data, inputs + 1,
                                                          plan.numel);
}

}  // namespace

void install_map() { kernels::map.set(DeviceType::cpu, map); }

}  // namespace retape::cpu_backend
