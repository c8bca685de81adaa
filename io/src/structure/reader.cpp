#include <algorithm>
#include <bit>
#include <span>
#include <unordered_map>

#include "elements.h"
#include "formats.h"
#include "json.h"
#include "numpy/array.h"
#include "structure/tags.h"
#include "text.h"
#include "values.h"

// Another program may have changed the entries and kept the metadata. The structure then counts
// only if it still accounts for every entry, so that no tensor is ever lost or replaced.

namespace retape::detail {
namespace {

using Fields = std::span<Value* const>;

bool have_same_bits(const Tensor& a, const Tensor& b) {
  return a.defined() && b.defined() && a.dtype() == b.dtype() && a.shape() == b.shape() &&
         PackedElements(a).bytes() == PackedElements(b).bytes();
}

/// Leaves the document's root and metadata as they are, in case it fails.
class StructureReader {
 public:
  explicit StructureReader(Document& flat) : document_(flat) {
    const auto& items = flat.root->items;
    for (size_t i = 0; i < items.size(); i += 2) entries_[items[i]->text].value = items[i + 1];
    for (const auto& [key, text] : flat.metadata) notes_[key].text = &text;
  }

  Value* root(const std::string& text) {
    const Value& json = parse_json(text, document_, source_);
    const Value* version = member_of(json, "version");
    check(version != nullptr);
    if (version->integer > structure_version) source_.reject("a later release of retape wrote it");
    const Value* blocks = member_of(json, "blocks");
    const Value* copies = member_of(json, "copies");
    Value* encoded = member_of(json, "value");
    check(blocks && copies && copies->kind == Kind::dict && encoded);

    for (const Value* name : blocks->items) blocks_.push_back(tensor_named(name->text));
    Value* root = value(*encoded, 0);
    for (size_t i = 0; i < copies->items.size(); i += 2) {
      const std::string& name = copies->items[i]->text;
      const std::string& first = copies->items[i + 1]->text;
      check(!entries_[name].is_used);
      if (!have_same_bits(entry(name).tensor, entry(first).tensor)) {
        source_.reject("{} is no longer the same as {}", quote(name), quote(first));
      }
    }
    for (const auto& [name, known] : entries_) {
      if (!known.is_used) source_.reject("it has no place for the entry {}", quote(name));
    }
    return root;
  }

  bool has_used(const std::string& key) { return notes_[key].is_used || key == structure_key; }

 private:
  struct Entry {
    Value* value = nullptr;
    bool is_used = false;
  };

  struct Note {
    const std::string* text = nullptr;
    bool is_used = false;
  };

  void check(bool holds) const {
    if (!holds) source_.reject("it is damaged");
  }

  /// A structure that retape wrote copies each byte once, so it never runs out of this.
  void spend(int64_t bytes) { check((budget_ -= bytes) >= 0); }

  Value& entry(const std::string& name) {
    Entry& known = entries_[name];
    if (!known.value) source_.reject("the file no longer has the entry {}", quote(name));
    if (!std::exchange(known.is_used, true) && known.value->tensor.defined()) {
      budget_ += 4 * known.value->tensor.numel() * known.value->tensor.element_size();
    }
    return *known.value;
  }

  Tensor tensor_named(const std::string& name) {
    const Value& found = entry(name);
    Tensor tensor = found.tensor;
    if (tensor.defined()) spend(tensor.numel() * tensor.element_size());
    if (found.kind == Kind::array) tensor = npy::to_tensor(found);
    if (!tensor.defined()) source_.reject("the entry {} is no longer a tensor", quote(name));
    return tensor;
  }

  std::string data(const Value& json) {
    if (json.kind == Kind::list && json.items.size() == 1) {
      return std::string(PackedElements(tensor_named(json.items[0]->text)).bytes());
    }
    std::optional<std::string> bytes = from_hex(json.text);
    check(bytes.has_value());
    return std::move(*bytes);
  }

  Value* value(Value& json, int depth) {
    // A tagged value's own fields may lie one deeper than a writer allows.
    check(json.kind != Kind::dict && depth <= deepest_value + 1);
    if (json.kind != Kind::list) return &json;
    check(!json.items.empty());
    const std::string& tag = json.items[0]->text;
    const Fields fields = Fields(json.items).subspan(1);
    if (tag == "same") {
      check(fields.size() == 1 && static_cast<uint64_t>(fields[0]->integer) < tagged_.size());
      return tagged_[fields[0]->integer];
    }
    Value* decoded = document_.add(tagged(tag, fields, depth + 1));
    return tagged_.emplace_back(decoded);
  }

  std::vector<Value*> values(Fields fields, int depth) {
    std::vector<Value*> items;
    for (Value* field : fields) items.push_back(value(*field, depth));
    return items;
  }

  Value tagged(const std::string& tag, Fields fields, int depth) {
    if (tag == "list") return {.kind = Kind::list, .items = values(fields, depth)};
    if (tag == "tuple") return {.kind = Kind::tuple, .items = values(fields, depth)};
    if (tag == "dict" && fields.size() % 2 == 0)
      return {.kind = Kind::dict, .items = values(fields, depth)};
    if (tag == "numbers" && fields.size() == 2) return numbers(fields);
    if (tag == "array" && fields.size() == 4) return array(fields);
    if (tag == "object" && fields.size() == 5) return object(fields, depth);
    if (tag == "tensor" && fields.size() == 5) return tensor(fields, depth);
    check(fields.size() == 1);
    const Value& field = *fields[0];
    if (tag == "entry") return plain_entry(field.text);
    if (tag == "float") return {.kind = Kind::real, .real = std::bit_cast<double>(field.integer)};
    if (tag == "string") return {.kind = Kind::text, .text = field.text};
    if (tag == "global") return {.kind = Kind::global, .text = field.text};
    if (tag == "text") return {.kind = Kind::text, .text = data(field)};
    if (tag == "bytes") return {.kind = Kind::bytes, .text = data(field)};
    Value integer = {.kind = Kind::big_integer, .text = data(field)};
    check(tag == "integer" && !integer.text.empty());
    return integer;
  }

  /// The elements of a tensor of the dtype that holds a kind of Python's numbers.
  std::vector<Value> numbers_in(const std::string& name, int64_t dims) {
    const Tensor tensor = tensor_named(name);
    const DType dtype = tensor.dtype();
    if (tensor.dim() != dims ||
        (dtype != float64 && dtype != int64 && (dtype != bool_ || dims > 0))) {
      source_.reject("the entry {} no longer has its dtype and shape", quote(name));
    }
    check((numbers_ += tensor.numel()) <= most_values);
    std::vector<Value> numbers(tensor.numel());
    for (int64_t i = 0; Value & number : numbers) {
      number.kind = dtype == float64 ? Kind::real : dtype == int64 ? Kind::integer : Kind::boolean;
      if (dtype == float64) number.real = tensor.data_ptr<double>()[i++];
      if (dtype == int64) number.integer = tensor.data_ptr<int64_t>()[i++];
      if (dtype == bool_) number.integer = int64_t{*tensor.data_ptr<bool>()};
    }
    return numbers;
  }

  Value plain_entry(const std::string& name) {
    Note& note = notes_[name];
    if (!note.text) return numbers_in(name, 0)[0];
    check(!std::exchange(note.is_used, true));
    return {.kind = Kind::text, .text = *note.text};
  }

  Value numbers(Fields fields) {
    Value sequence = {.kind = fields[0]->text == "tuple" ? Kind::tuple : Kind::list};
    for (Value& number : numbers_in(fields[1]->text, 1)) {
      sequence.items.push_back(document_.add(std::move(number)));
    }
    return sequence;
  }

  Value object(Fields fields, int depth) {
    const std::vector<Value*> parts = values(fields.subspan(1), depth);
    check(parts[Value::arguments]->kind == Kind::tuple &&
          parts[Value::appended]->kind == Kind::list && parts[Value::entries]->kind == Kind::dict);
    return {.kind = Kind::object, .text = fields[0]->text, .items = parts};
  }

  Value tensor(Fields fields, int depth) {
    if (const Value& found = entry(fields[0]->text); found.kind == Kind::unreadable) {
      value(*fields[4], depth);
      return found;
    }
    const Tensor own = tensor_named(fields[0]->text);
    Value result = {.kind = Kind::tensor,
                    .requires_grad = fields[1]->integer != 0 && is_inexact(own.dtype()),
                    .is_parameter = fields[2]->integer != 0,
                    .tensor = alias(tied(own, fields[3]->items))};
    if (Value* attributes = value(*fields[4], depth); attributes->kind == Kind::dict) {
      result.items = {attributes};
    }
    return result;
  }

  /// A view of the block, unless that shows other elements than the tensor's own.
  Tensor tied(const Tensor& own, const std::vector<Value*>& tie) {
    if (tie.empty()) return own;
    check(tie.size() == 3 && static_cast<uint64_t>(tie[0]->integer) < blocks_.size());
    const Tensor& block = blocks_[tie[0]->integer];
    const int64_t offset = tie[1]->integer;
    const std::optional<Strides> strides = counts_in(*tie[2]);
    check(strides && offset >= 0);
    if (!block.is_contiguous() || layout_fault(block, own.shape(), *strides, offset)) return own;
    const Tensor view = view_of(block, own.shape(), *strides, offset);
    return have_same_bits(view, own) ? view : own;
  }

  Value array(Fields fields) {
    const std::string& descr = fields[0]->text;
    const std::optional<Shape> shape = counts_in(*fields[1]);
    check(shape.has_value());
    const bool is_entry = fields[3]->items.size() == 1;
    const Value bytes = is_entry
                            ? entry(fields[3]->items[0]->text)
                            : Value{.kind = Kind::tensor, .tensor = bytes_tensor(data(*fields[3]))};
    check(bytes.tensor.defined());
    // safetensors holds the bytes of an array whose dtype it lacks.
    const bool is_array = bytes.kind == Kind::array;
    const std::string found = is_array ? bytes.text : npy::descr_of(bytes.tensor.dtype());
    const bool has_shape = *shape == (is_array ? npy::shape_of(bytes) : bytes.tensor.shape());
    if (bytes.is_fortran || !(found == descr ? has_shape : found == "|u1") ||
        npy::array_bytes(descr, *shape) != bytes.tensor.numel() * bytes.tensor.element_size()) {
      source_.reject("an array of {} no longer has its dtype and shape", quote(descr));
    }
    spend(is_entry ? bytes.tensor.numel() * bytes.tensor.element_size() : 0);
    Value result = npy::make_array(document_, descr, *shape, bytes.tensor.impl().storage);
    result.is_scalar = fields[2]->integer != 0;
    return result;
  }

  const Source source_ = Source::memory("the file's structure does not fit its entries", "");
  Document& document_;
  std::unordered_map<std::string, Entry> entries_;
  std::unordered_map<std::string, Note> notes_;
  std::vector<Tensor> blocks_;
  std::vector<Value*> tagged_;
  int64_t numbers_ = 0;
  int64_t budget_ = 0;
};

}  // namespace

Document with_nesting(Document flat) {
  auto& metadata = flat.metadata;
  const auto structure = std::ranges::find(metadata, structure_key, &StateDict::Note::first);
  if (structure == metadata.end()) return flat;
  try {
    StructureReader reader(flat);
    flat.root = reader.root(structure->second);
    flat.is_flat = false;
    std::erase_if(metadata,
                  [&](const StateDict::Note& note) { return reader.has_used(note.first); });
  } catch (const IoError& error) {
    flat.lost_nesting = error.what();
    metadata.erase(structure);
  }
  return flat;
}

}  // namespace retape::detail
