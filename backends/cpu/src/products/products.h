#pragma once

namespace retape::cpu_backend {

/// Throws DeviceError if the oneDNN in the process is not the one that the plugin was built for.
void start_products();

/// Frees the calling thread's primitives and the shared ones.
void empty_product_caches();

}  // namespace retape::cpu_backend
