// The functions that only retape.special has.

#include "table.h"

namespace retape::python {

void bind_special(const Table& module) {
  const Table table = module.submodule("_special");
  const std::pair<const char*, Tensor (*)(In)> functions[] = {
      {"ndtr", special::ndtr},   {"ndtri", special::ndtri}, {"log_ndtr", special::log_ndtr},
      {"erfcx", special::erfcx}, {"entr", special::entr},   {"i0e", special::i0e},
      {"i1", special::i1},       {"i1e", special::i1e}};
  for (const auto& [name, function] : functions) {
    table.function(fmt::format("{}(input)", name), function);
  }
  table.function("xlog1py(input, other)", [](In a, Other b) { return special::xlog1py(a, b); });
  table.function("xlog1py(input, other)",
                 [](const Scalar& a, In b) { return special::xlog1py(a, b); });
}

}  // namespace retape::python
