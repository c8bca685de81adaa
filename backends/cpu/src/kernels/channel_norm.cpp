// Batch norm and group norm, which differ only in whether a set spans the batch.

#include <cmath>
#include <limits>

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
        mean_rest_(data_or_null<T>(statistics.mean_rest)),
        inverse_std_(statistics.inverse_std.data_ptr<T>()) {}

  void forward(T* out, const T* bias) const {
    const detail::Scratch<Moments<T>> moments(statistics_.mean.numel());
    walk_.for_each_part([&](Part part) {
      if (!statistics_.given) measure(part, moments.data());
      scale(part, out, x_, true, bias);
    });
  }

  void backward(T* input_grad, T* weight_grad, T* bias_grad, const T* grad) const {
    walk_.for_each_part([&](Part part) {
      if (!statistics_.given || weight_grad || bias_grad) sum_gradients(part, grad);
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
        total.product += walk_.sums[cell].product;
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
  /// Batch norm's cells are the channels, which spares it a division for each.
  int64_t channel_of(int64_t cell) const {
    return cell < walk_.channels ? cell : cell % walk_.channels;
  }
  T weight_of(int64_t cell) const { return weight_ ? weight_[channel_of(cell)] : 1; }
  void centre(int64_t first, T unit, T value) const {
    std::fill_n(walk_.of(first).unit, walk_.width, unit);
    std::fill_n(walk_.of(first).centre, walk_.width, value);
  }

  /// The normalised input is (x * unit - centre) * factor - offset.
  struct Standard {
    T unit;
    T centre;
    double factor;
    double offset;
  };

  /// An extreme set gets a unit that brings its deviations near 1, so that their products with a
  /// gradient, and the coefficients for them, stay in range.
  Standard standard(int64_t set) const {
    const T inverse_std = inverse_std_[set];
    const double offset = mean_rest_ ? mean_rest_[set] * inverse_std : 0;
    const bool is_extreme =
        inverse_std < 0x1p-20 || (inverse_std > 0x1p20 && std::abs(mean_[set]) < 1);
    if (!is_extreme || statistics_.given) [[likely]]
      return {1, mean_[set], inverse_std, offset};
    constexpr T least = std::numeric_limits<T>::min();
    const T unit = std::ldexp(T{1}, std::ilogb(std::clamp(inverse_std, least, 1 / least)));
    return {unit, mean_[set] * unit, inverse_std / unit, offset};
  }

  void measure(Part part, Moments<T>* moments) const {
    for_each_set(part, [&](int64_t set, int64_t /*first*/) { moments[set] = {}; });
    for (int round = 0; round < Moments<T>::most_rounds; ++round) {
      if (refine(part, moments)) break;
    }
    const double unbiasing = set_size() / (set_size() - 1);
    T* variance = data_or_null<T>(statistics_.variance);
    for_each_set(part, [&](int64_t set, int64_t /*first*/) {
      const Moments<T>& found = moments[set];
      found.write_mean(mean_[set], mean_rest_[set]);
      inverse_std_[set] = found.inverse_std(statistics_.eps);
      if (!variance) return;
      const double scaled = std::max(found.variance, 0.0) * unbiasing;
      variance[set] = found.unit == 1 ? scaled : scaled / found.unit / found.unit;
    });
  }

  /// Takes the sums where the moments ask for them, and returns whether they serve for every set.
  bool refine(Part part, Moments<T>* moments) const {
    for_each_set(part, [&](int64_t set, int64_t first) {
      centre(first, moments[set].unit, moments[set].centre);
    });
    walk_.sum(part, x_, nullptr);
    bool is_settled = true;
    for_each_set(part, [&](int64_t set, int64_t first) {
      NormSums total;
      for (int64_t cell = first; cell < first + walk_.width; ++cell) {
        total.plain += walk_.sums[cell].plain;
        total.product += walk_.sums[cell].product;
      }
      is_settled = moments[set].settle(total, set_size(), statistics_.eps) && is_settled;
    });
    return is_settled;
  }

  void scale(Part part, T* out, const T* in, bool centred, const T* bias) const {
    for_each_set(part, [&](int64_t set, int64_t first) {
      const Standard by = standard(set);
      centre(first, by.unit, centred ? by.centre : 0);
      for (int64_t cell = first; cell < first + walk_.width; ++cell) {
        const T weight = weight_of(cell);
        *walk_.of(cell).factor = by.factor * weight;
        *walk_.of(cell).offset =
            (bias ? bias[channel_of(cell)] : 0) - (by.offset != 0 ? by.offset * weight : 0);
      }
    });
    walk_.map(part, out, in, nullptr);
  }

  /// Leaves each cell's sums of the gradient, and of its product with the normalised input.
  void sum_gradients(Part part, const T* grad) const {
    for_each_set(part, [&](int64_t set, int64_t first) {
      const Standard by = standard(set);
      centre(first, by.unit, by.centre);
    });
    walk_.sum(part, x_, grad);
    for_each_set(part, [&](int64_t set, int64_t first) {
      const Standard by = standard(set);
      for (int64_t cell = first; cell < first + walk_.width; ++cell) {
        NormSums& sums = walk_.sums[cell];
        sums.product = sums.product * by.factor - (by.offset != 0 ? sums.plain * by.offset : 0);
      }
    });
  }

  void prepare_input_grad(int64_t set, int64_t first) const {
    NormSums weighted;
    for (int64_t cell = first; cell < first + walk_.width; ++cell) {
      weighted.plain += walk_.sums[cell].plain * weight_of(cell);
      weighted.product += walk_.sums[cell].product * weight_of(cell);
    }
    const Standard by = standard(set);
    const double inverse_std = inverse_std_[set];
    const double level = weighted.plain / set_size() * inverse_std;
    const double slope = weighted.product / set_size() * inverse_std;
    for (int64_t cell = first; cell < first + walk_.width; ++cell) {
      const NormCoefficients<T> with = walk_.of(cell);
      *with.grad_factor = inverse_std * weight_of(cell);
      *with.factor = -slope * by.factor;
      *with.offset = slope * by.offset - level;
    }
  }

  ChannelWalk<T> walk_;
  const NormStatistics& statistics_;
  const T* x_;
  const T* weight_;
  T* mean_;
  T* mean_rest_;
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
