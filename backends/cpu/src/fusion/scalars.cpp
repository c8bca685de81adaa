#include "fusion/fusion.h"

namespace retape::cpu_backend {

detail::Ref<kernels::Fused> prepare_scalars(const kernels::ScalarCode& /*work*/) { return {}; }

}  // namespace retape::cpu_backend
