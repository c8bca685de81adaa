#include "export/translation.h"

#include <numeric>

namespace retape::onnx {

Op::Op(const OpCall& call, const TensorList& results, Builder& builder, Lookup lookup)
    : graph(builder), call_(call), results_(results), lookup_(lookup) {
  if (call.op.attributes) call.op.attributes(call.attributes, *this);
}

double Op::parameter(int64_t i) const {
  require(input(i).impl().is_number, "with a tensor for a number");
  return input(i).item<double>();
}

int64_t Op::dim(const char* name) const {
  const int64_t given = integer(name);
  return given < 0 ? given + std::max<int64_t>(input(0).dim(), 1) : given;
}

const Translation* translation_of(std::string_view op) {
  static const Translations table = [] {
    Translations made;
    for (const auto add_translations : translation_functions) add_translations(made);
    return made;
  }();
  const auto found = table.find(op);
  return found == table.end() ? nullptr : &found->second;
}

Dims swapped_dims(int64_t rank, int64_t a, int64_t b) {
  Dims order = Dims::filled(rank, 0);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[a], order[b]);
  return order;
}

}  // namespace retape::onnx
