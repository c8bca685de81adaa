#include "retape/train/progress_bar.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>

#include "retape/core/error.h"
#include "retape/distributed.h"

namespace retape::train {
namespace {

constexpr int bar_width = 20;
constexpr double redraw_seconds = 0.1;
constexpr const char* wipe_line = "\r\033[K";

double clock_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

bool can_redraw(std::FILE* stream) {
  const char* terminal = std::getenv("TERM");
  return stream && isatty(fileno(stream)) != 0 &&
         !(terminal && std::string_view(terminal) == "dumb");
}

std::string clock_text(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

/// The line must fit the terminal, because a carriage return cannot go back over a wrapped one.
void fit_to_terminal(std::string& line, std::FILE* stream) {
  winsize size = {};
  if (ioctl(fileno(stream), TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return;
  int columns = 0;
  const auto overflows = [&](char byte) {
    const bool starts_character = (byte & 0xC0) != 0x80;
    return starts_character && ++columns == size.ws_col;
  };
  line.erase(std::ranges::find_if(line, overflows), line.end());
}

}  // namespace

ProgressBar::ProgressBar(int64_t total, ProgressBarOptions options)
    : options_(std::move(options)),
      total_(total),
      done_(options_.initial),
      on_terminal_(can_redraw(options_.stream) && distributed::rank() == 0),
      start_(clock_seconds()),
      now_(start_) {
  RETAPE_CHECK(total >= 0 && options_.initial >= 0 && options_.later >= 0, ValueError,
               "ProgressBar: total, initial and later must be at least 0, got {}, {} and {}", total,
               options_.initial, options_.later);
}

ProgressBar::~ProgressBar() { clear(); }

void ProgressBar::advance(int64_t count, std::string_view note) {
  RETAPE_CHECK(count >= 0 && count <= INT64_MAX - done_, ValueError,
               "ProgressBar: it cannot advance by {}", count);
  done_ += count;
  now_ = clock_seconds();
  if (on_terminal_ && (!is_drawn_ || now_ - last_drawn_ >= redraw_seconds)) draw(note);
}

void ProgressBar::clear() {
  if (!is_drawn_) return;
  std::fputs(wipe_line, options_.stream);
  std::fflush(options_.stream);
  is_drawn_ = false;
}

double ProgressBar::rate() const {
  return seconds() > 0 ? static_cast<double>(done_ - options_.initial) / seconds() : 0;
}

void ProgressBar::draw(std::string_view note) {
  const double share =
      done_ >= total_ ? 1 : static_cast<double>(done_) / static_cast<double>(total_);
  std::string line =
      fmt::format("{}{}[{:.<{}}]{}{}", options_.title, options_.title.empty() ? "" : " ",
                  std::string(static_cast<size_t>(share * bar_width), '#'), bar_width,
                  note.empty() ? "" : " ", note);
  if (rate() > 0) {
    const double left = static_cast<double>(std::max<int64_t>(total_ - done_, 0)) +
                        static_cast<double>(options_.later);
    line += fmt::format("  {:.{}f} {}/s  {} left", rate(), rate() < 100 ? 1 : 0, options_.unit,
                        clock_text(left / rate()));
  }
  fit_to_terminal(line, options_.stream);
  std::fputs((wipe_line + line).c_str(), options_.stream);
  std::fflush(options_.stream);
  is_drawn_ = true;
  last_drawn_ = now_;
}

}  // namespace retape::train
