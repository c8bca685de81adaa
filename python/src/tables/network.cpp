// retape.nn.functional.

#include "retape/nn/linear.h"
#include "table.h"

namespace retape::python {

void bind_network(const Table& table) {
  const Table nn = table.submodule("_functional");
  nn.function("relu(input, inplace=False)",
              [](In x, bool in_place) { return in_place ? x.relu_() : x.relu(); });
  nn.function("relu_(input)", &Tensor::relu_);
  nn.function("sigmoid(input)", &Tensor::sigmoid);
  nn.function("tanh(input)", &Tensor::tanh);
  nn.function("softmax(input, dim=None, *, dtype)",
              [](In x, MaybeInt dim, const DTypeOptions& options) {
                return softmax(x, detail::softmax_dim("softmax", x, dim), options);
              });
  nn.function("log_softmax(input, dim=None, *, dtype)",
              [](In x, MaybeInt dim, const DTypeOptions& options) {
                return log_softmax(x, detail::softmax_dim("log_softmax", x, dim), options);
              });
  nn.function("softmin(input, dim=None, *, dtype)",
              [](In x, MaybeInt dim, const DTypeOptions& options) {
                return softmin(x, detail::softmax_dim("softmin", x, dim), options);
              });
  nn.function("linear(input, weight, bias=None)",
              [](In x, In weight, const MaybeTensor& bias) { return linear(x, weight, bias); });
  nn.function("bilinear(input1, input2, weight, bias=None)",
              [](In x1, In x2, In weight, const MaybeTensor& bias) {
                return bilinear(x1, x2, weight, bias);
              });
  table.submodule("_nn").function(
      "reset_bilinear(weight, bias)",
      [](In weight, const MaybeTensor& bias) { detail::reset_bilinear(weight, bias); });
}

}  // namespace retape::python
