#pragma once

#include <algorithm>
#include <bit>
#include <vector>

#include "program/kernel.h"
#include "retape/compiler/detail/fields.h"
#include "retape/kernels/optimizer.h"

// One walk over a kernel's arguments serves both ways: an Encoder reads each part into a step, and
// a Decoder writes it from one.

namespace retape::compiler {

template <class Coder, class T>
void code(Coder& coder, const T& argument) {
  // Only a Decoder writes, and its arguments are not const.
  T& value = const_cast<T&>(argument);
  const auto each = [&](const auto&... parts) { (code(coder, parts), ...); };
  if constexpr (std::is_same_v<T, kernels::ReductionPlan>) {
    each(value.kept, value.reduced);
  } else if constexpr (std::is_same_v<T, kernels::UpdateShare>) {
    const auto& [parameter, grad, buffers, step, is_first] = value;
    each(parameter, grad, step, is_first);
    for (const Tensor& buffer : buffers) each(buffer);
  } else if constexpr (std::is_same_v<T, Shape> || requires { value.front().parameter; }) {
    coder.length(value);
    for (const auto& item : value) each(item);
  } else if constexpr (detail::HasFields<T>) {
    detail::with_fields(value, each);
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    coder.integer(value);
  } else {
    coder(value);
  }
}

class Encoder {
 public:
  Encoder(Locator& locator, Step& step) : locator_(locator), step_(step) {}

  void integer(auto value) { step_.attributes.push_back({static_cast<int64_t>(value)}); }
  void length(const auto& items) { integer(items.size()); }

  void operator()(double value);
  void operator()(const char* literal);
  void operator()(const Scalar& number);
  void operator()(Generator& generator) { integer(locator_.number_of(generator)); }
  void operator()(const Tensor& tensor);
  void operator()(const kernels::Plan& plan);

 private:
  void add(Storage& storage, const std::byte* data, const Layout& layout);

  Locator& locator_;
  Step& step_;
};

/// Stands for a `Generator&`, which may be another one at each call.
struct GeneratorNumber {
  int64_t number;
};

class Decoder {
 public:
  /// `storages` has a stand-in for each operand.
  Decoder(const Program& program, const Step& step, const Ref<Storage>* storages)
      : program_(program),
        attribute_(step.attributes.begin()),
        operand_(step.operands.begin()),
        storage_(storages) {}

  template <class T>
  void integer(T& value) {
    value = static_cast<T>(next());
  }
  void length(auto& items) { items.resize(next()); }

  void operator()(double& value) { value = std::bit_cast<double>(next()); }
  void operator()(const char*& literal) { literal = std::bit_cast<const char*>(next()); }
  void operator()(Scalar& number);
  void operator()(Tensor& tensor);
  void operator()(kernels::Plan& plan);

 private:
  int64_t next() { return (attribute_++)->bits; }

  const Program& program_;
  const Attribute* attribute_;
  const Operand* operand_;
  const Ref<Storage>* storage_;
};

}  // namespace retape::compiler
