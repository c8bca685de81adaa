// What scikit-learn's pipelines put around a net.

#include "import/operator.h"

namespace retape::onnx {

void add_classical_operators(Operators& table) {
  table.add("ai.onnx.ml.Scaler", [](Node& n) -> Kernel {
    return [offset = n.reals("offset"), scale = n.reals("scale")](Call& c) {
      const TensorOptions options = c.options(float32);
      Tensor x = c[0].to(*options.dtype);
      if (!offset.empty()) x = x - tensor(offset, options);
      return scale.empty() ? x : x * tensor(scale, options);
    };
  });
  table.add("ai.onnx.ml.Binarizer", [](Node& n) -> Kernel {
    return [limit = n.real("threshold", 0)](Call& c) { return (c[0] > limit).to(c[0].dtype()); };
  });
  // It would turn each row into a dict from class to probability. The rows stay a tensor here, so
  // that they have a gradient.
  table.add("ai.onnx.ml.ZipMap", [](Node& n) -> Kernel {
    n.ignore({"classlabels_int64s", "classlabels_strings"});
    return [](Call& c) { return c[0]; };
  });
}

}  // namespace retape::onnx
