#pragma once

#include <cstddef>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "retape/compiler/detail/fields.h"
#include "retape/io/write_file.h"
#include "retape/onnx/detail/export.h"

namespace retape::detail {

/// Appends the tensors of a result in order, and leaves out undefined ones.
template <class Result>
void add_onnx_outputs(const Result& result, std::vector<Tensor>& outputs) {
  const auto add_all = [&](const auto&... parts) { (add_onnx_outputs(parts, outputs), ...); };
  if constexpr (std::is_same_v<Result, Tensor>) {
    if (result.defined()) outputs.push_back(result);
  } else if constexpr (std::is_same_v<Result, NamedTensor>) {
    add_all(result.tensor);
  } else if constexpr (requires { result.begin(); }) {
    for (const auto& part : result) add_all(part);
  } else if constexpr (requires { std::tuple_size<Result>::value; }) {
    std::apply(add_all, result);
  } else {
    static_assert(HasFields<Result>,
                  "an exported function returns tensors, or a container, tuple or struct of them");
    with_fields(result, add_all);
  }
}

template <class Model, class Call>
std::string export_model(const Model& model, const Call& call, const std::vector<Tensor>& examples,
                         const onnx::SaveOptions& options) {
  const auto function = [&](const std::vector<Tensor>& inputs) {
    std::vector<Tensor> outputs;
    add_onnx_outputs(call(inputs), outputs);
    return outputs;
  };
  if constexpr (std::is_base_of_v<nn::Module, Model>) {
    return export_onnx(function, examples, model, options);
  } else {
    return export_onnx(function, examples, OnnxNames(), options);
  }
}

}  // namespace retape::detail

namespace retape::onnx {

/// As `save`, but gives the bytes of the file.
template <class Model, size_t N>
std::string save_to_bytes(Model&& model, const Tensor (&examples)[N],
                          const SaveOptions& options = {}) {
  const auto call = [&](const std::vector<Tensor>& inputs) {
    return [&]<size_t... I>(std::index_sequence<I...>) {
      return model(inputs[I]...);
    }(std::make_index_sequence<N>());
  };
  return detail::export_model(model, call, {examples, examples + N}, options);
}

/// Likewise for a model that takes all its inputs as one vector.
template <class Model>
std::string save_to_bytes(Model&& model, const std::vector<Tensor>& examples,
                          const SaveOptions& options = {}) {
  const auto call = [&](const std::vector<Tensor>& inputs) { return model(inputs); };
  return detail::export_model(model, call, examples, options);
}

/// Calls a module or a function on the examples, a few times, and writes the ops that it runs as an
/// ONNX file. A module is in eval mode meanwhile, and its weights keep their names.
///
///     rt::onnx::save(policy, {example}, "policy.onnx", {.dynamic_batch = true});
///
/// It throws ValueError, and leaves an older file as it was, if the file could differ from the
/// model: for an op that ONNX lacks, a custom op, a read of data on the host, or a change of state.
template <class Model, size_t N>
void save(Model&& model, const Tensor (&examples)[N], const std::string& path,
          const SaveOptions& options = {}) {
  write_file(path, onnx::save_to_bytes(model, examples, options));
}

/// Likewise for a model that takes all its inputs as one vector.
template <class Model>
void save(Model&& model, const std::vector<Tensor>& examples, const std::string& path,
          const SaveOptions& options = {}) {
  write_file(path, onnx::save_to_bytes(model, examples, options));
}

}  // namespace retape::onnx
