#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>
#include <vector>

// Draws charts as SVG, for the metrics log, the Gaussian process example and the benchmarks. It is
// header-only and not installed, so it is no part of the library's interface.

namespace retape::svg {

/// The largest magnitude that an axis can show. Beyond it, the axis's span could overflow.
inline constexpr double largest_value = 1e300;

/// The least and the greatest of some values. It starts empty.
struct Range {
  void include(double value) {
    least = std::min(least, value);
    most = std::max(most, value);
  }

  double least = INFINITY;
  double most = -INFINITY;
};

/// How closely the ticks of a linear axis may lie.
struct TickLimits {
  int max_intervals = 6;  ///< within the range, before it is widened
  double least_spacing = 0;
};

/// Maps values to the pixels from `from` to `to`. Both ends are ticks, so the range is widened.
class Axis {
 public:
  /// The ticks are 1, 2 or 5 times a power of ten apart.
  static Axis linear(Range range, double from, double to, TickLimits limits = {}) {
    if (range.least > range.most) range = {0, 1};
    const double size = std::max(std::abs(range.least), std::abs(range.most));
    if (range.most - range.least <= 1e-9 * size + 1 / largest_value) {
      const double margin = size > 1 / largest_value ? size / 10 : 1;
      range = {range.least - margin, range.most + margin};
    }
    const double rough =
        std::max((range.most - range.least) / limits.max_intervals, limits.least_spacing);
    const double power = std::pow(10, std::floor(std::log10(rough)));
    const double digit = rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10;
    return {range, from, to, digit * power};
  }

  /// The ticks are the powers of two. The range must be positive and more than one value wide.
  static Axis logarithmic(Range range, double from, double to) { return {range, from, to, 0}; }

  /// The pixel at which a value lies.
  double operator()(double value) const {
    return from_ + (in_ticks(value) - first_tick_) / intervals_ * (to_ - from_);
  }

  /// The values that get a grid line and a label.
  std::vector<double> ticks() const {
    std::vector<double> values;
    for (int i = 0; i <= intervals_; ++i) {
      values.push_back(spacing_ > 0 ? (first_tick_ + i) * spacing_ : std::exp2(first_tick_ + i));
    }
    return values;
  }

 private:
  Axis(Range range, double from, double to, double spacing)
      : from_(from),
        to_(to),
        spacing_(spacing),
        first_tick_(std::floor(in_ticks(range.least))),
        intervals_(static_cast<int>(std::ceil(in_ticks(range.most)) - first_tick_)) {}

  double in_ticks(double value) const { return spacing_ > 0 ? value / spacing_ : std::log2(value); }

  double from_;
  double to_;
  double spacing_;  ///< between ticks, or zero on a logarithmic axis
  double first_tick_;
  int intervals_;
};

/// A position in pixels, from the top left corner.
struct Point {
  double x;
  double y;
};

/// How a line is drawn.
struct Stroke {
  std::string_view colour;
  double width = 1;
  bool is_dashed = false;
};

/// Which part of a text lies at its position.
enum class Anchor { start, middle, end };

/// A picture with a white background. Later shapes cover earlier ones.
class Canvas {
 public:
  Canvas(double width, double height)
      : text_(fmt::format(
            "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' "
            "viewBox='0 0 {0} {1}' font-family='sans-serif' font-size='12' fill='#333'>\n",
            width, height)) {
    rectangle({0, 0}, {width, height}, "white");
  }

  /// Fills the rectangle between any two opposite corners.
  void rectangle(Point a, Point b, std::string_view colour) {
    text_ += fmt::format("<rect x='{:.1f}' y='{:.1f}' width='{:.1f}' height='{:.1f}' fill='{}'/>\n",
                         std::min(a.x, b.x), std::min(a.y, b.y), std::abs(b.x - a.x),
                         std::abs(b.y - a.y), colour);
  }

  /// Marks one data point.
  void dot(Point centre, std::string_view colour) {
    text_ += fmt::format("<circle cx='{:.1f}' cy='{:.1f}' r='2.5' fill='{}'/>\n", centre.x,
                         centre.y, colour);
  }

  /// A straight line.
  void line(Point a, Point b, Stroke stroke) {
    text_ += fmt::format("<path d='M{}' {}/>\n", coordinates({a, b}), attributes(stroke));
  }

  /// A line through all the points.
  void curve(const std::vector<Point>& points, Stroke stroke) {
    text_ += fmt::format("<polyline points='{}' fill='none' {}/>\n", coordinates(points),
                         attributes(stroke));
  }

  /// Tints the area between two curves, both given from left to right.
  void band(std::vector<Point> lower, const std::vector<Point>& upper, std::string_view colour) {
    lower.insert(lower.end(), upper.rbegin(), upper.rend());
    text_ +=
        fmt::format("<polygon points='{}' fill='{}' opacity='0.2'/>\n", coordinates(lower), colour);
  }

  /// Writes any UTF-8 text, escaped, with the middle of its letters at the height of `at`.
  void label(Point at, std::string_view words, Anchor anchor = Anchor::start) {
    constexpr const char* anchors[] = {"", " text-anchor='middle'", " text-anchor='end'"};
    add_text(at, words, anchors[static_cast<int>(anchor)]);
  }

  /// A label in larger, bold letters.
  void title(Point at, std::string_view words) {
    add_text(at, words, " font-size='14' font-weight='bold'");
  }

  /// A vertical grid line at each tick, with its value below.
  void x_axis(const Axis& axis, double top, double bottom) {
    for (const double tick : axis.ticks()) {
      line({axis(tick), top}, {axis(tick), bottom}, grid_line);
      label({axis(tick), bottom + 13}, fmt::format("{:.10g}", tick), Anchor::middle);
    }
  }

  /// A horizontal grid line at each tick, with its value to the left.
  void y_axis(const Axis& axis, double left, double right) {
    for (const double tick : axis.ticks()) {
      line({left, axis(tick)}, {right, axis(tick)}, grid_line);
      label({left - 7, axis(tick)}, fmt::format("{:.7g}", tick), Anchor::end);
    }
  }

  /// The whole SVG file.
  std::string document() const { return text_ + "</svg>\n"; }

 private:
  static constexpr Stroke grid_line = {"#e2e2e2"};

  static std::string coordinates(const std::vector<Point>& points) {
    std::string text;
    for (const auto [x, y] : points) {
      text += fmt::format("{}{:.1f},{:.1f}", text.empty() ? "" : " ", x, y);
    }
    return text;
  }

  static std::string attributes(Stroke stroke) {
    return fmt::format("stroke='{}' stroke-width='{}'{}", stroke.colour, stroke.width,
                       stroke.is_dashed ? " stroke-dasharray='5 4'" : "");
  }

  /// XML has no way to write most control characters, U+FFFE or U+FFFF, so they become spaces.
  static std::string escaped(std::string_view words) {
    std::string text;
    for (const char c : words) {
      if (c == '<' || c == '>' || c == '&') {
        text += fmt::format("&#{};", int{c});
      } else {
        text += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
      }
      if (text.ends_with("\uFFFE") || text.ends_with("\uFFFF")) {
        text.replace(text.size() - 3, 3, " ");
      }
    }
    return text;
  }

  void add_text(Point at, std::string_view words, std::string_view style) {
    constexpr double to_baseline = 4;
    text_ += fmt::format("<text x='{:.1f}' y='{:.1f}'{}>{}</text>\n", at.x, at.y + to_baseline,
                         style, escaped(words));
  }

  std::string text_;
};

}  // namespace retape::svg
