#pragma once

namespace retape::cpu_backend {

/// Fills the tables of retape/kernels/products.h. Throws DeviceError if the oneDNN in the process
/// is not the one that the plugin was built for.
void install_products();

/// Frees the calling thread's primitives and the shared ones.
void empty_product_caches();

}  // namespace retape::cpu_backend
