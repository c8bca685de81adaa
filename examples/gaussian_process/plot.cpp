#include "plot.h"

#include <retape/tensor.h>

#include <cerrno>
#include <cmath>
#include <cstring>
#include <fstream>

namespace rt = retape;

namespace example {
namespace {

constexpr int width = 800;
constexpr int height = 440;
constexpr int margin = 50;

constexpr const char* band_style = R"(fill="#c6dbef")";
constexpr const char* mean_style = R"(fill="none" stroke="#08519c" stroke-width="2")";
constexpr const char* truth_style =
    R"(fill="none" stroke="#d94801" stroke-width="1.5" stroke-dasharray="5 4")";

/// Maps the range of some values to pixels.
struct Axis {
  Axis(const rt::Tensor& values, double from, double to)
      : least(values.min().item<double>()), most(values.max().item<double>()), from(from), to(to) {}

  double operator()(double value) const {
    return from + (to - from) * (value - least) / (most - least);
  }

  double least;
  double most;
  double from;
  double to;
};

struct Frame {
  Axis across;
  Axis up;

  std::string polyline(const rt::Tensor& x, const rt::Tensor& y, const char* style) const {
    const std::vector<double> xs = x.to_vector<double>();
    const std::vector<double> ys = y.to_vector<double>();
    std::string points;
    for (size_t i = 0; i < xs.size(); ++i) {
      points += fmt::format("{:.1f},{:.1f} ", across(xs[i]), up(ys[i]));
    }
    return fmt::format("<polyline points=\"{}\" {}/>\n", points, style);
  }
};

std::string dot(double x, double y) {
  return fmt::format("<circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"2.2\"/>\n", x, y);
}

std::string text(double x, double y, const char* anchor, const std::string& words) {
  return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" text-anchor=\"{}\">{}</text>\n", x, y, anchor,
                     words);
}

std::string line(double x, double y, double right, double down, const char* style) {
  return fmt::format("<path d=\"M{:.1f},{:.1f} l{:.1f},{:.1f}\" {}/>\n", x, y, right, down, style);
}

/// A line and a label at each whole number.
std::string grid_lines(const Frame& frame) {
  constexpr const char* style = R"(stroke="#000" stroke-opacity="0.1")";
  std::string svg;
  for (int x = std::ceil(frame.across.least); x <= frame.across.most; ++x) {
    svg += line(frame.across(x), margin, 0, height - 2 * margin, style);
    svg += text(frame.across(x), height - margin + 18, "middle", std::to_string(x));
  }
  for (int y = std::ceil(frame.up.least); y <= frame.up.most; ++y) {
    svg += line(margin, frame.up(y), width - 2 * margin, 0, style);
    svg += text(margin - 8, frame.up(y) + 4, "end", std::to_string(y));
  }
  return svg;
}

std::string legend() {
  constexpr int y = height - 14;
  return dot(130, y) + text(142, y + 4, "start", "observations") +
         line(250, y, 24, 0, truth_style) + text(280, y + 4, "start", "true function") +
         line(390, y, 24, 0, mean_style) + text(420, y + 4, "start", "posterior mean") +
         fmt::format("<rect x=\"545\" y=\"{}\" width=\"24\" height=\"12\" {}/>\n", y - 6,
                     band_style) +
         text(575, y + 4, "start", "95% interval");
}

}  // namespace

void save_svg(const Plot& plot, const std::string& title, const std::string& path) {
  const Frame frame = {
      {plot.grid, margin, width - margin},
      {rt::cat({plot.y, plot.truth, plot.low, plot.high}), height - margin, margin}};
  std::ofstream file(path);
  file << fmt::format(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="{}" )", width,
                      height)
       << "font-family=\"sans-serif\" font-size=\"13\">\n"
       << "<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n"
       << text(width / 2.0, 28, "middle", title)
       << frame.polyline(rt::cat({plot.grid, plot.grid.flip(0)}),
                         rt::cat({plot.low, plot.high.flip(0)}), band_style)
       << grid_lines(frame) << frame.polyline(plot.grid, plot.mean, mean_style)
       << frame.polyline(plot.grid, plot.truth, truth_style);
  for (int64_t i = 0; i < plot.x.size(0); ++i) {
    file << dot(frame.across(plot.x[i].item<double>()), frame.up(plot.y[i].item<double>()));
  }
  file << legend() << "</svg>\n";
  file.close();
  RETAPE_CHECK(file, IoError, "{}: {}", path, std::strerror(errno));
}

}  // namespace example
