// Checking a function by the parameters that it reads from a module.

#include <algorithm>
#include <deque>
#include <set>

#include "gradcheck/check.h"
#include "retape/autograd/history.h"
#include "retape/nn/module.h"

namespace retape::detail {
namespace {

/// Lets a tensor show another's elements and pass its gradient to it, through every handle, until
/// the end of the scope. Its own elements, gradient and hooks are set aside untouched.
class Disguise {
 public:
  explicit Disguise(Tensor tensor) : tensor_(std::move(tensor)) {
    copy_layout(own_, tensor_.impl());
    std::swap(own_.history, tensor_.impl().history);
  }
  Disguise(const Disguise&) = delete;
  Disguise& operator=(const Disguise&) = delete;
  ~Disguise() {
    copy_layout(tensor_.impl(), own_);
    std::swap(own_.history, tensor_.impl().history);
  }

  void show(const Tensor& other) const {
    TensorImpl& impl = tensor_.impl();
    copy_layout(impl, other.impl());
    impl.history = {};
    if (other.requires_grad()) set_edge(impl, edge_of(other));
  }

 private:
  static void copy_layout(TensorImpl& to, const TensorImpl& from) {
    to.dtype = from.dtype;
    to.contiguous = from.contiguous;
    to.storage = from.storage;
    to.offset = from.offset;
    to.strides = from.strides;
  }

  Tensor tensor_;
  TensorImpl own_;
};

}  // namespace

std::vector<NamedTensor> state_of(const nn::Module& module) {
  std::vector<NamedTensor> state = module.named_parameters();
  std::ranges::copy(module.named_buffers(), std::back_inserter(state));
  return state;
}

GradcheckReport check_with_state(int order, ListFunction function, const Tensors& inputs,
                                 const std::vector<NamedTensor>& state,
                                 const GradcheckOptions& options) {
  const auto own = [](const Tensor& tensor) {
    return tensor.defined() ? tensor.detach().requires_grad_(tensor.requires_grad()) : Tensor();
  };
  Subject subject{.function = {}, .point = {}, .names = std::vector<std::string>(inputs.size())};
  std::ranges::transform(inputs, std::back_inserter(subject.point), own);
  for (const auto& [name, tensor] : state) {
    subject.point.push_back(own(tensor));
    subject.names.push_back(name);
  }

  // A tensor that is listed twice is disguised once.
  std::deque<Disguise> disguises;
  std::vector<size_t> positions;
  std::set<const TensorImpl*> seen;
  for (size_t n = 0; n < state.size(); ++n) {
    if (!seen.insert(&state[n].tensor.impl()).second) continue;
    disguises.emplace_back(state[n].tensor);
    positions.push_back(inputs.size() + n);
  }
  subject.before_backward = [&](const Tensors& arguments) {
    for (size_t n = 0; n < disguises.size(); ++n) disguises[n].show(arguments[positions[n]]);
  };
  subject.function = [&](const Tensors& arguments) {
    subject.before_backward(arguments);
    return function(Tensors(arguments.begin(), arguments.begin() + std::ssize(inputs)));
  };
  return check(order, subject, options, true);
}

}  // namespace retape::detail
