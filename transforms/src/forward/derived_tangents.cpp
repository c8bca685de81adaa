// Tangents for ops that have only a backward.

#include <algorithm>
#include <complex>

#include "aliases.h"
#include "forward/dual_level.h"
#include "retape/autograd/history.h"
#include "retape/autograd/tape.h"
#include "retape/core/kernel_recorder.h"
#include "retape/tensor.h"

namespace retape::transforms {
namespace {

/// A zero that depends on its inputs, and throws if it is differentiated.
struct NoSecondDerivative {
  static constexpr const char* name = "tangent";
  static constexpr bool internal = true;
  static constexpr bool mixes_devices = true;
  const char* op;

  static Tensor forward(Inputs /*inputs*/) { return zeros({}, {float32, Device()}); }
  [[noreturn]] TensorList refuse() const {
    detail::fail<AutogradError>(
        "{}: this op is differentiable only once, so its tangent has no derivative; give it a "
        "tangent rule in differentiable ops",
        op);
  }
  TensorList backward(const Context& /*c*/) const { return refuse(); }
  TensorList tangent(const TangentContext& /*t*/) const { return refuse(); }
};

/// Seeds that a backward which clips or masks its gradient leaves alone, as it does unit vectors.
Tensor varied_seed(const Tensor& model) {
  const Tensor ramp = linspace(0.25, 0.75, model.numel(), {model.dtype(), model.device()});
  return (model.is_complex() ? ramp * std::complex(0.8, 0.6) : ramp).view(model.shape());
}

/// Compares the sum of seeds times tangents of the results with that of gradients times tangents of
/// the inputs. They are equal if the tape has followed all of a backward that is linear.
class AdjointTest {
 public:
  void add(const Tensor& a, const Tensor& b, int sign) {
    if (!a.defined() || !b.defined()) return;
    const Tensor terms = (a.detach().conj() * b.detach()).real().to(float64);
    const int64_t bytes = element_size(to_real(a.dtype()));
    const double tolerance = bytes == 8 ? 1e-7 : bytes == 4 ? 1e-4 : 0.05;
    gap_ = gap_ + sign * terms.sum().cpu();
    allowed_ = allowed_ + tolerance * terms.abs().sum().cpu();
  }

  bool fails() const { return detail::in_all_samples(gap_.abs() > allowed_).any().item<bool>(); }

 private:
  // The answer only picks between two ways to the same tangents, so a compiled function need not
  // ask.
  detail::HiddenRecorder hidden_;
  Tensor gap_ = zeros({}, {float64, Device()});
  Tensor allowed_ = gap_;
};

/// One call on a tape of its own.
class LocalTape {
 public:
  LocalTape(DualLevel& level, const OpCall& call, const TensorList& tangents, bool is_linked)
      : call_(call) {
    std::vector<detail::Edge> others;
    for (const Tensor& x : call.inputs) {
      const Tensor& tangent = tangents[inputs.size()];
      const bool is_tracked = tangent.defined() || (x.defined() && x.requires_grad());
      const SeenFrom with_tangent(&level);
      const Tensor start = is_tracked ? tracked(x, is_linked) : x;
      if (is_tracked) (tangent.defined() ? edges_ : others).push_back(detail::edge_of(start));
      if (tangent.defined()) tangents_.push_back(tangent);
      // A write would cut the edge off the tape, and a ForwardContext allows one to any input.
      const bool may_write =
          call.in_place ? inputs.empty() : is_tracked && call.op.forward_in_context;
      inputs.push_back(may_write ? start.clone() : start);
    }
    edges_.insert(edges_.end(), others.begin(), others.end());
    results = call.run(InputList().add_all(inputs));
  }

  /// A backward is linear in its seeds, so its derivative by them is the Jacobian, whatever their
  /// values. Empty if the tape cannot follow the backward, or if that is not linear.
  TensorList by_double_backward(bool records) const {
    Tensors outputs;
    Tensors seeds;
    std::vector<detail::Edge> boundary;
    const bool is_trusted = !is_custom(call_.op);
    for (const Tensor& result : results) {
      if (!result.requires_grad()) continue;
      outputs.push_back(result);
      seeds.push_back((is_trusted ? zeros_like(result) : varied_seed(result)).requires_grad_());
      boundary.push_back(detail::edge_of(seeds.back()));
    }
    const Tensors grads = backward(outputs, seeds, true);
    boundary.insert(boundary.end(), edges_.begin(), edges_.end());
    Tensors found(seeds.size());
    for (size_t i = 0; i < grads.size(); ++i) {
      if (!grads[i].defined()) continue;
      const Tensors terms =
          !grads[i].requires_grad()
              ? Tensors()
              : detail::grads_within({&grads[i], 1}, {&tangents_[i], 1}, boundary,
                                     {.create_graph = records, .unwanted = edges_.size()});
      // A gradient that owes nothing to the seeds is zero, or was computed on raw memory.
      if (std::ranges::none_of(terms, &Tensor::defined) && !is_trusted) return {};
      for (size_t k = 0; k < terms.size(); ++k) {
        if (terms[k].defined()) found[k] = found[k].defined() ? found[k] + terms[k] : terms[k];
      }
    }
    if (!is_trusted) {
      AdjointTest test;
      for (size_t k = 0; k < seeds.size(); ++k) test.add(seeds[k], found[k], 1);
      for (size_t i = 0; i < tangents_.size(); ++i) test.add(grads[i], tangents_[i], -1);
      if (test.fails()) return {};
    }
    TensorList all;
    auto next = found.begin();
    for (const Tensor& result : results) all.push_back(result.requires_grad() ? *next++ : Tensor());
    return all;
  }

  /// Takes one backward for each element of a result, which gives a row of the Jacobian.
  TensorList by_rows(bool records) const {
    InterceptorScope::announce_fallback(call_.op);
    const GradMode mode(records);
    const Tensor guard = call_all(NoSecondDerivative{call_.op.name}, defined_inputs())[0];
    TensorList all;
    for (const Tensor& result : results) {
      const bool has_rows = result.requires_grad() && result.numel() > 0;
      all.push_back(has_rows ? rows_times_tangents(result) + guard.to(to_real(result.dtype()))
                             : Tensor());
    }
    return all;
  }

  TensorList inputs;
  TensorList results;

 private:
  InputList defined_inputs() const {
    InputList defined;
    for (const Tensor& x : call_.inputs) {
      if (x.defined()) defined.add(x);
    }
    return defined;
  }

  Tensors backward(const Tensors& outputs, const Tensors& seeds, bool create_graph) const {
    return detail::grads_within(
        outputs, seeds, edges_,
        {.create_graph = create_graph, .unwanted = edges_.size() - tangents_.size()});
  }

  Tensor rows_times_tangents(const Tensor& result) const {
    Shape shape = result.shape();
    if (result.is_complex()) shape.push_back(2);
    const TensorOptions reals{to_real(result.dtype()), result.device()};
    const int64_t count = result.numel() * (result.is_complex() ? 2 : 1);
    const auto shaped = [&](const Tensor& flat) {
      return result.is_complex() ? flat.view(shape).view_as_complex() : flat.view(shape);
    };
    Tensors products;
    for (int64_t row = 0; row < count; ++row) {
      const Tensor seed = zeros(count, reals);
      seed.select(0, row).fill_(1);
      const Tensors grads = backward({result}, {shaped(seed)}, false);
      Tensor sum = zeros({}, reals);
      for (size_t i = 0; i < grads.size(); ++i) {
        if (grads[i].defined())
          sum = sum + (grads[i].conj() * tangents_[i]).sum().real().to(sum.device(), sum.dtype());
      }
      products.push_back(sum);
    }
    return shaped(stack(products));
  }

  const OpCall& call_;
  Tensors tangents_;
  std::vector<detail::Edge> edges_;  ///< of the inputs that have tangents, and then of the others
};

}  // namespace

TensorList DualLevel::derive(const OpCall& call, const TensorList& tangents) {
  const auto wants_grad = [](const Tensor& x) { return x.defined() && x.requires_grad(); };
  bool is_linked = are_tangents_recorded();
  for (const Tensor& x : call.inputs) is_linked = is_linked || wants_grad(x);
  is_linked = is_linked && is_grad_enabled();
  const bool records =
      is_linked || (is_grad_enabled() && std::ranges::any_of(tangents, wants_grad));

  TensorList inputs;
  TensorList results;
  {
    const InferenceMode recording(false);
    const LocalTape tape(*this, call, tangents, is_linked);
    TensorList found =
        call.op.once_differentiable ? TensorList() : tape.by_double_backward(records);
    if (found.empty()) found = tape.by_rows(records);
    inputs = tape.inputs;
    results = tape.results;
    attach_all(call.op, InputList().add_all(inputs), results, found);
  }
  const SeenFrom with_tangents(this);
  for (Tensor& result : results) {
    const int64_t written =
        std::ranges::find_if(inputs, [&](const Tensor& x) { return x.is_same(result); }) -
        inputs.begin();
    if (!is_linked) result = off_tape(result);
    if (written < inputs.size() && !inputs[written].is_same(call.inputs[written])) {
      result = call.inputs[written].copy_(result);
    }
  }
  return results;
}

}  // namespace retape::transforms
