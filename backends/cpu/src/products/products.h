#pragma once

namespace retape::cpu_backend {

/// Fills the tables of retape/kernels/products.h. Throws DeviceError if the oneDNN in the process
/// is not the one that the plugin was built for.
void install_products();

}  // namespace retape::cpu_backend
