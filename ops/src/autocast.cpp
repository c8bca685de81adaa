#include "retape/ops/autocast.h"

#include <algorithm>
#include <string_view>

#include "autocast_rules.h"
#include "retape/autograd/thread_state.h"
#include "retape/ops/interceptor.h"

namespace retape {
namespace {

// PyTorch's lists, by the names of op structs. Composed ops ask autocast_rules.h instead.
constexpr std::string_view in_16_bits[] = {
    "addmm", "baddbmm", "bmm", "convolution", "linear", "mm", "transposed_convolution"};
constexpr std::string_view in_float32[] = {"cdist", "prod"};
constexpr std::string_view in_float32_off_the_cpu[] = {
    "acos",  "asin", "cosh",       "cumprod",    "cumsum",  "erfinv",      "exp",
    "expm1", "log",  "log10",      "log1p",      "log2",    "log_softmax", "logsumexp",
    "norm",  "pow",  "reciprocal", "rsqrt",      "sinh",    "softmax",     "softplus",
    "sum",   "tan",  "layer_norm", "group_norm", "rms_norm"};

template <size_t N>
bool is_in(const std::string_view (&names)[N], std::string_view name) {
  return std::ranges::find(names, name) != std::end(names);
}

class Scope;
constinit thread_local const Scope* innermost = nullptr;

class Scope final : public detail::Shared, public Interceptor {
 public:
  Scope(DeviceType type, std::optional<DType> dtype)
      : type_(type), dtype_(dtype), enclosing_(std::exchange(innermost, this)) {}
  // A scope on the heap may outlast the one that it began in, and ends with that one.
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

  TensorList forward(const OpCall& call) override {
    if (call.in_place || call.inputs.size() == 0 || !call.inputs[0].defined()) {
      return call.run(call.inputs);
    }
    const std::optional<DType> dtype = dtype_of(call.op.name, call.inputs[0].device().type());
    if (!dtype) return call.run(call.inputs);
    TensorList inputs;
    for (const Tensor& x : call.inputs) {
      const bool casts =
          x.defined() && x.is_floating_point() && x.dtype() != float64 && !x.impl().is_number;
      inputs.push_back(casts ? x.to(*dtype) : x);
    }
    return call.run(InputList().add_all(inputs));
  }

 private:
  static std::optional<DType> dtype_of(std::string_view op, DeviceType type) {
    const std::optional<DType> narrow = dtype_for(type);
    if (!narrow || is_in(in_16_bits, op)) return narrow;
    const bool widens =
        is_in(in_float32, op) || (type != DeviceType::cpu && is_in(in_float32_off_the_cpu, op));
    return widens ? std::optional(float32) : std::nullopt;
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

std::optional<DType> detail::autocast_in_effect(DeviceType type) {
  for (const Interceptor* next = thread_state.interceptor; next; next = next->outer()) {
    if (dynamic_cast<const Scope*>(next)) return Scope::dtype_for(type);
  }
  return std::nullopt;
}

}  // namespace retape
