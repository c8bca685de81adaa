#include "retape/core/layout.h"

#include <algorithm>
#include <utility>

#include "dim_order.h"
#include "retape/core/limits.h"

namespace retape::detail {
namespace {

// Multiplies without signed overflow, because strides may be computed before their shape is
// checked. A shape for which this wraps is refused later.
int64_t next_stride(int64_t stride, int64_t size) {
  return static_cast<int64_t>(static_cast<uint64_t>(stride) * std::max<int64_t>(size, 1));
}

Strides gapless_strides(const Shape& shape, const Dims& innermost_first) {
  Strides strides = shape;
  int64_t step = 1;
  for (const int64_t d : innermost_first) {
    strides[d] = step;
    step = next_stride(step, shape[d]);
  }
  return strides;
}

struct Run {
  int64_t stride;
  int64_t size;
};

// The dims longer than one, by rising stride.
SmallVector<Run, 6> sorted_runs(const Shape& shape, const Strides& strides) {
  SmallVector<Run, 6> runs;
  for (int64_t d = 0; d < shape.size(); ++d) {
    if (shape[d] > 1) runs.push_back({strides[d], shape[d]});
  }
  std::sort(runs.begin(), runs.end(), [](Run a, Run b) { return a.stride < b.stride; });
  return runs;
}

bool has_no_elements(const Shape& shape) { return std::ranges::find(shape, 0) != shape.end(); }

}  // namespace

DimSet::DimSet(std::string_view op, const Dims& dims, int64_t rank) {
  RETAPE_CHECK(rank <= max_rank, ShapeError, "{}: a tensor has at most {} dims, got {}", op,
               max_rank, rank);
  for (const int64_t dim : dims) {
    const int64_t wrapped = wrap_dim(op, dim, rank);
    RETAPE_CHECK(!contains(wrapped), IndexError, "{}: dim {} is listed twice in {}", op, wrapped,
                 dims);
    insert(wrapped);
  }
}

DimSet DimSet::or_all(std::string_view op, const Dims& dims, int64_t rank) {
  DimSet set(op, dims, rank);
  if (dims.empty()) set.bits_ = ~uint64_t{0};
  return set;
}

int64_t checked_numel(std::string_view op, const Shape& shape) {
  RETAPE_CHECK(shape.size() <= max_rank, ShapeError, "{}: a tensor has at most {} dims, got {}", op,
               max_rank, shape.size());
  // Zeros are left out of the product, since an empty tensor's strides must not overflow either.
  int64_t product = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    RETAPE_CHECK(size >= 0, ShapeError, "{}: sizes cannot be negative: {}", op, shape);
    empty = empty || size == 0;
    RETAPE_CHECK(size == 0 || !__builtin_mul_overflow(product, size, &product), ShapeError,
                 "{}: shape {} has more elements than 64 bits can count", op, shape);
  }
  RETAPE_CHECK(!empty || product <= max_numel, ShapeError,
               "{}: even beside a 0, sizes cannot multiply to more than 2^48: {}", op, shape);
  return empty ? 0 : product;
}

int64_t extent(const Shape& shape, const Strides& strides) {
  if (has_no_elements(shape)) return 0;
  int64_t span = 1;
  for (int64_t d = 0; d < shape.size(); ++d) {
    int64_t reach = 0;
    RETAPE_CHECK(!__builtin_mul_overflow(shape[d] - 1, strides[d], &reach) &&
                     !__builtin_add_overflow(span, reach, &span),
                 ShapeError, "shape {} with strides {} reaches further than 64 bits can count",
                 shape, strides);
  }
  return span;
}

Shape broadcast_shapes(std::string_view op, const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  const int64_t lead = result.size() - shorter.size();
  for (int64_t d = 0; d < shorter.size(); ++d) {
    int64_t& size = result[lead + d];
    RETAPE_CHECK(
        size == shorter[d] || size == 1 || shorter[d] == 1, ShapeError,
        "{}: shapes {} and {} do not broadcast: in dim {} the sizes differ and neither is 1", op, a,
        b, d - shorter.size());
    if (size == 1) size = shorter[d];
  }
  return result;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  const int64_t lead = to.size() - from.size();
  if (lead < 0) return false;
  for (int64_t d = 0; d < from.size(); ++d) {
    if (from[d] != 1 && from[d] != to[lead + d]) return false;
  }
  return true;
}

Strides contiguous_strides(const Shape& shape) {
  Strides strides = shape;
  int64_t step = 1;
  for (int64_t d = shape.size() - 1; d >= 0; --d) {
    strides[d] = step;
    step = next_stride(step, shape[d]);
  }
  return strides;
}

Strides channels_last_strides(const Shape& shape) {
  RETAPE_CHECK(shape.size() == 4, ShapeError, "channels_last needs 4 dims, got shape {}", shape);
  return gapless_strides(shape, {1, 3, 2, 0});
}

Strides strides_like(const Shape& shape, Inputs operands) {
  return gapless_strides(shape, dims_innermost_first(shape, operands));
}

Strides strides_for(const Tensor& source, MemoryFormat format) {
  switch (format) {
    case MemoryFormat::contiguous: return contiguous_strides(source.shape());
    case MemoryFormat::channels_last: return channels_last_strides(source.shape());
    case MemoryFormat::preserve: break;
  }
  return is_dense(source) ? source.stride() : strides_like(source.shape(), InputList(source));
}

std::optional<Strides> view_strides(const Shape& shape, const Strides& strides,
                                    const Shape& new_shape) {
  if (has_no_elements(shape)) return shape == new_shape ? strides : contiguous_strides(new_shape);
  // From the innermost dim outwards, each new dim takes its size out of an evenly spaced run of
  // old elements. The run may grow over further old dims only while the spacing stays even.
  Strides result = new_shape;
  Run run{.stride = shape.empty() ? 1 : strides.back(), .size = 1};
  int64_t next = shape.size() - 1;
  for (int64_t d = new_shape.size() - 1; d >= 0; --d) {
    for (; run.size % new_shape[d] != 0; --next) {
      if (shape[next] == 1) continue;
      if (run.size == 1) run.stride = strides[next];
      if (strides[next] != run.stride * run.size) return std::nullopt;
      run.size *= shape[next];
    }
    result[d] = run.stride;
    run = {.stride = run.stride * new_shape[d], .size = run.size / new_shape[d]};
  }
  return result;
}

bool same_strides(const Shape& shape, const Strides& a, const Strides& b) {
  for (int64_t d = 0; d < shape.size(); ++d) {
    if (shape[d] != 1 && a[d] != b[d]) return has_no_elements(shape);
  }
  return true;
}

bool is_dense(const Tensor& tensor) {
  if (tensor.is_contiguous()) return true;
  int64_t expected = 1;
  for (const Run run : sorted_runs(tensor.shape(), tensor.stride())) {
    if (run.stride != expected) return false;
    expected *= run.size;
  }
  return true;
}

bool may_overlap_itself(const Shape& shape, const Strides& strides) {
  if (has_no_elements(shape)) return false;
  int64_t reach = 0;
  for (const Run run : sorted_runs(shape, strides)) {
    if (run.stride <= reach) return true;
    reach += run.stride * (run.size - 1);
  }
  return false;
}

bool is_writable(const Tensor& tensor) {
  return !tensor.impl().storage->is_read_only() &&
         (tensor.is_contiguous() || !may_overlap_itself(tensor.shape(), tensor.stride()));
}

bool prefers_channels_last(const Tensor& tensor) {
  return !tensor.is_contiguous() && tensor.is_contiguous(MemoryFormat::channels_last);
}

}  // namespace retape::detail
