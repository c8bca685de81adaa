// What retape/onnx.py calls. A path comes as bytes, and a graph crosses as a capsule.

#include "python_function.h"
#include "retape/onnx/detail/export.h"
#include "retape/onnx/model.h"
#include "table.h"

namespace retape::python {
namespace {

using OnnxProgram = std::shared_ptr<const detail::OnnxProgram>;

std::vector<std::string> strings_in(nb::handle iterable) {
  std::vector<std::string> texts;
  for (const nb::handle item : iterable)
    texts.emplace_back(returned<std::string_view>(item, "a str"));
  return texts;
}

nb::list described(const std::vector<onnx::ValueInfo>& values) {
  nb::list list;
  for (const auto& [name, dtype, shape, dim_names] : values) {
    nb::list dims;
    for (int64_t d = 0; shape && d < shape->size(); ++d) {
      const int64_t size = (*shape)[d];
      dims.append(size >= 0              ? nb::int_(size)
                  : dim_names[d].empty() ? nb::none()
                                         : to_python(dim_names[d]));
    }
    list.append(nb::make_tuple(to_python(name), dtype ? to_python(*dtype) : nb::none(),
                               shape ? nb::object(nb::tuple(dims)) : nb::none()));
  }
  return list;
}

nb::object import_graph(nb::handle path_or_data, bool is_path, nb::handle outputs,
                        nb::handle parameters) {
  const auto held = nb::cast<nb::bytes>(path_or_data);
  const std::string_view given(held.c_str(), held.size());
  const onnx::LoadOptions options = {strings_in(outputs), strings_in(parameters)};
  const detail::OnnxImport imported = [&] {
    const WithoutGil scope(true);
    return is_path ? detail::import_onnx(std::string(given), options)
                   : detail::import_onnx_from_bytes(given, options);
  }();
  nb::list weights;
  for (const auto& [name, tensor, is_parameter, is_persistent] : imported.weights) {
    weights.append(nb::make_tuple(to_python(name), wrap(tensor), is_parameter, is_persistent));
  }
  const detail::OnnxProgram& program = *imported.program;
  return nb::make_tuple(boxed(imported.program), program.serial, to_python(program.signature()),
                        described(program.inputs), described(program.outputs), weights);
}

nb::object run_graph(nb::handle capsule, const Tensors& weights, const Tensors& inputs,
                     nb::handle names) {
  const detail::OnnxProgram& program = *unboxed<OnnxProgram>(capsule);
  const Tensors ordered = program.in_order(inputs, strings_in(names));
  return to_python([&] {
    const WithoutGil scope(true);
    return program.run(weights, ordered);
  }());
}

std::vector<NamedTensor> named_tensors_in(nb::handle pairs) {
  std::vector<NamedTensor> named;
  for (const nb::handle pair : pairs) {
    named.push_back(
        {std::string(returned<std::string_view>(pair[0], "a str")), returned_tensor(pair[1])});
  }
  return named;
}

nb::object export_graph(nb::handle function, const Tensors& examples, nb::handle parameters,
                        nb::handle buffers, bool dynamic_batch, nb::handle batch_dims,
                        nb::handle input_names, nb::handle output_names) {
  onnx::SaveOptions options = {
      dynamic_batch, {}, strings_in(input_names), strings_in(output_names)};
  for (const nb::handle dim : batch_dims)
    options.batch_dims.push_back(returned<MaybeInt>(dim, "an int or None"));
  // An error at a batch size that is only tried is passed over. Ctrl-C must not be, so it travels
  // as something that is no std::exception.
  struct Interrupt {
    std::exception_ptr error;
  };
  const auto call = [inner = on_tensors(function)](const Tensors& inputs) {
    try {
      return inner(inputs);
    } catch (const nb::python_error& error) {
      if (error.matches(PyExc_Exception)) throw;
      throw Interrupt{std::current_exception()};
    }
  };
  try {
    const std::string bytes = detail::export_onnx(
        call, examples, {named_tensors_in(parameters), named_tensors_in(buffers)}, options);
    return nb::bytes(bytes.data(), bytes.size());
  } catch (const Interrupt& interrupt) {
    std::rethrow_exception(interrupt.error);
  }
}

}  // namespace

void bind_onnx(const Table& table) {
  const Table graphs = table.submodule("_onnx").holding_gil();
  const Table files = graphs.with_host_effect("reads or writes a file");
  files.function("load(path_or_data, is_path, outputs, parameters)", import_graph);
  files.function(
      "export(function, examples, parameters, buffers, dynamic_batch, batch_dims, input_names, "
      "output_names)",
      export_graph);
  graphs.function("run(graph, weights, inputs, names)", run_graph);
  graphs.function("supported_operators()",
                  [] { return nb::object(list_of(onnx::supported_operators())); });
}

}  // namespace retape::python
