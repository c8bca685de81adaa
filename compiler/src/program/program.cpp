#include "program/program.h"

#include "program/kernel.h"

namespace retape::compiler {

int64_t Layout::numel() const {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

size_t Layouts::Hash::operator()(const Layout& layout) const {
  auto hash = static_cast<size_t>(layout.dtype);
  for (const int64_t size : layout.shape) hash = mixed(hash, size);
  for (const int64_t stride : layout.strides) hash = mixed(hash, stride);
  return hash;
}

int Layouts::add(const Layout& layout) {
  if (latest_ >= 0 && all_[latest_] == layout) return latest_;
  if (const auto known = numbers_.find(layout); known != numbers_.end()) {
    return latest_ = known->second;
  }
  all_.push_back(layout);
  return latest_ = numbers_[all_.back()] = static_cast<int>(all_.size()) - 1;
}

bool Step::calls(const kernels::TableBase& table) const {
  return kernel && kernel->table == &table;
}

bool Step::has_effects() const { return opaque || (kernel && kernel->effect != Effect::none); }

int Program::add(Buffer buffer) {
  buffers.push_back(std::move(buffer));
  return static_cast<int>(buffers.size()) - 1;
}

std::vector<Usage> usage_of(const Program& program) {
  std::vector<Usage> usage(program.buffers.size());
  int position = 0;
  for (const Step& step : program.steps) {
    for (const Operand& operand : step.operands) {
      Usage& use = usage[operand.buffer];
      if (use.first < 0) use.first = position;
      use.last = position;
      if (operand.writes()) ++use.writers;
    }
    ++position;
  }
  return usage;
}

}  // namespace retape::compiler
