// What retape/io.py calls. A path comes as bytes, and a state as two dicts: tensors and metadata.

#include "retape/io/files.h"

#include "retape/io/csv.h"
#include "retape/io/idx.h"
#include "retape/io/write_file.h"
#include "table.h"

namespace retape::python {
namespace {

template <class Function>
auto without_gil(const Function& function) {
  const WithoutGil scope(true);
  return function();
}

std::string_view bytes_in(nb::handle object) {
  char* data = nullptr;
  Py_ssize_t size = 0;
  if (PyBytes_AsStringAndSize(object.ptr(), &data, &size) != 0) throw nb::python_error();
  return {data, static_cast<size_t>(size)};
}

std::string text_in(nb::handle object) {
  std::string_view text;
  if (!load(object, text)) {
    raise(PyExc_TypeError, fmt::format("expected a str, got {}", class_of(object)));
  }
  return std::string(text);
}

std::vector<std::string> texts_in(nb::handle iterable) {
  std::vector<std::string> texts;
  for (const nb::handle item : iterable) texts.push_back(text_in(item));
  return texts;
}

std::optional<char> character(std::string_view parameter, MaybeText text) {
  if (!text) return std::nullopt;
  RETAPE_CHECK(text->size() == 1, ValueError, R"(load_csv: {} is one ASCII character, got "{}")",
               parameter, *text);
  return text->front();
}

StateDict state_in(nb::handle tensors, nb::handle metadata) {
  StateDict state;
  for (const auto [name, value] : nb::cast<nb::dict>(tensors)) {
    const Tensor* tensor = unwrap(value);
    state.set(text_in(name), tensor ? *tensor : Tensor());
  }
  for (const auto [key, text] : nb::cast<nb::dict>(metadata))
    state.set_metadata(text_in(key), text_in(text));
  return state;
}

nb::object dicts_of(const StateDict& state) {
  const nb::dict tensors;
  const nb::dict metadata;
  for (const auto& [name, tensor] : state) tensors[to_python(name)] = wrap(tensor);
  for (const auto& [key, text] : state.metadata()) metadata[to_python(key)] = to_python(text);
  return nb::make_tuple(tensors, metadata);
}

/// To bytes if the path is None.
nb::object save_state(nb::handle tensors, nb::handle metadata, nb::handle path, MaybeText format,
                      bool compress) {
  const StateDict state = state_in(tensors, metadata);
  SaveOptions options = {.compress = compress};
  if (format) {
    options.format = static_cast<FileFormat>(
        position_of("format", *format, {"safetensors", "npy", "npz", "pytorch"}));
  }
  if (path.is_none()) {
    const std::string bytes = without_gil([&] { return save_to_bytes(state, options); });
    return nb::bytes(bytes.data(), bytes.size());
  }
  const std::string name(bytes_in(path));
  without_gil([&] { save(state, name, options); });
  return nb::none();
}

nb::object load_table(nb::handle path, nb::handle columns, std::string_view label,
                      nb::handle classes, MaybeFloat missing, MaybeDType dtype, MaybeText delimiter,
                      MaybeText decimal, MaybeBool header, MaybeInt skip_lines,
                      std::string_view encoding) {
  const CsvOptions options = {.columns = texts_in(columns),
                              .label = std::string(label),
                              .classes = texts_in(classes),
                              .missing = missing,
                              .dtype = dtype,
                              .delimiter = character("delimiter", delimiter),
                              .decimal = character("decimal", decimal),
                              .header = header,
                              .skip_lines = skip_lines,
                              .encoding = std::string(encoding)};
  const std::string name(bytes_in(path));
  const CsvTable table = without_gil([&] { return load_csv(name, options); });
  return nb::make_tuple(wrap(table.values), list_of(table.columns), wrap(table.labels),
                        list_of(table.classes));
}

}  // namespace

void bind_files(const Table& table) {
  const Table files = table.submodule("_files");
  files.function("save(tensors, metadata, path, format, compress)", save_state);
  files.function("load(path, mmap)", [](nb::handle path, bool mmap) {
    const std::string name(bytes_in(path));
    return dicts_of(without_gil([&] { return retape::load(name, {mmap}); }));
  });
  files.function("load_from_bytes(data)", [](nb::handle data) {
    const std::string_view bytes = bytes_in(data);
    return dicts_of(without_gil([&] { return load_from_bytes(bytes); }));
  });
  files.function("write_file(path, data)", [](nb::handle path, nb::handle data) {
    const std::string name(bytes_in(path));
    const std::string_view bytes = bytes_in(data);
    without_gil([&] { write_file(name, bytes); });
  });
  files.function("load_idx(path)", [](nb::handle path) {
    const std::string name(bytes_in(path));
    return without_gil([&] { return load_idx(name); });
  });
  files.function(
      "load_csv(path, columns, label, classes, missing, dtype, delimiter, decimal, header, "
      "skip_lines, encoding)",
      load_table);
}

}  // namespace retape::python
