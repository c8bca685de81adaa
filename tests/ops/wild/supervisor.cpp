#include "ops/wild/supervisor.h"

#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <sstream>
#include <system_error>

#include "ops/wild/trial.h"
#include "retape/ops/interceptor.h"

namespace retape::wild {
namespace {

/// Lines of text in a buffer of fixed size, which processes can share. What does not fit is
/// dropped.
class Lines {
 public:
  void add(const std::string& line) {
    if (used_ + line.size() + 1 > sizeof(text_)) return;
    used_ += line.copy(text_ + used_, line.size());
    text_[used_++] = '\n';
  }
  void clear() { used_ = 0; }
  std::string text() const { return {text_, used_}; }

 private:
  char text_[1 << 16];
  size_t used_ = 0;
};

/// How far the child process has come. It lies in shared memory, so the parent can read it after a
/// crash.
struct Progress {
  int64_t call = 0;
  int64_t round = 0;
  int64_t rounds_run = 0;
  int64_t returned = 0;
  int64_t faults = 0;
  Lines mutations;
  Lines reached;
};

class OpRecorder : public Interceptor {
 public:
  explicit OpRecorder(Lines& reached) : reached_(reached) {}

  TensorList forward(const OpCall& call) override {
    note(call.op);
    return call.run(call.inputs);
  }

  // An op that runs only inside another op's backward is seen here, in the second derivative.
  TensorList backward(const OpInfo& op, const Context& /*context*/,
                      FunctionRef<TensorList()> run) override {
    note(op);
    return run();
  }

 private:
  void note(const OpInfo& op) {
    if (seen_.insert(&op).second) reached_.add(op.name);
  }

  Lines& reached_;
  std::set<const OpInfo*> seen_;
};

void report(const Calls& calls, Progress& progress, const std::string& fault) {
  ++progress.faults;
  fmt::print("round {} of {}\n{}  {}\n\n", progress.round, calls[progress.call].text,
             progress.mutations.text(), fault);
  std::fflush(stdout);
}

int64_t rounds_of(const Call& call, const Settings& settings) {
  return (settings.rounds + call.rounds_divisor - 1) / call.rounds_divisor;
}

/// The seed does not depend on the other calls, so that `--only` repeats a fault. Round 0 mutates
/// nothing, and shows that the call is valid.
uint64_t seed_of(const Call& call, int64_t round, const Settings& settings) {
  if (round == 0) return 0;
  return std::hash<std::string>()(fmt::format("{} {} {}", settings.seed, round, call.text));
}

// Processor time, unlike the clock's, does not depend on how busy the machine is.
void end_process_after(int64_t seconds) {
  const itimerval timer{.it_interval = {}, .it_value = {.tv_sec = seconds, .tv_usec = 0}};
  setitimer(ITIMER_PROF, &timer, nullptr);
}

void run_remaining(const Calls& calls, const Settings& settings, Progress& progress) {
  const auto log = [&](const std::string& line) { progress.mutations.add("  " + line); };
  OpRecorder recorder(progress.reached);
  for (; progress.call < std::ssize(calls); ++progress.call) {
    const Call& call = calls[progress.call];
    for (progress.round = 0; progress.round < rounds_of(call, settings); ++progress.round) {
      ++progress.rounds_run;
      progress.mutations.clear();
      end_process_after(settings.seconds);
      // Ops take another code path under an interceptor, so half of the rounds run without one.
      std::optional<InterceptorScope> watching;
      if (progress.round % 2 == 0) watching.emplace(recorder);
      const Outcome outcome = run_trial(call, seed_of(call, progress.round, settings), log);
      progress.returned += outcome.returned ? 1 : 0;
      if (outcome.fault.empty()) continue;
      report(calls, progress, outcome.fault);
      break;
    }
  }
}

[[noreturn]] void fail(const char* what) {
  throw std::system_error(errno, std::generic_category(), what);
}

std::string cause_of_death(int status, const Settings& settings) {
  if (WIFEXITED(status)) return fmt::format("it crashed, with exit status {}", WEXITSTATUS(status));
  if (WTERMSIG(status) == SIGPROF) return fmt::format("it ran for {} s", settings.seconds);
  return fmt::format("it crashed: {}", strsignal(WTERMSIG(status)));
}

}  // namespace

Summary run_all(const Calls& calls, const Settings& settings) {
  void* shared =
      mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) fail("mmap");
  Progress& progress = *new (shared) Progress;

  for (; progress.call < std::ssize(calls); ++progress.call) {
    const pid_t child = fork();
    if (child == 0) {
      run_remaining(calls, settings, progress);
      std::exit(0);  // not _exit, which would skip the sanitizer's search for leaks
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0) fail("fork");
    if (progress.call < std::ssize(calls)) {
      report(calls, progress, cause_of_death(status, settings));
    } else if (status != 0) {
      ++progress.faults;
      fmt::print("after the last call, {}\n", cause_of_death(status, settings));
    }
  }

  Summary summary{.faults = progress.faults,
                  .rounds = progress.rounds_run,
                  .returned = progress.returned,
                  .reached = {}};
  std::istringstream names(progress.reached.text());
  for (std::string name; names >> name;) summary.reached.insert(name);
  munmap(shared, sizeof(Progress));
  return summary;
}

}  // namespace retape::wild
