#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "retape/core/api.h"
#include "retape/io/state_dict.h"
#include "retape/train/summary_writer.h"

namespace retape::train {

/// One metric's values, by rising step.
struct Curve {
  std::string name;
  std::vector<int64_t> steps;
  std::vector<double> values;
};

struct MetricsLogOptions {
  /// A folder for TensorBoard's event files. Each value is written there as it is added, under
  /// mpirun by rank 0 alone.
  std::string tensorboard = {};
};

/// Numbers by name and step. Names that agree up to a slash, such as "loss/train" and "loss/test",
/// share a panel of the plot.
class RETAPE_API MetricsLog {
 public:
  MetricsLog();
  explicit MetricsLog(const MetricsLogOptions& options);

  /// The step must be beyond that name's last.
  void add(std::string_view name, int64_t step, double value);
  /// These two go to the event files alone, so they throw ValueError if the log has none.
  void add_histogram(std::string_view name, int64_t step, const Tensor& values,
                     const HistogramOptions& = {});
  void add_image(std::string_view name, int64_t step, const Tensor& image,
                 const ImageEventOptions& = {});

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
  /// With the next value, TensorBoard hides what was written after the state was saved.
  void load_state_dict(const StateDict& saved);

 private:
  /// Null if this process writes no events.
  const SummaryWriter* writer();
  void require_folder(const char* method) const;

  std::vector<Curve> curves_;
  std::string folder_;
  std::optional<SummaryWriter> writer_;
  std::optional<int64_t> purge_step_;
  std::optional<int64_t> last_figure_step_;  ///< of the histograms and images
};

}  // namespace retape::train
