// The transforms of forward mode.

#include <algorithm>

#include "basis.h"
#include "forward/dual_level.h"
#include "retape/core/layout.h"
#include "retape/tensor.h"

namespace retape::detail {
namespace {

/// Rules pass tangents on and expand them freely, but the caller may write to what it gets.
Tensor own_copy(const Tensor& tangent, const Tensors& given, const Tensors& earlier) {
  const auto is_alias = [&](const Tensor& other) {
    return other.defined() && other.impl().storage.get() == tangent.impl().storage.get();
  };
  const bool is_own = is_dense(tangent) && std::ranges::none_of(given, is_alias) &&
                      std::ranges::none_of(earlier, is_alias);
  return is_own ? tangent : tangent.clone();
}

Derivatives push_forward_as(const char* op, Differentiable function, const Tensors& primals,
                            const Tensors& tangents, bool strict) {
  RETAPE_CHECK(primals.size() == tangents.size() && !primals.empty(), ValueError,
               "{}: got {} tangents for {} primals", op, tangents.size(), primals.size());
  transforms::DualLevel level;
  Tensors duals;
  for (const Tensor& primal : primals)
    duals.push_back(level.make_dual(op, primal, tangents[duals.size()]));
  Derivatives result{function(duals), {}};
  for (const Tensor& value : result.outputs.values) {
    RETAPE_CHECK(value.defined(), ValueError, "{}: the function returned an undefined tensor", op);
    const Tensor tangent = level.tangent_of(value);
    RETAPE_CHECK(tangent.defined() || !strict, AutogradError,
                 "{}: output {} does not depend on the inputs, which strict forbids", op,
                 result.derivatives.size());
    result.derivatives.push_back(tangent.defined() ? own_copy(tangent, tangents, result.derivatives)
                                                   : zeros_like(value));
  }
  for (const Tensors* outputs : {&result.outputs.values, &result.outputs.aux}) {
    for (const Tensor& x : *outputs) {
      if (x.defined()) level.forget(*x.impl().storage);
    }
  }
  return result;
}

}  // namespace

Derivatives push_forward(Differentiable function, const Tensors& primals, const Tensors& tangents,
                         bool strict) {
  return push_forward_as("jvp", function, primals, tangents, strict);
}

Tensors tangents_on_tape(ListFunction function, const Tensors& inputs, const Tensors& tangents) {
  transforms::DualLevel level(true);
  Tensors duals;
  for (const Tensor& x : inputs) duals.push_back(level.make_dual("jvp", x, tangents[duals.size()]));
  Tensors found;
  for (const Tensor& output : function(duals)) {
    const Tensor tangent = output.defined() ? level.tangent_of(output) : output;
    found.push_back(tangent.defined() ? own_copy(tangent, tangents, found) : tangent);
  }
  return found;
}

Derivatives jacfwd(Differentiable function, const Tensors& inputs,
                   const func::JacobianOptions& options) {
  transforms::check_real("jacfwd", "input", inputs);
  int64_t total = 0;
  for (const Tensor& x : inputs) total += x.numel();

  size_t value_count = 0;
  const auto column = [&](const Tensor& index) {
    Tensors tangents;
    int64_t first = 0;
    for (const Tensor& x : inputs) {
      tangents.push_back(transforms::unit_vector(x, index, first));
      first += x.numel();
    }
    std::vector<uint64_t> versions;
    for (const Tensor& x : inputs) versions.push_back(x.impl().storage->version());
    auto [outputs, all] = push_forward_as("jacfwd", function, inputs, tangents, false);
    // Each chunk would start from other values.
    for (size_t i = 0; options.chunk_size && i < inputs.size(); ++i) {
      RETAPE_CHECK(inputs[i].impl().storage->version() == versions[i], AutogradError,
                   "jacfwd: the function has changed its input {} in place; clone it first", i);
    }
    transforms::check_real("jacfwd", "output", outputs.values);
    value_count = all.size();
    all.insert(all.end(), outputs.aux.begin(), outputs.aux.end());
    return all;
  };
  // At least one column runs, from which the aux is taken.
  const Tensors columns =
      transforms::for_each_index(std::max<int64_t>(total, 1), inputs[0].device(), column, options);

  Derivatives result;
  for (size_t k = value_count; k < columns.size(); ++k) {
    result.outputs.aux.push_back(columns[k].defined() ? columns[k].select(0, 0) : Tensor());
  }
  for (size_t k = 0; k < value_count; ++k) {
    const Shape of_value = columns[k].shape().sublist(1, columns[k].dim());
    const Tensor matrix = columns[k].movedim(0, -1);
    int64_t first = 0;
    for (const Tensor& x : inputs) {
      const Tensor block =
          x.numel() == matrix.size(-1) ? matrix : matrix.narrow(-1, first, x.numel());
      result.derivatives.push_back(
          block.reshape(transforms::joined_shape(of_value, x.shape())).contiguous());
      first += x.numel();
    }
  }
  return result;
}

}  // namespace retape::detail
