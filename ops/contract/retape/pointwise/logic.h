#pragma once

#include "function.h"

namespace retape::pointwise {

struct LogicalNot : Function<1, any, Result::boolean> {
  static constexpr const char* name = "logical_not";
  static auto value(auto x) { return x == 0; }
};

struct LogicalAnd : Function<2, any, Result::boolean> {
  static constexpr const char* name = "logical_and";
  static auto value(auto a, auto b) { return (a != 0) & (b != 0); }
};

struct LogicalOr : Function<2, any, Result::boolean> {
  static constexpr const char* name = "logical_or";
  static auto value(auto a, auto b) { return (a != 0) | (b != 0); }
};

struct LogicalXor : Function<2, any, Result::boolean> {
  static constexpr const char* name = "logical_xor";
  static auto value(auto a, auto b) { return (a != 0) ^ (b != 0); }
};

struct BitwiseNot : Function<1, integers> {
  static constexpr const char* name = "bitwise_not";
  static auto value(auto x) { return ~x; }
};

struct BitwiseAnd : Function<2, exact> {
  static constexpr const char* name = "bitwise_and";
  static auto value(auto a, auto b) { return a & b; }
};

struct BitwiseOr : Function<2, exact> {
  static constexpr const char* name = "bitwise_or";
  static auto value(auto a, auto b) { return a | b; }
};

struct BitwiseXor : Function<2, exact> {
  static constexpr const char* name = "bitwise_xor";
  static auto value(auto a, auto b) { return a ^ b; }
};

using Logic = List<LogicalNot, LogicalAnd, LogicalOr, LogicalXor, BitwiseNot, BitwiseAnd, BitwiseOr,
                   BitwiseXor>;

}  // namespace retape::pointwise
