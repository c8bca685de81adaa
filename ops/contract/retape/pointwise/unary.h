#pragma once

#include "function.h"

namespace retape::pointwise {

struct Neg : Function<1, numbers> {
  static constexpr const char* name = "neg";
  static auto value(auto x) { return -x; }
  static constexpr unsigned reads[] = {nothing};
  static auto d0(auto g) { return -g; }
};

struct Conj : Function<1, complexes> {
  static constexpr const char* name = "conj";
  static auto value(auto x) { return conj(x); }
  static constexpr unsigned reads[] = {nothing};
  static auto d0(auto g) { return conj(g); }
};

struct Sqrt : Function<1, any, Result::floating> {
  static constexpr const char* name = "sqrt";
  static auto value(auto x) { return sqrt(x); }
  static constexpr unsigned reads[] = {result};
  static auto d0(auto g, auto y) { return g / conj(2 * y); }
};

struct Exp : Function<1, any, Result::floating> {
  static constexpr const char* name = "exp";
  static auto value(auto x) { return exp(x); }
  static constexpr unsigned reads[] = {result};
  static auto d0(auto g, auto y) { return g * conj(y); }
};

struct Log : Function<1, any, Result::floating> {
  static constexpr const char* name = "log";
  static auto value(auto x) { return log(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return g / conj(x); }
};

struct Sin : Function<1, any, Result::floating> {
  static constexpr const char* name = "sin";
  static auto value(auto x) { return sin(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return g * conj(cos(x)); }
};

struct Cos : Function<1, any, Result::floating> {
  static constexpr const char* name = "cos";
  static auto value(auto x) { return cos(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return g * -conj(sin(x)); }
};

struct Tanh : Function<1, any, Result::floating> {
  static constexpr const char* name = "tanh";
  static auto value(auto x) { return tanh(x); }
  static constexpr unsigned reads[] = {result};
  static auto d0(auto g, auto y) { return g * conj(1 - y * y); }
};

struct Sigmoid : Function<1, any, Result::floating> {
  static constexpr const char* name = "sigmoid";
  static auto value(auto x) { return 1 / (1 + exp(-x)); }
  static constexpr unsigned reads[] = {result};
  static auto d0(auto g, auto y) { return g * conj((1 - y) * y); }
};

using Unary = List<Neg, Conj, Sqrt, Exp, Log, Sin, Cos, Tanh, Sigmoid>;

}  // namespace retape::pointwise
