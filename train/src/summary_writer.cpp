#include "retape/train/summary_writer.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <map>

#include "event_file.h"
#include "histogram.h"
#include "retape/core/fork.h"
#include "retape/io/detail/utf8.h"
#include "retape/io/image.h"

// The names beside the field numbers are those of TensorBoard's event.proto and summary.proto.

namespace retape::train {
namespace {

using detail::Proto;

constexpr int64_t float_tensor = 1;
constexpr int64_t double_tensor = 2;
constexpr int64_t string_tensor = 7;

/// TensorBoard shows each folder as a run.
struct EventRun {
  std::optional<detail::EventFile> file;
  bool is_purged = false;
};

struct EventFiles final : detail::Shared {
  /// The file of a subfolder, or for "" of the folder itself.
  detail::EventFile& in(const std::string& subfolder) {
    auto& [file, is_purged] = runs[subfolder];
    if (!file)
      file.emplace(subfolder.empty() ? folder : folder + "/" + subfolder, options.filename_suffix);
    if (options.purge_step && !is_purged) {
      // Readers drop old events at a session's start, but one of them only at a run's second.
      Proto start = detail::event_at(*options.purge_step, {});
      start.message(/*session_log*/ 7, Proto().integer(/*status*/ 1, /*START*/ 1));
      file->append(start);
      file->append(start);
      is_purged = true;
    }
    return *file;
  }

  /// `value` is a Summary.Value but for its tag.
  void add(std::string_view tag, Proto& value, int64_t step, std::optional<double> walltime,
           const std::string& subfolder = {}) {
    value.bytes(/*tag*/ 1, detail::as_utf8(tag));
    Proto event = detail::event_at(step, walltime);
    event.message(/*summary*/ 5, Proto().message(/*value*/ 1, value));
    const std::lock_guard lock(mutex);
    in(subfolder).append(event);
  }

  std::string folder;
  SummaryWriterOptions options;
  detail::ObjectMutex mutex;
  std::map<std::string, EventRun> runs;
};

EventFiles& event_files(const detail::Ref<detail::Shared>& files) {
  RETAPE_CHECK(files, ValueError, "SummaryWriter: it has been moved from");
  return static_cast<EventFiles&>(*files);
}

Proto tensor_for_plugin(std::string_view plugin, const Proto& tensor) {
  const Proto metadata =
      Proto().message(/*plugin_data*/ 1, Proto().bytes(/*plugin_name*/ 1, plugin));
  return Proto().message(/*tensor*/ 8, tensor).message(/*metadata*/ 9, metadata);
}

/// With its dims in the order of "NCHW", as far as it has them.
Tensor in_usual_image_order(const Tensor& image, std::string_view dataformats) {
  RETAPE_CHECK(image.dim() >= 2 && image.dim() <= 4, ShapeError,
               "add_image: expected 2 to 4 dims, got shape {}", image.shape());
  if (dataformats.empty()) return image;
  std::string given;
  for (const unsigned char letter : dataformats) given += static_cast<char>(std::toupper(letter));
  const std::string_view usual = std::string_view("NCHW").substr(4 - image.dim());
  Dims order;
  for (const char letter : usual) {
    RETAPE_CHECK(
        given.size() == usual.size() && given.find(letter) != std::string::npos, ShapeError,
        R"(add_image: for shape {}, dataformats is the letters of "{}" in any order, got "{}")",
        image.shape(), usual, dataformats);
    order.push_back(static_cast<int64_t>(given.find(letter)));
  }
  return image.permute(order);
}

}  // namespace

SummaryWriter::SummaryWriter(const std::string& log_dir, const SummaryWriterOptions& options)
    : files_(detail::Ref<detail::Shared>::adopt(new EventFiles)) {
  RETAPE_CHECK(!log_dir.empty(), ValueError, "SummaryWriter: the folder needs a name");
  EventFiles& files = event_files(files_);
  // Later files must come beside the first, even if the program changes its working directory.
  std::error_code error;
  files.folder = std::filesystem::absolute(log_dir, error);
  RETAPE_CHECK(!error, IoError, "SummaryWriter: {}: {}", log_dir, error.message());
  files.options = options;
  files.in({});
}

void SummaryWriter::add_scalar(std::string_view tag, double value, int64_t step,
                               const ScalarEventOptions& options) const {
  RETAPE_CHECK(options.new_style || !options.double_precision, ValueError,
               "add_scalar: double_precision needs new_style");
  Proto scalar;
  if (options.double_precision) {
    scalar.integer(/*dtype*/ 1, double_tensor).float64(/*double_val*/ 6, value);
  } else if (options.new_style) {
    scalar.integer(/*dtype*/ 1, float_tensor).float32(/*float_val*/ 5, static_cast<float>(value));
  } else {
    scalar.float32(/*simple_value*/ 2, static_cast<float>(value));
  }
  if (options.new_style) scalar = tensor_for_plugin("scalars", scalar);
  event_files(files_).add(tag, scalar, step, options.walltime);
}

void SummaryWriter::add_scalars(std::string_view main_tag, const std::vector<TaggedScalar>& values,
                                int64_t step, const EventOptions& options) const {
  std::string prefix = std::string(main_tag) + "_";
  std::ranges::replace(prefix, '/', '_');
  for (const auto& [tag, value] : values) {
    RETAPE_CHECK((tag + "/").find("/../") == std::string::npos, ValueError,
                 R"(add_scalars: the tag "{}" names a subfolder, so it cannot hold "/..")", tag);
  }
  for (const auto& [tag, value] : values) {
    event_files(files_).add(main_tag,
                            Proto().float32(/*simple_value*/ 2, static_cast<float>(value)), step,
                            options.walltime, prefix + tag);
  }
}

void SummaryWriter::add_histogram(std::string_view tag, const Tensor& values, int64_t step,
                                  const HistogramOptions& options) const {
  const Proto histogram = detail::histogram_proto(tag, values, options);
  event_files(files_).add(tag, Proto().message(/*histo*/ 5, histogram), step, options.walltime);
}

void SummaryWriter::add_image(std::string_view tag, const Tensor& image, int64_t step,
                              const ImageEventOptions& options) const {
  Tensor picture = in_usual_image_order(image.detach(), options.dataformats);
  RETAPE_CHECK(!image.is_complex(), DTypeError, "add_image: expected real values, got {}",
               image.dtype());
  RETAPE_CHECK(picture.numel() > 0 && (picture.dim() == 2 || picture.size(-3) <= 4), ShapeError,
               "add_image: expected pixels of 1 to 4 channels, got shape {}; dataformats says "
               "which dim has the channels",
               image.shape());
  // PyTorch rounds down here, unlike in save_image.
  if (picture.dtype() != uint8) {
    picture = picture.to(float32).nan_to_num().clamp_(0, 1).mul_(255).to(uint8);
  }
  picture = make_grid(picture, {.padding = 0});
  const Proto encoded = Proto()
                            .integer(/*height*/ 1, picture.size(1))
                            .integer(/*width*/ 2, picture.size(2))
                            .integer(/*colorspace*/ 3, picture.size(0))
                            .bytes(/*encoded_image_string*/ 4, save_image_to_bytes(picture));
  event_files(files_).add(tag, Proto().message(/*image*/ 4, encoded), step, options.walltime);
}

void SummaryWriter::add_text(std::string_view tag, std::string_view text, int64_t step,
                             const EventOptions& options) const {
  const Proto shape = Proto().message(/*dim*/ 2, Proto().integer(/*size*/ 1, 1));
  Proto value = tensor_for_plugin("text", Proto()
                                              .integer(/*dtype*/ 1, string_tensor)
                                              .message(/*tensor_shape*/ 2, shape)
                                              .bytes(/*string_val*/ 8, detail::as_utf8(text)));
  event_files(files_).add(std::string(tag) + "/text_summary", value, step, options.walltime);
}

void SummaryWriter::flush() const {
  EventFiles& files = event_files(files_);
  const std::lock_guard lock(files.mutex);
  for (const auto& [subfolder, run] : files.runs) {
    if (run.file) run.file->sync();
  }
}

void SummaryWriter::close() const {
  flush();
  EventFiles& files = event_files(files_);
  const std::lock_guard lock(files.mutex);
  for (auto& [subfolder, run] : files.runs) run.file.reset();
}

}  // namespace retape::train
