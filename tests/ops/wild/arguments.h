#pragma once

#include <map>
#include <random>
#include <string>
#include <vector>

#include "retape/tensor.h"

namespace retape::wild {

/// Whether a call may get an expanded view, which can have 2^40 elements and no memory. Most ops
/// refuse it at once, since their result does not fit. An op such as a sum would read all of it.
enum class Operands : uint8_t { also_huge, small };

/// Thrown instead of making a huge operand for a call that takes only small ones.
struct TooSlow {};

/// A sample's input, from which the wild run makes mutated operands.
struct Example {
  explicit Example(const Tensor& input);

  Shape shape;
  DType dtype;
  std::vector<double> values;  ///< the real parts, in row-major order
};

/// Makes the arguments of one call. Each method takes a valid value and usually returns it, but
/// sometimes mutates it. With few mutations at a time, a call passes most of its checks, and over
/// many rounds it reaches each of them.
class Arguments {
 public:
  using Log = FunctionRef<void(const std::string&)>;

  /// With seed 0 nothing is mutated. Each mutation is described to `log` before the op sees it.
  Arguments(uint64_t seed, Operands allowed, Log log);

  Tensor reals(const Shape& shape = {2, 3}) { return operand_of(shape, float32, -2, 2); }
  Tensor fractions(const Shape& shape = {2, 3}) { return operand_of(shape, float32, 0.1, 0.9); }
  Tensor complexes(const Shape& shape = {2, 3}) { return operand_of(shape, complex64, -2, 2); }
  Tensor indices(const Shape& shape, double end = 2) { return operand_of(shape, int64, 0, end); }
  Tensor mask(const Shape& shape = {2, 3}) { return operand_of(shape, bool_, 0, 2); }
  /// A tensor with the example's shape and values, in single precision.
  Tensor like(const Example& example);
  /// A list of tensors, which has two unless it is mutated.
  std::vector<Tensor> tensors(const Shape& shape);
  /// The tensor, or a plain number as an Operand holds it.
  Tensor or_number(const Tensor& tensor);
  Tensor or_none(const Tensor& tensor) { return flag() ? Tensor() : tensor; }
  /// Indices of every kind, for a tensor of shape (2, 3, 4).
  std::vector<Index> subscript();

  int64_t integer(int64_t valid);
  std::optional<int64_t> optional(int64_t valid);
  double real(double valid);
  Scalar scalar(const Scalar& valid = 1);
  Shape list(Shape valid);
  /// Like integer and list, for sizes that have to agree with the tensors'.
  int64_t size(int64_t valid) { return integer(resized(valid)); }
  Shape shape(const Shape& valid) { return list(resized(valid)); }
  std::string text(std::string valid);

  /// False when nothing is mutated, and otherwise true half of the time.
  bool flag() { return choice(true); }
  /// Any enumerator up to `last`, and the first when nothing is mutated.
  template <class Enum>
  Enum choice(Enum last) {
    return static_cast<Enum>(choose_up_to(static_cast<int64_t>(last)));
  }
  std::optional<DType> dtype();
  std::optional<Device> device();
  TensorOptions options() { return {dtype(), device(), mutates() && flag()}; }

  const std::vector<Tensor>& operands() const { return operands_; }

 private:
  struct TensorSpec;

  Tensor operand_of(const Shape& shape, DType dtype, double low, double high);
  Tensor operand_of(TensorSpec spec);
  void mutate(TensorSpec& spec);
  Tensor make(const TensorSpec& spec);

  int64_t resized(int64_t size) const { return sizes_.contains(size) ? sizes_.at(size) : size; }
  Shape resized(Shape shape) const;
  int64_t choose_up_to(int64_t last);
  int64_t wild_integer();
  Shape wild_list(Shape list);

  int64_t below(int64_t end) { return static_cast<int64_t>(random_() % end); }
  bool one_in(int64_t count) { return !is_unmutated_ && below(count) == 0; }
  bool mutates() { return one_in(mutation_odds_); }
  template <class T, size_t N>
  T any_of(const T (&values)[N]) {
    return values[below(N)];
  }
  template <class T>
  T logged(const T& valid, const T& wrong);

  std::mt19937_64 random_;
  bool is_unmutated_;
  Operands allowed_;
  Log log_;
  int64_t mutation_odds_ = 1;  ///< one argument in this many is mutated
  std::vector<Tensor> operands_;

  // These mutations apply to all tensors of the call, so that they get past an op's checks that
  // its operands agree with each other.
  std::map<int64_t, int64_t> sizes_;
  std::optional<DType> float_dtype_;
  Device device_;
};

/// Whether it has more elements than could be read in a moment.
inline bool is_huge(const Tensor& x) { return x.defined() && x.numel() > (1 << 18); }

}  // namespace retape::wild
