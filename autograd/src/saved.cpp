#include "retape/autograd/saved.h"

#include "retape/autograd/history.h"

namespace retape::detail {

Tensor Saved::with_history(std::string_view op, const Edge& edge) const {
  Tensor tensor = alias(data(op));
  if (edge.node) set_edge(tensor.impl(), edge);
  return tensor;
}

void Saved::fail(std::string_view op) const {
  RETAPE_CHECK(data_.defined(), AutogradError,
               "{}: an earlier backward has freed the tensors that its gradient needs; give that "
               "call {{.retain_graph = true}}",
               op);
  const Storage& storage = *data_.impl().storage;
  detail::fail<AutogradError>(
      "{0}: a tensor of shape {1} that its gradient needs was changed in place by {2} (version "
      "{3}, "
      "saved at {4}); use the out-of-place form, or clone the tensor first",
      op, data_.shape(), storage.last_writer(), storage.version(), version_);
}

}  // namespace retape::detail
