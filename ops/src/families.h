#pragma once

// Each family's file adds its ops to the registry. Explicit calls, unlike static initialisers,
// cost nothing before first use and survive a static link.

namespace retape::detail {

void register_creation_ops();
void register_random_ops();
void register_copy_ops();
void register_view_ops();
void register_indexing_ops();
void register_unary_ops();
void register_arithmetic_ops();
void register_comparison_ops();
void register_reduction_ops();
void register_softmax_ops();
void register_order_ops();
void register_product_ops();
void register_activation_ops();
void register_convolution_ops();
void register_pooling_ops();
void register_loss_ops();

}  // namespace retape::detail
