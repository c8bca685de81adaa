// Decides for each call whether to replay, to record or to run eagerly.

#include <algorithm>

#include "calls/entries.h"
#include "calls/replay.h"
#include "calls/statistics.h"
#include "recording/recording.h"
#include "retape/autograd/thread_state.h"
#include "retape/core/cuda.h"
#include "retape/ops/autocast.h"

namespace retape {
namespace compiler {
namespace {

using detail::CompiledCall;
using Verdict = Recording::Verdict;

/// First calls make state, and find what else to watch. After this many, a function never will
/// stop.
constexpr int most_failures = 5;

/// Checks come soon at first, and each interval is this many times the last.
constexpr int64_t check_growth = 16;

// Recording a call that never comes again is wasted. Each new entry adds to a debt and each replay
// pays some off, and above the limit a call is recorded only when it comes a second time.
constexpr int64_t debt_of_entry = 4;
constexpr int64_t debt_limit = 8 * debt_of_entry;

/// Null unless something on this thread must see every op or kernel.
const char* observer() {
  if (detail::is_recording_kernels())
    return "it is called under a profiler, or by a function that is being recorded";
  if (cuda::is_capturing()) return "it is called while a graph is being captured";
  const detail::ThreadState& thread = detail::thread_state;
  if (thread.transforms.has_levels() || thread.transforms.reverse > 0)
    return "it is called inside a transform; compile the transformed function instead";
  if (thread.saved_tensor_hooks)
    return "it is called under hooks for saved tensors, or in a checkpoint";
  if (thread.interceptor && detail::is_observed())
    return "it is called under an interceptor, such as anomaly mode";
  return nullptr;
}

/// All that one thread needs for a call. Threads that call at once share nothing, and so need no
/// lock.
struct Caller {
  Snapshot now;
  Entries entries;
  Replayer replayer;
  RawOps raw_ops;
  std::atomic<int64_t> replays = 0;
  int64_t debt = 0;
  int unsettled_calls = 0;  ///< in a row
  int new_numbers = 0;      ///< calls in a row that differed from the last in a plain number
  std::string unsettled_reason;
};

class Function final : public detail::Shared {
 public:
  Function(const CompileOptions& options, bool has_captures)
      : options_(options), has_captures_(has_captures) {}

  void call(CompiledCall& call) {
    if (const char* reason = observer()) return run_eagerly(call, reason);
    const auto caller = callers_.lend();
    struct Release {
      ~Release() { snapshot.release(); }
      Snapshot& snapshot;
    } const release{caller->now};

    caller->now.take(call, has_captures_);
    if (const char* reason = caller->now.watch().refusal) return give_up(call, reason);
    Entry* entry = caller->entries.find(caller->now);
    if (!entry) return call_anew(*caller, call);
    if (!entry->reason.empty()) return give_up(call, entry->reason);
    const bool is_due = options_.check_every > 0 && entry->replays_until_check == 0;
    if (!entry->executable || is_due || !entry->has_pinned(caller->now))
      return record_into(*entry, *caller, call);

    if (!caller->replayer.replay(entry->trace, *entry->executable, caller->now, call)) {
      return run_eagerly(call,
                         "it has met a matrix that cannot be factorised, or a gradient that "
                         "another thread replaced");
    }
    --entry->replays_until_check;
    caller->replays.store(caller->replays.load(std::memory_order_relaxed) + 1,
                          std::memory_order_relaxed);
    caller->debt = std::max<int64_t>(caller->debt - 1, 0);
    caller->unsettled_calls = caller->new_numbers = 0;
  }

  CompileReport report() {
    CompileReport report = statistics_.report();
    callers_.for_each([&](const Caller& caller) { report.replayed_calls += caller.replays; });
    return report;
  }

 private:
  void run_eagerly(CompiledCall& call, const std::string& reason) {
    statistics_.count_eager(reason);
    call.run();
  }

  void check_may_be_eager(const std::string& reason) const {
    RETAPE_CHECK(!options_.fullgraph, ValueError, "compile: fullgraph is set, but {}", reason);
  }

  void give_up(CompiledCall& call, const std::string& reason) {
    check_may_be_eager(reason);
    run_eagerly(call, reason);
  }

  void call_anew(Caller& caller, CompiledCall& call) {
    const std::string changed = caller.entries.what_changed(caller.now);
    const bool is_number = changed.ends_with("a plain number");
    caller.new_numbers = is_number ? caller.new_numbers + 1 : 0;
    Entry& entry = caller.entries.add(caller.now, options_.max_programs);
    const bool is_in_debt = caller.debt >= debt_limit;
    if (!is_in_debt) caller.debt += debt_of_entry;
    if (options_.fullgraph ? caller.new_numbers < debt_limit / debt_of_entry : !is_in_debt) {
      return record_into(entry, caller, call);
    }
    give_up(call, caller.unsettled_calls >= most_failures
                      ? caller.unsettled_reason
                      : fmt::format("there is something new in nearly every call: {}{}", changed,
                                    is_number ? "; pass it as a 0-d tensor" : ""));
  }

  void record_into(Entry& entry, Caller& caller, CompiledCall& call) {
    caller.replayer.workspace.release();
    const bool is_check = entry.executable && entry.has_pinned(caller.now);
    bool has_run = false;
    try {
      learn(entry, caller,
            record(call, caller.now, *entry.captures, entry.trace.get(), caller.raw_ops, has_run),
            is_check);
    } catch (const OutOfMemory&) {
      // A call that has done its work must not look as if it had failed. The next records again.
      if (!has_run) throw;
    } catch (const std::bad_alloc&) {
      if (!has_run) throw;
    }
  }

  void learn(Entry& entry, Caller& caller, Recording recording, bool is_check) {
    if (recording.verdict == Verdict::unusual && entry.trace) {
      return statistics_.count_eager("it " + recording.reason);
    }

    std::string reason = recording.verdict == Verdict::replayable ? "" : "it " + recording.reason;
    if (recording.trace && entry.trace) {
      const auto how = difference(*entry.trace, *recording.trace);
      if (!how) return confirm(entry, caller, std::move(recording.trace));
      reason = "it does something else although nothing that is watched has changed: " + *how;
    } else if (recording.trace) {
      entry.pin(caller.now);
      entry.trace = std::move(recording.trace);
      caller.unsettled_calls = 0;
      return statistics_.count_recording();
    }
    fail(entry, caller, recording, reason, is_check);
  }

  /// After a recording that agrees with the entry's.
  void confirm(Entry& entry, Caller& caller, std::shared_ptr<Trace> latest) {
    statistics_.count_recording();
    std::exchange(latest, {})->backward = entry.trace->backward;
    entry.unpin(caller.now);
    entry.check_interval =
        std::min(std::max<int64_t>(entry.check_interval, 1) * check_growth, options_.check_every);
    entry.replays_until_check = entry.check_interval - 1;
    if (entry.executable) return;
    auto executable = std::make_shared<const Executable>(entry.trace->forward());
    statistics_.add(executable, entry.trace->backward);
    entry.executable = std::move(executable);
    caller.entries.trim(options_.max_programs);
  }

  /// After a recording that cannot be replayed.
  void fail(Entry& entry, Caller& caller, Recording& recording, const std::string& reason,
            bool is_check) {
    const bool has_differed = recording.verdict == Verdict::replayable;
    const bool is_refused = recording.verdict >= Verdict::unusual;
    entry.trace = {};
    entry.executable = {};
    if (recording.verdict == Verdict::unsettled) {
      ++caller.unsettled_calls;
      caller.unsettled_reason = reason;
    }
    // A refusal may come from work that is done only once, so it gets a second chance.
    entry.failures += is_check || has_differed ? most_failures
                      : is_refused             ? (most_failures + 1) / 2
                                               : 1;
    if (entry.failures >= most_failures) {
      entry.reason = reason;
    } else if (recording.captures) {
      entry.captures = std::make_shared<Captures>(std::move(*recording.captures));
      entry.captured_words.reset();
    }
    if (!is_refused && entry.reason.empty() && caller.unsettled_calls < most_failures)
      return statistics_.count_recording();
    statistics_.count_eager(reason);
    RETAPE_CHECK(
        !is_check, ValueError,
        "compile: the function no longer does what its program does, so recent calls may have been "
        "wrong: {}. It depends on something that is not watched, such as a global, or a vector "
        "that a module does not list; pass it as an argument, or list it in members",
        reason);
    check_may_be_eager(reason);
  }

  CompileOptions options_;
  bool has_captures_;
  Pool<Caller> callers_;
  Statistics statistics_;
};

}  // namespace
}  // namespace compiler

detail::ProgramCache::ProgramCache(const CompileOptions& options, bool has_captures) {
  RETAPE_CHECK(options.check_every >= 0, ValueError,
               "compile: check_every must be at least 0, got {}", options.check_every);
  RETAPE_CHECK(options.max_programs >= 1, ValueError,
               "compile: max_programs must be at least 1, got {}", options.max_programs);
  function_ = Ref<Shared>::adopt(new compiler::Function(options, has_captures));
}

void detail::ProgramCache::call(CompiledCall& call) const {
  RETAPE_CHECK(function_, ValueError, "compile: the function has been moved from");
  static_cast<compiler::Function&>(*function_).call(call);
}

CompileReport detail::ProgramCache::report() const {
  return function_ ? static_cast<compiler::Function&>(*function_).report() : CompileReport();
}

}  // namespace retape
