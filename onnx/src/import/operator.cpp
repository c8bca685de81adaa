#include "import/operator.h"

#include "retape/onnx/model.h"

namespace retape::onnx {

const Operators& Operators::table() {
  static const Operators operators = [] {
    Operators made;
    for (const auto add_operators : operator_functions) add_operators(made);
    return made;
  }();
  return operators;
}

void Operators::add(std::string name, std::function<Kernel(Node&)> prepare, Traits traits) {
  operators_[std::move(name)] = {std::move(prepare), traits};
}

void Operators::add(std::string name, TensorList (*kernel)(Call&), Traits traits) {
  add(std::move(name), [kernel](Node& /*node*/) -> Kernel { return kernel; }, traits);
}

std::string Operators::name_of(const proto::Node& node) {
  return node.domain.empty() ? node.op_type : node.domain + '.' + node.op_type;
}

const Operator* Operators::find(const proto::Node& node) const {
  const auto found = operators_.find(name_of(node));
  return found == operators_.end() ? nullptr : &found->second;
}

std::vector<std::string> supported_operators() {
  std::vector<std::string> names;
  for (const auto& [name, entry] : Operators::table().all()) names.push_back(name);
  return names;
}

int64_t checked_axis(int64_t axis, int64_t rank) {
  RETAPE_CHECK(axis >= -rank && axis < rank, IndexError, "axis {} is out of range for {} dims",
               axis, rank);
  return axis < 0 ? axis + rank : axis;
}

int64_t size_between(const Shape& shape, int64_t first, int64_t last) {
  int64_t size = 1;
  for (int64_t d = first; d < last; ++d) size *= shape[d];
  return size;
}

Tensor positions_to(int64_t count, const Tensor& beside) {
  return arange(count, {.dtype = int64, .device = beside.device()});
}

Tensor along(const Tensor& vector, int64_t dim, int64_t rank) {
  Shape shape = Shape::filled(rank, 1);
  shape[checked_axis(dim, rank)] = vector.numel();
  return vector.reshape(shape);
}

}  // namespace retape::onnx
