#pragma once

#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "retape/core/function_ref.h"
#include "retape/nn/model.h"

namespace retape {
namespace nn {

struct AveragedModelOptions {
  /// The share of the old average in an exponential one. If not given, all updates weigh the same.
  std::optional<double> decay = {};
  bool use_buffers = false;           ///< whether buffers are averaged too, or only copied
  std::optional<Device> device = {};  ///< the model's if not given
};

}  // namespace nn

namespace detail {

struct ModelTensors {
  std::vector<Tensor> parameters;
  std::vector<Tensor> buffers;
};

/// Throws ValueError unless it is from 0 to 1.
RETAPE_API void check_decay(double decay);

/// Throws unless each value can go into the average at its position.
RETAPE_API void check_averages(const ModelTensors& averages, const ModelTensors& values);

/// Takes a model's values into their averages, and adds one to `count`. While that is zero it
/// copies them.
RETAPE_API void update_averages(const ModelTensors& averages, const ModelTensors& values,
                                const Tensor& count, const nn::AveragedModelOptions& options);
RETAPE_API void update_averages(const nn::Module& average, const nn::Module& model,
                                const Tensor& count, const nn::AveragedModelOptions& options);

/// Moves a new average as the options say, and gives the count of its updates.
RETAPE_API Tensor start_average(nn::Module& average, const nn::AveragedModelOptions& options);

/// update_bn, where `run_batches` returns whether there was a batch.
RETAPE_API void refit_batch_norms(nn::Module& model, FunctionRef<bool()> run_batches);

}  // namespace detail

namespace nn {

/// A clone of a model that holds the average of the weights which it has been shown.
///
///     rt::nn::AveragedModel average(net, {.decay = 0.999});
///     average.update_parameters(net);  // after each step
template <class M>
class AveragedModel : public Model<AveragedModel<M>> {
 public:
  explicit AveragedModel(const M& model, const AveragedModelOptions& options = {})
      : module(nn::clone(model)),
        n_averaged(detail::start_average(module, options)),
        options_(options) {}

  void members(Visitor& visitor) override {
    visitor("module", module);
    visitor.buffer("n_averaged", n_averaged);
  }

  /// Calls the averaged module.
  template <class... Args>
  decltype(auto) forward(Args&&... arguments) {
    return module(std::forward<Args>(arguments)...);
  }

  /// Takes the model's present weights into the average. The first update copies them.
  void update_parameters(const Module& model) {
    detail::update_averages(module, model, n_averaged, options_);
  }

  M module;
  Tensor n_averaged;  ///< how many updates there have been

 private:
  AveragedModelOptions options_;
};

/// Measures the statistics of a model's batch norms anew, as averaged weights need. The model gets
/// each batch, which is a tensor or has one as its item 0, in training mode and off the tape. If
/// that throws, the old statistics stay.
template <class Loader, class M>
void update_bn(Loader&& loader, M& model, std::optional<Device> device = {}) {
  detail::refit_batch_norms(model, [&] {
    bool has_batch = false;
    const auto run = [&](const Tensor& input) { model(input.to(device.value_or(input.device()))); };
    for (const auto& batch : loader) {
      if constexpr (std::is_same_v<decltype(batch), const Tensor&>) {
        run(batch);
      } else {
        run(batch[0]);
      }
      has_batch = true;
    }
    return has_batch;
  });
}

}  // namespace nn
}  // namespace retape
