#include "same_model.h"

#include <algorithm>

#include "retape/distributed.h"
#include "retape/distributed/detail/agreement.h"

namespace retape::detail {
namespace {

std::string line_for(std::string_view kind, const NamedTensor& entry) {
  const Tensor& tensor = entry.tensor;
  return fmt::format("{} \"{}\" of {} {} on {}{}\n", kind, entry.name, brief(tensor.dtype()),
                     brief(tensor.shape()), tensor.device().type(),
                     tensor.is_contiguous() ? "" : ", with strides " + brief(tensor.stride()));
}

std::string description_of(const nn::Module& module) {
  std::string text;
  for (const NamedTensor& entry : module.named_parameters()) {
    text += line_for(entry.tensor.requires_grad() ? "parameter" : "frozen parameter", entry);
  }
  for (const NamedTensor& entry : module.named_buffers()) text += line_for("buffer", entry);
  return text + "no further parameter or buffer\n" + to_string(module) + "\n";
}

std::string_view line_at(std::string_view text, size_t start) {
  start = std::min(text.find_first_not_of(' ', start), text.size());
  return text.substr(start, text.find('\n', start) - start);
}

std::string difference(std::string_view first, std::string_view own) {
  if (first == own) return "";
  const auto common = static_cast<size_t>(std::ranges::mismatch(first, own).in1 - first.begin());
  const size_t start = first.substr(0, common).rfind('\n') + 1;
  return fmt::format("rank 0 has {}, where rank {} has {}", line_at(first, start),
                     distributed::rank(), line_at(own, start));
}

}  // namespace

void check_same_model(const nn::Module& module) {
  constexpr std::string_view call = "a new DataParallel";
  const std::string own = description_of(module);
  const std::string found = first_text(call, difference(first_text(call, own), own));
  RETAPE_CHECK(found.empty(), DistributedError, "DataParallel: the ranks' models differ: {}",
               found);
}

}  // namespace retape::detail
