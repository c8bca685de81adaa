#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

#include "retape/core/api.h"

namespace retape::func {

/// What a random op does under vmap.
enum class Randomness : uint8_t {
  error,      ///< it throws ValueError
  different,  ///< each sample gets numbers of its own
  same,       ///< all samples get the same numbers
};

/// Where the samples lie: one dim for everything, or a list with an entry for each argument or
/// result. `std::nullopt` means that all samples share it.
class RETAPE_API SampleDims {
 public:
  SampleDims(int64_t dim);
  SampleDims(std::nullopt_t none);
  SampleDims(std::initializer_list<std::optional<int64_t>> dims);

  /// Whether it has one entry for each of `count` things, or one for all.
  bool fits(size_t count) const { return !is_list_ || dims_.size() == count; }
  size_t size() const { return dims_.size(); }
  /// Appends one entry to a list, until that has `size` items.
  void fill(std::vector<std::optional<int64_t>>& list, size_t size, size_t position) const;
  std::optional<int64_t> operator[](size_t position) const {
    return dims_[is_list_ ? position : 0];
  }

 private:
  std::vector<std::optional<int64_t>> dims_;
  bool is_list_ = false;
};

/// The options of vmap.
struct VmapOptions {
  SampleDims in_dims = 0;   ///< a list has an entry for each argument
  SampleDims out_dims = 0;  ///< a list has an entry for each member of a tuple that is returned
  Randomness randomness = Randomness::error;
  std::optional<int64_t> chunk_size = {};  ///< the most samples at a time, which bounds the memory
};

/// The options of jacrev, jacfwd and hessian.
struct JacobianOptions {
  std::optional<int64_t> chunk_size = {};  ///< the most rows or columns at a time
  /// For jacfwd and hessian, which run the function under vmap.
  Randomness randomness = Randomness::error;
};

/// What a function returns to pass `aux` out of a transform without differentiating it. It takes
/// the place of torch.func's has_aux.
template <class Value, class Aux>
struct WithAux {
  Value value;
  Aux aux;
};

template <class Value, class Aux>
WithAux(Value, Aux) -> WithAux<Value, Aux>;

}  // namespace retape::func
