#include "retape/ops/custom_op.h"

#include <map>
#include <mutex>
#include <string>
#include <tuple>

#include "retape/core/fork.h"

namespace retape {
namespace {

struct CallbackOp {
  static constexpr const char* name = "custom_op";
  static constexpr bool mixes_devices = true;

  CustomOp::Forward forward_function;
  CustomOp::Backward backward_function;
  CustomOpOptions options;
  bool lasts;

  bool can_run_later() const { return lasts; }

  TensorList forward(ForwardContext& context, Inputs inputs) const {
    std::vector<Tensor> given;
    for (const Tensor& input : inputs) given.push_back(input);
    TensorList results;
    for (Tensor& result : forward_function(context, given)) results.push_back(std::move(result));
    RETAPE_CHECK(!results.empty(), ValueError, "{}: its forward returned no tensor",
                 context.name());
    return results;
  }

  TensorList backward(const Context& context) const { return backward_function(context); }
  TensorList tangent(const TangentContext& tangents) const { return options.tangent(tangents); }
  TensorList batch(const BatchContext& batch) const {
    return options.batch ? options.batch(batch) : TensorList();
  }
};

// Nodes and storages keep an op's name by pointer, so there is one lasting record for each name.
const OpInfo& info_for(std::string_view name, const CustomOpOptions& options) {
  static constinit std::mutex mutex;
  const detail::ProcessLock lock(mutex);
  static auto* const records = new std::map<std::tuple<std::string, bool, bool>, OpInfo>;
  const bool has_tangent = static_cast<bool>(options.tangent);
  const auto [record, is_new] = records->try_emplace(
      {std::string(name), options.once_differentiable, has_tangent}, op_info<CallbackOp>);
  if (is_new) {
    record->second.name = std::get<0>(record->first).c_str();
    record->second.once_differentiable = options.once_differentiable;
    if (!has_tangent) record->second.tangent = nullptr;
  }
  return record->second;
}

}  // namespace

CustomOp::CustomOp(std::string_view name, Forward forward, Backward backward,
                   const CustomOpOptions& options, bool captures)
    : info_(&info_for(name, options)),
      forward_(std::move(forward)),
      backward_(std::move(backward)),
      options_(options),
      // One that is made inside a compiled function may refer to that call's variables.
      can_run_later_(!captures || !detail::is_recording_kernels()) {
  RETAPE_CHECK(!name.empty() && forward_ && backward_, ValueError,
               "custom_op: it needs a name, a forward and a backward");
}

std::vector<Tensor> CustomOp::all(const std::vector<Tensor>& inputs) const {
  const CallbackOp op{forward_, backward_, options_, can_run_later_};
  return detail::as_tensors(detail::dispatch(*info_, &op, InputList().add_all(inputs)));
}

}  // namespace retape
