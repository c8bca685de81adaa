#include "retape/autograd/forward_ad.h"

#include "forward/dual_level.h"

namespace retape::autograd::forward_ad {
namespace {

struct OpenLevel final : detail::Shared {
  transforms::DualLevel level;
};

}  // namespace

DualLevel::DualLevel() : level_(detail::Ref<detail::Shared>::adopt(new OpenLevel)) {}

DualLevel::~DualLevel() = default;

Tensor make_dual(const Tensor& primal, const Tensor& tangent) {
  return transforms::DualLevel::current("make_dual").make_dual("make_dual", primal, tangent);
}

Unpacked unpack_dual(const Tensor& dual) {
  if (detail::thread_state.transforms.dual_levels == 0) return {dual, {}};
  transforms::DualLevel& level = transforms::DualLevel::current("unpack_dual");
  return {level.primal_of(dual), level.tangent_of(dual)};
}

}  // namespace retape::autograd::forward_ad

bool retape::detail::has_tangent(const Tensor& tensor) {
  for (auto* level = transforms::Level::innermost(); level; level = level->enclosing()) {
    const auto* dual_level = dynamic_cast<transforms::DualLevel*>(level);
    if (dual_level && dual_level->has_tangent(tensor)) return true;
  }
  return false;
}
