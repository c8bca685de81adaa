// A MetricsLog as SVG: panels one above another, over the same steps.

#include <algorithm>
#include <cmath>

#include "retape/train/metrics_log.h"

namespace retape::train {
namespace {

constexpr double picture_width = 720;
constexpr double panel_height = 230;
constexpr double left_edge = 70;
constexpr double right_edge = picture_width - 24;
constexpr double title_height = 36;
constexpr double label_height = 30;
constexpr double letter_width = 7;
constexpr size_t most_points = 320;
constexpr size_t most_dots = 40;
/// Beyond this, the span of an axis could overflow.
constexpr double largest_drawn = 1e300;

// Okabe and Ito's, which colour-blind readers can tell apart.
constexpr const char* colours[] = {"#0072b2", "#d55e00", "#009e73",
                                   "#cc79a7", "#e69f00", "#56b4e9"};

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    if (c == '<' || c == '>' || c == '&') {
      safe += fmt::format("&#{};", int{c});
    } else {
      safe += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
  }
  return safe;
}

struct Range {
  void take(double value) {
    least = std::min(least, value);
    most = std::max(most, value);
  }

  double least = INFINITY;
  double most = -INFINITY;
};

/// The values around one step.
struct Point {
  double step = 0;
  double mean = 0;
  Range range;
};

/// Points that a line joins.
using Stretch = std::vector<Point>;

std::vector<Stretch> stretches_of(const Curve& curve) {
  const size_t count = curve.values.size();
  const size_t share = (count + most_points - 1) / most_points;
  std::vector<Stretch> stretches(1);
  for (size_t first = 0; first < count; first += share) {
    Point point;
    double taken = 0;
    for (size_t i = first; i < std::min(first + share, count); ++i) {
      if (!(std::abs(curve.values[i]) <= largest_drawn)) continue;
      ++taken;
      point.step += (static_cast<double>(curve.steps[i]) - point.step) / taken;
      point.mean += (curve.values[i] - point.mean) / taken;
      point.range.take(curve.values[i]);
    }
    if (taken > 0) {
      stretches.back().push_back(point);
    } else {
      stretches.emplace_back();
    }
  }
  std::erase_if(stretches, [](const Stretch& stretch) { return stretch.empty(); });
  return stretches;
}

/// Maps values to pixels. Ticks are 1, 2 or 5 times a power of ten apart.
class Axis {
 public:
  Axis(Range range, double least_spacing, double from, double to) : from_(from), to_(to) {
    if (range.least > range.most) range = {0, 1};
    const double size = std::max(std::abs(range.least), std::abs(range.most));
    if (range.most - range.least <= 1e-9 * size + 1 / largest_drawn) {
      const double room = size > 1 / largest_drawn ? size / 10 : 1;
      range = {range.least - room, range.most + room};
    }
    const double rough = std::max((range.most - range.least) / 6, least_spacing);
    const double power = std::pow(10, std::floor(std::log10(rough)));
    spacing_ = power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
    first_tick_ = std::floor(range.least / spacing_);
    gaps_ = static_cast<int>(std::ceil(range.most / spacing_) - first_tick_);
  }

  double operator()(double value) const {
    return from_ + (value / spacing_ - first_tick_) / gaps_ * (to_ - from_);
  }

  std::vector<double> ticks() const {
    std::vector<double> values;
    for (int i = 0; i <= gaps_; ++i) values.push_back((first_tick_ + i) * spacing_);
    return values;
  }

 private:
  double from_;
  double to_;
  double spacing_;
  double first_tick_;
  int gaps_;
};

std::string text_at(double x, double y, std::string_view attributes, std::string_view words) {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' {}>{}</text>\n", x, y, attributes,
                     escaped(words));
}

std::string grid(const Axis& x, const Axis& y, double top, double bottom) {
  std::string lines;
  std::string labels;
  for (const double tick : x.ticks()) {
    lines += fmt::format("M{:.1f} {}V{}", x(tick), top, bottom);
    labels += text_at(x(tick), bottom + 17, "text-anchor='middle'", fmt::format("{:.10g}", tick));
  }
  for (const double tick : y.ticks()) {
    lines += fmt::format("M{} {:.1f}H{}", left_edge, y(tick), right_edge);
    labels += text_at(left_edge - 7, y(tick) + 4, "text-anchor='end'", fmt::format("{:.7g}", tick));
  }
  return fmt::format("<path d='{}' stroke='#e2e2e2'/>\n{}", lines, labels);
}

std::string drawn(const Stretch& points, const Axis& x, const Axis& y, const char* colour) {
  const auto at = [&](const Point& point, double value) {
    return fmt::format("{:.1f},{:.1f} ", x(point.step), y(value));
  };
  std::string line;
  std::string band;
  std::string svg;
  for (const Point& point : points) {
    line += at(point, point.mean);
    band = at(point, point.range.least) + band + at(point, point.range.most);
    if (points.size() > most_dots) continue;
    svg += fmt::format("<circle cx='{:.1f}' cy='{:.1f}' r='2.8' fill='{}'/>\n", x(point.step),
                       y(point.mean), colour);
  }
  if (std::ranges::any_of(points, [](const Point& p) { return p.range.least < p.range.most; })) {
    svg += fmt::format("<polygon points='{}' fill='{}' opacity='0.2'/>\n", band, colour);
  }
  return svg + fmt::format("<polyline points='{}' fill='none' stroke='{}' stroke-width='1.6'/>\n",
                           line, colour);
}

struct Panel {
  std::string_view title;
  std::vector<const Curve*> curves;
};

std::string drawn(const Panel& panel, const Axis& x, double offset) {
  std::vector<std::vector<Stretch>> curves;
  Range values;
  for (const Curve* curve : panel.curves) {
    for (const Stretch& stretch : curves.emplace_back(stretches_of(*curve))) {
      for (const Point& point : stretch) {
        values.take(point.range.least);
        values.take(point.range.most);
      }
    }
  }
  const double top = offset + title_height;
  const double bottom = offset + panel_height - label_height;
  const Axis y(values, 0, bottom, top);
  std::string svg = grid(x, y, top, bottom) +
                    text_at(left_edge, top - 10, "font-size='14' font-weight='bold'", panel.title);

  double key_at = left_edge + 1.4 * letter_width * static_cast<double>(panel.title.size()) + 20;
  for (size_t c = 0; c < curves.size(); ++c) {
    const char* colour = colours[c % std::size(colours)];
    for (const Stretch& stretch : curves[c]) svg += drawn(stretch, x, y, colour);
    const std::string_view name = panel.curves[c]->name;
    if (name == panel.title) continue;
    const std::string_view key = name.substr(panel.title.size() + 1);
    svg += fmt::format("<path d='M{:.1f} {}h16' stroke='{}' stroke-width='3'/>\n", key_at, top - 14,
                       colour);
    svg += text_at(key_at + 21, top - 10, "", key);
    key_at += letter_width * static_cast<double>(key.size()) + 40;
  }
  return svg;
}

}  // namespace

std::string MetricsLog::to_svg() const {
  std::vector<Panel> panels;
  Range steps;
  for (const Curve& curve : curves_) {
    const std::string_view title = std::string_view(curve.name).substr(0, curve.name.find('/'));
    auto panel = std::ranges::find(panels, title, &Panel::title);
    if (panel == panels.end()) panel = panels.insert(panel, {title, {}});
    panel->curves.push_back(&curve);
    steps.take(static_cast<double>(curve.steps.front()));
    steps.take(static_cast<double>(curve.steps.back()));
  }

  const double height = panel_height * static_cast<double>(panels.size()) + 20;
  std::string svg = fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' "
      "font-family='sans-serif' font-size='12' fill='#333'>\n"
      "<rect width='{0}' height='{1}' fill='white'/>\n",
      picture_width, height);
  const Axis x(steps, 1, left_edge, right_edge);
  for (size_t p = 0; p < panels.size(); ++p) {
    svg += drawn(panels[p], x, panel_height * static_cast<double>(p));
  }
  return svg + text_at((left_edge + right_edge) / 2, height - 12, "text-anchor='middle'", "step") +
         "</svg>\n";
}

}  // namespace retape::train
