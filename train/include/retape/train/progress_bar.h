#pragma once

#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>

#include "retape/core/api.h"

namespace retape::train {

struct ProgressBarOptions {
  std::string title = {};
  std::string unit = "steps";
  int64_t initial = 0;  ///< done already, as after resuming
  int64_t later = 0;    ///< to come after the total; the time left counts these too
  std::FILE* stream = stderr;
};

/// A line that is redrawn up to ten times a second, and wiped at the end of the scope. It writes
/// nothing unless its stream is a terminal, and under mpirun only on rank 0.
///
///     epoch 2/3 [########............] loss 0.2631  5310 images/s  0:18 left
class RETAPE_API ProgressBar {
 public:
  explicit ProgressBar(int64_t total, ProgressBarOptions options = {});
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  /// Counts work done. The note, such as the loss, goes beside the bar.
  void advance(int64_t count = 1, std::string_view note = {});
  /// Wipes the line, so that something else can be printed. The next `advance` draws it again.
  void clear();

  /// From its start to the last `advance`.
  double seconds() const { return now_ - start_; }
  /// Units a second, over that time.
  double rate() const;

 private:
  void draw(std::string_view note);

  ProgressBarOptions options_;
  int64_t total_;
  int64_t done_;
  bool on_terminal_;
  bool is_drawn_ = false;
  double start_;
  double now_;
  double last_drawn_ = 0;
};

}  // namespace retape::train
