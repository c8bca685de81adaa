#include "retape/func/options.h"

namespace retape::func {

SampleDims::SampleDims(int64_t dim) : dims_{dim} {}

SampleDims::SampleDims(std::nullopt_t none) : dims_(1, none) {}

SampleDims::SampleDims(std::initializer_list<std::optional<int64_t>> dims)
    : dims_(dims), is_list_(true) {}

void SampleDims::fill(std::vector<std::optional<int64_t>>& list, size_t size,
                      size_t position) const {
  list.resize(size, (*this)[position]);
}

}  // namespace retape::func
