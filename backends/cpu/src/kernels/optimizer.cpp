#include "retape/kernels/optimizer.h"

#include <algorithm>
#include <cmath>

#include "isa.h"
#include "kernels/walk.h"
#include "retape/core/threads.h"

namespace retape::cpu_backend {
namespace {

using kernels::UpdateSettings;
using kernels::UpdateShare;

double number_in(const Tensor& tensor) { return *tensor.data_ptr<double>(); }

constexpr auto power_of = [](double x, double y) { return std::pow(x, y); };

/// Null unless the method is NAdam.
double* momentum_product_of(const UpdateShare& share, const update::Rule& rule) {
  if (rule.method != update::Method::nadam) return nullptr;
  return share.buffers[update::momentum_product_buffer].data_ptr<double>();
}

/// Caches the factors of the last step count. Nearly always all parameters are at the same step, so
/// the powers are computed only once.
class FactorsByStep {
 public:
  explicit FactorsByStep(const UpdateSettings& settings)
      : rule_(settings.rule),
        now_{number_in(settings.lr), settings.momentum.defined() ? number_in(settings.momentum) : 0,
             NAN} {}

  const update::Factors<double>& operator()(const UpdateShare& share) {
    const double step = share.step.defined() ? number_in(share.step) : share.is_first ? 1 : 2;
    const double* product = momentum_product_of(share, rule_);
    if (step != now_.step || (product && *product != now_.momentum_product)) {
      now_.step = step;
      if (product) now_.momentum_product = *product;
      factors_ = update::factors_at(rule_, now_, power_of);
    }
    return factors_;
  }

 private:
  const update::Rule& rule_;
  update::Moment now_;
  update::Factors<double> factors_ = {};
};

void update_range(const UpdateShare& share, const update::Rule& rule,
                  const update::Factors<double>& factors, int64_t begin, int64_t end) {
  switch_float(share.parameter.dtype(), [&]<class T>() {
    const auto from = [&](const Tensor& t) {
      return t.defined() ? t.data_ptr<T>() + begin : nullptr;
    };
    T* const buffers[] = {from(share.buffers[0]), from(share.buffers[1]),
                          momentum_product_of(share, rule) ? nullptr : from(share.buffers[2])};
    float_loops<T>().update(from(share.parameter), from(share.grad), buffers, end - begin, rule,
                            factors);
  });
}

// The parameters count as one long array, so that threads are woken once and share evenly.
void optimizer_step(const kernels::UpdateShares& shares, const UpdateSettings& settings) {
  int64_t total = 0;
  for (const UpdateShare& share : shares) {
    if (share.step.defined()) ++*share.step.data_ptr<double>();
    if (double* product = momentum_product_of(share, settings.rule)) {
      *product *= update::warming_momentum(settings.rule, number_in(settings.momentum),
                                           number_in(share.step), power_of);
    }
    total += share.parameter.numel();
  }
  parallel_for(total, parallel_grain / 2, [&](int64_t begin, int64_t end) {
    FactorsByStep factors(settings);
    for (const UpdateShare& share : shares) {
      const int64_t count = share.parameter.numel();
      const int64_t first = std::max<int64_t>(begin, 0);
      const int64_t last = std::min(end, count);
      if (first < last) update_range(share, settings.rule, factors(share), first, last);
      begin -= count;
      end -= count;
    }
  });
}

}  // namespace

void install_optimizer() { kernels::optimizer_step.set(DeviceType::cpu, optimizer_step); }

}  // namespace retape::cpu_backend
