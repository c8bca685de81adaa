#include "values.h"

#include <algorithm>

#include "pytorch/advice.h"
#include "text.h"

namespace retape::detail {

Value lacking_dtype(std::string_view dtype) {
  return unreadable(
      fmt::format("its dtype is {}, which retape lacks; convert it with the library that saved it",
                  quote(dtype)));
}

Document flat_document() {
  Document flat;
  flat.root = flat.add({.kind = Kind::dict});
  flat.is_flat = true;
  return flat;
}

void add_entry(Document& flat, std::string name, Value value) {
  flat.root->items.push_back(flat.add({.kind = Kind::text, .text = std::move(name)}));
  flat.root->items.push_back(flat.add(std::move(value)));
}

Tensor number_tensor(const Value& number) {
  if (number.kind == Kind::boolean) return scalar_tensor(number.integer != 0);
  return number.kind == Kind::real ? scalar_tensor(number.real) : scalar_tensor(number.integer);
}

Tensor bytes_tensor(std::string_view bytes) {
  Tensor tensor = make_empty(std::ssize(bytes), uint8, Device());
  std::ranges::copy(bytes, static_cast<char*>(tensor.data_ptr()));
  return tensor;
}

std::optional<Shape> counts_in(const Value& sequence) {
  const bool is_sequence = sequence.kind == Kind::tuple || sequence.kind == Kind::list;
  if (!is_sequence || std::ssize(sequence.items) > max_rank) return std::nullopt;
  Shape counts;
  for (const Value* item : sequence.items) {
    if (item->kind != Kind::integer || item->integer < 0) return std::nullopt;
    counts.push_back(item->integer);
  }
  return counts;
}

std::string key_name(const Value& key, size_t position) {
  if (key.kind == Kind::text && is_utf8(key.text)) return key.text;
  if (key.kind == Kind::integer) return std::to_string(key.integer);
  if (key.kind == Kind::real) return fmt::format("{}", key.real);
  if (key.kind == Kind::boolean) return key.integer != 0 ? "True" : "False";
  if (key.kind == Kind::none) return "None";
  return fmt::format("#{}", position);
}

Document as_document(const StateDict& state) {
  Document flat = flat_document();
  for (const auto& [name, tensor] : state) {
    add_entry(flat, name, {.kind = Kind::tensor, .tensor = tensor});
  }
  for (const auto& [name, reason] : state.unreadable()) add_entry(flat, name, unreadable(reason));
  flat.metadata = state.metadata();
  return flat;
}

const Value* container_in(const Value& object) {
  for (const Value::Part part : {Value::entries, Value::appended}) {
    if (!object.items[part]->items.empty()) return object.items[part];
  }
  return nullptr;
}

std::string why_unreadable(const Value& value) {
  const std::string& name = value.text;
  if (value.kind == Kind::unreadable) return name;
  if (value.kind == Kind::storage) return "it is a bare storage, not a tensor";
  if (value.kind == Kind::global) return fmt::format("it is {}, which retape lacks", quote(name));
  if (value.kind != Kind::object) return "it is a parameter of what is no tensor";
  if (name.starts_with("torch._utils._rebuild")) {
    return fmt::format("it is a tensor that is sparse, quantised or otherwise not plain ({}); {}",
                       quote(name), dense_advice);
  }
  if (name.starts_with("numpy.")) {
    return fmt::format("it is a NumPy value that no tensor can hold ({})", quote(name));
  }
  const auto is_modules = [](const Value* key) { return key->text == "_modules"; };
  const auto& attributes = value.items[Value::state]->items;
  // Looking only at the front keeps the time bounded; a module has about 20 attributes of its own.
  const bool is_model =
      std::any_of(attributes.begin(),
                  attributes.begin() + std::min<int64_t>(std::ssize(attributes), 64), is_modules);
  return fmt::format("it is {} {}, which only running code could rebuild; {}",
                     is_model ? "a whole model of the class" : "the Python object", quote(name),
                     is_model ? model_advice : object_advice);
}

}  // namespace retape::detail
