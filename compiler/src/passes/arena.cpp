// Gives each temporary a place for the steps from its first use to its last.

#include "passes/arena.h"

#include <algorithm>
#include <map>
#include <set>

namespace retape::compiler {
namespace {

/// A best-fit allocator of offsets, which joins neighbouring gaps.
class Gaps {
 public:
  int64_t take(int64_t bytes) {
    if (const auto best = by_size_.lower_bound({bytes, 0}); best != by_size_.end()) {
      const auto [size, offset] = *best;
      remove(offset, size);
      if (size > bytes) add(offset + bytes, size - bytes);
      return offset;
    }
    const int64_t offset = end_ - remove_gap_before(end_);
    end_ = offset + bytes;
    return offset;
  }

  void give(int64_t offset, int64_t bytes) {
    if (const auto next = by_offset_.find(offset + bytes); next != by_offset_.end()) {
      bytes += next->second;
      remove(next->first, next->second);
    }
    const int64_t before = remove_gap_before(offset);
    add(offset - before, bytes + before);
  }

  int64_t end() const { return end_; }

 private:
  void add(int64_t offset, int64_t bytes) {
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }

  void remove(int64_t offset, int64_t bytes) {
    by_offset_.erase(offset);
    by_size_.erase({bytes, offset});
  }

  /// Returns the size of the gap that ends at `offset`, or zero.
  int64_t remove_gap_before(int64_t offset) {
    const auto after = by_offset_.lower_bound(offset);
    if (after == by_offset_.begin()) return 0;
    const auto [start, bytes] = *std::prev(after);
    if (start + bytes != offset) return 0;
    remove(start, bytes);
    return bytes;
  }

  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t end_ = 0;
};

}  // namespace

int64_t aligned_bytes(int64_t bytes, Device device) {
  const int64_t alignment = device.is_cpu() ? 64 : 256;
  return (std::max<int64_t>(bytes, 1) + alignment - 1) / alignment * alignment;
}

ArenaPlan plan_arenas(const Program& program, int64_t gap) {
  ArenaPlan plan;
  for (const Usage usage : usage_of(program)) plan.blocks.push_back({.usage = usage});
  std::vector<Gaps> gaps;
  std::vector<bool> is_placed(program.buffers.size());
  const auto size_of = [&](const Buffer& buffer) {
    return aligned_bytes(buffer.bytes + gap, buffer.device);
  };

  int position = 0;
  for (const Step& step : program.steps) {
    for (const Operand& operand : step.operands) {
      const Buffer& buffer = program.buffer_of(operand);
      if (!buffer.is_temporary() || is_placed[operand.buffer]) continue;
      ArenaPlan::Block& block = plan.blocks[operand.buffer];
      block.arena = static_cast<int>(
          std::ranges::find(plan.arenas, buffer.device, &ArenaPlan::Arena::device) -
          plan.arenas.begin());
      if (block.arena == std::ssize(gaps)) {
        plan.arenas.push_back({buffer.device, 0});
        gaps.emplace_back();
      }
      block.offset = gaps[block.arena].take(size_of(buffer));
      plan.arenas[block.arena].bytes = gaps[block.arena].end();
      is_placed[operand.buffer] = true;
    }
    for (const Operand& operand : step.operands) {
      const ArenaPlan::Block& block = plan.blocks[operand.buffer];
      if (!is_placed[operand.buffer] || block.usage.last != position) continue;
      gaps[block.arena].give(block.offset, size_of(program.buffer_of(operand)));
      is_placed[operand.buffer] = false;
    }
    ++position;
  }
  return plan;
}

}  // namespace retape::compiler
