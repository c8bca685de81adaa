#include "plot.h"

#include <retape/io/write_file.h>
#include <retape/tensor.h>

#include "svg.h"

namespace rt = retape;
namespace svg = retape::svg;

namespace example {
namespace {

constexpr double width = 800;
constexpr double height = 440;
constexpr double margin = 50;

constexpr const char* observation_colour = "#000";
constexpr svg::Stroke mean_line = {.colour = "#08519c", .width = 2};
constexpr svg::Stroke truth_line = {.colour = "#d94801", .width = 1.5, .is_dashed = true};

svg::Axis axis_for(const rt::Tensor& values, double from, double to) {
  return svg::Axis::linear({values.min().item<double>(), values.max().item<double>()}, from, to,
                           {.max_intervals = 12});
}

void draw_legend(svg::Canvas& canvas) {
  constexpr double y = height - 14;
  canvas.dot({130, y}, observation_colour);
  canvas.label({142, y}, "observations");
  canvas.line({250, y}, {274, y}, truth_line);
  canvas.label({280, y}, "true function");
  canvas.line({390, y}, {414, y}, mean_line);
  canvas.label({420, y}, "posterior mean");
  canvas.band({{545, y + 6}, {569, y + 6}}, {{545, y - 6}, {569, y - 6}}, mean_line.colour);
  canvas.label({575, y}, "95% interval");
}

}  // namespace

void save_svg(const Plot& plot, const std::string& title, const std::string& path) {
  const svg::Axis x = axis_for(plot.grid, margin, width - margin);
  const svg::Axis y =
      axis_for(rt::cat({plot.y, plot.truth, plot.low, plot.high}), height - margin, margin);
  const auto points = [&](const rt::Tensor& inputs, const rt::Tensor& outputs) {
    const std::vector<double> xs = inputs.to_vector<double>();
    const std::vector<double> ys = outputs.to_vector<double>();
    std::vector<svg::Point> pixels;
    for (size_t i = 0; i < xs.size(); ++i) pixels.push_back({x(xs[i]), y(ys[i])});
    return pixels;
  };

  svg::Canvas canvas(width, height);
  canvas.title({margin, margin / 2}, title);
  canvas.x_axis(x, margin, height - margin);
  canvas.y_axis(y, margin, width - margin);
  canvas.band(points(plot.grid, plot.low), points(plot.grid, plot.high), mean_line.colour);
  canvas.curve(points(plot.grid, plot.mean), mean_line);
  canvas.curve(points(plot.grid, plot.truth), truth_line);
  for (const svg::Point point : points(plot.x, plot.y)) canvas.dot(point, observation_colour);
  draw_legend(canvas);
  rt::write_file(path, canvas.document());
}

}  // namespace example
