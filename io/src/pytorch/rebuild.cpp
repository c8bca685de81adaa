#include "pytorch/rebuild.h"

#include <algorithm>

#include "elements.h"
#include "numpy/array.h"
#include "retape/core/make.h"
#include "text.h"
#include "values.h"

namespace retape::detail::pytorch {
namespace {

using Items = std::vector<Value*>;

bool is_string(const Value& value) { return value.kind == Kind::text || value.kind == Kind::bytes; }

/// As "<f4", from numpy.dtype("f4") and its state, whose second item is the byte order.
std::string descr_in(const Value& dtype) {
  constexpr size_t longest = 16;
  if (dtype.kind != Kind::object || dtype.text != "numpy.dtype") return "";
  const Items& arguments = dtype.items[Value::arguments]->items;
  const Items& state = dtype.items[Value::state]->items;
  if (arguments.empty() || state.size() < 2) return "";
  return state[1]->text.substr(0, 1) + arguments[0]->text.substr(0, longest);
}

class Rebuilder {
 public:
  Rebuilder(Document& document, const Source& source, Storages& storages)
      : document_(document), source_(source), storages_(storages) {
    for (const Value& value : document.values) {
      budget_ += 64 * (std::ssize(value.text) + std::ssize(value.items));
    }
  }

  // A call's arguments are made before it, but its state afterwards, and both may have bytes.
  void run() {
    const size_t count = document_.values.size();
    for (const auto step : {&Rebuilder::as_plain, &Rebuilder::as_array, &Rebuilder::as_tensor}) {
      for (size_t i = 0; i < count; ++i) {
        Value& value = document_.values[i];
        if (value.kind != Kind::object) continue;
        if (std::optional<Value> rebuilt = (this->*step)(value)) value = std::move(*rebuilt);
      }
    }
  }

 private:
  void check(bool holds, const char* fault) const {
    if (!holds) source_.reject("{}", fault);
  }

  /// Many calls can name one large argument, which each of them would copy.
  void spend(size_t amount) {
    budget_ -= static_cast<int64_t>(amount);
    check(budget_ >= 0, "its pickle repeats one value too often");
  }

  // ---- Bytes, strings and dicts

  std::optional<Value> as_plain(const Value& call) {
    const Items& arguments = call.items[Value::arguments]->items;
    if (call.text == "builtins.bytes" && arguments.empty()) return Value{.kind = Kind::bytes};
    if (arguments.empty()) return std::nullopt;
    const Value& first = *arguments[0];
    if (call.text == "_codecs.encode" && arguments.size() == 2 && arguments[1]->text == "latin1") {
      spend(first.text.size());
      Recoded bytes = recode(first.text, "UTF-8", "LATIN1").value();
      check(bytes.whole, "its pickle has bytes that are malformed");
      return Value{.kind = Kind::bytes, .text = std::move(bytes.text)};
    }
    if (call.text == "torch.torch_version.TorchVersion" && first.kind == Kind::text) {
      spend(first.text.size());
      return first;
    }
    if (call.text == "collections.OrderedDict") return with_entries(call, first);
    return std::nullopt;
  }

  // Python 2 gave an OrderedDict its items as a list of pairs, and a subclass may give a dict.
  Value with_entries(Value dict, const Value& given) {
    const auto is_sequence = [](const Value* v) {
      return v->kind == Kind::list || v->kind == Kind::tuple;
    };
    spend(given.items.size());
    Items items = given.kind == Kind::dict ? given.items : Items();
    bool is_sound = given.kind == Kind::dict || is_sequence(&given);
    for (size_t i = 0; is_sound && given.kind != Kind::dict && i < given.items.size(); ++i) {
      const Value* pair = given.items[i];
      is_sound = is_sequence(pair) && pair->items.size() == 2;
      if (is_sound) items.insert(items.end(), pair->items.begin(), pair->items.end());
    }
    if (!is_sound) return unreadable("it is an OrderedDict of neither a dict nor pairs");
    const Items& later = dict.items[Value::entries]->items;
    items.insert(items.end(), later.begin(), later.end());
    dict.items[Value::arguments] = document_.add({.kind = Kind::tuple});
    dict.items[Value::entries] = document_.add({.kind = Kind::dict, .items = std::move(items)});
    return dict;
  }

  // ---- NumPy

  std::optional<Value> as_array(const Value& call) {
    if (!call.text.starts_with("numpy.")) return std::nullopt;
    const Items& arguments = call.items[Value::arguments]->items;
    const Items& state = call.items[Value::state]->items;
    if (call.text.ends_with(".multiarray.scalar") && arguments.size() == 2) {
      return array({.kind = Kind::tuple}, *arguments[0], *arguments[1], false, true);
    }
    // The state is a version, the shape, the dtype, whether it is in Fortran order, and the bytes.
    if (call.text.ends_with(".multiarray._reconstruct") && state.size() == 5) {
      return array(*state[1], *state[2], *state[4], state[3]->integer != 0, false);
    }
    // Protocol 5 gives the bytes, the dtype, the shape and the order.
    if (call.text.ends_with(".numeric._frombuffer") && arguments.size() == 4) {
      const Value* bytes = arguments[0];
      if (bytes->kind == Kind::object && !bytes->items[Value::arguments]->items.empty()) {
        bytes = bytes->items[Value::arguments]->items[0];  // of a bytearray
      }
      return array(*arguments[2], *arguments[1], *bytes, arguments[3]->text == "F", false);
    }
    return std::nullopt;
  }

  std::optional<Value> array(const Value& sizes, const Value& dtype, const Value& bytes,
                             bool is_fortran, bool is_scalar) {
    const std::string descr = descr_in(dtype);
    if (!npy::item_size(descr)) return std::nullopt;
    const std::optional<Shape> shape = counts_in(sizes);
    check(shape && is_string(bytes) && npy::array_bytes(descr, *shape) == std::ssize(bytes.text),
          "a NumPy array has a shape that does not match its bytes");
    spend(bytes.text.size());
    Value result =
        npy::make_array(document_, descr, *shape, bytes_tensor(bytes.text).impl().storage);
    result.is_fortran = is_fortran;
    result.is_scalar = is_scalar;
    return result;
  }

  // ---- Tensors

  std::optional<Value> as_tensor(const Value& call) {
    const std::string& name = call.text;
    const Items& arguments = call.items[Value::arguments]->items;
    const Items& state = call.items[Value::state]->items;
    if (!name.starts_with("torch.")) return std::nullopt;
    if (auto plain = as_plain_tensor(name, arguments)) return plain;
    // The arguments are the tensor, requires_grad, hooks and perhaps attributes.
    if (name.starts_with("torch._utils._rebuild_parameter") && arguments.size() >= 3) {
      Value* attributes = arguments.size() > 3 ? arguments[3] : nullptr;
      return dressed(*arguments[0], true, arguments[1]->integer != 0, attributes);
    }
    // A tensor of a subclass or with attributes: a function, the class, its arguments, attributes.
    if (name == "torch._tensor._rebuild_from_type_v2" && arguments.size() == 4) {
      const auto plain = as_plain_tensor(arguments[0]->text, arguments[2]->items);
      if (plain) return dressed(*plain, false, plain->requires_grad, arguments[3]);
    }
    // PyTorch 0.4.0 called the class, and before 0.3 a tensor's state had its storage and layout.
    if (name == "torch.nn.parameter.Parameter" && !arguments.empty()) {
      return dressed(*arguments[0], true, arguments.size() < 2 || arguments[1]->integer != 0,
                     nullptr);
    }
    if (name.ends_with("Tensor") && state.size() == 4) return tensor(state, "", nullptr);
    return std::nullopt;
  }

  // Each takes storage, offset, sizes and strides. The later ones add requires_grad and hooks, the
  // third version a dtype, and both perhaps flags.
  std::optional<Value> as_plain_tensor(const std::string& function, const Items& arguments) {
    const bool has_dtype = function == "torch._utils._rebuild_tensor_v3";
    const size_t least = has_dtype                                       ? 7
                         : function == "torch._utils._rebuild_tensor_v2" ? 6
                         : function == "torch._utils._rebuild_tensor"    ? 4
                                                                         : 0;
    if (least == 0) return std::nullopt;
    check(arguments.size() == least || arguments.size() == least + 1,
          "a tensor has the wrong number of arguments");
    const std::string_view dtype = has_dtype ? std::string_view(arguments[6]->text) : "";
    return dressed(tensor(arguments, dtype, arguments.size() > least ? arguments[least] : nullptr),
                   false, least > 4 && arguments[4]->integer != 0, nullptr);
  }

  static Value dressed(const Value& plain, bool is_parameter, bool requires_grad,
                       Value* attributes) {
    if (plain.kind != Kind::tensor) return unreadable(why_unreadable(plain));
    const bool has_attributes = attributes && attributes->kind == Kind::dict;
    return {.kind = Kind::tensor,
            .requires_grad = requires_grad && is_inexact(plain.tensor.dtype()),
            .is_parameter = is_parameter,
            .tensor = alias(plain.tensor),
            .items = has_attributes ? Items{attributes} : Items{}};
  }

  Value tensor(const Items& arguments, std::string_view dtype, const Value* flags) {
    const std::optional<StorageReference> reference = storage_reference(*arguments[0]);
    check(reference.has_value(), "a tensor has no storage");
    Value value = storages_.elements(*reference, dtype);
    if (value.kind != Kind::tensor) return value;
    const Tensor flat =
        flags && flags->kind != Kind::none ? resolved(value.tensor, *flags) : value.tensor;

    const std::optional<Shape> shape = counts_in(*arguments[2]);
    const std::optional<Strides> strides = counts_in(*arguments[3]);
    int64_t offset = arguments[1]->integer;
    check(shape && strides && arguments[1]->kind == Kind::integer && offset >= 0 &&
              !__builtin_add_overflow(offset, reference->view_offset, &offset),
          "a tensor has a size, stride or offset that is negative or no integer, or more than 64 "
          "dims");
    if (const char* fault = layout_fault(flat, *shape, *strides, offset)) {
      source_.reject("a tensor in storage {} {}", quote(reference->key), fault);
    }
    value.tensor = view_of(flat, *shape, *strides, offset);
    return value;
  }

  // PyTorch may put off conjugating or negating a tensor, and then saves it with a flag.
  Tensor resolved(const Tensor& storage, const Value& flags) {
    check(flags.kind == Kind::dict && flags.items.size() <= 4, "a tensor has unknown flags");
    bool conj = false;
    bool neg = false;
    for (size_t i = 0; i < flags.items.size(); i += 2) {
      const std::string& flag = flags.items[i]->text;
      check(flag == "conj" || (flag == "neg" && storage.dtype() != bool_),
            "a tensor has unknown flags");
      (flag == "conj" ? conj : neg) = flags.items[i + 1]->integer != 0;
    }
    if (storage.numel() == 0) return storage;
    Tensor& flat = resolved_[{storage.impl().storage.get(), int{conj} + 2 * int{neg}}];
    if (!flat.defined()) {
      flat = conj ? storage.conj() : storage;
      if (neg) flat = flat.neg();
    }
    return flat;
  }

  Document& document_;
  const Source& source_;
  Storages& storages_;
  int64_t budget_ = int64_t{1} << 20;
  std::map<std::pair<const Storage*, int>, Tensor> resolved_;
};

}  // namespace

void rebuild(Document& document, const Source& source, Storages& storages) {
  Rebuilder(document, source, storages).run();
}

}  // namespace retape::detail::pytorch
