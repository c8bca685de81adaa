// Takes a layer through ONNX and back, and fails unless it is the same.

#include <retape/onnx.h>

namespace rt = retape;

int main() {
  const rt::nn::Linear layer(3, 2);
  const rt::Tensor x = rt::randn({4, 3});
  const rt::onnx::Model again = rt::onnx::load_from_bytes(rt::onnx::save_to_bytes(layer, {x}));
  return again(x).allclose(layer(x)) ? 0 : 1;
}
