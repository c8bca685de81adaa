// Copies that repeat a tensor, or each of its slices.

#include "composition.h"
#include "families.h"
#include "retape/core/annex.h"
#include "retape/core/layout.h"
#include "retape/core/limits.h"
#include "retape/ops/check_values.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

Shape padded(Shape sizes, int64_t rank) {
  while (sizes.size() < rank) sizes.insert(0, 1);
  return sizes;
}

int64_t repeated_size(const char* op, int64_t size, int64_t repeats) {
  RETAPE_CHECK(repeats >= 0, ValueError, "{}: repeats cannot be negative, got {}", op, repeats);
  int64_t product = 0;
  RETAPE_CHECK(!__builtin_mul_overflow(size, repeats, &product), ShapeError,
               "{}: {} repeats of {} elements are more than 64 bits can count", op, repeats, size);
  return product;
}

// Each dim becomes a pair, (repeat, position), and expanding fills in the first of the two.
Tensor tiled(const char* op, const Tensor& x, const Shape& repeats) {
  Shape shape = padded(x.shape(), repeats.size());
  Shape once;
  Shape spread;
  for (int64_t d = 0; d < shape.size(); ++d) {
    if (repeats[d] != 1) {
      once.push_back(1);
      spread.push_back(repeats[d]);
    }
    if (shape[d] != 1) {
      once.push_back(shape[d]);
      spread.push_back(shape[d]);
    }
    shape[d] = repeated_size(op, shape[d], repeats[d]);
  }
  detail::checked_view_numel(op, shape);
  return x.view(once).expand(spread).clone(MemoryFormat::contiguous).view(shape);
}

void check_output_size(int64_t size, const RepeatInterleaveOptions& options) {
  RETAPE_CHECK(options.output_size.value_or(size) == size, ShapeError,
               "repeat_interleave: the repeats add up to {}, but output_size is {}", size,
               options.output_size.value_or(size));
}

/// Each position of `repeats`, as often as it says.
Tensor repeated_positions(const Tensor& repeats, const RepeatInterleaveOptions& options) {
  const Tensor ends = repeats.cumsum(0);
  // A sum that overflows makes one of the running totals negative.
  RETAPE_CHECK(!detail::in_all_samples((repeats < 0) | (ends < 0)).any().item<bool>(), ValueError,
               "repeat_interleave: repeats cannot be negative, nor add up beyond 64 bits");
  int64_t total = options.output_size.value_or(0);
  if (detail::is_batched(repeats)) {
    RETAPE_CHECK(options.output_size, ValueError,
                 "vmap: with batched repeats, the size of what repeat_interleave gives depends on "
                 "the values; give output_size");
    detail::check_values(repeats.sum() == total,
                         "repeat_interleave: the repeats do not add up to output_size");
  } else {
    total = ends.numel() > 0 ? ends[-1].item<int64_t>() : 0;
    check_output_size(total, options);
  }
  const Tensor steps = ends.new_zeros(total + (total < INT64_MAX ? 1 : 0));
  return steps.scatter_(0, ends, 1, {.reduce = ScatterReduce::add}).slice(0, 0, total).cumsum(0);
}

}  // namespace

Tensor Tensor::repeat(const Shape& repeats) const {
  RETAPE_CHECK(repeats.size() >= dim(), ShapeError,
               "repeat: {} has fewer dims than the tensor's shape {}; use tile", repeats, shape());
  return detail::composed<"repeat">([=](const Tensor& x) { return tiled("repeat", x, repeats); },
                                    *this);
}

Tensor Tensor::tile(const Shape& repeats) const {
  const auto body = [=](const Tensor& x) { return tiled("tile", x, padded(repeats, x.dim())); };
  return detail::composed<"tile">(body, *this);
}

Tensor Tensor::repeat_interleave(const Operand& repeats, std::optional<int64_t> dim,
                                 const RepeatInterleaveOptions& options) const {
  const auto body = [=](const Tensor& x, const Tensor& counts) -> Tensor {
    constexpr const char* op = "repeat_interleave";
    if (!dim) return x.flatten().repeat_interleave(counts, 0, options);
    RETAPE_CHECK(x.dim() > 0, IndexError, "{}: a 0-d tensor has no dim {}", op, *dim);
    const int64_t d = detail::wrap_dim(op, *dim, x.dim());
    RETAPE_CHECK(counts.dtype() == int64 || counts.dtype() == int32, DTypeError,
                 "{}: repeats must be int64 or int32, got {}", op, counts.dtype());
    RETAPE_CHECK(counts.dim() <= 1 && (counts.numel() == 1 || counts.numel() == x.size(d)),
                 ShapeError,
                 "{}: expected one repeat, or one for each of the {} slices; got shape {}", op,
                 x.size(d), counts.shape());
    if (counts.numel() != 1) return x.index_select(d, repeated_positions(counts, options));

    if (detail::is_batched(counts)) {
      return x.index_select(d, repeated_positions(counts.flatten().expand(x.size(d)), options));
    }
    const auto count = counts.item<int64_t>();
    Shape result = x.shape();
    result[d] = repeated_size(op, x.size(d), count);
    check_output_size(result[d], options);
    detail::checked_view_numel(op, result);
    Shape spread = x.shape();
    spread.insert(d + 1, count);
    return x.unsqueeze(d + 1).expand(spread).clone(MemoryFormat::contiguous).view(result);
  };
  return detail::composed<"repeat_interleave">(body, *this, *repeats);
}

void detail::register_repeat_ops() {
  OpFamily("shape").add_composites({"repeat", "tile", "repeat_interleave"});
}

}  // namespace retape
