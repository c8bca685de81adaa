#include "isa.h"
#include "kernels/for_each_row.h"
#include "loops/rows.h"
#include "retape/kernels/network.h"

namespace retape::cpu_backend {
namespace {

template <class T>
const T* weights_of(const kernels::ClassScores& scores, int64_t row) {
  if (!scores.weight.defined()) return nullptr;
  return scores.weight.data_ptr<T>() + row * scores.weight_row_stride();
}

template <class T>
TargetDistribution<T> distribution_for(const kernels::ClassScores& scores, int64_t row,
                                       int64_t target) {
  if (target == scores.ignore_index)
    return {.target = -1, .target_weight = 0, .smoothing = 0, .weights = nullptr};
  const T* weights = weights_of<T>(scores, row);
  return {.target = target,
          .target_weight = static_cast<T>(scores.target_share) * (weights ? weights[target] : 1),
          .smoothing = static_cast<T>(scores.share_per_class),
          .weights = weights};
}

/// Checks the targets, and sums the weights of those that are not ignored.
template <class T>
T checked_total_weight(const kernels::ClassScores& scores) {
  const int64_t classes = scores.logits.size(1);
  const int64_t* target = scores.target.data_ptr<int64_t>();
  const T* weights = weights_of<T>(scores, 0);
  const int64_t stride = scores.weight_row_stride();
  double total = 0;
  for (int64_t row = 0, rows = scores.target.numel(); row < rows; ++row) {
    if (target[row] == scores.ignore_index) continue;
    RETAPE_CHECK(target[row] >= 0 && target[row] < classes, IndexError,
                 "cross_entropy: target {} of sample {} is out of range for {} classes",
                 target[row], row, classes);
    total += weights ? weights[row * stride + target[row]] : 1;
  }
  return static_cast<T>(total);
}

constexpr int64_t rows_in_block = 32;

/// Calls `body(first_row, rows, distributions)` for blocks of rows, on as many threads as it pays.
template <class T>
void for_each_block(const kernels::ClassScores& scores, const auto& body) {
  const int64_t classes = scores.logits.size(1);
  const int64_t* target = scores.target.data_ptr<int64_t>();
  const T* logits = scores.logits.data_ptr<T>();
  parallel_for(scores.target.numel(), grain_for(classes * exp_cost), [&](int64_t row, int64_t end) {
    TargetDistribution<T> distributions[rows_in_block];
    for (; row < end; row += rows_in_block) {
      const RowBlock<T> rows{logits + row * classes, std::min(rows_in_block, end - row), classes};
      for (int64_t i = 0; i < rows.count; ++i) {
        distributions[i] = distribution_for<T>(scores, row + i, target[row + i]);
      }
      body(row, rows, distributions);
    }
  });
}

void cross_entropy(const Tensor& losses, const Tensor& total_weight,
                   const kernels::ClassScores& scores) {
  switch_float(losses.dtype(), [&]<class T>() {
    *total_weight.data_ptr<T>() = checked_total_weight<T>(scores);
    for_each_block<T>(scores, [&](int64_t row, const RowBlock<T>& rows, const auto* targets) {
      float_loops<T>().rows->cross_entropy(losses.data_ptr<T>() + row, rows, targets);
    });
  });
}

void cross_entropy_backward(const Tensor& logits_grad, const Tensor& grad,
                            const kernels::ClassScores& scores) {
  switch_float(grad.dtype(), [&]<class T>() {
    // Check the targets again, because borrowed memory can change after the forward without its
    // version changing.
    checked_total_weight<T>(scores);
    const T* g = grad.data_ptr<T>();
    const int64_t stride = grad.stride()[0];
    for_each_block<T>(scores, [&](int64_t row, const RowBlock<T>& rows, const auto* targets) {
      T grads[rows_in_block];
      for (int64_t i = 0; i < rows.count; ++i) grads[i] = g[(row + i) * stride];
      T* out = logits_grad.data_ptr<T>() + row * rows.length;
      float_loops<T>().rows->cross_entropy_backward(out, rows, targets, grads);
    });
  });
}

}  // namespace

void install_cross_entropy() {
  kernels::cross_entropy.set(DeviceType::cpu, cross_entropy);
  kernels::cross_entropy_backward.set(DeviceType::cpu, cross_entropy_backward);
}

}  // namespace retape::cpu_backend
