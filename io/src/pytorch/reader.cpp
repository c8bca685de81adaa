#include <algorithm>

#include "elements.h"
#include "formats.h"
#include "pytorch/advice.h"
#include "pytorch/tensors.h"
#include "retape/core/make.h"
#include "text.h"

// torch.save writes a ZIP archive of one folder. In it, data.pkl is the pickled object, and each
// storage that its tensors show is a file under data/.

namespace retape::detail {
namespace {

using pickle::Kind;
using pickle::Object;

constexpr int64_t largest_pickle = 100'000'000;
constexpr int deepest_nesting = 64;

// A pickle can refer to one object many times, so a small file could flatten to a huge result. The
// size of the result therefore has a budget, of which each value costs this much besides its text.
constexpr int64_t cost_of_a_value = 64;
int64_t budget_for(int64_t pickle_bytes) {
  return std::min((int64_t{1} << 20) + 256 * pickle_bytes, int64_t{1} << 28);
}

// Calls that stand for their first argument.
constexpr std::string_view wrappers[] = {"torch._utils._rebuild_parameter",
                                         "torch._utils._rebuild_parameter_with_state", "torch.Size",
                                         "collections.Counter"};

// A tensor with Python attributes, as an nn.Buffer has: (function, class, arguments, attributes).
constexpr std::string_view rebuild_with_attributes = "torch._tensor._rebuild_from_type_v2";

bool is_wrapper(const std::string& global) { return std::ranges::count(wrappers, global) > 0; }

bool is_dtype(const std::string& global) {
  for (int dtype = 0; dtype < dtype_count; ++dtype) {
    if (global == fmt::format("torch.{}", brief(static_cast<DType>(dtype)))) return true;
  }
  return false;
}

void check_global(const std::string& global, const Source& source) {
  if (global == pytorch::rebuild_tensor || global == "collections.OrderedDict" ||
      global == "torch.device" || is_wrapper(global) || pytorch::dtype_of_storage(global) ||
      is_dtype(global) || global == rebuild_with_attributes || global == "torch.Tensor") {
    return;
  }
  if (global == "torch._utils._rebuild_tensor_v3") {
    source.reject("it has a tensor of a dtype that retape lacks, such as uint16 or float8");
  }
  if (global.starts_with("torch._utils._rebuild")) {
    source.reject("it has a tensor that is sparse, quantised or otherwise not plain ({})",
                  quote(global));
  }
  source.reject(
      "it holds the Python object {}, which only running code could rebuild; keep to tensors, "
      "numbers, strings, lists and dicts, and if it is a whole model, {}; from a file that you "
      "trust, {}",
      quote(global), model_advice, part_advice);
}

template <class T>
Tensor number_tensor(T value) {
  Tensor tensor = make_empty({}, dtype_of<T>, Device());
  *tensor.data_ptr<T>() = value;
  return tensor;
}

/// Gives each leaf of nested dicts, lists and tuples the dotted path to it as its name.
class Flattener {
 public:
  Flattener(ZipReader& archive, const std::string& folder, int64_t budget)
      : source_(archive.source()), tensors_(archive, folder), budget_(budget) {}

  StateDict take() { return std::move(state_); }

  void visit(const Object& object, const std::string& name, int depth) {
    if (depth > deepest_nesting) {
      source_.reject("it is nested more than {} deep, at {}", deepest_nesting, quote(name));
    }
    budget_ -= cost_of_a_value + std::ssize(name) + std::ssize(object.text);
    if (budget_ < 0) source_.reject("it flattens to too many names and values, at {}", quote(name));

    const auto& items = object.items;
    const auto inner = [&](const std::string& key) { return depth == 0 ? key : name + "." + key; };
    switch (object.kind) {
      case Kind::none: break;
      case Kind::boolean: add(name, number_tensor(object.integer != 0)); break;
      case Kind::integer: add(name, number_tensor(object.integer)); break;
      case Kind::real: add(name, number_tensor(object.real)); break;
      case Kind::text:
      case Kind::global: add(name, object.text); break;
      case Kind::tuple:
      case Kind::list:
        for (size_t i = 0; i < items.size(); ++i) {
          visit(*items[i], inner(std::to_string(i)), depth + 1);
        }
        break;
      case Kind::dict:
        for (size_t i = 0; i < items.size(); i += 2) {
          visit(*items[i + 1], inner(key_text(*items[i], name)), depth + 1);
        }
        break;
      case Kind::call: visit_call(items[0]->text, *items[1], name, depth); break;
      case Kind::persistent: source_.reject("{} is a bare storage, not a tensor", quote(name));
    }
  }

 private:
  void visit_call(const std::string& global, const Object& arguments, const std::string& name,
                  int depth) {
    const auto& items = arguments.items;
    if (global == pytorch::rebuild_tensor) {
      add(name, tensors_.read(arguments, name));
    } else if (global == rebuild_with_attributes && items.size() == 4 &&
               items[0]->text == pytorch::rebuild_tensor && items[2]->kind == Kind::tuple) {
      add(name, tensors_.read(*items[2], name));
    } else if (is_wrapper(global) && !items.empty() && !is_wrapper_call(*items[0])) {
      visit(*items[0], name, depth);
    } else if (global == "torch.device" && !items.empty() && items[0]->text.size() < 64) {
      add(name, items[0]->text + (items.size() > 1 ? fmt::format(":{}", items[1]->integer) : ""));
    } else {
      source_.reject("{} is a call of {} that cannot be read", quote(name), quote(global));
    }
  }

  static bool is_wrapper_call(const Object& object) {
    return object.kind == Kind::call && is_wrapper(object.items[0]->text);
  }

  std::string key_text(const Object& key, const std::string& name) const {
    if (key.kind == Kind::text) return key.text;
    if (key.kind == Kind::integer) return std::to_string(key.integer);
    if (key.kind == Kind::real) return fmt::format("{}", key.real);
    if (key.kind == Kind::boolean) return key.integer != 0 ? "True" : "False";
    source_.reject("the dict {} has a key that is neither a string nor a number", quote(name));
  }

  void check_new(const std::string& name) const {
    if (state_.contains(name) || state_.metadata(name)) {
      source_.reject("two of its values flatten to the name {}", quote(name));
    }
  }

  void add(const std::string& name, Tensor tensor) {
    check_new(name);
    state_.set(name, std::move(tensor));
  }

  void add(const std::string& name, std::string text) {
    check_new(name);
    state_.set_metadata(name, std::move(text));
  }

  const Source& source_;
  pytorch::TensorReader tensors_;
  int64_t budget_;
  StateDict state_;
};

std::string folder_in(const ZipReader& archive) {
  if (archive.names().empty()) return "";
  const std::string& first = archive.names().front();
  return first.substr(0, first.find('/') + 1);
}

}  // namespace

bool is_pytorch(const ZipReader& archive) {
  return archive.contains(folder_in(archive) + "data.pkl");
}

StateDict read_pytorch(ZipReader& archive) {
  const Source& source = archive.source();
  const std::string folder = folder_in(archive);
  if (archive.contains(folder + "constants.pkl")) {
    source.reject("it is a TorchScript program; {}", script_advice);
  }
  const Ref<Storage> file = archive.read(folder + "data.pkl", largest_pickle);
  const std::string_view bytes = bytes_of(*file);
  pickle::Objects objects;
  const Object& root = pickle::parse(
      bytes, objects, source, [&](const std::string& global) { check_global(global, source); });
  Flattener flattener(archive, folder, budget_for(std::ssize(bytes)));
  flattener.visit(root, "", 0);
  return flattener.take();
}

}  // namespace retape::detail
