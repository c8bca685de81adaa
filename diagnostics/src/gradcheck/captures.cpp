#include "gradcheck/captures.h"

#include <algorithm>
#include <set>

#include "retape/ops/interceptor.h"

namespace retape::detail {
namespace {

/// Finds the first tensor from outside that requires grad and that an op is given.
class CaptureWatch final : public Interceptor {
 public:
  TensorList forward(const OpCall& call) override {
    // With detach, the program says that it wants a constant.
    if (!captured.defined() && std::string_view(call.op.name) != "detach") {
      for (const Tensor& input : call.inputs) {
        if (wants_grad(input) && !holds(own, input)) captured = input;
      }
    }
    TensorList results = call.run(call.inputs);
    own.insert(own.end(), results.begin(), results.end());
    return results;
  }

  Tensors own;  ///< a forward may make leaves of its own, and take gradients by them
  Tensor captured;
};

/// Runs another op's forward with an interceptor inside it, where none would see otherwise.
struct Watched {
  static constexpr const char* name = "watched";
  static constexpr bool mixes_devices = true;
  static constexpr bool no_derivative = true;
  const RecordedCall* call;
  CaptureWatch* watch;

  TensorList forward(ForwardContext& context, Inputs inputs) const {
    const InterceptorScope scope(*watch);
    const OpInfo& op = *call->op;
    const void* attributes = call->attributes.get();
    if (op.forward_in_context) return op.forward_in_context(attributes, context, inputs);
    if (op.forward) return op.forward(attributes, inputs);
    op.update(attributes, inputs);
    return inputs[0];
  }
};

Tensor captured_by(const RecordedCall& call) {
  CaptureWatch watch;
  TestCase watched = call.isolated;
  watched.function = [&](const Tensors& inputs) {
    watch.own = inputs;
    const NoGrad off;
    return as_tensors(call_all(Watched{&call, &watch}, InputList().add_all(inputs)));
  };
  completes([&] { watched.call(leaf_copies(watched.point)); });
  return watch.captured;
}

}  // namespace

std::vector<GradcheckCulprit> ops_that_capture(const Recording& recording) {
  std::vector<GradcheckCulprit> culprits;
  std::set<const OpInfo*> found;
  for (const std::vector<RecordedCall>* calls : {&recording.calls, &recording.off_the_tape}) {
    for (const RecordedCall& call : *calls) {
      if (call.built_in || found.contains(call.op)) continue;
      const Tensor captured = captured_by(call);
      if (!captured.defined()) continue;
      found.insert(call.op);
      culprits.push_back(call.as_culprit());
      culprits.back().finding = fmt::format(
          "its forward reads a captured tensor of shape {} that requires grad, and gives it no "
          "gradient",
          brief(captured.shape()));
      culprits.back().hints = {"pass that tensor as an input, or detach() it if it is a constant"};
    }
  }
  return culprits;
}

}  // namespace retape::detail
