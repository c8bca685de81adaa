#pragma once

#include <array>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "export/builder.h"
#include "retape/core/function_ref.h"
#include "retape/ops/attributes.h"
#include "retape/ops/interceptor.h"

namespace retape::onnx {

/// Thrown by a translation for a form of its op that it cannot give.
struct Untranslatable {
  const char* form;  ///< follows the op's name, as in "with a projection"
};

/// A call of an op that has just run, as its translation sees it.
class Op final : private AttributeVisitor {
 public:
  /// Gives an input's value in the graph. A plain number gets the dtype, if one is named.
  using Lookup = FunctionRef<Symbol(const Tensor&, std::optional<DType>)>;

  Op(const OpCall& call, const TensorList& results, Builder& builder, Lookup lookup);

  int64_t size() const { return call_.inputs.size(); }
  bool has(int64_t i) const { return i < size() && input(i).defined(); }
  /// An input's value, which is absent if the input is.
  Symbol operator[](int64_t i) const { return has(i) ? lookup_(input(i), {}) : Symbol(); }
  Symbol as(int64_t i, DType dtype) const {
    return has(i) ? lookup_(input(i), dtype).to(dtype) : Symbol();
  }

  /// These are for shapes and dtypes. Only the elements of a plain number may be read.
  const Tensor& input(int64_t i) const { return call_.inputs[i]; }
  Inputs inputs() const { return call_.inputs; }
  const Tensor& result(int64_t k = 0) const { return results_[k]; }
  int64_t result_count() const { return results_.size(); }
  /// The value of an input that is a plain number.
  double parameter(int64_t i) const;

  const Scalar& scalar(const char* name) const { return numbers_.at(name); }
  int64_t integer(const char* name) const { return scalar(name).to<int64_t>(); }
  bool flag(const char* name) const { return integer(name) != 0; }
  double real(const char* name) const { return scalar(name).to<double>(); }
  const Shape& list(const char* name) const { return lists_.at(name); }
  /// An attribute that is a dim of the first input, counted from 0.
  int64_t dim(const char* name = "dim") const;

  static void require(bool holds, const char* form) {
    if (!holds) throw Untranslatable{form};
  }

  Builder& graph;

 private:
  void integer(const char* name, int64_t value) override { numbers_[name] = value; }
  void number(const char* name, const Scalar& value) override { numbers_[name] = value; }
  void list(const char* name, const Shape& values) override { lists_[name] = values; }

  const OpCall& call_;
  const TensorList& results_;
  Lookup lookup_;
  std::map<std::string_view, Scalar> numbers_;
  std::map<std::string_view, Shape> lists_;
};

/// The values of an op's first results, in any dtype. Of an in-place op, that is its target's.
struct Symbols : std::vector<Symbol> {
  Symbols(std::vector<Symbol> all = {}) : vector(std::move(all)) {}
  Symbols(Symbol only) { push_back(std::move(only)); }
};

using Translation = std::function<Symbols(const Op&)>;
/// By the name of the op. A composition needs none, since its ops are translated.
using Translations = std::map<std::string_view, Translation>;

// Each file in translations/ ends with a function add_..._translations. The build lists them here.
#include "translation_functions.inc"

/// Null if there is none.
const Translation* translation_of(std::string_view op);

/// The dtype in which an op on this one computes. Runtimes lack most operators for narrow integers,
/// and ONNX has no arithmetic on bool.
inline DType arithmetic_dtype(DType dtype) { return is_floating_point(dtype) ? dtype : int64; }

/// The dims from 0 up to `rank`, with two of them swapped.
Dims swapped_dims(int64_t rank, int64_t a, int64_t b);

}  // namespace retape::onnx
