#pragma once

#include <vector>

#include "retape/func.h"
#include "support/check.h"

namespace retape::testing {

using Unary = Callback<Tensor(const Tensor&)>;

inline constexpr Tolerance to_rounding = {1e-8, 1e-9};
inline constexpr auto shared = std::nullopt;  ///< among in_dims and out_dims

inline Tensor doubles(const Shape& shape) { return randn(shape, {.dtype = float64}); }

/// Fixed numbers without a pattern, in the shape of `like`.
inline Tensor weights_like(const Tensor& like) {
  return sin(1 + arange(like.numel(), {.dtype = float64})).view(like.shape());
}

inline Tensor in_a_loop(const Unary& function, const Tensor& samples) {
  std::vector<Tensor> results;
  for (const Tensor& sample : samples.unbind()) results.push_back(function(sample));
  return stack(results);
}

/// Compares the first derivatives of a function of float64 numbers, alone and under vmap, with
/// those of ordinary backward passes.
inline void check_first_order(const Unary& f, const Tensor& x) {
  using namespace func;
  const Unary jacobian = [&](const Tensor& at) { return autograd::jacobian(f, at); };
  const Tensor samples = stack({x, x * 0.98, x * 0.96});
  const Tensor expected = in_a_loop(jacobian, samples);
  CHECK_CLOSE(jacrev(f)(x), expected[0], to_rounding);
  CHECK_CLOSE(jacfwd(f)(x), expected[0], to_rounding);
  CHECK_CLOSE(vmap(f)(samples), in_a_loop(f, samples), to_rounding);
  CHECK_CLOSE(vmap(jacrev(f))(samples), expected, to_rounding);
  CHECK_CLOSE(vmap(jacfwd(f))(samples), expected, to_rounding);

  const Tensor step = weights_like(samples);
  const Tensor slopes =
      in_a_loop([&](const Tensor& pair) { return autograd::jvp(f, pair[0], pair[1]).product; },
                stack({samples, step}, 1));
  CHECK_CLOSE(jvp(vmap(f), samples, step).second, slopes, to_rounding);
  CHECK_CLOSE(jvp(f, x, step[0]).second, slopes[0], to_rounding);
  const auto looped = [&](const Tensor& all) { return in_a_loop(f, all); };
  const Tensor seeds = weights_like(slopes);
  CHECK_CLOSE(vjp(vmap(f), samples).second(seeds), autograd::vjp(looped, samples, seeds).product,
              to_rounding);
}

/// The same for the second derivatives of a weighted sum of squares, in every order of the modes.
inline void check_second_order(const Unary& f, const Tensor& x) {
  using namespace func;
  const auto loss = [&](const Tensor& at) {
    const Tensor y = f(at);
    return ((y + y * y) * weights_like(y)).sum();
  };
  const Tensor samples = stack({x, x * 0.98});
  const Tensor expected =
      in_a_loop([&](const Tensor& at) { return autograd::hessian(loss, at); }, samples);
  CHECK_CLOSE(jacfwd(jacfwd(loss))(x), expected[0], to_rounding);
  CHECK_CLOSE(jacrev(jacfwd(loss))(x), expected[0], to_rounding);
  CHECK_CLOSE(vmap(hessian(loss))(samples), expected, to_rounding);
  CHECK_CLOSE(vmap(jacrev(jacrev(loss)))(samples), expected, to_rounding);

  // A derivative outside the vmap, of one inside it.
  const Tensor step = weights_like(samples);
  const Tensor product =
      expected.reshape({2, x.numel(), x.numel()}).bmm(step.view({2, -1, 1})).view(step.shape());
  CHECK_CLOSE(vjp(vmap(grad(loss)), samples).second(step), product, to_rounding);
  CHECK_CLOSE(jvp(vmap(grad(loss)), samples, step).second, product, to_rounding);
}

}  // namespace retape::testing
