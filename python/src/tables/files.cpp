// What retape/io.py calls. A path comes as bytes.

#include "retape/io/files.h"

#include <unordered_map>

#include "document.h"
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

/// To bytes if the path is None. A flat object is a dict of tensors, saved as a StateDict is.
nb::object save_object(nb::handle object, bool is_flat, nb::handle metadata, nb::handle path,
                       MaybeText format, bool compress) {
  detail::Document document = to_document(object);
  document.is_flat = is_flat;
  for (const auto [key, text] : nb::cast<nb::dict>(metadata)) {
    document.metadata.emplace_back(text_in(key), text_in(text));
  }
  SaveOptions options = {.compress = compress};
  if (format) {
    options.format = static_cast<FileFormat>(
        position_of("format", *format, {"safetensors", "npy", "npz", "pytorch"}));
  }
  if (path.is_none()) {
    const std::string bytes = without_gil([&] { return document_to_bytes(document, options); });
    return nb::bytes(bytes.data(), bytes.size());
  }
  const std::string name(bytes_in(path));
  without_gil([&] { save_document(document, name, options); });
  return nb::none();
}

/// A StateDict cannot hold an array of strings, such as the names of classes, but Python can.
void keep_string_arrays(const detail::Document& flat, const detail::Document& view) {
  std::unordered_map<std::string_view, detail::Value*> arrays;
  for (size_t i = 0; i < flat.root->items.size(); i += 2) {
    detail::Value* entry = flat.root->items[i + 1];
    if (entry->kind == detail::Kind::array &&
        entry->text.find_first_of("SU") != std::string::npos) {
      arrays[flat.root->items[i]->text] = entry;
    }
  }
  auto& items = view.root->items;
  for (size_t i = 0; i < items.size(); i += 2) {
    if (const auto found = arrays.find(items[i]->text); found != arrays.end())
      items[i + 1] = found->second;
  }
}

/// Gives the object and None, or for a flat view a dict of entries and one of metadata.
nb::object load_object(nb::handle path_or_data, bool is_path, bool mmap, bool flat,
                       nb::handle place) {
  const std::string_view given = bytes_in(path_or_data);
  const detail::Document document = without_gil([&] {
    return is_path ? detail::load_document(std::string(given), {mmap})
                   : detail::document_from_bytes(given);
  });
  RETAPE_CHECK(flat || document.lost_nesting.empty(), IoError,
               "{}: {}; retape.io.load_flat gives its tensors", document.name,
               document.lost_nesting);
  if (!flat && !document.is_flat) return nb::make_tuple(to_object(document, place), nb::none());

  detail::Document view = detail::as_document(without_gil([&] { return flatten(document); }));
  view.name = document.name;
  if (!flat) keep_string_arrays(document, view);
  const nb::dict metadata;
  for (const auto& [key, text] : view.metadata) metadata[to_python(key)] = to_python(text);
  return nb::make_tuple(to_object(view, place), metadata);
}

nb::object load_table(nb::handle path, nb::handle columns, std::string_view label,
                      nb::handle classes, MaybeFloat missing, MaybeDType dtype, MaybeText delimiter,
                      MaybeText decimal, MaybeBool header, MaybeInt skip_lines,
                      std::string_view encoding, MaybeBool keep_empty_rows) {
  const CsvOptions options = {.columns = texts_in(columns),
                              .label = std::string(label),
                              .classes = texts_in(classes),
                              .missing = missing,
                              .dtype = dtype,
                              .delimiter = character("delimiter", delimiter),
                              .decimal = character("decimal", decimal),
                              .header = header,
                              .skip_lines = skip_lines,
                              .encoding = std::string(encoding),
                              .keep_empty_rows = keep_empty_rows};
  const std::string name(bytes_in(path));
  const CsvTable table = without_gil([&] { return load_csv(name, options); });
  return nb::make_tuple(wrap(table.values), list_of(table.columns), wrap(table.labels),
                        list_of(table.classes));
}

}  // namespace

void bind_files(const Table& table) {
  const Table files = table.submodule("_files").with_host_effect("reads or writes a file");
  files.function("save(object, is_flat, metadata, path, format, compress)", save_object);
  files.function("load(path_or_data, is_path, mmap, flat, place)", load_object);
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
      "skip_lines, encoding, keep_empty_rows)",
      load_table);
}

}  // namespace retape::python
