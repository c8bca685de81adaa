#pragma once

namespace retape::cpu_backend {

void install_linear_systems();
void install_decompositions();

}  // namespace retape::cpu_backend
