#pragma once

#include "retape/kernels/fusion.h"

// The work that the CPU prepares for compiled functions. kernels::Fuser says what each is.

namespace retape::cpu_backend {

detail::Ref<kernels::Fused> prepare_chain(const kernels::Chain& chain);
kernels::FusedWithBlock prepare_product(const kernels::Product& product);
kernels::FusedWithBlock prepare_packing(const kernels::Product& product);
detail::Ref<kernels::Fused> prepare_pooled_convolution(const kernels::PooledConvolution& work);
detail::Ref<kernels::Fused> prepare_scalars(const kernels::ScalarCode& code);

}  // namespace retape::cpu_backend
