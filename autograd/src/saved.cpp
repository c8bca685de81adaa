#include "retape/autograd/saved.h"

#include "retape/autograd/history.h"
#include "retape/autograd/hooks.h"

namespace retape::detail {

void Saved::pack(std::string_view op) {
  RETAPE_CHECK(!data_.is_inference(), AutogradError,
               "{}: its gradient needs a tensor that was made in inference mode; clone that tensor "
               "outside the mode, or use NoGrad instead",
               op);
  // A plain number is not worth packing, and it would come back as an ordinary 0-d tensor, which
  // promotes differently.
  if (data_.impl().is_number) return;
  const autograd::Pack& pack = thread_state.saved_tensor_hooks->pack();
  const Override<const autograd::SavedTensorHooks*> off(thread_state.saved_tensor_hooks, nullptr);
  Callback<Tensor()> unpack = pack(data_);
  RETAPE_CHECK(unpack, ValueError, "{}: the pack hook returned no function to unpack with", op);
  unpack_ = [unpack = std::move(unpack), type = TensorType(data_), op] {
    const Tensor back = unpack();
    RETAPE_CHECK(back.defined() && back.shape() == type.shape && back.dtype() == type.dtype &&
                     back.device() == type.device,
                 AutogradError,
                 "{}: the unpack hook did not give back the {} {} on {} that it saved", op,
                 type.dtype, type.shape, type.device);
    return back;
  };
  data_ = Tensor();
}

Tensor Saved::unpack(std::string_view op, const Edge& edge) const {
  Tensor tensor = is_packed() ? alias(unpack_()) : alias(data(op));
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
      "{}: a tensor of shape {} that its gradient needs was changed in place by {} (version {}, "
      "saved at {}); use the out-of-place form, or clone the tensor first",
      op, data_.shape(), storage.last_writer(), storage.version(), version_);
}

}  // namespace retape::detail
