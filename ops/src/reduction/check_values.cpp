#include "retape/ops/check_values.h"

#include "families.h"
#include "retape/core/annex.h"
#include "retape/kernels/check.h"
#include "retape/ops/registry.h"

namespace retape::detail {
namespace {

struct CheckValues {
  static constexpr const char* name = "check";
  static constexpr bool gives_constants = true;
  static constexpr Batching batching = Batching::elementwise;
  const char* complaint;

  TensorList forward(const Tensor& holds) const {
    if (holds.numel() > 0) kernels::check.on(holds)(holds.contiguous(), complaint);
    return {};
  }
};

}  // namespace

void check_values(const Tensor& holds, const char* complaint) {
  call_all(CheckValues{complaint}, InputList(holds));
}

void check_values(const Tensor& holds, const char* complaint, FunctionRef<void()> explain) {
  try {
    check_values(holds, complaint);
  } catch (const ValueError&) {
    // On a card, the error may be that of a graph which was replayed earlier.
    if (!is_batched(holds) && !holds.all().item<bool>()) explain();
    throw;
  }
}

void register_check_ops() { OpFamily("reduction").add<CheckValues>(); }

}  // namespace retape::detail
