// Autograd's own ways of making a tensor, as ops, so that interceptors see them.

#include "families.h"
#include "retape/autograd/grad_mode.h"
#include "retape/autograd/history.h"
#include "retape/autograd/thread_state.h"
#include "retape/core/annex.h"
#include "retape/core/make.h"
#include "retape/ops/registry.h"
#include "shapes_fit.h"

namespace retape {
namespace {

struct Detach {
  static constexpr const char* name = "detach";
  static constexpr bool gives_constants = true;
  static constexpr Batching batching = Batching::handles_only;

  static Tensor forward(const Tensor& x) {
    Tensor result = detail::alias(x);
    if (detail::thread_state.transforms.has_levels()) {
      result.impl().history.alias_id = detail::new_alias_id();
    }
    return result;
  }
};

struct SetData {
  static constexpr const char* name = "set_data";
  static constexpr bool gives_constants = true;
  static constexpr bool mixes_devices = true;
  static constexpr Batching batching = Batching::handles_only;

  static TensorList forward(const Tensor& x, const Tensor& data) {
    detail::replace_data(x, data);
    return {};
  }
};

/// Its result shows the leaf's whole gradient so far. A frozen leaf gives none.
struct AccumulateGrad {
  static constexpr const char* name = "accumulate_grad";
  static constexpr bool gives_constants = true;
  detail::Ref<autograd::Node> accumulator;
  bool create_graph;

  TensorList forward(const Tensor& grad) const {
    detail::check_shapes_fit(name, grad.shape() == accumulator->outputs[0].shape());
    const GradMode mode(create_graph);
    Tensor total = detail::accumulate_into(*accumulator, grad);
    return total.defined() ? TensorList(std::move(total)) : TensorList();
  }
};

}  // namespace

Tensor Tensor::detach() const { return call(Detach(), *this); }

void Tensor::set_data(const Tensor& data) const { call_all(SetData(), InputList(*this, data)); }

bool detail::accumulate_as_op(autograd::Node& accumulator, const Tensor& grad) {
  const AccumulateGrad op{Ref<autograd::Node>::share(&accumulator), is_grad_enabled()};
  return !call_all(op, InputList(grad)).empty();
}

void detail::register_tape_ops() { OpFamily("copy").add<Detach, SetData, AccumulateGrad>(); }

}  // namespace retape
