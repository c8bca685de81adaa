#pragma once

#include <map>
#include <random>
#include <string>
#include <vector>

#include "retape/tensor.h"

namespace retape::wild {

/// Whether an op's time follows the size of its result, or that of its operands. An expanded view
/// can have 2^40 elements and no memory. Summing it rightly takes long, so such ops get none.
enum class Work : uint8_t { follows_result, follows_operands };

/// Thrown instead of making a vast operand for an op that would read it all.
struct TooSlow {};

/// Makes the arguments of one call. Each method takes a right value and mostly returns it, so that
/// a call passes most of its checks and meets each of them in turn.
class Arguments {
 public:
  using Log = FunctionRef<void(const std::string&)>;

  /// With seed 0 nothing is spoilt. Whatever is spoilt goes to `log` before the op sees it.
  Arguments(uint64_t seed, Work work, Log log);

  Tensor reals(const Shape& shape = {2, 3}) { return operand_of(shape, float32, -2, 2); }
  Tensor fractions(const Shape& shape = {2, 3}) { return operand_of(shape, float32, 0.1, 0.9); }
  Tensor complexes(const Shape& shape = {2, 3}) { return operand_of(shape, complex64, -2, 2); }
  Tensor indices(const Shape& shape, double end = 2) { return operand_of(shape, int64, 0, end); }
  Tensor mask(const Shape& shape = {2, 3}) { return operand_of(shape, bool_, 0, 2); }
  std::vector<Tensor> tensors(const Shape& shape);
  /// The tensor, or a plain number as an Operand holds it.
  Tensor or_number(const Tensor& tensor);
  Tensor or_none(const Tensor& tensor) { return flag() ? Tensor() : tensor; }
  /// For a tensor of shape (2, 3, 4).
  std::vector<Index> subscript();

  int64_t integer(int64_t right);
  std::optional<int64_t> optional(int64_t right);
  double real(double right);
  Scalar scalar(const Scalar& right = 1);
  Shape list(Shape right);
  /// Like integer and list, for sizes that have to agree with the tensors'.
  int64_t size(int64_t right) { return integer(resized(right)); }
  Shape shape(const Shape& right) { return list(resized(right)); }
  std::string text(std::string right);

  bool flag() { return choice(true); }
  /// Any enumerator up to `last`.
  template <class Enum>
  Enum choice(Enum last) {
    return static_cast<Enum>(choose_up_to(static_cast<int64_t>(last)));
  }
  std::optional<DType> dtype();
  std::optional<Device> device();
  TensorOptions options() { return {dtype(), device(), spoils() && flag()}; }

  const std::vector<Tensor>& operands() const { return operands_; }

 private:
  struct Recipe;

  Tensor operand_of(const Shape& shape, DType dtype, double low, double high);
  void spoil(Recipe& recipe);
  Tensor make(const Recipe& recipe);

  int64_t resized(int64_t size) const { return sizes_.contains(size) ? sizes_.at(size) : size; }
  Shape resized(Shape shape) const;
  int64_t choose_up_to(int64_t last);
  int64_t wild_integer();
  Shape wild_list(Shape list);

  int64_t below(int64_t end) { return static_cast<int64_t>(random_() % end); }
  bool one_in(int64_t count) { return !tame_ && below(count) == 0; }
  bool spoils() { return one_in(rarity_); }
  template <class T, size_t N>
  T any_of(const T (&values)[N]) {
    return values[below(N)];
  }
  template <class T>
  T logged(const T& right, const T& wrong);

  std::mt19937_64 random_;
  bool tame_;
  Work work_;
  Log log_;
  int64_t rarity_ = 1;
  std::vector<Tensor> operands_;

  // Changes that all tensors of the call share, and that therefore pass checks for agreement.
  std::map<int64_t, int64_t> sizes_;
  std::optional<DType> float_dtype_;
  Device device_;
};

/// Whether it has more elements than could be read in a moment.
inline bool is_vast(const Tensor& x) { return x.defined() && x.numel() > (1 << 18); }

}  // namespace retape::wild
