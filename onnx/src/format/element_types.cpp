#include <algorithm>
#include <array>

#include "format/proto.h"

namespace retape::onnx::proto {
namespace {

/// In the order of DType.
constexpr std::array<int32_t, dtype_count> codes = {9, 2, 3, 5, 6, 7, 10, 16, 1, 11, 14, 15};

}  // namespace

std::optional<DType> dtype_of(ElementType type) {
  const auto* found = std::ranges::find(codes, static_cast<int32_t>(type));
  if (found == codes.end()) return std::nullopt;
  const auto dtype = static_cast<DType>(found - codes.begin());
  // No operator computes with complex numbers.
  return is_complex(dtype) ? std::nullopt : std::optional(dtype);
}

ElementType element_type_of(DType dtype) { return ElementType{codes[static_cast<int>(dtype)]}; }

std::string name_of(ElementType type) {
  if (const std::optional<DType> dtype = dtype_of(type)) return std::string(brief(*dtype));
  static const std::map<int32_t, const char*> others = {
      {0, "undefined"},  {4, "uint16"},      {8, "string"},  {12, "uint32"}, {13, "uint64"},
      {14, "complex64"}, {15, "complex128"}, {17, "float8"}, {18, "float8"}, {19, "float8"},
      {20, "float8"},    {21, "uint4"},      {22, "int4"},   {23, "float4"}, {24, "float8"}};
  const auto code = static_cast<int32_t>(type);
  const auto found = others.find(code);
  return found == others.end() ? fmt::format("number {}", code) : found->second;
}

}  // namespace retape::onnx::proto
