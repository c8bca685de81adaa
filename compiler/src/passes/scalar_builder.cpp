#include "passes/scalar_builder.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "retape/pointwise/all.h"

namespace retape::compiler {
namespace {

using kernels::ScalarCode;

bool gives_bool(kernels::PointwisePart part) {
  static constexpr auto results = []<class... Functions>(pointwise::List<Functions...>) {
    return std::array{Functions::gives...};
  }(pointwise::All());
  return results[part.function] == pointwise::Result::boolean;
}

}  // namespace

bool ScalarBuilder::suits(const Program& program, const Step& step) {
  const bool is_map = step.calls(kernels::map);
  if (!(is_map || step.calls(kernels::copy)) || !step.device.is_cpu()) return false;
  const Shape& shape = program.layout_of(step.operands[0]).shape;
  if (shape.size() != 1 || shape[0] > ScalarCode::max_lanes ||
      step.operands.size() > 1 + ScalarCode::max_inputs || (is_map && is_complex(step.dtype()))) {
    return false;
  }
  return std::ranges::none_of(step.operands, [&](const Operand& operand) {
    return is_complex(program.layout_of(operand).dtype);
  });
}

ScalarBuilder::ScalarBuilder(const Program& program)
    : program_(program), usage_(usage_of(program)), seen_(program.buffers.size()) {}

void ScalarBuilder::build(int begin, int end) {
  end_ = end;
  code = {};
  code.instructions.reserve(end - begin);
  operands.clear();
  cells_.clear();
  // A map that is only cleared keeps its buckets, which every later run would have to clear again.
  scattered_cells_ = decltype(scattered_cells_)();
  constants_ = decltype(constants_)();
  for (int i = begin; i < end; ++i) add(program_.steps[i]);
}

void ScalarBuilder::add(const Step& step) {
  const Operand& target = step.operands[0];
  const DType stored = program_.layout_of(target).dtype;
  const int lanes = static_cast<int>(program_.layout_of(target).shape[0]);
  int results[ScalarCode::max_lanes];
  if (step.calls(kernels::copy)) {
    for (int lane = 0; lane < lanes; ++lane) results[lane] = read(step.operands[1], lane, stored);
  } else {
    const DType computed = step.dtype() == bool_ ? bool_ : kernels::compute_dtype(step.dtype());
    const DType result = gives_bool(step.part()) ? bool_ : computed;
    const auto count = static_cast<uint8_t>(step.operands.size() - 1);
    // The lanes stay together, after all the casts of their inputs.
    ScalarCode::Instruction made[ScalarCode::max_lanes];
    for (int lane = 0; lane < lanes; ++lane) {
      results[lane] = code.registers++;
      made[lane] = {step.part(), computed,      result, static_cast<uint8_t>(lanes - lane),
                    count,       results[lane], {}};
      for (int k = 0; k < count; ++k) {
        made[lane].inputs[k] = read(step.operands[1 + k], lane, computed);
      }
    }
    for (int lane = 0; lane < lanes; ++lane) code.instructions.push_back(made[lane]);
    for (int lane = 0; lane < lanes; ++lane) results[lane] = cast(results[lane], result, stored);
  }
  for (int lane = 0; lane < lanes; ++lane) write(target, lane, results[lane]);
}

int ScalarBuilder::read(const Operand& operand, int lane, DType dtype) {
  const Layout& layout = program_.layout_of(operand);
  const int64_t offset = operand.offset + lane * layout.strides[0];
  if (const Buffer& buffer = program_.buffer_of(operand); buffer.is_constant()) {
    return constant(buffer.constant->data() + offset, layout.dtype, dtype);
  }
  Cell& cell = cell_of(operand, offset);
  if (cell.value < 0) {
    cell.value = code.registers++;
    code.loads.emplace_back(transfer(operand, offset, Access::read)).reg = cell.value;
  }
  return cast(cell.value, layout.dtype, dtype);
}

void ScalarBuilder::write(const Operand& operand, int lane, int value) {
  const int64_t offset = operand.offset + lane * program_.layout_of(operand).strides[0];
  Cell& cell = cell_of(operand, offset);
  cell.value = value;
  if (program_.buffer_of(operand).is_temporary() && usage_[operand.buffer].last < end_) return;
  if (cell.store < 0) {
    cell.store = static_cast<int>(code.stores.size());
    code.stores.push_back(transfer(operand, offset, Access::write));
  }
  code.stores[cell.store].reg = value;
}

int ScalarBuilder::cast(int value, DType from, DType to) {
  if (from == to) return value;
  code.instructions.push_back({{ScalarCode::cast, 0}, from, to, 1, 1, code.registers, {value}});
  return code.registers++;
}

int ScalarBuilder::constant(const std::byte* element, DType from, DType to) {
  // A Scalar rounds to these two as the kernels do.
  const DType kept = to == float32 || to == float64 ? to : from;
  uint64_t bits = 0;
  if (kept == from) {
    std::memcpy(&bits, element, element_size(from));
  } else {
    Scalar::load(from, element).store(kept, &bits);
  }
  const auto [known, is_new] = constants_.try_emplace(bits, code.registers);
  if (is_new) code.constants.push_back({code.registers++, bits});
  return cast(known->second, kept, to);
}

ScalarBuilder::Cell& ScalarBuilder::cell_of(const Operand& operand, int64_t offset) {
  const int shift =
      std::countr_zero(static_cast<uint64_t>(element_size(program_.layout_of(operand).dtype)));
  Seen& seen = seen_[operand.buffer];
  if (seen.run != end_) {
    seen = {.run = end_};
    const Buffer& buffer = program_.buffer_of(operand);
    if (const int64_t count = buffer.bytes >> shift;
        buffer.role != Buffer::Role::input && count <= ScalarCode::max_lanes) {
      seen.cells = static_cast<int>(cells_.size());
      for (int64_t i = 0; i < count; ++i) cells_.emplace_back();
    }
  }
  return seen.cells >= 0 ? cells_[seen.cells + (offset >> shift)]
                         : scattered_cells_[{operand.buffer, offset}];
}

ScalarCode::Transfer ScalarBuilder::transfer(const Operand& operand, int64_t offset,
                                             Access access) {
  // One operand serves all the elements of a buffer.
  int& number = seen_[operand.buffer].operand;
  if (number == 0) {
    operands.push_back({operand.buffer, operand.layout, operand.offset, access});
    number = static_cast<int>(operands.size());
  }
  Operand& edge = operands[number - 1];
  if (edge.access != access) edge.access = Access::update;
  return {0, number, offset - edge.offset, program_.layout_of(operand).dtype};
}

}  // namespace retape::compiler
