#include "retape/core/annex.h"

#include <atomic>

#include "retape/core/make.h"

namespace retape::detail {

Tensor in_all_samples(const Tensor& tensor) {
  if (!is_batched(tensor)) return tensor;
  const Tensor& samples = tensor.impl().storage->annex()->samples;
  RETAPE_CHECK(samples.defined(), ValueError,
               "vmap: this tensor was batched by a call that is over");
  const auto in_own_units = [&](int64_t count) {
    return count * samples.element_size() / tensor.element_size();
  };
  Shape shape = tensor.shape();
  Strides strides = tensor.stride();
  shape.insert(0, samples.size(0));
  strides.insert(0, in_own_units(samples.stride(0)));
  return in_all_samples(make_over(samples.impl().storage, tensor.dtype(), shape, strides,
                                  tensor.impl().offset + in_own_units(samples.impl().offset)));
}

uint32_t new_alias_id() {
  static constinit std::atomic<uint32_t> made = 0;
  return made.fetch_add(1, std::memory_order_relaxed) % UINT32_MAX + 1;
}

}  // namespace retape::detail
