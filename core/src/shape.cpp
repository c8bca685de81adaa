#include "retape/core/shape.h"

namespace retape {
namespace {

std::string joined(const Shape& shape) {
  std::string text;
  for (const int64_t size : shape) text += fmt::format("{}{}", text.empty() ? "" : ", ", size);
  return text;
}

}  // namespace

std::string to_string(const Shape& shape) {
  return fmt::format("retape.Size([{}])", joined(shape));
}

std::string brief(const Shape& shape) {
  return fmt::format("({}{})", joined(shape), shape.size() == 1 ? "," : "");
}

}  // namespace retape
