#include "retape/autograd/saved.h"

#include "retape/autograd/history.h"
#include "retape/autograd/hooks.h"
#include "retape/autograd/thread_state.h"
#include "retape/core/make.h"

namespace retape::detail {
namespace {

// Being contiguous is not enough, since the strides of dims of size 1 can decide a result's layout.
bool has_row_major_strides(const TensorImpl& tensor) {
  int64_t expected = 1;
  for (int64_t d = tensor.shape.size() - 1; d >= 0; --d) {
    if (tensor.strides[d] != expected) return false;
    expected *= tensor.shape[d];
  }
  return true;
}

}  // namespace

Saved::Saved(const char* op, const Tensor& tensor)
    : version_(tensor.impl().storage->version()),
      shape_(tensor.shape()),
      dtype_(tensor.dtype()),
      is_number_(tensor.impl().is_number) {
  RETAPE_CHECK(!tensor.is_inference(), AutogradError,
               "{}: its gradient needs a tensor that was made in inference mode; clone that tensor "
               "outside the mode, or use NoGrad instead",
               op);
  const TensorImpl& impl = tensor.impl();
  // A plain number is not worth packing, and it would come back as an ordinary 0-d tensor, which
  // promotes differently.
  if (thread_state.saved_tensor_hooks && !is_number_) [[unlikely]] {
    pack(op, alias(tensor));
  } else if (shape_.fits() && impl.offset == 0 && impl.numel > 0 && impl.history.alias_id == 0 &&
             has_row_major_strides(impl)) {
    storage_ = impl.storage;
  } else {
    alias_ = alias(tensor);
  }
}

void Saved::pack(const char* op, const Tensor& tensor) {
  const autograd::Pack& pack = thread_state.saved_tensor_hooks->pack();
  const Override<const autograd::SavedTensorHooks*> off(thread_state.saved_tensor_hooks, nullptr);
  Callback<Tensor()> unpack = pack(tensor);
  RETAPE_CHECK(unpack, ValueError, "{}: the pack hook returned no function to unpack with", op);
  unpack_ = [unpack = std::move(unpack), type = TensorType(tensor), op] {
    const Tensor back = unpack();
    RETAPE_CHECK(back.defined() && type.describes(back), AutogradError,
                 "{}: the unpack hook did not give back the {} {} on {} that it saved", op,
                 type.dtype(), type.shape(), type.device());
    return back;
  };
}

Tensor Saved::new_handle() const {
  if (alias_.defined()) return alias(alias_);
  Tensor tensor = make_row_major(storage_, dtype_, shape_.unpacked());
  if (is_number_) tensor.impl().is_number = true;
  return tensor;
}

Tensor Saved::unpack(const char* op, const Edge& edge) const {
  if (!is_packed()) check(op);
  Tensor tensor = is_packed() ? alias(unpack_()) : new_handle();
  if (edge.node) set_edge(tensor.impl(), edge);
  return tensor;
}

void Saved::fail(const char* op) const {
  RETAPE_CHECK(storage(), AutogradError,
               "{}: an earlier backward has freed the tensors that its gradient needs; give that "
               "call {{.retain_graph = true}}",
               op);
  detail::fail<AutogradError>(
      "{}: a tensor of shape {} that its gradient needs was changed in place by {} (version {}, "
      "saved at {}); use the out-of-place form, or clone the tensor first",
      op, new_handle().shape(), storage()->last_writer(), storage()->version(), version_);
}

}  // namespace retape::detail
