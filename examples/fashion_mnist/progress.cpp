#include "progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>

namespace {

constexpr int64_t bar_width = 20;
constexpr int64_t lines_in_a_log = 4;
constexpr std::chrono::milliseconds redraw_interval(100);
constexpr const char* wipe_line = "\r\033[K";

std::string clock_text(double seconds) {
  const int64_t whole = std::lround(seconds);
  return fmt::format("{}:{:02}", whole / 60, whole % 60);
}

}  // namespace

Progress::Progress(std::string title, int64_t images, int64_t later_images)
    : title_(std::move(title)),
      total_(images),
      later_(later_images),
      on_terminal_(isatty(STDOUT_FILENO) != 0) {}

void Progress::advance(int64_t images, double loss) {
  const int64_t lines_before = done_ * lines_in_a_log / total_;
  done_ += images;
  loss_sum_ += loss * static_cast<double>(images);
  now_ = Clock::now();
  const bool due = on_terminal_ ? now_ >= next_draw_
                                : done_ < total_ && done_ * lines_in_a_log / total_ > lines_before;
  if (!due) return;
  draw();
  next_draw_ = now_ + redraw_interval;
}

void Progress::draw() const {
  const std::string bar(done_ * bar_width / total_, '#');
  const double left =
      seconds() * static_cast<double>(total_ - done_ + later_) / static_cast<double>(done_);
  fmt::print("{}{} [{:.<{}}] {}  {} left{}", on_terminal_ ? wipe_line : "", title_, bar, bar_width,
             figures(), clock_text(left), on_terminal_ ? "" : "\n");
  std::fflush(stdout);
}

void Progress::finish(const std::string& result) const {
  fmt::print("{}{}  {}  {:.1f} s  {}\n", on_terminal_ ? wipe_line : "", title_, figures(),
             seconds(), result);
  std::fflush(stdout);
}

std::string Progress::figures() const {
  const auto done = static_cast<double>(done_);
  return fmt::format("loss {:.4f}  {:.0f} images/s", loss_sum_ / done, done / seconds());
}
