#include <cxxabi.h>

#include <cstdlib>
#include <string_view>
#include <typeinfo>

#include "retape/nn/module.h"

namespace retape::detail {
namespace {

std::string spelled_type(const nn::Module& module) {
  const char* mangled = typeid(module).name();
  char* text = abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr);
  std::string spelled = text ? text : mangled;
  std::free(text);
  return spelled;
}

}  // namespace

std::string type_name(const nn::Module& module) {
  std::string spelled = spelled_type(module);
  // As in PyTorch, a layer whose weight is normalised keeps its name.
  for (const std::string_view norm : {"retape::nn::WeightNorm<", "retape::nn::SpectralNorm<"}) {
    if (!spelled.starts_with(norm)) continue;
    spelled.erase(spelled.find_last_not_of(' ', spelled.size() - 2) + 1);
    spelled.erase(0, norm.size());
  }
  std::string name;
  int depth = 0;
  for (const char letter : spelled) {
    depth += static_cast<int>(letter == '<');
    if (depth == 0) name += letter;
    if (depth == 0 && letter == ':') name.clear();
    depth -= static_cast<int>(letter == '>');
  }
  for (const char dims : {'1', '2', '3'}) {
    if (spelled == fmt::format("retape::nn::{}<{}>", name, dims)) return name + dims + 'd';
  }
  return name;
}

void check_callable(const nn::Module& module) {
  module.note_use();
  const bool is_built_in = std::string_view(typeid(module).name()).starts_with("N6retape2nn");
  RETAPE_CHECK(is_built_in || module.is_own_model(), ValueError,
               "{0} derives from another module, whose forward this call would run; declare it as "
               "struct {0} : rt::nn::Model<{0}, TheOther>",
               type_name(module));
}

}  // namespace retape::detail
