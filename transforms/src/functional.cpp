#include "retape/ops/functional.h"

#include "basis.h"
#include "forward/lost_tangents.h"
#include "retape/tensor.h"

namespace retape::detail {
namespace {

using autograd::FunctionalOptions;

/// One call of a function, on aliases of its inputs that require grad.
class Evaluation {
 public:
  Evaluation(const char* op, ListFunction function, const Tensors& given,
             const FunctionalOptions& options)
      : Evaluation(op, given, options) {
    run(function, inputs);
  }

  /// Leaves the call to `run`.
  Evaluation(const char* op, const Tensors& given, const FunctionalOptions& options)
      : op_(op), options_(options) {
    RETAPE_CHECK(!given.empty(), ValueError, "{}: there are no inputs", op);
    for (const Tensor& input : given) {
      RETAPE_CHECK(input.defined() && is_inexact(input.dtype()), DTypeError,
                   "{}: input {} must be a floating-point or complex tensor", op, inputs.size());
      // A view, so that one tensor given twice counts as two inputs.
      inputs.push_back(options.create_graph && input.requires_grad()
                           ? input.view_as(input)
                           : input.detach().requires_grad_());
    }
  }

  void run(ListFunction function, const Tensors& arguments) {
    outputs = function(arguments);
    for (const Tensor& output : outputs) {
      RETAPE_CHECK(output.defined(), ValueError, "{}: the function returned an undefined tensor",
                   op_);
    }
  }

  /// `v` for tensors of these shapes. Without one, a single number gets 1.
  Tensors checked(const Tensors& v, const Tensors& like, const char* kind) const {
    if (v.empty()) {
      RETAPE_CHECK(like.size() == 1 && like[0].numel() == 1, ValueError,
                   "{}: v may be left out only if the {} is one number", op_, kind);
      return {ones_like(like[0])};
    }
    RETAPE_CHECK(v.size() == like.size(), ValueError, "{}: v has {} tensors for {} {}s", op_,
                 v.size(), like.size(), kind);
    for (size_t i = 0; i < v.size(); ++i) {
      RETAPE_CHECK(v[i].shape() == like[i].shape(), ShapeError,
                   "{}: v has shape {} where {} {} has shape {}", op_, v[i].shape(), kind, i,
                   like[i].shape());
    }
    return v;
  }

  /// The vector-Jacobian product: the gradients of the tensors `of` with respect to the tensors
  /// `by`, given `seeds`. It gives zeros where there is no dependence.
  Tensors vjp_of(const Tensors& of, const Tensors& by, const Tensors& seeds, bool records) const {
    Tensors roots;
    autograd::GradOptions grad{.retain_graph = true, .create_graph = records, .allow_unused = true};
    for (size_t k = 0; k < of.size(); ++k) {
      if (!of[k].requires_grad()) {
        RETAPE_CHECK(!options_.strict, AutogradError,
                     "{}: an output or a derivative does not depend on the inputs, which strict "
                     "forbids",
                     op_);
        continue;
      }
      roots.push_back(of[k]);
      grad.grad_outputs.push_back(seeds[k]);
    }
    Tensors grads = autograd::grad(roots, requiring_grad(by), grad);
    Tensors all;
    auto next = grads.begin();
    for (const Tensor& target : by) {
      const Tensor found = target.requires_grad() ? *next++ : Tensor();
      RETAPE_CHECK(
          found.defined() || !options_.strict, AutogradError,
          "{}: an output or a derivative does not depend on input {}, which strict forbids", op_,
          all.size());
      all.push_back(found.defined() ? found : zeros_like(target));
    }
    return all;
  }

  /// The Jacobian of `of` with respect to the inputs, times `v`. A backward is linear in its seed,
  /// so differentiating it with respect to the seed gives this product, whatever the seed's value.
  Tensors jvp_of(const Tensors& of, const Tensors& v) const {
    Tensors seeds;
    for (const Tensor& output : of) {
      seeds.push_back(zeros_like(output).requires_grad_(is_inexact(output.dtype())));
    }
    return vjp_of(vjp_of(of, inputs, seeds, true), seeds, v, options_.create_graph);
  }

  /// Of the one real number that the function returned.
  Tensors gradient() const {
    RETAPE_CHECK(outputs.size() == 1 && outputs[0].numel() == 1 && !outputs[0].is_complex(),
                 ShapeError, "{}: the function must return one real number", op_);
    return vjp_of(outputs, inputs, {ones_like(outputs[0])}, true);
  }

  std::vector<Tensors> jacobian(const Tensors& of) const {
    std::vector<Tensors> blocks;
    for (const Tensor& output : of) blocks.push_back(blocks_of(output));
    return blocks;
  }

  Products with(Tensors product) const { return {finished(outputs), finished(std::move(product))}; }

  const InferenceMode recording{false};
  Tensors inputs;
  Tensors outputs;

 private:
  static Tensors requiring_grad(Tensors tensors) {
    std::erase_if(tensors, [](const Tensor& tensor) { return !tensor.requires_grad(); });
    return tensors;
  }

  Tensors finished(Tensors results) const {
    for (Tensor& result : results) {
      if (!options_.create_graph) result = result.detach();
    }
    return results;
  }

  Tensors blocks_of(const Tensor& output) const {
    if (options_.vectorize) {
      const auto row = [&](const Tensor& seed) {
        return vjp_of({output}, inputs, {seed}, options_.create_graph);
      };
      return finished(transforms::jacobian_rows(output, row, {}));
    }
    std::vector<Tensors> rows(inputs.size());
    for (int64_t y = 0; y < output.numel(); ++y) {
      const Tensor seed = output.new_zeros(output.numel());
      seed.select(0, y).fill_(1);
      const Tensors row =
          vjp_of({output}, inputs, {seed.view(output.shape())}, options_.create_graph);
      for (size_t i = 0; i < inputs.size(); ++i) rows[i].push_back(row[i]);
    }
    Tensors blocks;
    for (size_t i = 0; i < inputs.size(); ++i) {
      Shape shape = output.shape();
      shape.append(inputs[i].shape().begin(), inputs[i].shape().end());
      blocks.push_back(rows[i].empty() ? inputs[i].new_zeros(shape) : stack(rows[i]).view(shape));
    }
    return finished(std::move(blocks));
  }

  const char* op_;
  FunctionalOptions options_;
};

}  // namespace

Products vjp(ListFunction function, const Tensors& inputs, const Tensors& v,
             const FunctionalOptions& options) {
  const Evaluation at("vjp", function, inputs, options);
  const Tensors seeds = at.checked(v, at.outputs, "output");
  return at.with(at.vjp_of(at.outputs, at.inputs, seeds, options.create_graph));
}

Products jvp(ListFunction function, const Tensors& inputs, const Tensors& v,
             const FunctionalOptions& options) {
  Evaluation at("jvp", inputs, options);
  const Tensors directions = at.checked(v, at.inputs, "input");
  transforms::LostTangents lost;
  const auto run = [&](const Tensors& duals) {
    const InterceptorScope watching(lost);
    at.run(function, duals);
    for (const Tensor& output : at.outputs) lost.note(output);
    return at.outputs;
  };
  Tensors slopes = tangents_on_tape(run, at.inputs, directions);
  if (lost.follow_from(at.inputs)) return at.with(at.jvp_of(at.outputs, directions));
  Tensors zeros;
  for (const Tensor& output : at.outputs) zeros.push_back(zeros_like(output));
  // Only the tape tells which input an output does not depend on.
  if (options.strict) at.vjp_of(at.outputs, at.inputs, zeros, false);
  for (size_t k = 0; k < slopes.size(); ++k) {
    if (!slopes[k].defined()) slopes[k] = zeros[k];
  }
  return at.with(slopes);
}

Products hvp(ListFunction function, const Tensors& inputs, const Tensors& v,
             const FunctionalOptions& options) {
  const Evaluation at("hvp", function, inputs, options);
  return at.with(at.jvp_of(at.gradient(), at.checked(v, at.inputs, "input")));
}

Products vhp(ListFunction function, const Tensors& inputs, const Tensors& v,
             const FunctionalOptions& options) {
  const Evaluation at("vhp", function, inputs, options);
  const Tensors seeds = at.checked(v, at.inputs, "input");
  return at.with(at.vjp_of(at.gradient(), at.inputs, seeds, options.create_graph));
}

std::vector<Tensors> jacobian(ListFunction function, const Tensors& inputs,
                              const FunctionalOptions& options) {
  const Evaluation at("jacobian", function, inputs, options);
  return at.jacobian(at.outputs);
}

std::vector<Tensors> hessian(ListFunction function, const Tensors& inputs,
                             const FunctionalOptions& options) {
  const Evaluation at("hessian", function, inputs, options);
  return at.jacobian(at.gradient());
}

namespace {

void check_one_output(const char* op, size_t count) {
  RETAPE_CHECK(count == 1, ValueError,
               "{}: the function returned {} tensors; for several, pass the inputs as a vector", op,
               count);
}

}  // namespace

autograd::Product<Tensor> only(const char* op, const Products& products) {
  check_one_output(op, products.output.size());
  return {products.output[0], products.product[0]};
}

Tensor only(const char* op, const std::vector<Tensors>& blocks) {
  check_one_output(op, blocks.size());
  return blocks[0][0];
}

}  // namespace retape::detail
