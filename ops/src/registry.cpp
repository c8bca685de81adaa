#include "retape/ops/registry.h"

#include <algorithm>
#include <mutex>

#include "families.h"
#include "retape/core/fork.h"
#include "retape/ops/interceptor.h"

namespace retape {
namespace {

void register_builtins() {
  detail::register_filled_ops();
  detail::register_range_ops();
  detail::register_random_ops();
  detail::register_copy_ops();
  detail::register_reshape_ops();
  detail::register_reorder_ops();
  detail::register_slice_ops();
  detail::register_reinterpret_ops();
  detail::register_split_ops();
  detail::register_join_ops();
  detail::register_repeat_ops();
  detail::register_rearrange_ops();
  detail::register_selection_ops();
  detail::register_gather_ops();
  detail::register_scatter_ops();
  detail::register_mask_ops();
  detail::register_subscript_ops();
  detail::register_unary_ops();
  detail::register_elementary_ops();
  detail::register_arithmetic_ops();
  detail::register_division_ops();
  detail::register_power_ops();
  detail::register_choice_ops();
  detail::register_logic_ops();
  detail::register_comparison_ops();
  detail::register_sum_ops();
  detail::register_extreme_ops();
  detail::register_softmax_ops();
  detail::register_logical_ops();
  detail::register_scan_ops();
  detail::register_variance_ops();
  detail::register_norm_ops();
  detail::register_sort_ops();
  detail::register_unique_ops();
  detail::register_search_ops();
  detail::register_matmul_ops();
  detail::register_addmm_ops();
  detail::register_vector_product_ops();
  detail::register_einsum_ops();
  detail::register_cdist_ops();
  detail::register_lu_ops();
  detail::register_triangular_ops();
  detail::register_cholesky_ops();
  detail::register_determinant_ops();
  detail::register_qr_ops();
  detail::register_eigh_ops();
  detail::register_svd_ops();
  detail::register_least_squares_ops();
  detail::register_matrix_exp_ops();
  detail::register_matrix_norm_ops();
  detail::register_activation_ops();
  detail::register_class_loss_ops();
  detail::register_element_loss_ops();
  detail::register_dropout_ops();
  detail::register_embedding_ops();
  detail::register_normalize_ops();
  detail::register_linear_ops();
  detail::register_normalization_ops();
  detail::register_attention_ops();
  detail::register_convolution_ops();
  detail::register_pooling_ops();
  detail::register_average_pooling_ops();
  detail::register_pad_ops();
  detail::register_interpolate_ops();
}

// Recursive, because the built-ins are added through the same door as a program's own ops.
constinit std::recursive_mutex registry_mutex;

constinit size_t built_in_count = 0;

// Never destroyed, so that static destructors may use it. The caller holds the mutex.
std::vector<RegisteredOp>& registry() {
  static constinit std::vector<RegisteredOp>* ops = nullptr;
  if (!ops) {
    ops = new std::vector<RegisteredOp>;
    try {
      register_builtins();
    } catch (...) {
      delete std::exchange(ops, nullptr);
      throw;
    }
    built_in_count = ops->size();
  }
  return *ops;
}

}  // namespace

void OpFamily::add(std::string_view name, const OpInfo* info) const {
  const detail::ProcessLock lock(registry_mutex);
  std::vector<RegisteredOp>& ops = registry();
  RETAPE_CHECK(std::ranges::find(ops, name, &RegisteredOp::name) == ops.end(), ValueError,
               "an op named {} is registered already", name);
  ops.push_back({std::string(name), name_, info});
}

const OpFamily& OpFamily::add_composites(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) add(name, nullptr);
  return *this;
}

bool detail::is_built_in(const OpInfo& op) {
  const detail::ProcessLock lock(registry_mutex);
  const RegisteredOp* first = registry().data();
  return std::ranges::count(first, first + built_in_count, &op, &RegisteredOp::info) > 0;
}

std::vector<RegisteredOp> registered_ops() {
  const detail::ProcessLock lock(registry_mutex);
  return registry();
}

}  // namespace retape
