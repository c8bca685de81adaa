#pragma once

#include <chrono>
#include <cstdint>
#include <string>

/// One epoch's progress bar. A terminal has it redrawn in place; a log gets a line each quarter.
class Progress {
 public:
  /// The time left covers this epoch's `images` and the `later_images` of those to come.
  Progress(std::string title, int64_t images, int64_t later_images);

  /// Counts a batch and its mean loss.
  void advance(int64_t images, double loss);

  /// Replaces the bar with the epoch's summary, which ends in `result`.
  void finish(const std::string& result) const;

 private:
  using Clock = std::chrono::steady_clock;

  void draw() const;
  std::string figures() const;
  double seconds() const { return std::chrono::duration<double>(now_ - start_).count(); }

  std::string title_;
  int64_t total_;
  int64_t later_;
  bool on_terminal_;
  int64_t done_ = 0;
  double loss_sum_ = 0;
  Clock::time_point start_ = Clock::now();
  Clock::time_point now_ = start_;
  Clock::time_point next_draw_ = start_;
};
