// vmap, forward mode and the transforms of functions, on flat lists of tensors.

#include "python_function.h"
#include "retape/autograd/forward_ad.h"
#include "retape/func/detail/flat.h"
#include "retape/func/modules.h"
#include "table.h"

namespace retape::python {
namespace {

func::Randomness randomness_of(std::string_view name) {
  return static_cast<func::Randomness>(
      position_of("randomness", name, {"error", "different", "same"}));
}

std::vector<MaybeInt> dims_of(nb::handle sequence) {
  std::vector<MaybeInt> dims;
  for (const nb::handle dim : sequence) dims.push_back(value_of<MaybeInt>(dim, "vmap: a dim"));
  return dims;
}

// `function(tensors)` returns (results, out_dims).
Tensors vmap(nb::handle function, const Tensors& inputs, nb::handle in_dims,
             std::string_view randomness, MaybeInt chunk_size) {
  std::vector<MaybeInt> out_dims;
  const auto run = [&](const Tensors& samples) {
    const IntoPython inside;
    const nb::object parts = function(to_python(samples));
    out_dims = dims_of(parts[1]);
    return returned_tensors(parts[0]);
  };
  return detail::vmap(
      run, inputs, dims_of(in_dims), [&](size_t k) { return out_dims.at(k); },
      randomness_of(randomness), chunk_size);
}

// `function(tensors)` returns (values, aux).
auto differentiable(nb::handle function) {
  return [function](const Tensors& inputs) {
    const IntoPython inside;
    const nb::object parts = function(to_python(inputs));
    return detail::Outputs{returned_tensors(parts[0]), returned_tensors(parts[1])};
  };
}

nb::object as_tuple(const detail::Outputs& outputs, const nb::object& last) {
  return nb::make_tuple(to_python(outputs.values), to_python(outputs.aux), last);
}

nb::object as_tuple(const detail::Derivatives& result) {
  return as_tuple(result.outputs, to_python(result.derivatives));
}

using Pullback = decltype(detail::Linearized::pullback);

}  // namespace

void bind_transforms(const Table& table) {
  const Table transforms = table.submodule("_transforms").holding_gil();
  transforms.function("vmap(func, inputs, in_dims, randomness, chunk_size)", vmap);
  transforms.function("grad_and_value(func, inputs)",
                      [](nb::handle function, const Tensors& inputs) {
                        return as_tuple(detail::grad_and_value(differentiable(function), inputs));
                      });
  transforms.function("vjp(func, inputs)", [](nb::handle function, const Tensors& inputs) {
    const detail::Linearized at = detail::linearize(differentiable(function), inputs);
    return as_tuple(at.outputs, boxed(at.pullback));
  });
  transforms.function("pull_back(pullback, cotangents)",
                      [](nb::handle pullback, const Tensors& cotangents) {
                        return unboxed<Pullback>(pullback)(cotangents);
                      });
  transforms.function(
      "jvp(func, primals, tangents, strict)",
      [](nb::handle function, const Tensors& primals, const Tensors& tangents, bool strict) {
        return as_tuple(detail::push_forward(differentiable(function), primals, tangents, strict));
      });
  transforms.function("jacobian(func, inputs, forward, chunk_size, randomness)",
                      [](nb::handle function, const Tensors& inputs, bool forward,
                         MaybeInt chunk_size, std::string_view randomness) {
                        const auto jacobian = forward ? detail::jacfwd : detail::jacrev;
                        return as_tuple(jacobian(differentiable(function), inputs,
                                                 {chunk_size, randomness_of(randomness)}));
                      });
  transforms.function("stack_members(name, tensors)", detail::stack_members);
  transforms.function("has_tangent(tensor)", detail::has_tangent);
  transforms.function("make_dual(tensor, tangent)", autograd::forward_ad::make_dual);
  transforms.function("unpack_dual(tensor)", [](In dual) {
    const auto [primal, tangent] = autograd::forward_ad::unpack_dual(dual);
    return Tensors{primal, tangent};
  });
}

}  // namespace retape::python
