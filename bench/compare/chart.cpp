#include "chart.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "svg.h"
#include "table.h"

namespace bench {
namespace {

namespace svg = retape::svg;

constexpr double width = 670;
constexpr double names_right = 160;
constexpr double figures_right = 205;
constexpr double plot_left = 225;
constexpr double plot_right = width - 25;
constexpr double plot_top = 44;
constexpr double row_height = 20;
constexpr double bar_height = 12;
constexpr double axis_height = 30;
constexpr const char* bar_colour = "#4c8bd6";

std::string chart(const std::vector<Bar>& bars) {
  svg::Range ratios = {1, 2};
  for (const Bar& bar : bars) ratios.include(bar.times_faster);
  const auto x = svg::Axis::logarithmic(ratios, plot_left, plot_right);
  const double plot_bottom = plot_top + row_height * static_cast<double>(bars.size());

  svg::Canvas canvas(width, plot_bottom + axis_height);
  canvas.title({20, plot_top / 2}, "Times faster than libtorch");
  canvas.x_axis(x, plot_top, plot_bottom);
  double y = plot_top + row_height / 2;
  for (const Bar& bar : bars) {
    canvas.label({names_right, y}, bar.name, svg::Anchor::end);
    canvas.label({figures_right, y}, ratio(bar.times_faster), svg::Anchor::end);
    canvas.rectangle({x(1), y - bar_height / 2}, {x(bar.times_faster), y + bar_height / 2},
                     bar_colour);
    y += row_height;
  }
  return canvas.document();
}

}  // namespace

// This program does not link retape, whose memory would count towards the peaks of the programs
// that it starts, and so it cannot call write_file.
void write_chart(const std::vector<Bar>& bars, const std::string& path) {
  namespace fs = std::filesystem;
  const bool is_stream = fs::is_other(path);
  const std::string target = is_stream ? path : fs::weakly_canonical(path).string();
  const std::string draft = is_stream ? path : fmt::format("{}.{}.tmp", target, getpid());
  const bool is_written = (std::ofstream(draft) << chart(bars) << std::flush).good();
  if (!is_stream && is_written) fs::rename(draft, target);
  if (!is_stream) fs::remove(draft);
  if (!is_written) throw std::runtime_error("cannot write " + path);
}

}  // namespace bench
