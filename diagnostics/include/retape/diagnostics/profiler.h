#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/callback.h"

namespace retape {

struct ProfilerOptions {
  /// Wait for a card around each op, so that its time is the kernels' and not the launches'.
  bool synchronize = true;
  /// The trace keeps this many calls. The table counts them all.
  int64_t max_events = 1'000'000;
};

/// One op's calls, in seconds. An op's time includes the ops that it is built from.
struct ProfileRow {
  std::string op;
  int64_t forward_calls = 0;
  double forward_time = 0;
  int64_t backward_calls = 0;
  double backward_time = 0;
  /// How often vmap or forward mode had no rule for the op, and ran it in a loop.
  int64_t fallbacks = 0;
};

/// Times every op on this thread, forward and backward, until `stop` or the end of the scope.
class RETAPE_API Profiler {
 public:
  [[nodiscard("a guard needs a name, or it ends at once")]] explicit Profiler(
      const ProfilerOptions& options = {});
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  void stop();

  /// The slowest first.
  std::vector<ProfileRow> rows() const;
  std::string table(int64_t max_rows = 20) const;

  /// As JSON for chrome://tracing or Perfetto.
  std::string chrome_trace() const;
  /// Writes that to a file. An older one stays whole until the new one is.
  void export_chrome_trace(std::string_view path) const;

 private:
  detail::Ref<detail::Shared> recorder_;
};

/// Names a stretch of the trace, such as "optimiser", for the innermost Profiler, if there is one.
class RETAPE_API ProfileSection {
 public:
  [[nodiscard("a guard needs a name, or it ends at once")]] explicit ProfileSection(
      std::string_view name);
  ProfileSection(const ProfileSection&) = delete;
  ProfileSection& operator=(const ProfileSection&) = delete;
  ~ProfileSection();

 private:
  detail::Ref<detail::Shared> recorder_;
  std::string name_;
  double start_ = 0;
};

}  // namespace retape
