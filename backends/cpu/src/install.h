#pragma once

// Each file of kernels puts them in the contract's tables.

namespace retape::cpu_backend {

void install_map();
void install_copy();
void install_reduce();
void install_scan();
void install_layer_norm();
void install_channel_norms();
void install_attention();
void install_rows();
void install_order();
void install_indexing();
void install_embedding();
void install_random();
void install_pooling();
void install_averaging();
void install_optimizer();

}  // namespace retape::cpu_backend
