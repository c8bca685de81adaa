#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "retape/core/api.h"
#include "retape/io/state_dict.h"

namespace retape::train {

/// One metric's values, by rising step.
struct Curve {
  std::string name;
  std::vector<int64_t> steps;
  std::vector<double> values;
};

/// Numbers by name and step. Names that agree up to a slash, such as "loss/train" and "loss/test",
/// share a panel of the plot.
class RETAPE_API MetricsLog {
 public:
  /// The step must be beyond that name's last.
  void add(std::string_view name, int64_t step, double value);

  /// In the order that they first came.
  const std::vector<Curve>& curves() const { return curves_; }
  /// Throws IndexError if there is none of that name.
  const Curve& operator[](std::string_view name) const;
  /// The mean of a curve's last `count` values, or of all if it has fewer.
  double recent_mean(std::string_view name, int64_t count) const;

  /// A row for each step and a column for each name, empty where a curve has no value. A name that
  /// a spreadsheet would take for a formula gets an apostrophe in front.
  std::string to_csv() const;
  /// A long curve is drawn as local means, over a band from the least to the greatest. Values that
  /// are not finite leave a gap.
  std::string to_svg() const;
  /// Writes one or the other, as the path ends in .csv or .svg. An older file stays whole until
  /// the new one is. Under mpirun only rank 0 writes.
  void save(const std::string& path) const;

  StateDict state_dict() const;
  void load_state_dict(const StateDict& saved);

 private:
  std::vector<Curve> curves_;
};

}  // namespace retape::train
