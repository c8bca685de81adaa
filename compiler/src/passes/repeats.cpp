#include <algorithm>
#include <numeric>

#include "passes/passes.h"

namespace retape::compiler {
namespace {

/// Reuse keeps the first result alive for longer. One that is larger than this is reused only while
/// it is alive anyway, so that a checkpointed function still saves its memory.
constexpr int64_t small_result_bytes = 64;

class Repeats {
 public:
  explicit Repeats(Program& program)
      : program_(program),
        usage_(usage_of(program)),
        replacements_(program.buffers.size()),
        last_writes_(program.buffers.size(), -1) {
    by_hash_.reserve(program.steps.size());
    std::iota(replacements_.begin(), replacements_.end(), 0);
  }

  /// Empties the step, if an earlier one can stand in for it.
  void visit(int position) {
    Step& step = program_.steps[position];
    for (Operand& operand : step.operands) operand.buffer = replacements_[operand.buffer];
    // A custom op may write to a tensor that it captures, and that is no operand of its step.
    if (step.opaque) last_opaque_ = position;
    if (is_candidate(step)) {
      int& earlier = by_hash_.try_emplace(hash_of(step), -1).first->second;
      if (earlier > last_opaque_ && repeats(position, earlier))
        return replace(step, program_.steps[earlier]);
      earlier = position;
    }
    for (const Operand& operand : step.operands) {
      if (operand.writes()) last_writes_[operand.buffer] = position;
    }
  }

 private:
  bool is_candidate(const Step& step) const {
    return !step.has_effects() && std::ranges::all_of(step.operands, [&](const Operand& each) {
      return !each.writes() || (!each.reads() && program_.buffer_of(each).is_temporary() &&
                                usage_[each.buffer].writers == 1);
    });
  }

  static size_t hash_of(const Step& step) {
    auto hash = reinterpret_cast<size_t>(step.kernel);
    for (const Attribute& attribute : step.attributes) hash = mixed(hash, attribute.bits);
    for (const Operand& operand : step.operands) {
      hash = mixed(mixed(hash, operand.writes() ? 0 : operand.buffer),
                   operand.offset + operand.layout);
    }
    return hash;
  }

  bool repeats(int position, int earlier) const {
    const Step& a = program_.steps[position];
    const Step& b = program_.steps[earlier];
    const auto match = [&](const Operand& x, const Operand& y) {
      if (x.access != y.access || x.layout != y.layout || x.offset != y.offset) return false;
      if (x.reads()) return x.buffer == y.buffer && last_writes_[x.buffer] < earlier;
      const Buffer& result = program_.buffer_of(y);
      return program_.buffer_of(x).bytes == result.bytes &&
             program_.buffer_of(x).device == result.device &&
             (result.bytes <= small_result_bytes || usage_[y.buffer].last >= position);
    };
    return a.kernel == b.kernel && a.attributes == b.attributes &&
           std::ranges::equal(a.operands, b.operands, match);
  }

  void replace(Step& step, const Step& earlier) {
    for (int64_t i = 0; i < step.operands.size(); ++i) {
      if (!step.operands[i].writes()) continue;
      const int dropped = step.operands[i].buffer;
      const int kept = replacements_[dropped] = earlier.operands[i].buffer;
      usage_[kept].last = std::max(usage_[kept].last, usage_[dropped].last);
    }
    step.operands.clear();
  }

  Program& program_;
  std::vector<Usage> usage_;
  std::vector<int> replacements_;
  std::vector<int> last_writes_;
  int last_opaque_ = -1;
  std::unordered_map<size_t, int> by_hash_;  ///< the latest step with each
};

}  // namespace

void drop_repeats(Program& program) {
  Repeats repeats(program);
  for (int i = 0; i < std::ssize(program.steps); ++i) repeats.visit(i);
  std::erase_if(program.steps,
                [](const Step& step) { return step.kernel && step.operands.empty(); });
}

}  // namespace retape::compiler
