#pragma once

// Each file of kernels puts them in the contract's tables.

namespace retape::cuda_backend {

void install_map();
void install_reduce();
void install_scan();
void install_norms();
void install_attention();
void install_order();
void install_indexing();
void install_embedding();
void install_random();
void install_pooling();
void install_cross_entropy();
void install_optimizer();

// On cuBLASLt and cuDNN, in libraries/.
void install_gemm();
void install_convolution();
void install_softmax();
void install_batch_norm();

// On cuSOLVER and own kernels, in linalg/.
void install_linear_systems();
void install_decompositions();

}  // namespace retape::cuda_backend
