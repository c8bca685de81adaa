#pragma once

#include <vector>

#include "retape/autograd/list_function.h"
#include "retape/core/api.h"

// Derivatives of a function at a point. The function takes its tensors one by one or as a
// `const std::vector<Tensor>&`. Given one tensor it must return one; given a list it may return
// several. The inputs need not require grad, and their grad() is left alone.

namespace retape {
namespace autograd {

struct FunctionalOptions {
  bool create_graph = false;  ///< the results can be differentiated again
  bool strict = false;        ///< an output that does not depend on an input is an error, not zeros
  /// For jacobian and hessian: all rows take one backward pass, under vmap. That is faster, and
  /// needs more memory.
  bool vectorize = false;
};

/// What the function returned, and the product that was asked for.
template <class T>
struct Product {
  T output;
  T product;
};

}  // namespace autograd

namespace detail {

using Products = autograd::Product<Tensors>;
using ProductFunction = Products(ListFunction function, const Tensors& inputs, const Tensors& v,
                                 const autograd::FunctionalOptions& options);
using MatrixFunction = std::vector<Tensors>(ListFunction function, const Tensors& inputs,
                                            const autograd::FunctionalOptions& options);

RETAPE_API ProductFunction vjp, jvp, hvp, vhp;
RETAPE_API MatrixFunction jacobian, hessian;

RETAPE_API autograd::Product<Tensor> only(const char* op, const Products& products);
RETAPE_API Tensor only(const char* op, const std::vector<Tensors>& blocks);

inline Tensors as_tensors_if_defined(const Tensor& v) {
  return v.defined() ? Tensors{v} : Tensors();
}

}  // namespace detail

namespace autograd {

/// `v` times the Jacobian. `v` is shaped as the outputs, and one number may go without.
template <class F>
Product<std::vector<Tensor>> vjp(F&& function, const std::vector<Tensor>& inputs,
                                 const std::vector<Tensor>& v = {},
                                 const FunctionalOptions& options = {}) {
  return detail::vjp(detail::as_list_function("vjp", function), inputs, v, options);
}

template <class F>
Product<Tensor> vjp(F&& function, const Tensor& input, const Tensor& v = {},
                    const FunctionalOptions& options = {}) {
  return detail::only(
      "vjp", vjp(function, detail::as_tensors(input), detail::as_tensors_if_defined(v), options));
}

/// The Jacobian times `v`, which is shaped as the inputs. It uses forward mode.
template <class F>
Product<std::vector<Tensor>> jvp(F&& function, const std::vector<Tensor>& inputs,
                                 const std::vector<Tensor>& v = {},
                                 const FunctionalOptions& options = {}) {
  return detail::jvp(detail::as_list_function("jvp", function), inputs, v, options);
}

template <class F>
Product<Tensor> jvp(F&& function, const Tensor& input, const Tensor& v = {},
                    const FunctionalOptions& options = {}) {
  return detail::only(
      "jvp", jvp(function, detail::as_tensors(input), detail::as_tensors_if_defined(v), options));
}

/// The Hessian of a function with one real result, times `v`, which is shaped as the inputs.
template <class F>
Product<std::vector<Tensor>> hvp(F&& function, const std::vector<Tensor>& inputs,
                                 const std::vector<Tensor>& v = {},
                                 const FunctionalOptions& options = {}) {
  return detail::hvp(detail::as_list_function("hvp", function), inputs, v, options);
}

template <class F>
Product<Tensor> hvp(F&& function, const Tensor& input, const Tensor& v = {},
                    const FunctionalOptions& options = {}) {
  return detail::only(
      "hvp", hvp(function, detail::as_tensors(input), detail::as_tensors_if_defined(v), options));
}

/// `v` times the Hessian: hvp for half the work, wherever the second derivatives are continuous.
template <class F>
Product<std::vector<Tensor>> vhp(F&& function, const std::vector<Tensor>& inputs,
                                 const std::vector<Tensor>& v = {},
                                 const FunctionalOptions& options = {}) {
  return detail::vhp(detail::as_list_function("vhp", function), inputs, v, options);
}

template <class F>
Product<Tensor> vhp(F&& function, const Tensor& input, const Tensor& v = {},
                    const FunctionalOptions& options = {}) {
  return detail::only(
      "vhp", vhp(function, detail::as_tensors(input), detail::as_tensors_if_defined(v), options));
}

/// `result[k][i]` is output k by input i, with the output's dims first.
template <class F>
std::vector<std::vector<Tensor>> jacobian(F&& function, const std::vector<Tensor>& inputs,
                                          const FunctionalOptions& options = {}) {
  return detail::jacobian(detail::as_list_function("jacobian", function), inputs, options);
}

template <class F>
Tensor jacobian(F&& function, const Tensor& input, const FunctionalOptions& options = {}) {
  return detail::only("jacobian", jacobian(function, detail::as_tensors(input), options));
}

/// `result[i][j]` is the one real result by inputs i and j.
template <class F>
std::vector<std::vector<Tensor>> hessian(F&& function, const std::vector<Tensor>& inputs,
                                         const FunctionalOptions& options = {}) {
  return detail::hessian(detail::as_list_function("hessian", function), inputs, options);
}

template <class F>
Tensor hessian(F&& function, const Tensor& input, const FunctionalOptions& options = {}) {
  return detail::only("hessian", hessian(function, detail::as_tensors(input), options));
}

}  // namespace autograd
}  // namespace retape
