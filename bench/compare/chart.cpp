#include "chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <stdexcept>
#include <string_view>

#include "table.h"

namespace bench {
namespace {

constexpr double width = 670;
constexpr double names_right = 160;
constexpr double figures_right = 205;
constexpr double plot_left = 225;
constexpr double plot_right = width - 25;
constexpr double plot_top = 44;
constexpr double row_height = 20;
constexpr double bar_height = 12;
constexpr double axis_height = 30;

constexpr std::string_view ink = "#24292f";
constexpr std::string_view grid = "#d8dee4";
constexpr std::string_view met = "#4c8bd6";
constexpr std::string_view missed = "#e8a33d";

/// From one power of two to another.
struct Scale {
  int lowest = 0;
  int highest = 1;

  void include(double value) {
    lowest = std::min(lowest, static_cast<int>(std::floor(std::log2(value))));
    highest = std::max(highest, static_cast<int>(std::ceil(std::log2(value))));
  }

  double x(double value) const {
    return std::lerp(plot_left, plot_right, (std::log2(value) - lowest) / (highest - lowest));
  }
};

std::string rectangle(double x, double y, double w, double h, std::string_view fill) {
  return fmt::format(R"(<rect x="{:.1f}" y="{}" width="{:.1f}" height="{}" fill="{}"/>)"
                     "\n",
                     x, y, w, h, fill);
}

/// `y` is the middle of the letters.
std::string text(double x, double y, std::string_view anchor, std::string_view words) {
  return fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="{}">{}</text>)"
                     "\n",
                     x, y + 4, anchor, words);
}

std::string block(double left, double right, double y, std::string_view fill) {
  return rectangle(left, y - bar_height / 2, right - left, bar_height, fill);
}

std::string tick(double x, double y) { return rectangle(x - 1, y - 8, 2, 16, ink); }

std::string heading() {
  constexpr double y = 22;
  constexpr double key = plot_right - 180;
  return text(20, y, "start", R"(<tspan font-weight="bold">Times faster than libtorch</tspan>)") +
         tick(key, y) + text(key + 7, y, "start", "target") +                     //
         block(key + 60, key + 72, y, met) + text(key + 77, y, "start", "met") +  //
         block(key + 115, key + 127, y, missed) + text(key + 132, y, "start", "missed");
}

std::string axis(const Scale& scale, double plot_height) {
  std::string svg;
  for (int power = scale.lowest; power <= scale.highest; ++power) {
    const double value = std::exp2(power);
    svg += rectangle(scale.x(value) - 0.5, plot_top, 1, plot_height, grid);
    svg += text(scale.x(value), plot_top + plot_height + 12, "middle", fmt::format("{}", value));
  }
  return svg;
}

std::string row(const Bar& bar, const Scale& scale, double y) {
  const double left = scale.x(std::min(bar.times_faster, 1.0));
  const double right = scale.x(std::max(bar.times_faster, 1.0));
  return text(names_right, y, "end", bar.name) +
         text(figures_right, y, "end", ratio(bar.times_faster)) +
         block(left, right, y, bar.times_faster < bar.target ? missed : met) +
         (bar.target > 0 ? tick(scale.x(bar.target), y) : "");
}

std::string chart(const std::vector<Bar>& bars) {
  Scale scale;
  for (const Bar& bar : bars) {
    scale.include(bar.times_faster);
    if (bar.target > 0) scale.include(bar.target);
  }
  const double plot_height = row_height * static_cast<double>(bars.size());
  const double height = plot_top + plot_height + axis_height;

  std::string svg = fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
      R"(font-family="sans-serif" font-size="12" fill="{2}">)"
      "\n",
      width, height, ink);
  svg += rectangle(0, 0, width, height, "white") + heading() + axis(scale, plot_height);
  double y = plot_top + row_height / 2;
  for (const Bar& bar : bars) {
    svg += row(bar, scale, y);
    y += row_height;
  }
  return svg + "</svg>\n";
}

}  // namespace

void write_chart(const std::vector<Bar>& bars, const std::string& path) {
  std::ofstream file(path);
  if (!(file << chart(bars)).flush()) throw std::runtime_error("cannot write " + path);
}

}  // namespace bench
