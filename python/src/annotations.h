#pragma once

#include "arguments.h"
#include "results.h"

// How C++ types read in signatures and stubs. The aliases are those of retape/_types.py.

namespace retape::python {

template <class T>
extern const char* const as_parameter;
template <class T>
extern const char* const as_result;

#define RETAPE_PARAMETER(Type, text) \
  template <>                        \
  inline constexpr const char* as_parameter<Type> = text
#define RETAPE_RESULT(Type, text) \
  template <>                     \
  inline constexpr const char* as_result<Type> = text

RETAPE_PARAMETER(Tensor, "Tensor");
RETAPE_PARAMETER(MaybeTensor, "Tensor | None");
RETAPE_PARAMETER(Tensors, "Sequence[Tensor]");
RETAPE_PARAMETER(std::vector<MaybeTensor>, "Sequence[Tensor | None]");
RETAPE_PARAMETER(Operand, "Operand");
RETAPE_PARAMETER(Bound, "Operand | None");
RETAPE_PARAMETER(Scalar, "Number");
RETAPE_PARAMETER(int64_t, "Int");
RETAPE_PARAMETER(MaybeInt, "Int | None");
RETAPE_PARAMETER(Seed, "Int");
RETAPE_PARAMETER(double, "Float");
RETAPE_PARAMETER(MaybeFloat, "Float | None");
RETAPE_PARAMETER(bool, "bool");
RETAPE_PARAMETER(MaybeBool, "bool | None");
RETAPE_PARAMETER(Literal<true>, "Literal[True]");
RETAPE_PARAMETER(Literal<false>, "Literal[False]");
RETAPE_PARAMETER(std::string_view, "str");
RETAPE_PARAMETER(MaybeText, "str | None");
RETAPE_PARAMETER(Shape, "Int | Sequence[Int]");
RETAPE_PARAMETER(IntList, "Sequence[Int]");
RETAPE_PARAMETER(MaybeDims, "Int | Sequence[Int] | None");
RETAPE_PARAMETER(DType, "DTypeLike");
RETAPE_PARAMETER(MaybeDType, "DTypeLike | None");
RETAPE_PARAMETER(Device, "DeviceLike");
RETAPE_PARAMETER(MaybeDevice, "DeviceLike | None");
RETAPE_PARAMETER(MemoryFormat, "memory_format");
RETAPE_PARAMETER(MaybeFormat, "memory_format | None");
RETAPE_PARAMETER(Generator*, "Generator | None");
RETAPE_PARAMETER(Indices, "Any");
RETAPE_PARAMETER(nb::handle, "Any");

RETAPE_RESULT(void, "None");
RETAPE_RESULT(Tensor, "Tensor");
RETAPE_RESULT(Tensors, "tuple[Tensor, ...]");
RETAPE_RESULT(ValuesAndIndices, "tuple[Tensor, Tensor]");
RETAPE_RESULT(OneOrSeveral, "Any");
RETAPE_RESULT(Scalar, "Any");
RETAPE_RESULT(bool, "bool");
RETAPE_RESULT(int, "int");
RETAPE_RESULT(int64_t, "int");
RETAPE_RESULT(uint64_t, "int");
RETAPE_RESULT(std::string, "str");
RETAPE_RESULT(Shape, "Size");
RETAPE_RESULT(IntTuple, "tuple[int, ...]");
RETAPE_RESULT(DType, "dtype");
RETAPE_RESULT(Device, "device");
RETAPE_RESULT(nb::object, "Any");

#undef RETAPE_PARAMETER
#undef RETAPE_RESULT

}  // namespace retape::python
