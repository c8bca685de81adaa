#include "fusion/fusion.h"

namespace retape::cpu_backend {

detail::Ref<kernels::Fused> prepare_product(const kernels::Product& /*work*/) { return {}; }

}  // namespace retape::cpu_backend
