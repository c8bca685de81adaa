// A chain stays open while unrelated steps pass, and runs in the place of its last member.

#include <algorithm>
#include <list>

#include "passes/chain_builder.h"
#include "passes/passes.h"

namespace retape::compiler {
namespace {

constexpr size_t most_open_chains = 4;

/// Each result that a chain keeps is a stream of stores, or takes room from its tiles.
constexpr int most_live_results = 48;

/// Memory that is not worth a kernel call to save: while other steps run, and during the chain.
constexpr int64_t negligible_held_bytes = 4096;
constexpr int64_t negligible_peak_bytes = 65536;

/// A larger step gains nothing from being prepared alone.
constexpr int64_t small_step_elements = 32768;

/// Each backend has a kernel of its own for a copy that changes the memory order.
bool is_large_transposition(const Program& program, const Step& step) {
  if (!step.calls(kernels::copy)) return false;
  const Layout& source = program.layout_of(step.operands[1]);
  const int64_t inner = std::abs(source.strides.back());
  return source.numel() >= 1024 && std::ranges::any_of(source.strides, [&](int64_t stride) {
           return stride != 0 && std::abs(stride) < inner;
         });
}

struct OpenChain {
  OpenChain(const Program& program, const Step& step, int position)
      : builder(program, step.device, program.layout_of(step.operands[0]).numel()),
        numel(builder.sizes()[0]),
        first(position) {}

  ChainBuilder builder;
  int64_t numel;
  int first;
  int last = -1;
  bool writes_ports = false;
  int live_results = 0;
  int64_t made_bytes = 0;   ///< of the temporaries that start in it and outlive it
  int64_t freed_bytes = 0;  ///< of the earlier temporaries that end in it
};

class ChainFinder {
 public:
  explicit ChainFinder(Program& program) : program_(program), usage_(usage_of(program)) {}

  void visit(int position) {
    const Step& step = program_.steps[position];
    const bool is_member = ChainBuilder::is_pointwise(step) && fuser_of(step.device) &&
                           !is_large_transposition(program_, step);
    const int64_t numel = is_member ? program_.layout_of(step.operands[0]).numel() : -1;
    bool has_joined = false;
    for (auto chain = open_.begin(); chain != open_.end();) {
      if (chain->numel == numel && !has_joined && join(*chain, position)) {
        has_joined = true;
        ++chain;
      } else {
        chain = chain->numel != numel && can_pass(*chain, step) ? std::next(chain) : close(chain);
      }
    }
    if (!is_member || has_joined) return;
    if (open_.size() == most_open_chains) close(open_.begin());
    if (!join(open_.emplace_back(program_, step, position), position)) open_.pop_back();
  }

  void finish() {
    while (!open_.empty()) close(open_.begin());
    std::erase_if(program_.steps,
                  [](const Step& step) { return !step.kernel && !step.fusion && !step.opaque; });
  }

 private:
  /// Whether the chain's members may run after `step`. They then hold their inputs for longer, and
  /// make their results later.
  static bool can_pass(const OpenChain& chain, const Step& step) {
    return chain.freed_bytes <= chain.made_bytes + negligible_held_bytes && !step.opaque &&
           !(chain.writes_ports && step.has_effects()) && !chain.builder.must_precede(step);
  }

  bool join(OpenChain& chain, int position) {
    const Step& step = program_.steps[position];
    int live_results = chain.live_results;
    int64_t made = chain.made_bytes;
    int64_t freed = chain.freed_bytes;
    for (const Operand& operand : step.operands) {
      const Buffer& buffer = program_.buffer_of(operand);
      const Usage use = usage_[operand.buffer];
      const bool is_repeated =
          std::ranges::find(step.operands, operand.buffer, &Operand::buffer) != &operand;
      if (!buffer.is_temporary() || is_repeated) continue;
      const int change = static_cast<int>(use.first == position) - (use.last == position);
      if (change > 0 ||
          (change < 0 && use.first >= chain.first && chain.builder.writes(operand.buffer))) {
        live_results += change;
        made += change * buffer.bytes;
      } else if (change < 0) {
        freed += buffer.bytes;
      }
    }
    // A chain needs all its inputs and results at once, where separate steps would trade the one
    // for the other.
    const int64_t spare =
        4 * chain.numel * element_size(program_.layout_of(step.operands[0]).dtype);
    const bool is_full =
        live_results > most_live_results || std::min(made, freed) > spare + negligible_peak_bytes;
    if ((is_full && chain.last >= 0) || !chain.builder.add(step)) return false;
    chain.last = position;
    chain.writes_ports |= !program_.buffer_of(step.operands[0]).is_temporary();
    chain.live_results = live_results;
    chain.made_bytes = made;
    chain.freed_bytes = freed;
    return true;
  }

  std::list<OpenChain>::iterator close(std::list<OpenChain>::iterator chain) {
    const auto members = chain->builder.steps();
    const Step& first = *members[0];
    if (members.size() == 1 && (!first.device.is_cpu() || chain->numel > small_step_elements)) {
      return open_.erase(chain);
    }
    BuiltChain built = chain->builder.build(usage_, chain->last);
    if (Ref<kernels::Fused> work = fuser_of(first.device)->chain(built.chain)) {
      Step fused{.fusion = std::make_shared<const Step::Fusion>(
                     Step::Fusion{std::move(work), "chain(" + built.names + ")"}),
                 .device = first.device,
                 .origin = first.origin,
                 .operands = std::move(built.operands)};
      for (const Step* member : members) program_.steps[member - program_.steps.data()] = {};
      program_.steps[chain->last] = std::move(fused);
    }
    return open_.erase(chain);
  }

  Program& program_;
  std::vector<Usage> usage_;
  std::list<OpenChain> open_;  ///< at most one for each number of elements
};

}  // namespace

void fuse_chains(Program& program) {
  ChainFinder finder(program);
  for (int i = 0; i < std::ssize(program.steps); ++i) finder.visit(i);
  finder.finish();
}

}  // namespace retape::compiler
