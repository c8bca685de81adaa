#include "pytorch/pickler.h"

#include <bit>
#include <map>
#include <unordered_map>

#include "elements.h"
#include "numpy/array.h"
#include "pytorch/opcodes.h"
#include "pytorch/storages.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "text.h"
#include "ties.h"
#include "values.h"

namespace retape::detail::pickle {
namespace {

class Pickler {
 public:
  explicit Pickler(const Document& document) {
    put(Opcode::proto, "\2");
    if (document.is_flat) {
      flat_state(document);
    } else {
      ties_.emplace(document);
      root_ = document.root;
      value(*document.root);
    }
    result_.bytes += static_cast<char>(Opcode::stop);
  }

  Pickled take() { return std::move(result_); }

 private:
  void put(Opcode opcode, std::string_view argument = "") {
    RETAPE_CHECK(++count_ <= most_values, ValueError,
                 "save: the pickle would have more than {} opcodes, which load refuses; keep long "
                 "lists of numbers in tensors",
                 most_values);
    result_.bytes += static_cast<char>(opcode);
    result_.bytes += argument;
  }

  /// Writes a reference if `key` was written before, and otherwise calls `write` and notes that.
  template <class Memo, class Key>
  void once(Memo& memo, const Key& key, FunctionRef<void()> write) {
    if (const auto found = memo.find(key); found != memo.end()) {
      return put(Opcode::long_binget, to_little_endian(found->second, 4));
    }
    write();
    memo[key] = remember();
  }

  uint32_t remember() {
    put(Opcode::long_binput, to_little_endian(remembered_, 4));
    return remembered_++;
  }

  // A lone tensor, or a dict of tensors and strings. The reader knows it by a mark that directly
  // follows the dict.
  void flat_state(const Document& flat) {
    const auto& items = flat.root->items;
    if (items.size() == 2 && items[0]->text.empty() && flat.metadata.empty())
      return value(*items[1]);
    put(Opcode::empty_dict);
    put(Opcode::mark);
    for (const Value* item : items) value(*item);
    for (const auto& [key, note] : flat.metadata) {
      text(key);
      text(note);
    }
    put(Opcode::setitems);
  }

  // ---- Python's own types

  void value(const Value& item) {
    if (!item.is_shared) return first_time(item);
    once(shared_, &item, [&] { first_time(item); });
  }

  void first_time(const Value& item) {
    switch (item.kind) {
      case Kind::none: return put(Opcode::none);
      case Kind::boolean: return boolean(item.integer != 0);
      case Kind::integer: return integer(item.integer);
      case Kind::big_integer:
        return item.text.size() <= UINT8_MAX ? sized(Opcode::long1, 1, item.text)
                                             : sized(Opcode::long4, 4, item.text);
      case Kind::real:
        return put(Opcode::binfloat,
                   to_little_endian(__builtin_bswap64(std::bit_cast<uint64_t>(item.real)), 8));
      case Kind::text: return text(item.text);
      case Kind::bytes: return bytes(item.text);
      case Kind::tuple: return tuple([&] { items(item); });
      case Kind::list: put(Opcode::empty_list); return fill(item, Opcode::appends);
      case Kind::dict:
        put(Opcode::empty_dict);
        if (&item == root_) remember();  // as Python does, and unlike a flat state
        return fill(item, Opcode::setitems);
      case Kind::tensor: return tensor(item);
      case Kind::array: return array(item);
      case Kind::global: return global(item.text);
      case Kind::object: return object(item);
      default: fail<ValueError>("save: {}", why_unreadable(item));
    }
  }

  void boolean(bool flag) { put(flag ? Opcode::newtrue : Opcode::newfalse); }

  void integer(int64_t number) {
    if (number >= 0 && number <= UINT8_MAX)
      return put(Opcode::binint1, to_little_endian(number, 1));
    if (number == static_cast<int32_t>(number))
      return put(Opcode::binint, to_little_endian(number, 4));
    sized(Opcode::long1, 1, to_little_endian(number, 8));
  }

  void sized(Opcode opcode, int width_of_size, std::string_view content) {
    RETAPE_CHECK(content.size() <= UINT32_MAX, ValueError,
                 "save: a string, bytes or a NumPy array would take more than 4 GiB in the pickle; "
                 "use a tensor or .npz");
    put(opcode, to_little_endian(content.size(), width_of_size));
    result_.bytes += content;
  }

  void text(std::string_view content) { sized(Opcode::binunicode, 4, content); }

  // Protocol 2 has no opcode for bytes.
  void bytes(std::string_view content) {
    call("_codecs.encode", [&] {
      text(recode(content, "LATIN1", "UTF-8").value().text);
      text("latin1");
    });
  }

  void items(const Value& container) {
    for (const Value* item : container.items) value(*item);
  }

  void fill(const Value& container, Opcode opcode) {
    if (container.items.empty()) return;
    put(Opcode::mark);
    items(container);
    put(opcode);
  }

  void tuple(FunctionRef<void()> write_items) {
    put(Opcode::mark);
    write_items();
    put(Opcode::tuple);
  }

  void integers(const Shape& numbers) {
    tuple([&] {
      for (const int64_t number : numbers) integer(number);
    });
  }

  void global(const std::string& path) {
    once(named_, path, [&] {
      const size_t dot = path.rfind('.');
      put(Opcode::global, fmt::format("{}\n{}\n", path.substr(0, dot), path.substr(dot + 1)));
    });
  }

  void call(const std::string& function, FunctionRef<void()> write_arguments) {
    global(function);
    tuple(write_arguments);
    put(Opcode::reduce);
  }

  void object(const Value& item) {
    call(item.text, [&] { items(*item.items[Value::arguments]); });
    fill(*item.items[Value::appended], Opcode::appends);
    fill(*item.items[Value::entries], Opcode::setitems);
    if (item.items[Value::state]->kind == Kind::none) return;
    value(*item.items[Value::state]);
    put(Opcode::build);
  }

  // ---- NumPy, as it pickles itself

  void array(const Value& item) {
    const PackedElements elements(item.tensor);
    if (item.is_scalar) {
      return call("numpy._core.multiarray.scalar", [&] {
        numpy_dtype(item.text);
        bytes(elements.bytes());
      });
    }
    call("numpy._core.multiarray._reconstruct", [&] {
      global("numpy.ndarray");
      integers({0});
      bytes("b");
    });
    tuple([&] {
      integer(1);  // the version
      integers(npy::shape_of(item));
      numpy_dtype(item.text);
      boolean(false);  // not in Fortran order
      bytes(elements.bytes());
    });
    put(Opcode::build);
  }

  void numpy_dtype(const std::string& descr) {
    once(named_, descr, [&] {
      const std::string_view code = npy::code_of(descr);
      call("numpy.dtype", [&] {
        text(code);
        boolean(false);  // not aligned
        boolean(true);   // a copy
      });
      const bool is_string = code[0] == 'S' || code[0] == 'U';
      const bool is_unicode = code[0] == 'U';
      tuple([&] {
        integer(3);  // the version
        text(descr.substr(0, 1));
        for (int i = 0; i < 3; ++i) put(Opcode::none);  // no subarray, names or fields
        integer(is_string ? npy::item_size(descr).value() : -1);
        integer(!is_string ? -1 : is_unicode ? 4 : 1);  // the alignment
        integer(is_unicode ? 8 : 0);                    // the flag for zeroed memory
      });
      put(Opcode::build);
    });
  }

  // ---- Tensors

  void tensor(const Value& item) {
    const char* plain = "torch._utils._rebuild_tensor_v2";
    const bool has_attributes = !item.items.empty();
    if (item.is_parameter) {
      call(has_attributes ? "torch._utils._rebuild_parameter_with_state"
                          : "torch._utils._rebuild_parameter",
           [&] {
             call(plain, [&] { tensor_arguments(item, false); });
             boolean(item.requires_grad);
             no_hooks();
             items(item);
           });
    } else if (has_attributes) {
      call("torch._tensor._rebuild_from_type_v2", [&] {
        global(plain);
        global("torch.Tensor");
        tuple([&] { tensor_arguments(item, item.requires_grad); });
        items(item);
      });
    } else {
      call(plain, [&] { tensor_arguments(item, item.requires_grad); });
    }
  }

  void no_hooks() {
    call("collections.OrderedDict", [] {});
  }

  void tensor_arguments(const Value& item, bool requires_grad) {
    const Tensor& x = item.tensor;
    Strides strides = x.stride();
    if (ties_ && ties_->places.contains(&item)) {
      const auto [block, offset] = ties_->places.at(&item);
      const auto [key, is_new] = block_keys_.try_emplace(block, result_.storages.size());
      if (is_new) result_.storages.push_back(ties_->blocks[block].elements);
      storage(key->second);
      integer(offset);
    } else {
      // A tensor without gaps keeps its order in memory, such as channels last.
      const bool keeps_order = ties_ && x.numel() > 0 && is_dense(x);
      if (!keeps_order) strides = contiguous_strides(x.shape());
      result_.storages.push_back(keeps_order ? alias(x, x.numel(), 1, x.storage_offset()) : x);
      storage(result_.storages.size() - 1);
      integer(0);
    }
    integers(x.shape());
    integers(strides);
    boolean(requires_grad);
    no_hooks();
  }

  void storage(size_t key) {
    tuple([&] {
      text("storage");
      global(pytorch::storage_class(result_.storages[key].dtype()));
      text(std::to_string(key));
      text("cpu");
      integer(result_.storages[key].numel());
    });
    put(Opcode::binpersid);
  }

  Pickled result_;
  int64_t count_ = 0;
  const Value* root_ = nullptr;
  std::optional<Ties> ties_;  ///< a flat state has none, and its tensors are row-major
  std::map<size_t, size_t> block_keys_;
  uint32_t remembered_ = 0;
  std::unordered_map<const Value*, uint32_t> shared_;
  std::map<std::string, uint32_t> named_;  ///< globals and NumPy's dtypes
};

}  // namespace

Pickled dump(const Document& document) { return Pickler(document).take(); }

}  // namespace retape::detail::pickle
