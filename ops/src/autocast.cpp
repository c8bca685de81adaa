#include "retape/ops/autocast.h"

#include <utility>

#include "autocast_state.h"
#include "retape/autograd/thread_state.h"
#include "retape/ops/interceptor.h"

namespace retape {
namespace {

bool have_one_dtype(Inputs inputs) {
  const Tensor* first = nullptr;
  for (const Tensor& x : inputs) {
    if (!x.defined()) continue;
    if (!first) first = &x;
    if (x.dtype() != first->dtype()) return false;
  }
  return true;
}

class Scope;
constinit thread_local const Scope* innermost = nullptr;

class Scope final : public detail::Shared, public Interceptor {
 public:
  Scope(DeviceType type, std::optional<DType> dtype)
      : type_(type), dtype_(dtype), enclosing_(std::exchange(innermost, this)) {}
  // A scope on the heap, such as Python's, may be destroyed after the scope that encloses it. So
  // ending a scope also ends those inside it, and destroying one of them later does nothing.
  ~Scope() override {
    for (const Scope* open = innermost; open; open = open->enclosing_) {
      if (open == this) innermost = enclosing_;
    }
  }

  static std::optional<DType> dtype_for(DeviceType type) {
    const Scope* scope = innermost;
    while (scope && scope->type_ != type) scope = scope->enclosing_;
    return scope ? scope->dtype_ : std::nullopt;
  }

  bool sees_whole(const OpInfo& composition) const override {
    return composition.autocast != AutocastRule::none;
  }

  TensorList forward(const OpCall& call) override {
    if (call.in_place || call.op.autocast == AutocastRule::none) return call.run(call.inputs);
    if (call.op.autocast == AutocastRule::promote && have_one_dtype(call.inputs)) {
      return call.run(call.inputs);
    }
    TensorList inputs;
    for (const Tensor& x : call.inputs) inputs.push_back(cast(x, call.op.autocast));
    return call.run(InputList().add_all(inputs));
  }

 private:
  static Tensor cast(const Tensor& x, AutocastRule rule) {
    if (!x.defined() || !x.is_floating_point() || x.dtype() == float64 || x.impl().is_number) {
      return x;
    }
    const std::optional<DType> narrow = dtype_for(x.device().type());
    if (!narrow || (rule == AutocastRule::float32_off_cpu && x.device().is_cpu())) return x;
    return x.to(rule == AutocastRule::lower_precision ? *narrow : float32);
  }

  DeviceType type_;
  std::optional<DType> dtype_;
  const Scope* enclosing_;
  InterceptorScope scope_{*this};
};

}  // namespace

Autocast::Autocast(Device device, const AutocastOptions& options) {
  const DType dtype =
      options.dtype.value_or(device.type() == DeviceType::cuda ? float16 : bfloat16);
  RETAPE_CHECK(!options.enabled || dtype == float16 || dtype == bfloat16, DTypeError,
               "Autocast: the dtype must be float16 or bfloat16, got {}", dtype);
  scope_ = detail::Ref<detail::Shared>::adopt(
      new Scope(device.type(), options.enabled ? std::optional(dtype) : std::nullopt));
}

Autocast::~Autocast() = default;

std::optional<DType> autocast_dtype(Device device) { return Scope::dtype_for(device.type()); }

bool detail::is_observed() {
  const Interceptor* next = thread_state.interceptor;
  while (dynamic_cast<const Scope*>(next)) next = next->outer();
  return next != nullptr;
}

std::optional<DType> detail::autocast_in_effect(DeviceType type) {
  for (const Interceptor* next = thread_state.interceptor; next; next = next->outer()) {
    if (dynamic_cast<const Scope*>(next)) return Scope::dtype_for(type);
  }
  return std::nullopt;
}

}  // namespace retape
