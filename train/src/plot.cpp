// A MetricsLog as SVG: panels one above another, over the same steps.

#include <algorithm>
#include <cmath>

#include "retape/io/detail/utf8.h"
#include "retape/train/metrics_log.h"
#include "svg.h"

namespace retape::train {
namespace {

constexpr double picture_width = 720;
constexpr double panel_height = 230;
constexpr double left_edge = 70;
constexpr double right_edge = picture_width - 24;
constexpr double title_height = 36;
constexpr double label_height = 30;
constexpr double letter_width = 7;
constexpr size_t max_buckets = 320;
constexpr size_t max_dots = 40;

// Okabe and Ito's palette, whose colours colour-blind readers can tell apart.
constexpr const char* colours[] = {"#0072b2", "#d55e00", "#009e73",
                                   "#cc79a7", "#e69f00", "#56b4e9"};

/// Consecutive values of a curve, which are drawn as one point.
struct Bucket {
  double step = 0;
  double mean = 0;
  svg::Range range;
};

/// Buckets that one line joins. A bucket without a finite value ends the segment.
using Segment = std::vector<Bucket>;

std::vector<Segment> segments_of(const Curve& curve) {
  const size_t count = curve.values.size();
  const size_t bucket_size = (count + max_buckets - 1) / max_buckets;
  std::vector<Segment> segments(1);
  for (size_t first = 0; first < count; first += bucket_size) {
    Bucket bucket;
    double taken = 0;
    for (size_t i = first; i < std::min(first + bucket_size, count); ++i) {
      if (!(std::abs(curve.values[i]) <= svg::largest_value)) continue;
      ++taken;
      bucket.step += (static_cast<double>(curve.steps[i]) - bucket.step) / taken;
      bucket.mean += (curve.values[i] - bucket.mean) / taken;
      bucket.range.include(curve.values[i]);
    }
    if (taken > 0) {
      segments.back().push_back(bucket);
    } else {
      segments.emplace_back();
    }
  }
  std::erase_if(segments, [](const Segment& segment) { return segment.empty(); });
  return segments;
}

void draw_segment(svg::Canvas& canvas, const Segment& segment, const svg::Axis& x,
                  const svg::Axis& y, const char* colour) {
  std::vector<svg::Point> means;
  std::vector<svg::Point> lower;
  std::vector<svg::Point> upper;
  bool has_spread = false;
  for (const auto& [step, mean, range] : segment) {
    means.push_back({x(step), y(mean)});
    lower.push_back({x(step), y(range.least)});
    upper.push_back({x(step), y(range.most)});
    has_spread = has_spread || range.least < range.most;
    if (segment.size() <= max_dots) canvas.dot(means.back(), colour);
  }
  if (has_spread) canvas.band(lower, upper, colour);
  canvas.curve(means, {colour, 1.6});
}

struct Panel {
  std::string_view title;
  std::vector<const Curve*> curves;
};

void draw_panel(svg::Canvas& canvas, const Panel& panel, const svg::Axis& x, double offset) {
  std::vector<std::vector<Segment>> curves;
  svg::Range values;
  for (const Curve* curve : panel.curves) {
    for (const Segment& segment : curves.emplace_back(segments_of(*curve))) {
      for (const Bucket& bucket : segment) {
        values.include(bucket.range.least);
        values.include(bucket.range.most);
      }
    }
  }
  const double top = offset + title_height;
  const double bottom = offset + panel_height - label_height;
  const double heading = top - 14;
  const auto y = svg::Axis::linear(values, bottom, top);
  canvas.x_axis(x, top, bottom);
  canvas.y_axis(y, left_edge, right_edge);
  canvas.title({left_edge, heading}, detail::as_utf8(panel.title));

  double legend_x = left_edge + 1.4 * letter_width * static_cast<double>(panel.title.size()) + 20;
  for (size_t c = 0; c < curves.size(); ++c) {
    const char* colour = colours[c % std::size(colours)];
    for (const Segment& segment : curves[c]) draw_segment(canvas, segment, x, y, colour);
    const std::string_view name = panel.curves[c]->name;
    if (name == panel.title) continue;
    const std::string_view suffix = name.substr(panel.title.size() + 1);
    canvas.line({legend_x, heading}, {legend_x + 16, heading}, {colour, 3});
    canvas.label({legend_x + 21, heading}, detail::as_utf8(suffix));
    legend_x += letter_width * static_cast<double>(suffix.size()) + 40;
  }
}

}  // namespace

std::string MetricsLog::to_svg() const {
  std::vector<Panel> panels;
  svg::Range steps;
  for (const Curve& curve : curves_) {
    const std::string_view title = std::string_view(curve.name).substr(0, curve.name.find('/'));
    auto panel = std::ranges::find(panels, title, &Panel::title);
    if (panel == panels.end()) panel = panels.insert(panel, {title, {}});
    panel->curves.push_back(&curve);
    steps.include(static_cast<double>(curve.steps.front()));
    steps.include(static_cast<double>(curve.steps.back()));
  }

  const double height = panel_height * static_cast<double>(panels.size()) + 20;
  svg::Canvas canvas(picture_width, height);
  const auto x = svg::Axis::linear(steps, left_edge, right_edge, {.least_spacing = 1});
  for (size_t p = 0; p < panels.size(); ++p) {
    draw_panel(canvas, panels[p], x, panel_height * static_cast<double>(p));
  }
  canvas.label({(left_edge + right_edge) / 2, height - 16}, "step", svg::Anchor::middle);
  return canvas.document();
}

}  // namespace retape::train
