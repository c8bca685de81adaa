#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/callback.h"
#include "retape/core/tensor.h"

namespace retape::train {

struct SummaryWriterOptions {
  /// Makes TensorBoard hide what earlier files in the folder hold from this step on.
  std::optional<int64_t> purge_step = {};
  std::string filename_suffix = {};
};

struct EventOptions {
  std::optional<double> walltime = {};  ///< seconds since 1970; now if not given
};

struct ScalarEventOptions {
  std::optional<double> walltime = {};
  bool new_style = false;         ///< stores the number as a tensor
  bool double_precision = false;  ///< keeps all its digits, which needs new_style
};

/// Without `bins` or `edges`, each bin is a tenth wider than the one before it, away from zero.
struct HistogramOptions {
  std::optional<int64_t> bins =
      {};  ///< that many of one width, from the least value to the greatest
  std::vector<double> edges = {};
  std::optional<double> walltime = {};
  std::optional<int64_t> max_bins = {};  ///< neighbours are joined until there are about so many
};

struct ImageEventOptions {
  std::optional<double> walltime = {};
  /// The order of the dims, such as "HWC". If not given it is "HW", "CHW" or "NCHW".
  std::string_view dataformats = {};
};

/// One curve of a chart that has several.
struct TaggedScalar {
  std::string tag;
  double value;
};

/// Writes TensorBoard's event files. An event is in its file when the call returns, so a run that
/// is killed loses none. Copies share the files, and any thread may use them.
class RETAPE_API SummaryWriter {
 public:
  /// Makes the folder, and a new file in it. Throws IoError, as all others do, if it cannot write.
  explicit SummaryWriter(const std::string& log_dir, const SummaryWriterOptions& options = {});

  /// A point of a curve.
  void add_scalar(std::string_view tag, double value, int64_t step,
                  const ScalarEventOptions& = {}) const;
  /// A point for each of several curves in one chart. Each gets a subfolder, main_tag_tag.
  void add_scalars(std::string_view main_tag, const std::vector<TaggedScalar>& values, int64_t step,
                   const EventOptions& = {}) const;
  /// Counts the finite values, of which there must be one.
  void add_histogram(std::string_view tag, const Tensor& values, int64_t step,
                     const HistogramOptions& = {}) const;
  /// An image or a batch of them, of uint8 or with values from 0 to 1.
  void add_image(std::string_view tag, const Tensor& image, int64_t step,
                 const ImageEventOptions& = {}) const;
  /// Markdown.
  void add_text(std::string_view tag, std::string_view text, int64_t step,
                const EventOptions& = {}) const;

  /// Waits until the events are on the disk, where they also outlast a power cut.
  void flush() const;
  /// Flushes and closes the files. A later event starts a new one.
  void close() const;

 private:
  detail::Ref<detail::Shared> files_;
};

}  // namespace retape::train
