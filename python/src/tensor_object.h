#pragma once

#include "errors.h"
#include "retape/core/tensor.h"

// Python's Tensor. A tensor has at most one object at a time, so `is` and hashing work as they do
// in PyTorch, and an op that returns its operand returns that very object.

namespace retape::python {

nb::handle define_tensor_type(nb::module_& module);

/// The tensor in an object, or null if it is not a Tensor.
const Tensor* unwrap(nb::handle object);

/// None for an undefined tensor.
nb::object wrap(Tensor tensor);

/// Fills an object that `__new__` made with a tensor that has no object yet.
void initialize(nb::handle object, Tensor tensor);

}  // namespace retape::python
