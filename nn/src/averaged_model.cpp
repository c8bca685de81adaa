#include "retape/nn/averaged_model.h"

#include "retape/autograd/grad_mode.h"
#include "retape/core/layout.h"
#include "retape/nn/normalization.h"
#include "retape/ops/creation.h"

namespace retape::detail {
namespace {

void check_averages_of(const char* kind, const std::vector<Tensor>& averages,
                       const std::vector<Tensor>& values) {
  RETAPE_CHECK(averages.size() == values.size(), ValueError,
               "update_parameters: the average has {} {}s, and the model has {}", averages.size(),
               kind, values.size());
  for (size_t i = 0; i < averages.size(); ++i) {
    RETAPE_CHECK(averages[i].shape() == values[i].shape(), ShapeError,
                 "update_parameters: {} {} has shape {} in the average and {} in the model", kind,
                 i, averages[i].shape(), values[i].shape());
    RETAPE_CHECK(averages[i].is_complex() || !values[i].is_complex(), DTypeError,
                 "update_parameters: {} {} is real in the average and complex in the model", kind,
                 i);
    RETAPE_CHECK(is_writable(averages[i]), ValueError,
                 "update_parameters: {} {} of the average is read-only or its elements overlap",
                 kind, i);
  }
}

/// Holds the modes, momenta and statistics that update_bn changes, and puts them back.
class BatchNormRefit {
 public:
  explicit BatchNormRefit(nn::Module& model) {
    for (nn::Module* module : model.modules()) {
      modes_.emplace_back(module, module->is_training());
      auto* norm = dynamic_cast<RunningNorm*>(module);
      const bool is_batch_norm = dynamic_cast<nn::BatchNorm1d*>(module) ||
                                 dynamic_cast<nn::BatchNorm2d*>(module) ||
                                 dynamic_cast<nn::BatchNorm3d*>(module);
      if (!is_batch_norm || !norm->running_mean.defined()) continue;
      momenta_.emplace_back(norm, norm->momentum);
      for (const Tensor& old : {norm->running_mean, norm->running_var, norm->num_batches_tracked}) {
        statistics_.emplace_back(old, old.clone());
      }
    }
  }

  bool has_norms() const { return !momenta_.empty(); }

  void begin() const {
    modes_[0].first->train();
    for (const auto& [norm, momentum] : momenta_) {
      norm->reset_running_stats();
      norm->momentum = std::nullopt;
    }
  }

  /// Each module comes before its descendants, whose own modes therefore prevail.
  void end(bool has_failed) const {
    for (const auto& [norm, momentum] : momenta_) norm->momentum = momentum;
    for (const auto& [module, mode] : modes_) module->train(mode);
    if (!has_failed) return;
    for (const auto& [statistic, old] : statistics_) statistic.copy_(old);
  }

 private:
  std::vector<std::pair<nn::Module*, bool>> modes_;
  std::vector<std::pair<RunningNorm*, std::optional<double>>> momenta_;
  std::vector<std::pair<Tensor, Tensor>> statistics_;
};

}  // namespace

void check_decay(double decay) {
  RETAPE_CHECK(decay >= 0 && decay <= 1, ValueError,
               "AveragedModel: the decay must be from 0 to 1, got {}", decay);
}

void check_averages(const ModelTensors& averages, const ModelTensors& values) {
  check_averages_of("parameter", averages.parameters, values.parameters);
  check_averages_of("buffer", averages.buffers, values.buffers);
}

void update_averages(const ModelTensors& averages, const ModelTensors& values, const Tensor& count,
                     const nn::AveragedModelOptions& options) {
  check_averages(averages, values);
  RETAPE_CHECK(count.dim() == 0, ShapeError,
               "update_parameters: expected a count without dims, got shape {}", count.shape());
  const NoGrad off;
  // The count is read only where that costs nothing, so that a compiled step or a graph may update.
  const bool may_be_first =
      is_recording_kernels() || !count.device().is_cpu() || count.item<int64_t>() == 0;
  const Tensor is_first = count.eq(0);
  const Tensor share = options.decay ? count.new_full({}, 1 - *options.decay, {.dtype = float64})
                                     : count.add(1).to(float64).reciprocal();
  const auto update = [&](const Tensor& average, const Tensor& given, bool is_buffer) {
    const Tensor value = given.type_as(average);
    // An average of indices or counts would have to be rounded, and would mean nothing.
    if (!is_inexact(average.dtype()) || (is_buffer && !options.use_buffers)) {
      average.copy_(value);
    } else if (!is_buffer && !may_be_first) {
      average.lerp_(value, share.to(average.device()));
    } else {
      // The infinities of a mask stay, where interpolating would make NaN of them.
      Tensor takes_value = is_first.to(average.device());
      if (is_buffer) takes_value = takes_value.logical_or(average.eq(value));
      average.copy_(value.where(takes_value, average.lerp(value, share.to(average.device()))));
    }
  };
  for (size_t i = 0; i < averages.parameters.size(); ++i) {
    update(averages.parameters[i], values.parameters[i], false);
  }
  for (size_t i = 0; i < averages.buffers.size(); ++i) {
    update(averages.buffers[i], values.buffers[i], true);
  }
  count.add_(1);
}

void update_averages(const nn::Module& average, const nn::Module& model, const Tensor& count,
                     const nn::AveragedModelOptions& options) {
  update_averages({average.parameters(), average.buffers()}, {model.parameters(), model.buffers()},
                  count, options);
}

Tensor start_average(nn::Module& average, const nn::AveragedModelOptions& options) {
  if (options.decay) check_decay(*options.decay);
  if (options.device) average.to(*options.device);
  const std::vector<Tensor> parameters = average.parameters();
  return zeros({}, {int64, parameters.empty() ? options.device : parameters[0].device()});
}

void refit_batch_norms(nn::Module& model, FunctionRef<bool()> run_batches) {
  const NoGrad off;
  const BatchNormRefit refit(model);
  if (!refit.has_norms()) return;
  try {
    refit.begin();
    RETAPE_CHECK(run_batches(), ValueError, "update_bn: the loader gave no batch");
  } catch (...) {
    refit.end(true);
    throw;
  }
  refit.end(false);
}

}  // namespace retape::detail
