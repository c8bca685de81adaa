#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "errors.h"
#include "retape/tensor.h"

// From Python objects to parameters. `load` returns false for an object of another kind, so that
// the next overload is tried, and throws for one of the right kind with an impossible value.

namespace retape::python {

using MaybeInt = std::optional<int64_t>;
using MaybeFloat = std::optional<double>;
using MaybeBool = std::optional<bool>;
using MaybeText = std::optional<std::string_view>;
using MaybeDType = std::optional<DType>;
using MaybeDevice = std::optional<Device>;
using MaybeFormat = std::optional<MemoryFormat>;
using Tensors = std::vector<Tensor>;
using Indices = std::vector<Index>;

/// A tuple or list of integers. A plain Shape takes a lone integer too.
struct IntList : Shape {};

/// Dims, where None is an empty list.
struct MaybeDims : Dims {};

/// A tensor, where None is an undefined one.
struct MaybeTensor : Tensor {};

/// A seed: any integer that 64 bits hold, signed or not.
struct Seed {
  uint64_t bits = 0;
};

/// Takes only that one value, for a flag that decides the type of the result.
template <bool Value>
struct Literal {};

/// Points into the Python object, which the caller holds, and so counts no reference.
struct BorrowedTensor {
  const Tensor* tensor = nullptr;
};

/// A tensor, a number or a NumPy array.
struct LoadedOperand : BorrowedTensor {
  Tensor converted;
};

bool load(nb::handle object, BorrowedTensor& out);
bool load(nb::handle object, LoadedOperand& out);
bool load(nb::handle object, MaybeTensor& out);
bool load(nb::handle object, Tensors& out);
bool load(nb::handle object, std::vector<MaybeTensor>& out);
bool load(nb::handle object, Bound& out);
bool load(nb::handle object, Scalar& out);
bool load(nb::handle object, int64_t& out);
bool load(nb::handle object, double& out);
bool load(nb::handle object, bool& out);
bool load(nb::handle object, Seed& out);
bool load(nb::handle object, std::string_view& out);
bool load(nb::handle object, Shape& out);
bool load(nb::handle object, IntList& out);
bool load(nb::handle object, MaybeDims& out);
bool load(nb::handle object, DType& out);
bool load(nb::handle object, Device& out);
bool load(nb::handle object, MemoryFormat& out);
bool load(nb::handle object, Generator*& out);
bool load(nb::handle object, Indices& out);

inline bool load(nb::handle object, nb::handle& out) {
  out = object;
  return true;
}

template <bool Value>
bool load(nb::handle object, Literal<Value>& /*out*/) {
  return object.is(Value ? Py_True : Py_False);
}

template <class T>
bool load(nb::handle object, std::optional<T>& out) {
  return object.is_none() || load(object, out.emplace());
}

/// Like `load`, but raises TypeError for an object of another kind, which `what` names.
template <class T>
T value_of(nb::handle object, std::string_view what) {
  T value;
  if (!load(object, value)) {
    raise(PyExc_TypeError, fmt::format("{} cannot be {}", what, class_of(object)));
  }
  return value;
}

/// A number of Python's or NumPy's, but not a tensor.
bool load_number(nb::handle object, Scalar& out);

inline bool is_list_or_tuple(nb::handle object) {
  return PyTuple_Check(object.ptr()) || PyList_Check(object.ptr());
}

/// The position of `text` among `names`, which are in the order of the enum's values.
int position_of(std::string_view parameter, std::string_view text,
                std::initializer_list<std::string_view> names);

/// The same, for an enum whose first value is None.
template <class Enum>
Enum optional_choice(std::string_view parameter, MaybeText text,
                     std::initializer_list<std::string_view> names) {
  return static_cast<Enum>(text ? 1 + position_of(parameter, *text, names) : 0);
}

}  // namespace retape::python
