#include "passes/chain_builder.h"

#include <fmt/format.h>

#include <algorithm>

#include "passes/walks.h"
#include "program/listing.h"

namespace retape::compiler {
namespace {

/// Only this many of a buffer's regions are searched, which keeps the time linear.
constexpr int most_regions = 8;
constexpr size_t most_named_steps = 12;

std::string names_of(std::span<const Step* const> steps) {
  std::string names;
  for (const Step* step : steps.first(std::min(steps.size(), most_named_steps))) {
    if (!names.empty()) names += ", ";
    names += name_of(*step);
  }
  if (steps.size() <= most_named_steps) return names;
  return fmt::format("{}, and {} more", names, steps.size() - most_named_steps);
}

}  // namespace

ChainBuilder::ChainBuilder(const Program& program, Device device, Shape sizes)
    : program_(program), device_(device), sizes_(std::move(sizes)) {}

bool ChainBuilder::is_pointwise(const Step& step) {
  return step.calls(kernels::map) || step.calls(kernels::copy);
}

bool ChainBuilder::writes(int buffer) const {
  const auto use = buffers_.find(buffer);
  return use != buffers_.end() && use->second.is_written;
}

bool ChainBuilder::must_precede(const Step& step) const {
  return std::ranges::any_of(step.operands, [&](const Operand& operand) {
    return operand.writes() ? buffers_.contains(operand.buffer) : writes(operand.buffer);
  });
}

bool ChainBuilder::can_hold(const Step& step) const {
  const auto agree = [&](const Operand& a, const Operand& b) {
    return are_same_elements(program_, a, b) || are_apart(program_, a, b);
  };
  const Operand& result = step.operands[0];
  for (const Operand& operand : step.operands) {
    if (operand.buffer == result.buffer && !agree(operand, result)) return false;
    const auto use = buffers_.find(operand.buffer);
    if (use == buffers_.end() || !(operand.writes() || use->second.is_written)) continue;
    if (use->second.count + step.operands.size() > most_regions) return false;
    for (int i = use->second.latest; i >= 0; i = regions_[i].previous) {
      const Region& region = regions_[i];
      if ((operand.writes() || region.value >= 0) && !agree(operand, region.operand)) return false;
    }
  }
  return true;
}

int ChainBuilder::region_of(const Operand& operand) {
  BufferUse& use = buffers_[operand.buffer];
  use.is_written |= operand.writes();
  int searched = 0;
  for (int i = use.latest; i >= 0 && searched++ < 2 * most_regions; i = regions_[i].previous) {
    if (are_same_elements(program_, operand, regions_[i].operand)) return i;
  }
  regions_.push_back({.operand = operand, .previous = use.latest});
  ++use.count;
  return use.latest = static_cast<int>(regions_.size()) - 1;
}

bool ChainBuilder::add(const Step& step) {
  if (!is_pointwise(step) || step.device != device_ || !can_hold(step)) return false;
  const Layout& result = program_.layout_of(step.operands[0]);
  if (!split_walk(sizes_, result)) return false;

  kernels::Chain::Instruction& instruction = instructions_.emplace_back();
  const bool is_map = step.calls(kernels::map);
  instruction.part = is_map ? step.part() : kernels::PointwisePart{kernels::Chain::copy, 0};
  instruction.dtype = is_map ? step.dtype() : result.dtype;
  instruction.result = result.dtype;
  for (int64_t i = 1; i < step.operands.size(); ++i) {
    const int number = region_of(step.operands[i]);
    Region& region = regions_[number];
    region.is_loaded |= region.value < 0;
    instruction.inputs.push_back(region.value < 0 ? ~number : region.value);
  }
  const int written = region_of(step.operands[0]);
  regions_[written].value = static_cast<int>(steps_.size());
  steps_.push_back(&step);
  return true;
}

BuiltChain ChainBuilder::build(std::span<const Usage> usage, int position) const {
  BuiltChain built{{device_, sizes_, {}, instructions_}, {}, names_of(steps_)};
  detail::SmallVector<int, 16> numbers;
  for (const Region& region : regions_) {
    const auto number = static_cast<int>(built.operands.size());
    numbers.push_back(number);
    const Buffer& buffer = program_.buffer_of(region.operand);
    const bool is_stored = region.value >= 0 &&
                           (!buffer.is_temporary() || usage[region.operand.buffer].last > position);
    if (!is_stored && !region.is_loaded) continue;
    if (is_stored) built.chain.instructions[region.value].stores_to = number;
    built.operands.emplace_back(region.operand).access = !is_stored         ? Access::read
                                                         : region.is_loaded ? Access::update
                                                                            : Access::write;
    const Layout& layout = program_.layout_of(region.operand);
    const bool is_one =
        layout.numel() == 1 || std::ranges::count(layout.strides, 0) == layout.strides.size();
    built.chain.operands.push_back(
        {layout.dtype, buffer.device.is_cpu(), strides_along(sizes_, layout),
         buffer.is_constant() && is_one ? buffer.constant->data() + region.operand.offset
                                        : nullptr});
  }
  for (kernels::Chain::Instruction& instruction : built.chain.instructions) {
    for (int& input : instruction.inputs) {
      if (input < 0) input = ~numbers[~input];
    }
  }
  return built;
}

}  // namespace retape::compiler
