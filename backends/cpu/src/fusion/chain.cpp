#include "fusion/fusion.h"

namespace retape::cpu_backend {

detail::Ref<kernels::Fused> prepare_chain(const kernels::Chain& /*work*/) { return {}; }

}  // namespace retape::cpu_backend
