#pragma once

// Each file of ops adds them to the registry. Explicit calls, unlike static initialisers,
// cost nothing before first use and survive a static link.

namespace retape::detail {

void register_filled_ops();
void register_range_ops();
void register_random_ops();
void register_copy_ops();
void register_reshape_ops();
void register_reorder_ops();
void register_slice_ops();
void register_reinterpret_ops();
void register_split_ops();
void register_join_ops();
void register_repeat_ops();
void register_rearrange_ops();
void register_selection_ops();
void register_gather_ops();
void register_scatter_ops();
void register_mask_ops();
void register_subscript_ops();
void register_unary_ops();
void register_elementary_ops();
void register_arithmetic_ops();
void register_division_ops();
void register_power_ops();
void register_choice_ops();
void register_logic_ops();
void register_comparison_ops();
void register_sum_ops();
void register_extreme_ops();
void register_softmax_ops();
void register_logical_ops();
void register_scan_ops();
void register_variance_ops();
void register_norm_ops();
void register_sort_ops();
void register_unique_ops();
void register_search_ops();
void register_matmul_ops();
void register_addmm_ops();
void register_vector_product_ops();
void register_einsum_ops();
void register_cdist_ops();
void register_lu_ops();
void register_triangular_ops();
void register_cholesky_ops();
void register_determinant_ops();
void register_qr_ops();
void register_eigh_ops();
void register_svd_ops();
void register_least_squares_ops();
void register_matrix_exp_ops();
void register_matrix_norm_ops();
void register_activation_ops();
void register_class_loss_ops();
void register_element_loss_ops();
void register_dropout_ops();
void register_embedding_ops();
void register_normalize_ops();
void register_linear_ops();
void register_normalization_ops();
void register_attention_ops();
void register_convolution_ops();
void register_pooling_ops();
void register_average_pooling_ops();
void register_pad_ops();
void register_interpolate_ops();

}  // namespace retape::detail
