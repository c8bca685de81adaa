#include "retape/train/metrics_log.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>

#include "retape/distributed.h"
#include "retape/io/detail/utf8.h"
#include "retape/io/write_file.h"
#include "retape/ops/creation.h"

namespace retape::train {
namespace {

/// Besides the comma, these end a cell in the spreadsheets of some locales, even within quotes.
bool is_cell_break(char c) { return c == ';' || c == '\t' || c == '\r' || c == '\n'; }

/// Spaces and quotes are passed over because a reader may drop them, and apostrophes so that two
/// names never become one.
bool starts_formula(std::string_view text) {
  const size_t first = text.find_first_not_of(" \"'");
  return first != std::string_view::npos && first == text.find_first_of("=+-@\t\r");
}

/// A cell that a spreadsheet shows as text.
std::string csv_field(std::string_view name) {
  const std::string text = detail::as_utf8(name);
  std::string cell;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool may_start_cell = i == 0 || is_cell_break(text[i - 1]);
    if (may_start_cell && starts_formula(std::string_view(text).substr(i))) cell += '\'';
    if (text[i] == '"') cell += '"';
    cell += text[i] == '\0' ? "\\x00" : std::string(1, text[i]);
  }
  return cell.find_first_of(",\";\t\r\n") == std::string::npos ? cell : '"' + cell + '"';
}

/// Metadata must be UTF-8, so any other name is saved as its bytes, in hexadecimal.
void save_name(StateDict& curve, const std::string& name) {
  if (detail::as_utf8(name) == name) return curve.set_metadata("name", name);
  std::string digits;
  for (const unsigned char byte : name) digits += fmt::format("{:02x}", byte);
  curve.set_metadata("name_bytes", digits);
}

std::optional<std::string> saved_name(const StateDict& curve) {
  const std::optional<std::string> digits = curve.metadata("name_bytes");
  if (!digits) return curve.metadata("name");
  std::string name;
  for (size_t i = 0; i < digits->size(); i += 2) {
    const char* pair = digits->c_str() + i;
    unsigned char byte = 0;
    if (std::from_chars(pair, pair + 2, byte, 16).ptr != pair + 2) return std::nullopt;
    name += static_cast<char>(byte);
  }
  return name;
}

constexpr const char* figure_step_key = "last_figure_step";

std::optional<int64_t> saved_figure_step(const StateDict& saved) {
  const std::optional<std::string> text = saved.metadata(figure_step_key);
  if (!text) return std::nullopt;
  int64_t step = 0;
  const char* last = text->data() + text->size();
  const auto [end, error] = std::from_chars(text->data(), last, step);
  RETAPE_CHECK(error == std::errc() && end == last, ValueError,
               R"(MetricsLog: the saved {} is "{}", which is no step)", figure_step_key, *text);
  return step;
}

}  // namespace

MetricsLog::MetricsLog() = default;
MetricsLog::MetricsLog(const MetricsLogOptions& options) : folder_(options.tensorboard) {}

// The file is made this late because only then are the rank and the step to resume from known.
const SummaryWriter* MetricsLog::writer() {
  if (folder_.empty() || distributed::rank() != 0) return nullptr;
  if (!writer_) writer_.emplace(folder_, SummaryWriterOptions{.purge_step = purge_step_});
  return &*writer_;
}

void MetricsLog::require_folder(const char* method) const {
  RETAPE_CHECK(!folder_.empty(), ValueError,
               "MetricsLog: {} writes to event files, so the log needs the option `tensorboard`",
               method);
}

void MetricsLog::add(std::string_view name, int64_t step, double value) {
  RETAPE_CHECK(!name.empty(), ValueError, "MetricsLog: a curve needs a name");
  auto curve = std::ranges::find(curves_, name, &Curve::name);
  RETAPE_CHECK(curve == curves_.end() || step > curve->steps.back(), ValueError,
               R"(MetricsLog: "{}" has reached step {}, so the next cannot be {})", name,
               curve->steps.back(), step);
  if (const SummaryWriter* events = writer()) events->add_scalar(name, value, step);
  if (curve == curves_.end()) {
    curves_.push_back({std::string(name), {step}, {value}});
    return;
  }
  curve->steps.push_back(step);
  curve->values.push_back(value);
}

void MetricsLog::add_histogram(std::string_view name, int64_t step, const Tensor& values,
                               const HistogramOptions& options) {
  require_folder("add_histogram");
  if (const SummaryWriter* events = writer()) events->add_histogram(name, values, step, options);
  last_figure_step_ = std::max(step, last_figure_step_.value_or(step));
}

void MetricsLog::add_image(std::string_view name, int64_t step, const Tensor& image,
                           const ImageEventOptions& options) {
  require_folder("add_image");
  if (const SummaryWriter* events = writer()) events->add_image(name, image, step, options);
  last_figure_step_ = std::max(step, last_figure_step_.value_or(step));
}

const Curve& MetricsLog::operator[](std::string_view name) const {
  const auto curve = std::ranges::find(curves_, name, &Curve::name);
  RETAPE_CHECK(curve != curves_.end(), IndexError, R"(MetricsLog: no curve is named "{}")", name);
  return *curve;
}

double MetricsLog::recent_mean(std::string_view name, int64_t count) const {
  RETAPE_CHECK(count > 0, ValueError, "MetricsLog: a mean needs at least 1 value, got {}", count);
  const std::vector<double>& values = (*this)[name].values;
  count = std::min(count, std::ssize(values));
  return std::accumulate(values.end() - count, values.end(), 0.0) / static_cast<double>(count);
}

std::string MetricsLog::to_csv() const {
  std::string text = "step";
  std::vector<int64_t> steps;
  for (const Curve& curve : curves_) {
    text += "," + csv_field(curve.name);
    steps.insert(steps.end(), curve.steps.begin(), curve.steps.end());
  }
  std::ranges::sort(steps);
  steps.erase(std::unique(steps.begin(), steps.end()), steps.end());

  std::vector<size_t> written(curves_.size());
  for (const int64_t step : steps) {
    text += fmt::format("\n{}", step);
    for (size_t c = 0; c < curves_.size(); ++c) {
      text += ',';
      if (written[c] == curves_[c].steps.size() || curves_[c].steps[written[c]] != step) continue;
      const double value = curves_[c].values[written[c]++];
      text += std::isnan(value) ? "nan" : fmt::format("{}", value);  // "-nan" would be a formula
    }
  }
  return text + '\n';
}

void MetricsLog::save(const std::string& path) const {
  RETAPE_CHECK(path.ends_with(".csv") || path.ends_with(".svg"), ValueError,
               R"(MetricsLog: the path must end in .csv or .svg, got "{}")", path);
  if (distributed::rank() == 0) write_file(path, path.ends_with(".csv") ? to_csv() : to_svg());
}

// Curves are stored under their numbers, since a file need not keep the order of its tensors.
StateDict MetricsLog::state_dict() const {
  StateDict saved;
  for (size_t c = 0; c < curves_.size(); ++c) {
    const auto& [name, steps, values] = curves_[c];
    StateDict curve = {{"steps", tensor(steps, steps.size(), {.device = Device()})},
                       {"values", tensor(values, values.size(), {.device = Device()})}};
    save_name(curve, name);
    saved.merge(curve, fmt::format("{}.", c));
  }
  if (last_figure_step_) saved.set_metadata(figure_step_key, std::to_string(*last_figure_step_));
  return saved;
}

void MetricsLog::load_state_dict(const StateDict& saved) {
  MetricsLog loaded;
  for (int64_t c = 0; 2 * c < saved.size(); ++c) {
    const StateDict curve = saved.under(fmt::format("{}.", c));
    const std::optional<std::string> name = saved_name(curve);
    RETAPE_CHECK(name && curve.contains("steps") && curve.contains("values") &&
                     curve["steps"].dtype() == int64 && curve["values"].dtype() == float64 &&
                     curve["steps"].shape() == curve["values"].shape(),
                 ValueError, "MetricsLog: saved curve {} needs a name, and a value for each step",
                 c);
    const auto steps = curve["steps"].to_vector<int64_t>();
    const auto values = curve["values"].to_vector<double>();
    for (size_t i = 0; i < steps.size(); ++i) loaded.add(*name, steps[i], values[i]);
  }
  loaded.last_figure_step_ = saved_figure_step(saved);
  std::optional<int64_t> last = loaded.last_figure_step_;
  for (const Curve& curve : loaded.curves_) {
    last = std::max(curve.steps.back(), last.value_or(INT64_MIN));
  }
  if (last && *last < INT64_MAX) loaded.purge_step_ = *last + 1;
  loaded.folder_ = folder_;
  *this = std::move(loaded);
}

}  // namespace retape::train
