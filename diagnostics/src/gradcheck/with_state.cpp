// Checks the gradients of tensors that a function reads without being passed them, such as a
// module's parameters.

#include <algorithm>
#include <deque>

#include "gradcheck/check.h"
#include "gradcheck/recording.h"
#include "retape/autograd/history.h"
#include "retape/nn/module.h"

namespace retape::detail {
namespace {

/// Until the end of the scope, lets a tensor be redirected to another: every handle to it then
/// shows the other's elements, and its gradient flows to the other. Its own elements, gradient and
/// hooks are set aside and restored afterwards.
class ScopedRedirect {
 public:
  explicit ScopedRedirect(Tensor tensor) : tensor_(std::move(tensor)) {
    copy_layout(own_, tensor_.impl());
    std::swap(own_.history, tensor_.impl().history);
  }
  ScopedRedirect(const ScopedRedirect&) = delete;
  ScopedRedirect& operator=(const ScopedRedirect&) = delete;
  ~ScopedRedirect() {
    copy_layout(tensor_.impl(), own_);
    std::swap(own_.history, tensor_.impl().history);
  }

  void redirect_to(const Tensor& other) const {
    TensorImpl& impl = tensor_.impl();
    copy_layout(impl, other.impl());
    impl.history = {};
    impl.history.alias_id = other.impl().history.alias_id;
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

/// The leaves that the function captures. If the function throws, this returns none, and the check
/// itself reports the error.
Tensors captured_by(ListFunction function, const Tensors& inputs) {
  const InferenceMode recording(false);
  for (const Tensors& point : {widened_to(float64, inputs), inputs}) {
    try {
      return Recording({function, point}).other_leaves;
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    }
  }
  return {};
}

GradcheckReport check_with_redirects(int order, ListFunction function, const Tensors& inputs,
                                     const std::vector<NamedTensor>& state,
                                     const GradcheckOptions& options, bool has_all_leaves) {
  Tensors originals = inputs;
  TestCase test_case{.function = {}, .point = {}, .names = std::vector<std::string>(inputs.size())};
  // A module is not run here to find captured leaves. Before the redirects are in place, it could
  // write to its own buffers.
  Tensors hidden = has_all_leaves ? Tensors() : captured_by(function, inputs);
  for (const auto& [name, tensor] : state) {
    originals.push_back(tensor);
    hidden.push_back(tensor);
    test_case.names.push_back(name);
  }
  for (const Tensor& tensor : originals) {
    test_case.point.push_back(tensor.defined() ? leaf_copy(tensor, tensor.dtype()) : Tensor());
  }

  std::deque<ScopedRedirect> redirects;
  std::vector<size_t> positions;
  for (size_t i = 0; i < originals.size(); ++i) {
    const auto is_this = [&](const Tensor& tensor) { return tensor.is_same(originals[i]); };
    if (std::erase_if(hidden, is_this) == 0) continue;
    redirects.emplace_back(originals[i]);
    positions.push_back(i);
  }
  test_case.before_backward = [&](const Tensors& arguments) {
    for (size_t n = 0; n < redirects.size(); ++n) redirects[n].redirect_to(arguments[positions[n]]);
  };
  test_case.function = [&](const Tensors& arguments) {
    test_case.before_backward(arguments);
    return function(Tensors(arguments.begin(), arguments.begin() + std::ssize(inputs)));
  };
  return check(order, test_case, options, has_all_leaves);
}

}  // namespace

std::vector<NamedTensor> state_of(const nn::Module& module) {
  std::vector<NamedTensor> state = module.named_parameters();
  std::ranges::copy(module.named_buffers(), std::back_inserter(state));
  return state;
}

Tensor as_checked_input(const Tensor& input) {
  if (!has_derivatives(input) || input.requires_grad()) return input;
  const InferenceMode recording(false);
  return leaf_copy(input, input.dtype()).requires_grad_();
}

GradcheckReport check_function(int order, ListFunction function, const Tensors& inputs,
                               const GradcheckOptions& options) {
  return check_with_redirects(order, function, inputs, {}, options, false);
}

GradcheckReport check_with_state(int order, ListFunction function, const Tensors& inputs,
                                 const std::vector<NamedTensor>& state,
                                 const GradcheckOptions& options) {
  return check_with_redirects(order, function, inputs, state, options, true);
}

}  // namespace retape::detail
