#include <unordered_map>

#include "document.h"
#include "results.h"
#include "retape/core/make.h"
#include "work_budget.h"

namespace retape::python {
namespace {

using detail::Kind;
using detail::Value;

constexpr const char* too_repetitive = "its parts repeat too often, or are nested too deep";

/// A file's text may not be UTF-8 even in the name of a class.
nb::object readable_text(const std::string& text) {
  return checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}

class ObjectBuilder {
 public:
  ObjectBuilder(const detail::Document& document, nb::handle place)
      : document_(document), place_(place) {}

  nb::object root() {
    nb::object object = build(*document_.root, 0);
    if (object.type().is(unreadable_)) object.attr("_raise")();
    return object;
  }

 private:
  nb::object build(const Value& value, int depth) {
    switch (value.kind) {
      case Kind::none: return nb::none();
      case Kind::boolean: return to_python(value.integer != 0);
      case Kind::integer: return to_python(value.integer);
      case Kind::real: return checked(PyFloat_FromDouble(value.real));
      default: break;
    }
    if (depth > detail::deepest_value) return marker(detail::too_deep());
    const auto [found, is_first] = built_.try_emplace(&value);
    nb::object& slot = found->second;
    if (!is_first) return slot.is_valid() ? slot : marker("it contains itself");
    slot = first_time(value, depth + 1, slot);
    budget_.note(value, slot);
    return slot;
  }

  /// A list or a dict goes into `slot` before it is filled, so that it can contain itself.
  nb::object first_time(const Value& value, int depth, nb::object& slot) {
    switch (value.kind) {
      case Kind::big_integer:
        return nb::handle(reinterpret_cast<PyObject*>(&PyLong_Type))
            .attr("from_bytes")(bytes(value), "little", nb::arg("signed") = true);
      case Kind::text:
        return or_marker("a string", [&] {
          return checked(
              PyUnicode_DecodeUTF8(value.text.data(), std::ssize(value.text), "surrogatepass"));
        });
      case Kind::bytes: return bytes(value);
      case Kind::tuple: return checked(PyList_AsTuple(fill(nb::list(), value, depth).ptr()));
      case Kind::list: return fill(nb::borrow<nb::list>(slot = nb::list()), value, depth);
      case Kind::dict: return fill(nb::borrow<nb::dict>(slot = nb::dict()), value, depth);
      case Kind::tensor: return tensor(value, depth);
      case Kind::array:
        return or_marker("a NumPy array", [&] {
          return objects_.attr("array")(readable_text(value.text), fill(nb::list(), value, 0),
                                        value.is_fortran, value.is_scalar, wrap(value.tensor));
        });
      case Kind::global: {
        nb::object found = objects_.attr("global_named")(readable_text(value.text));
        return found.is_none() ? marker(why_unreadable(value)) : found;
      }
      case Kind::object: return object(value, depth);
      default: return marker(why_unreadable(value));
    }
  }

  static nb::object bytes(const Value& value) {
    return nb::bytes(value.text.data(), value.text.size());
  }

  nb::object fill(nb::list list, const Value& value, int depth) {
    for (size_t i = 0; i < value.items.size(); ++i) {
      path_.enter(nullptr, i);
      list.append(build(*value.items[i], depth));
      path_.leave();
    }
    return list;
  }

  nb::object fill(nb::dict dict, const Value& value, int depth) {
    for (size_t i = 0; i < value.items.size(); i += 2) {
      nb::object key = build(*value.items[i], depth);
      // A string remembers its hash.
      if (!PyUnicode_Check(key.ptr()) && !budget_.afford(*value.items[i]))
        key = marker(too_repetitive);
      path_.enter(value.items[i], i / 2);
      const nb::object item = build(*value.items[i + 1], depth);
      // An unknown class may be hashable where the list or dict that stands for it is not.
      if (PyDict_SetItem(dict.ptr(), key.ptr(), item.ptr()) != 0) {
        PyErr_Clear();
        dict[marker("its key is not hashable")] = item;
      }
      path_.leave();
    }
    return dict;
  }

  nb::object object(const Value& value, int depth) {
    const nb::object name = readable_text(value.text);
    if (!nb::cast<bool>(objects_.attr("can_call")(name))) {
      const Value* container = container_in(value);
      return container ? build(*container, depth) : marker(why_unreadable(value));
    }
    nb::object parts[4];
    for (size_t i = 0; i < std::size(parts); ++i) parts[i] = build(*value.items[i], depth);
    const bool is_set = value.text == "builtins.set";
    if (!budget_.afford(*value.items[Value::arguments]) ||
        !budget_.afford(*value.items[Value::appended], !is_set) ||
        !budget_.afford(*value.items[Value::entries], true) ||
        !budget_.afford(*value.items[Value::state], PyDict_Check(parts[Value::state].ptr()))) {
      return marker(too_repetitive);
    }
    return or_marker(value.text, [&] {
      return objects_.attr("call")(name, parts[0], parts[1], parts[2], parts[3]);
    });
  }

  nb::object tensor(const Value& value, int depth) {
    nb::object object = wrap(placed(value.tensor));
    if (value.is_parameter) {
      object = objects_.attr("Parameter")(object, value.requires_grad);
    } else if (value.requires_grad) {
      object.attr("requires_grad_")();
    }
    if (value.items.empty()) return object;
    const nb::object attributes = build(*value.items[0], depth);
    if (PyDict_Check(attributes.ptr())) object.attr("__dict__").attr("update")(attributes);
    return object;
  }

  /// Each storage moves once, so that the tensors on it stay tied.
  Tensor placed(const Tensor& x) {
    if (place_.is_none()) return x;
    const auto& storage = x.impl().storage;
    Tensor& moved = moved_[storage.get()];
    if (!moved.defined()) {
      moved = detail::alias(x, static_cast<int64_t>(storage->bytes()) / x.element_size(), 1, 0);
      if (const nb::object result = place_(wrap(moved)); !result.is_none()) {
        const Tensor* given = unwrap(result);
        RETAPE_CHECK(given && given->shape() == moved.shape(), ValueError,
                     "load: map_location must return the storage that it is given, on any device");
        moved = given->detach().contiguous();
      }
    }
    return detail::alias(moved, x.shape(), x.stride(), moved.storage_offset() + x.storage_offset());
  }

  /// A value that Python refuses to make must not cost the others.
  template <class Make>
  nb::object or_marker(const std::string& what, const Make& make) {
    try {
      return make();
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_Exception)) throw;
      return marker(fmt::format("it is {}, and making that failed: {}", what,
                                nb::repr(error.value()).c_str()));
    }
  }

  nb::object marker(const std::string& reason) {
    const std::string entry =
        path_.is_root() ? "" : fmt::format(R"("{}" cannot be read: )", path_.name());
    return unreadable_(readable_text(fmt::format("{}: {}{}", document_.name, entry, reason)));
  }

  const detail::Document& document_;
  const nb::handle place_;
  const nb::object objects_ = nb::module_::import_("retape._objects");
  const nb::object unreadable_ = objects_.attr("Unreadable");
  WorkBudget budget_{document_};
  ValuePath path_;
  std::unordered_map<const Value*, nb::object> built_;
  std::unordered_map<const detail::Storage*, Tensor> moved_;
};

}  // namespace

nb::object to_object(const detail::Document& document, nb::handle place) {
  return ObjectBuilder(document, place).root();
}

}  // namespace retape::python
