// retape.nn.functional.

#include "table.h"

namespace retape::python {

void bind_network(const Table& table) {
  const Table nn = table.submodule("_functional");
  nn.function("relu(input, inplace=False)",
              [](In x, bool in_place) { return in_place ? x.relu_() : x.relu(); });
  nn.function("relu_(input)", &Tensor::relu_);
  nn.function("sigmoid(input)", &Tensor::sigmoid);
  nn.function("tanh(input)", &Tensor::tanh);
  nn.function("softmax(input, dim, *, dtype)", &Tensor::softmax);
  nn.function("log_softmax(input, dim, *, dtype)", &Tensor::log_softmax);
  nn.function("linear(input, weight, bias=None)",
              [](In x, In weight, const MaybeTensor& bias) { return linear(x, weight, bias); });
}

}  // namespace retape::python
