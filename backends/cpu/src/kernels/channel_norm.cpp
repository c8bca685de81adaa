// Batch norm and group norm, which differ only in whether a set spans the batch.

#include "kernels/channel_walk.h"
#include "kernels/widen.h"
#include "retape/kernels/normalization.h"

namespace retape::cpu_backend {
namespace {

using kernels::NormStatistics;
using kernels::NormTensors;

template <class T>
class ChannelNorm {
 public:
  ChannelNorm(const Tensor& input, const Tensor& weight, const NormStatistics& statistics,
              bool whole_batch)
      : walk_(input, statistics.mean.numel(), whole_batch),
        statistics_(statistics),
        x_(input.data_ptr<T>()),
        weight_(data_or_null<T>(weight)),
        mean_(statistics.mean.data_ptr<T>()),
        inverse_std_(statistics.inverse_std.data_ptr<T>()) {}

  void forward(T* out, const T* bias) const {
    walk_.for_each_part([&](Part part) {
      if (!statistics_.given) measure(part);
      scale(part, out, x_, true, bias);
    });
  }

  void backward(T* input_grad, T* weight_grad, T* bias_grad, const T* grad) const {
    walk_.for_each_part([&](Part part) {
      if (!statistics_.given || weight_grad || bias_grad) {
        for_each_set(part, [&](int64_t set, int64_t first) { centre(first, mean_[set]); });
        walk_.sum(part, x_, grad);
      }
      if (!input_grad) return;
      if (statistics_.given) return scale(part, input_grad, grad, false, nullptr);
      for_each_set(part, [&](int64_t set, int64_t first) { prepare_input_grad(set, first); });
      walk_.map(part, input_grad, x_, grad);
    });
    if (!weight_grad && !bias_grad) return;
    for (int64_t channel = 0; channel < walk_.channels; ++channel) {
      NormSums total;
      for (int64_t cell = channel; cell < walk_.cells; cell += walk_.channels) {
        total.plain += walk_.sums[cell].plain;
        total.product += walk_.sums[cell].product * inverse_std_[cell / walk_.width];
      }
      if (weight_grad) weight_grad[channel] = total.product;
      if (bias_grad) bias_grad[channel] = total.plain;
    }
  }

 private:
  using Part = typename ChannelWalk<T>::Part;

  /// Calls `body(set, its first cell)`.
  template <class Body>
  void for_each_set(Part part, const Body& body) const {
    int64_t set = part.first / walk_.width;
    for (int64_t first = part.first; first < part.last; first += walk_.width) body(set++, first);
  }

  double set_size() const { return static_cast<double>(walk_.width * walk_.cell_size); }
  T weight_of(int64_t cell) const { return weight_ ? weight_[cell % walk_.channels] : 1; }
  void centre(int64_t first, T value) const {
    std::fill_n(walk_.of(first).centre, walk_.width, value);
  }

  void measure(Part part) const {
    for_each_set(part, [&](int64_t set, int64_t /*first*/) { mean_[set] = 0; });
    if (!refine(part)) refine(part);
  }

  /// Computes the statistics from sums about the current estimates of the means. Returns false if
  /// an estimate was too far off for an accurate variance, in which case the caller runs it again.
  bool refine(Part part) const {
    for_each_set(part, [&](int64_t set, int64_t first) { centre(first, mean_[set]); });
    walk_.sum(part, x_, nullptr);
    T* variance = data_or_null<T>(statistics_.variance);
    bool is_accurate = true;
    for_each_set(part, [&](int64_t set, int64_t first) {
      NormSums total;
      for (int64_t cell = first; cell < first + walk_.width; ++cell) {
        total.plain += walk_.sums[cell].plain;
        total.product += walk_.sums[cell].product;
      }
      const Moments moments(total, set_size());
      is_accurate = is_accurate && moments.is_accurate();
      mean_[set] += moments.shift;
      inverse_std_[set] = moments.inverse_std(statistics_.eps);
      if (variance) variance[set] = std::max(moments.variance, 0.0) * set_size() / (set_size() - 1);
    });
    return is_accurate;
  }

  void scale(Part part, T* out, const T* in, bool centred, const T* bias) const {
    for_each_set(part, [&](int64_t set, int64_t first) {
      centre(first, centred ? mean_[set] : 0);
      for (int64_t cell = first; cell < first + walk_.width; ++cell) {
        *walk_.of(cell).factor = inverse_std_[set] * weight_of(cell);
        *walk_.of(cell).offset = bias ? bias[cell % walk_.channels] : 0;
      }
    });
    walk_.map(part, out, in, nullptr);
  }

  void prepare_input_grad(int64_t set, int64_t first) const {
    NormSums weighted;
    for (int64_t cell = first; cell < first + walk_.width; ++cell) {
      weighted.plain += walk_.sums[cell].plain * weight_of(cell);
      weighted.product += walk_.sums[cell].product * weight_of(cell);
    }
    const double inverse_std = inverse_std_[set];
    for (int64_t cell = first; cell < first + walk_.width; ++cell) {
      const NormCoefficients<T> with = walk_.of(cell);
      *with.grad_factor = inverse_std * weight_of(cell);
      *with.factor = -weighted.product / set_size() * inverse_std * inverse_std * inverse_std;
      *with.offset = -weighted.plain / set_size() * inverse_std;
    }
  }

  ChannelWalk<T> walk_;
  const NormStatistics& statistics_;
  const T* x_;
  const T* weight_;
  T* mean_;
  T* inverse_std_;
};

template <bool whole_batch>
void forward(const NormTensors& tensors, const NormStatistics& statistics) {
  const Tensor input = wide_input(tensors.input);
  const Tensor output = wide_result(tensors.output);
  switch_float(input.dtype(), [&]<class T>() {
    ChannelNorm<T>(input, tensors.weight, statistics, whole_batch)
        .forward(output.data_ptr<T>(), data_or_null<T>(tensors.bias));
  });
  write_back(tensors.output, output);
}

template <bool whole_batch>
void backward(const NormTensors& grads, const Tensor& narrow_input, const Tensor& weight,
              const NormStatistics& statistics) {
  const Tensor input = wide_input(narrow_input);
  const Tensor grad = wide_input(grads.output);
  const Tensor input_grad = wide_result(grads.input);
  switch_float(input.dtype(), [&]<class T>() {
    ChannelNorm<T>(input, weight, statistics, whole_batch)
        .backward(data_or_null<T>(input_grad), data_or_null<T>(grads.weight),
                  data_or_null<T>(grads.bias), grad.data_ptr<T>());
  });
  write_back(grads.input, input_grad);
}

}  // namespace

void install_channel_norms() {
  kernels::batch_norm.set(DeviceType::cpu, forward<true>);
  kernels::batch_norm_backward.set(DeviceType::cpu, backward<true>);
  kernels::group_norm.set(DeviceType::cpu, forward<false>);
  kernels::group_norm_backward.set(DeviceType::cpu, backward<false>);
}

}  // namespace retape::cpu_backend
