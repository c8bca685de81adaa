#include "recording/recording.h"

#include <algorithm>
#include <unordered_set>

#include "recording/compiled_node.h"
#include "recording/leftovers.h"
#include "recording/sweeps.h"
#include "retape/autograd/history.h"
#include "retape/autograd/tape.h"

namespace retape::compiler {
namespace {

using detail::TensorImpl;
using Verdict = Recording::Verdict;

constexpr const char* keeps_tensor =
    "keeps a tensor that it makes, other than as a result or a gradient; return it, or write into "
    "an older one with copy_";

bool is_computed(const Tensor& tensor) {
  return tensor.defined() && tensor.requires_grad() && !tensor.impl().history.owns_node;
}

class RecordedCall {
 public:
  RecordedCall(detail::CompiledCall& call, const Snapshot& before, const Captures& captures,
               RawOps& raw_ops)
      : call_(call),
        before_(before),
        captures_(captures),
        reached_(before, captures),
        tracer_(reached_, before),
        ops_(tracer_, reached_, raw_ops) {
    for (const Tensor& handle : reached_.handles()) {
      storages_.push_back(handle.impl().storage.get());
      starts_.push_back(handle.impl().data());
      versions_.push_back(storages_.back()->version());
    }
  }

  void reserve_like(const Program& program) {
    tracer_.program.steps.reserve(program.steps.size());
    tracer_.program.buffers.reserve(program.buffers.size());
  }

  void run() {
    const int64_t passes = detail::passes_begun();
    const InterceptorScope intercepting(ops_);
    call_.run();
    has_run_backward_ = detail::passes_begun() != passes;
  }

  Recording finish() {
    tracer_.check_exposures();
    tracer_.phase = Tracer::Phase::done;
    reached_.settle();
    if (has_hidden_handle()) {
      tracer_.refuse(
          "uses a tensor that is no argument and that no module lists; pass it, list it in members "
          "with v.buffer, or use rt::trust_captures");
    }
    std::string unsettled = tracer_.refusal.empty() ? change_of_state() : "";
    if (tracer_.refusal.empty() && unsettled.empty() && !complete_trace()) unsettled = keeps_tensor;
    capture_storages();

    Recording recording{Verdict::replayable, "", std::move(trace_)};
    if (ops_.has_learnt()) {
      recording = {Verdict::incomplete, "has a custom op that works on raw memory"};
    } else if (!tracer_.refusal.empty()) {
      return {tracer_.is_unusual ? Verdict::unusual : Verdict::refused, tracer_.refusal};
    } else if (!unsettled.empty()) {
      recording = {Verdict::unsettled, unsettled};
    } else if (reached_.has_news()) {
      recording = {Verdict::incomplete,
                   "reaches other tensors at every call; pass them as arguments"};
    }
    if (reached_.has_news()) recording.captures = reached_.captures();
    return recording;
  }

 private:
  /// Whether the function uses a variable that could be given another tensor unnoticed, such as a
  /// global. A module's own member shows in its bytes, but not one inside a vector.
  bool has_hidden_handle() const {
    const detail::Watch& watch = before_.watch();
    if (watch.trusts_captures) return false;
    const std::unordered_set<uint64_t> words(watch.words.begin(), watch.words.end());
    return std::ranges::any_of(captures_.tensors, [&](const auto& tensor) {
      return !tensor->stands_for_storage() &&
             !words.contains(reinterpret_cast<uintptr_t>(&tensor->handle().impl()));
    });
  }

  /// Empty if the function has left the watched state as it was.
  std::string change_of_state() {
    const detail::HiddenRecorder hidden;
    Snapshot after;
    after.take(call_, before_.watch().trusts_captures);
    // Gradients may change, since a replay changes them too.
    Captures others = captures_;
    others.grads.clear();
    after.take(others);
    const std::string changed = after.change_since(before_, starts_);
    return changed.empty()
               ? ""
               : fmt::format("changes {} on the host, which a replay would not do", changed);
  }

  void note_writes() {
    for (int i = 0; i < reached_.watched_count(); ++i) {
      const Tracer::Known& storage = tracer_.known(*storages_[i]);
      const bool has_risen = storages_[i]->version() != versions_[i];
      if (has_risen && is_computed(reached_.handles()[i])) {
        tracer_.refuse("writes to a tensor that has a grad_fn from before the call");
      }
      if (has_risen && !storage.is_written && reached_.handles()[i].numel() > 0 &&
          tracer_.refusal.empty()) {
        tracer_.is_unusual = true;
        tracer_.refuse(
            "uses a tensor that is written meanwhile by another thread, or through a pointer");
      }
      if (storage.is_written && before_.has_overlap()) {
        tracer_.refuse("writes to tensors while some of them borrow the same memory");
      }
      if (has_risen && storage.tensor == i) trace_->written.push_back(i);
    }
    if (has_run_backward_ && std::ranges::any_of(reached_.handles(), is_computed)) {
      tracer_.refuse(
          "runs a backward, and is given a tensor that has a grad_fn; detach that before the call");
    }
  }

  /// Returns false if the function has kept a tensor.
  bool complete_trace() {
    note_writes();
    Leftovers leftovers(call_, tracer_, reached_, *trace_);
    if (!tracer_.refusal.empty()) return true;
    if (!leftovers.are_held_only_as_such()) return false;
    trace_->forward_steps = static_cast<int>(tracer_.program.steps.size());

    if (const std::vector<Tensor> results = leftovers.differentiable(); !results.empty()) {
      if (!find_inputs(results, reached_, trace_->derivative)) return false;
      if (ops_.has_opaque_steps()) {
        tracer_.refuse(
            "has a custom op that works on raw memory, and returns tensors that require grad");
      }
      const InterceptorScope intercepting(ops_);
      record_sweeps(results, reached_, tracer_, has_run_backward_, trace_->derivative);
      reached_.settle();
      if (const std::string change = change_of_state(); !change.empty()) {
        tracer_.refuse("has a backward that " + change);
      }
      trace_->backward = std::make_shared<BackwardPrograms>();
    }
    return !tracer_.refusal.empty() || leftovers.replace(trace_);
  }

  /// Captures the older storages that kernels used and of which no handle was seen.
  void capture_storages() {
    std::vector<Ref<Storage>> unseen;
    for (auto& [storage, known] : tracer_.storages) {
      if (known.older && known.buffer >= 0 && !reached_.shows(*storage))
        unseen.push_back(known.older);
    }
    for (const Ref<Storage>& storage : unseen) reached_.add(*storage);
  }

  detail::CompiledCall& call_;
  const Snapshot& before_;
  const Captures& captures_;
  Reached reached_;
  Tracer tracer_;
  OpTracer ops_;
  std::shared_ptr<Trace> trace_ = std::make_shared<Trace>();
  std::vector<Storage*> storages_;  ///< of each watched tensor before the call
  std::vector<std::byte*> starts_;
  std::vector<uint64_t> versions_;
  bool has_run_backward_ = false;
  kernels::RecorderScope recording_{tracer_};
};

}  // namespace

Recording record(detail::CompiledCall& call, const Snapshot& before, const Captures& captures,
                 const Trace* earlier, RawOps& raw_ops, bool& has_run) {
  RecordedCall recorded(call, before, captures, raw_ops);
  if (earlier) recorded.reserve_like(earlier->program);
  recorded.run();
  has_run = true;
  return recorded.finish();
}

}  // namespace retape::compiler
