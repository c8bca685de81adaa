// Nothing here reads the offsets on the host, so the bags may change between replays of a step.

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "composition.h"
#include "families.h"
#include "indexing/selection.h"
#include "retape/ops/check_values.h"
#include "retape/ops/interceptor.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

void check_bag_operands(const Tensor& input, const Tensor& weight, const Tensor& offsets,
                        const Tensor& factors, const EmbeddingBagOptions& options) {
  constexpr const char* op = "embedding_bag";
  detail::check_index_dtype(op, input);
  RETAPE_CHECK(weight.is_floating_point(), DTypeError,
               "{}: expected a floating-point weight, got {}", op, weight.dtype());
  RETAPE_CHECK(weight.dim() == 2, ShapeError,
               "{}: expected a weight of (rows, features), got shape {}", op, weight.shape());
  RETAPE_CHECK(offsets.defined() ? input.dim() == 1 && offsets.dim() == 1 : input.dim() == 2,
               ShapeError,
               "{}: expected a 1-d input with 1-d offsets, or a 2-d one without; its shape is {}",
               op, input.shape());
  for (const Tensor* other : {&input, &offsets, &factors}) {
    RETAPE_CHECK(!other->defined() || other->device() == weight.device(), DeviceError,
                 "{}: the operands are on {} and {}; move one of them with to()", op,
                 other->device(), weight.device());
  }
  if (offsets.defined()) {
    detail::check_index_dtype(op, offsets);
    RETAPE_CHECK(!options.include_last_offset || offsets.numel() > 0, ShapeError,
                 "{}: include_last_offset needs at least one offset", op);
  }
  if (const auto index = options.padding_idx) {
    RETAPE_CHECK(*index >= -weight.size(0) && *index < weight.size(0), IndexError,
                 "{}: padding_idx {} is out of range for {} rows", op, *index, weight.size(0));
  }
  RETAPE_CHECK(options.mode != EmbeddingBagMode::max || !options.scale_grad_by_freq, ValueError,
               "{}: the mode max does not go with scale_grad_by_freq", op);
  if (!factors.defined()) return;
  RETAPE_CHECK(options.mode == EmbeddingBagMode::sum, ValueError,
               "{}: per_sample_weights needs the mode sum", op);
  RETAPE_CHECK(factors.shape() == input.shape(), ShapeError,
               "{}: per_sample_weights must have the input's shape {}, got {}", op, input.shape(),
               factors.shape());
  RETAPE_CHECK(factors.is_floating_point(), DTypeError,
               "{}: per_sample_weights must be floating-point, got {}", op, factors.dtype());
}

/// The rows that `input` numbers, in at least 32 bits.
Tensor wide_rows(const Tensor& input, const Tensor& weight, const EmbeddingBagOptions& options) {
  if (options.max_norm)
    embedding(input, weight.detach(), {{}, options.max_norm, options.norm_type});
  // The table itself is widened for a gradient, whose terms must not be rounded before their sum.
  const DType wide = detail::widened(weight.dtype());
  const Tensor table = detail::is_differentiated(weight) ? weight.to(wide) : weight;
  return embedding(input, table, {.scale_grad_by_freq = options.scale_grad_by_freq}).to(wide);
}

/// For a few tensors this is much quicker than `max` along a dim of their stack.
Tensor first_largest(const std::vector<Tensor>& candidates) {
  Tensor best = candidates[0];
  for (const Tensor& next : std::span(candidates).subspan(1)) {
    best = where((next > best) | next.isnan(), next, best);
  }
  return best;
}

/// Runs of rows that follow each other, from row 0 on.
struct RaggedBags {
  Tensor starts;
  Tensor ends;

  int64_t count() const { return starts.size(0); }

  /// The bag of each of `rows` rows. Those behind the last bag get `count()`.
  Tensor owners(int64_t rows) const {
    return searchsorted(ends, arange(rows, ends.options()), {.right = true});
  }

  Tensor sum(const Tensor& rows) const {
    const Tensor sums =
        rows.new_zeros({count() + 1, rows.size(1)}).index_add(0, owners(rows.size(0)), rows);
    return sums.slice(0, 0, count());
  }

  /// Any row for an empty bag. Each round cuts every bag into pieces and keeps the maximum of each,
  /// so the work grows with the rows, however unequal the bags are. The first of equals wins.
  Tensor max(Tensor rows) const {
    constexpr int64_t piece = 4;
    RaggedBags bags = *this;
    const Tensor within = arange(piece, ends.options()).unsqueeze(1);
    for (int64_t longest = rows.size(0); longest > 1; longest = (longest + piece - 1) / piece) {
      const Tensor pieces = (bags.ends - bags.starts + (piece - 1)).floor_divide(piece);
      const Tensor next_ends = pieces.cumsum(0);
      const RaggedBags next{next_ends - pieces, next_ends};
      const int64_t most = std::min(rows.size(0), (rows.size(0) + (piece - 1) * count()) / piece);
      const Tensor owner = next.owners(most).clamp_max(count() - 1);
      const Tensor first = arange(most, ends.options()) * piece +
                           (bags.starts - next.starts * piece).index_select(0, owner);
      // A short piece repeats its last row.
      const Tensor last = bags.ends.index_select(0, owner) - 1;
      const Tensor places = minimum(first + within, last).clamp(0, rows.size(0) - 1);
      rows = first_largest(embedding(places, rows).unbind(0));
      bags = next;
    }
    return rows.index_select(0, bags.starts.clamp(0, rows.size(0) - 1));
  }
};

RaggedBags bags_between(const Tensor& offsets, int64_t rows, bool includes_last) {
  Tensor bounds = offsets.to(int64);
  if (!includes_last) bounds = cat({bounds, bounds.new_full(1, rows)});
  RaggedBags bags{bounds.slice(0, 0, -1), bounds.slice(0, 1)};
  detail::check_values(
      cat({bags.starts.slice(0, 0, 1) == 0, (bags.starts <= bags.ends) & (bags.ends <= rows)}),
      "embedding_bag: the offsets must start at 0, never fall, and stay within the input");
  return bags;
}

Tensor reduce_bags(const Tensor& input, const Tensor& weight, const Tensor& offsets,
                   const Tensor& factors, const EmbeddingBagOptions& options) {
  check_bag_operands(input, weight, offsets, factors, options);
  const bool is_ragged = offsets.defined();
  const RaggedBags bags =
      is_ragged ? bags_between(offsets, input.size(0), options.include_last_offset) : RaggedBags();
  const auto sum = [&](const Tensor& x) { return is_ragged ? bags.sum(x) : x.sum(1); };

  Tensor rows = wide_rows(input, weight, options);
  const bool takes_max = options.mode == EmbeddingBagMode::max && input.numel() > 0 &&
                         (!is_ragged || bags.count() > 0);
  Tensor is_padding;
  if (const auto index = options.padding_idx) {
    is_padding = input.unsqueeze(-1) == (*index < 0 ? *index + weight.size(0) : *index);
    rows = rows.masked_fill(is_padding, takes_max ? -HUGE_VAL : 0);
  }
  const auto sizes = [&] {
    if (is_padding.defined()) return sum(is_padding.logical_not().to(int64));
    return is_ragged ? (bags.ends - bags.starts).unsqueeze(1)
                     : input.new_full({}, input.size(1), {.dtype = int64});
  };

  if (takes_max) return where(sizes() > 0, is_ragged ? bags.max(rows) : rows.max(1).values, 0);
  if (!factors.defined()) {
    return options.mode == EmbeddingBagMode::mean ? sum(rows) / sizes().clamp_min(1) : sum(rows);
  }
  const Tensor each = factors.to(rows.dtype()).unsqueeze(-1);
  return sum(rows * (is_padding.defined() ? each.masked_fill(is_padding, 0) : each));
}

}  // namespace

Tensor embedding_bag(const Tensor& input, const Tensor& weight, const Tensor& offsets,
                     const EmbeddingBagOptions& options) {
  EmbeddingBagOptions settings = options;
  settings.per_sample_weights = {};
  const auto body = [settings](const Tensor& indices, const Tensor& table, const Tensor& starts,
                               const Tensor& factors) {
    return reduce_bags(indices, table, starts, factors, settings).to(table.dtype());
  };
  return detail::composed<"embedding_bag">(body, input, weight, offsets,
                                           options.per_sample_weights);
}

void detail::register_embedding_bag_ops() { OpFamily("layers").add_composites({"embedding_bag"}); }

}  // namespace retape
