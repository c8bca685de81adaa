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
  for (int64_t row = 0; row < scores.target.numel(); ++row) {
    if (target[row] == scores.ignore_index) continue;
    RETAPE_CHECK(target[row] >= 0 && target[row] < classes, IndexError,
                 "cross_entropy: target {} of sample {} is out of range for {} classes",
                 target[row], row, classes);
    total += weights ? weights[row * stride + target[row]] : 1;
  }
  return static_cast<T>(total);
}

void cross_entropy(const Tensor& losses, const Tensor& total_weight,
                   const kernels::ClassScores& scores) {
  const int64_t classes = scores.logits.size(1);
  const int64_t* target = scores.target.data_ptr<int64_t>();
  switch_float(losses.dtype(), [&]<class T>() {
    *total_weight.data_ptr<T>() = checked_total_weight<T>(scores);
    T* out = losses.data_ptr<T>();
    const T* logits = scores.logits.data_ptr<T>();
    for_each_row(scores.logits, exp_cost, [&](int64_t row, int64_t start) {
      const bool ignored = target[row] == scores.ignore_index;
      out[row] = ignored
                     ? 0
                     : float_loops<T>().rows->cross_entropy(
                           logits + start, classes, distribution_for<T>(scores, row, target[row]));
    });
  });
}

void cross_entropy_backward(const Tensor& logits_grad, const Tensor& grad,
                            const kernels::ClassScores& scores) {
  const int64_t classes = scores.logits.size(1);
  const int64_t* target = scores.target.data_ptr<int64_t>();
  switch_float(grad.dtype(), [&]<class T>() {
    // Check the targets again, because borrowed memory can change after the forward without its
    // version changing.
    checked_total_weight<T>(scores);
    T* out = logits_grad.data_ptr<T>();
    const T* logits = scores.logits.data_ptr<T>();
    const T* g = grad.data_ptr<T>();
    for_each_row(scores.logits, exp_cost, [&](int64_t row, int64_t start) {
      if (target[row] == scores.ignore_index) {
        std::fill_n(out + start, classes, 0);
      } else {
        float_loops<T>().rows->cross_entropy_backward(out + start, logits + start, classes,
                                                      distribution_for<T>(scores, row, target[row]),
                                                      g[row * grad.stride()[0]]);
      }
    });
  });
}

}  // namespace

void install_cross_entropy() {
  kernels::cross_entropy.set(DeviceType::cpu, cross_entropy);
  kernels::cross_entropy_backward.set(DeviceType::cpu, cross_entropy_backward);
}

}  // namespace retape::cpu_backend
