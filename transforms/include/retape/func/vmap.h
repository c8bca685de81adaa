#pragma once

#include <optional>
#include <tuple>
#include <vector>

#include "retape/func/detail/call.h"

namespace retape {
namespace detail {

struct Vmap {
  using DimList = std::vector<std::optional<int64_t>>;

  /// Tensors inside a type that vmap cannot take apart would silently reach each sample whole.
  template <class Part>
  static void check_is_shared_if_opaque(const char* option, const func::SampleDims& given,
                                        size_t position) {
    if constexpr (!holds_tensors<Part>() && std::is_class_v<Part> &&
                  !std::is_trivially_copyable_v<Part>) {
      RETAPE_CHECK(!given[position], ValueError,
                   "vmap: entry {} of {} is a dim, but for an object that vmap cannot look inside; "
                   "pass its tensors in a tuple, or give std::nullopt if all samples share it",
                   position, option);
    }
  }

  /// Appends the tensors of each part to `list`, and to `dims` the dim of the part that each is in.
  template <class... Parts>
  static void flatten_parts(const char* option, const func::SampleDims& given, Tensors& list,
                            DimList& dims, const Parts&... parts) {
    RETAPE_CHECK(given.fits(sizeof...(parts)), ValueError, "vmap: {} has {} entries, but needs {}",
                 option, given.size(), sizeof...(parts));
    size_t position = 0;
    (check_is_shared_if_opaque<Parts>(option, given, position++), ...);
    position = 0;
    ((flatten(parts, list), given.fill(dims, list.size(), position++)), ...);
  }

  template <class F, class... Args>
  static auto call(F& function, const func::VmapOptions& options, Args&... arguments) {
    using Result = std::decay_t<std::invoke_result_t<F&, Args&...>>;
    static_assert(
        holds_tensors<Result>(),
        "vmap: the function must return a tensor, a StateDict, or a tuple or vector of them");
    Tensors inputs;
    DimList in_dims;
    flatten_parts("in_dims", options.in_dims, inputs, in_dims, arguments...);

    std::optional<Result> result;
    DimList out_dims;
    const auto run = [&](const Tensors& samples) {
      Unflattener parts(samples);
      std::tuple<decltype(parts.like(arguments))...> given{parts.like(arguments)...};
      result.emplace(std::apply(function, given));
      Tensors outputs;
      out_dims.clear();
      const auto add = [&](const auto&... members) {
        flatten_parts("out_dims", options.out_dims, outputs, out_dims, members...);
      };
      if constexpr (PairOrTuple<Result>) {
        std::apply(add, *result);
      } else if constexpr (is_instance<Result, func::WithAux>) {
        add(result->value, result->aux);
      } else {
        add(*result);
      }
      return outputs;
    };
    const Tensors outputs = detail::vmap(
        run, std::move(inputs), in_dims, [&](size_t k) { return out_dims[k]; }, options.randomness,
        options.chunk_size);
    return Unflattener(outputs).like(*result);
  }
};

}  // namespace detail

namespace func {

/// Turns a function of one sample into a function of a batch, in which each op runs once.
///
///     rt::Tensor scores = rt::func::vmap(score, {.in_dims = {std::nullopt, 0}})(weight, samples);
///
/// The results are those of a loop over the samples, stacked. It throws ValueError if the function
/// reads a batched value on the host, gives a size that depends on one, writes one to a tensor from
/// outside, or draws random numbers without the option `randomness`.
template <class F>
auto vmap(F function, VmapOptions options = {}) {
  return detail::Transformed<detail::Vmap, F, VmapOptions>(std::move(function), std::move(options));
}

}  // namespace func
}  // namespace retape
