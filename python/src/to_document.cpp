#include <unordered_map>

#include "document.h"
#include "tensor_object.h"

namespace retape::python {
namespace {

using detail::Kind;
using detail::Value;

// A shorter string is written again wherever it stands.
constexpr Py_ssize_t longest_repeated = 256;

std::string copied_bytes(nb::handle bytes) {
  return {PyBytes_AS_STRING(bytes.ptr()), static_cast<size_t>(PyBytes_GET_SIZE(bytes.ptr()))};
}

class DocumentBuilder {
 public:
  explicit DocumentBuilder(nb::handle object) { document_.root = add(object, 0); }

  detail::Document take() { return std::move(document_); }

 private:
  Value* add(nb::handle object, int depth) {
    RETAPE_CHECK(depth <= detail::deepest_value, ValueError,
                 "save: the object is nested more than {} deep, or contains itself",
                 detail::deepest_value);
    PyObject* pointer = object.ptr();
    const bool is_small =
        object.is_none() || PyBool_Check(pointer) || PyLong_CheckExact(pointer) ||
        PyFloat_CheckExact(pointer) ||
        (PyUnicode_CheckExact(pointer) && PyUnicode_GET_LENGTH(pointer) <= longest_repeated);
    if (is_small) return document_.add(value_of(object, depth));
    if (const auto found = known_.find(pointer); found != known_.end()) {
      found->second.value->is_shared = true;
      return found->second.value;
    }
    Value* value = document_.add(value_of(object, depth));
    known_[pointer] = {value, nb::borrow(object)};
    return value;
  }

  Value value_of(nb::handle object, int depth) {
    PyObject* pointer = object.ptr();
    if (object.is_none()) return {};
    if (PyBool_Check(pointer)) return {.kind = Kind::boolean, .integer = pointer == Py_True};
    if (PyLong_CheckExact(pointer)) return integer(object);
    if (const Tensor* tensor = unwrap(object)) return tensor_value(object, *tensor, depth);
    if (PyList_CheckExact(pointer)) return sequence(Kind::list, object, depth);
    if (PyTuple_CheckExact(pointer)) return sequence(Kind::tuple, object, depth);
    if (PyDict_CheckExact(pointer)) return dict(object, depth);
    if (PyFloat_CheckExact(pointer))
      return {.kind = Kind::real, .real = PyFloat_AS_DOUBLE(pointer)};
    if (PyBytes_CheckExact(pointer)) return {.kind = Kind::bytes, .text = copied_bytes(object)};
    if (PyUnicode_CheckExact(pointer)) {
      const nb::object utf8 = checked(PyUnicode_AsEncodedString(pointer, "utf-8", "surrogatepass"));
      return {.kind = Kind::text, .text = copied_bytes(utf8)};
    }
    return from_parts(objects_.attr("take_apart")(object), depth);
  }

  static Value integer(nb::handle object) {
    int overflow = 0;
    const int64_t number = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
    if (overflow == 0) return {.kind = Kind::integer, .integer = number};
    const auto size = nb::cast<int64_t>(object.attr("bit_length")()) / 8 + 1;
    return {
        .kind = Kind::big_integer,
        .text = copied_bytes(object.attr("to_bytes")(size, "little", nb::arg("signed") = true))};
  }

  Value tensor_value(nb::handle object, const Tensor& tensor, int depth) {
    Value value = {.kind = Kind::tensor,
                   .requires_grad = tensor.requires_grad(),
                   .is_parameter = PyObject_IsInstance(object.ptr(), parameter_.ptr()) == 1,
                   .tensor = tensor.detach()};
    const nb::object attributes = nb::getattr(object, "__dict__", nb::dict());
    if (nb::len(attributes) > 0) value.items = {add(attributes, depth + 1)};
    return value;
  }

  void count(nb::handle container) {
    count_ += static_cast<int64_t>(nb::len(container));
    RETAPE_CHECK(count_ <= detail::most_values, ValueError,
                 "save: the object has more than {} values, which load refuses; keep long lists "
                 "of numbers in tensors",
                 detail::most_values);
  }

  // These two go through a copy, since other threads may change the original meanwhile.
  Value sequence(Kind kind, nb::handle object, int depth) {
    count(object);
    Value value = {.kind = kind};
    const auto items = nb::borrow<nb::tuple>(checked(PySequence_Tuple(object.ptr())));
    for (const nb::handle item : items) {
      path_.enter(nullptr, value.items.size());
      value.items.push_back(add(item, depth + 1));
      path_.leave();
    }
    return value;
  }

  Value dict(nb::handle object, int depth) {
    count(object);
    Value value = {.kind = Kind::dict};
    const auto entries = nb::borrow<nb::dict>(checked(PyDict_Copy(object.ptr())));
    for (const auto [key, item] : entries) {
      value.items.push_back(add(key, depth + 1));
      path_.enter(value.items.back(), value.items.size() / 2);
      value.items.push_back(add(item, depth + 1));
      path_.leave();
    }
    return value;
  }

  Value from_parts(const nb::object& parts, int depth) {
    const std::string tag = nb::str(parts[0]).c_str();
    if (tag == "plain") return value_of(parts[1], depth);
    Value value = {.kind = Kind::global, .text = nb::str(parts[1]).c_str()};
    if (tag == "refused") {
      raise(PyExc_TypeError,
            fmt::format("save: {} {}", path_.is_root() ? "the object" : path_.name(), value.text));
    }
    if (tag == "object") {
      value.kind = Kind::object;
      for (int part = 2; part < 6; ++part) value.items.push_back(add(parts[part], depth + 1));
    } else if (tag == "array") {
      value.kind = Kind::array;
      value.items = sequence(Kind::tuple, parts[2], 0).items;
      value.is_scalar = nb::cast<bool>(parts[3]);
      value.tensor = *unwrap(parts[4]);
    }
    return value;
  }

  struct Known {
    Value* value;
    nb::object object;  ///< held so that no other object gets its address
  };

  const nb::object objects_ = nb::module_::import_("retape._objects");
  const nb::object parameter_ = objects_.attr("Parameter");
  detail::Document document_;
  ValuePath path_;
  int64_t count_ = 0;
  std::unordered_map<PyObject*, Known> known_;
};

}  // namespace

detail::Document to_document(nb::handle object) { return DocumentBuilder(object).take(); }

}  // namespace retape::python
