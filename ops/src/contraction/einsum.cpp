// Operands are contracted two at a time, each pair as one stack of matrix products.

#include <algorithm>
#include <initializer_list>

#include "composition.h"
#include "contraction/equation.h"
#include "families.h"
#include "products/gemm.h"
#include "retape/core/layout.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using detail::Labels;

bool has(const Labels& labels, int label) { return std::ranges::count(labels, label) > 0; }

Labels joined(std::initializer_list<Labels> groups) {
  Labels all;
  for (const Labels& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

Labels within(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](int label) { return !has(others, label); });
  return labels;
}

Labels without(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](int label) { return has(others, label); });
  return labels;
}

/// A tensor with a label for each dim.
struct Term {
  Tensor tensor;
  Labels labels;

  int64_t dim_of(int label) const { return std::ranges::find(labels, label) - labels.begin(); }

  Dims dims_of(const Labels& some) const {
    Dims dims;
    for (const int label : some) dims.push_back(dim_of(label));
    return dims;
  }

  Tensor in_order(const Labels& order) const {
    return order == labels ? tensor : tensor.permute(dims_of(order));
  }

  void take_diagonals() {
    for (int64_t d = tensor.dim() - 1; d > 0; --d) {
      const int64_t first = dim_of(labels[d]);
      if (first == d) continue;
      tensor = tensor.diagonal(0, first, d).movedim(-1, first);
      labels.erase(labels.begin() + d);
    }
  }

  /// Removes the dims of size 1, so that the term no longer has the labels along which it is
  /// broadcast.
  void squeeze() {
    const int64_t rank = tensor.dim();
    for (int64_t d = rank - 1; d >= 0; --d) {
      if (tensor.size(d) == 1) labels.erase(labels.begin() + d);
    }
    if (std::ssize(labels) < rank) tensor = tensor.squeeze();
  }

  void sum_all_but(const Labels& kept) {
    const Labels summed = without(labels, kept);
    if (!summed.empty()) tensor = tensor.sum(dims_of(summed));
    labels = within(labels, kept);
  }
};

class Contraction {
 public:
  Contraction(std::string_view text, const std::vector<Tensor>& operands)
      : equation_(text, operands) {
    for (size_t i = 0; i < operands.size(); ++i) {
      Term& term = terms_.emplace_back(operands[i], equation_.inputs[i]);
      term.take_diagonals();
      if (operands.size() > 1) term.squeeze();
    }
  }

  Tensor run() {
    while (terms_.size() > 1) {
      const auto [i, j] = smallest_pair();
      terms_[i] = contracted(terms_[i], terms_[j], needed_beyond(i, j));
      terms_.erase(terms_.begin() + j);
    }
    Term& last = terms_[0];
    last.sum_all_but(equation_.output);
    return last.in_order(within(equation_.output, last.labels)).view(shape_of(equation_.output));
  }

 private:
  Shape shape_of(const Labels& labels) const {
    Shape shape;
    for (const int label : labels) shape.push_back(equation_.sizes.at(label));
    return shape;
  }

  /// The labels of the output and of every term but two.
  Labels needed_beyond(int64_t i, int64_t j) const {
    Labels needed = equation_.output;
    for (int64_t k = 0; k < std::ssize(terms_); ++k) {
      if (k != i && k != j) needed = joined({needed, without(terms_[k].labels, needed)});
    }
    return needed;
  }

  /// The pair whose product has the fewest elements.
  std::pair<int64_t, int64_t> smallest_pair() const {
    std::pair<int64_t, int64_t> best = {0, 1};
    double fewest = 0;
    for (int64_t j = 1; terms_.size() > 2 && j < std::ssize(terms_); ++j) {
      for (int64_t i = 0; i < j; ++i) {
        const Labels both = joined({terms_[i].labels, terms_[j].labels});
        double count = 1;
        for (const int64_t size : shape_of(within(needed_beyond(i, j), both))) {
          count *= static_cast<double>(size);
        }
        if (j > 1 && count >= fewest) continue;
        fewest = count;
        best = {i, j};
      }
    }
    return best;
  }

  /// The term with one dim for each group of labels.
  Tensor grouped(const Term& term, std::initializer_list<Labels> groups) const {
    Shape shape;
    for (const Labels& group : groups) {
      shape.push_back(detail::checked_numel("einsum", shape_of(group)));
    }
    return term.in_order(joined(groups)).reshape(shape);
  }

  /// The term as a view that broadcasts against one with all of `labels`.
  Tensor aligned(const Term& term, const Labels& labels) const {
    Shape shape;
    for (const int label : labels) {
      shape.push_back(has(term.labels, label) ? equation_.sizes.at(label) : 1);
    }
    return term.in_order(within(labels, term.labels)).view(shape);
  }

  Term contracted(Term a, Term b, const Labels& needed) const {
    const Labels shared = within(a.labels, b.labels);
    const Labels inner = without(shared, needed);
    // For floating-point operands the dtype check is left to matmul, because autocast may still
    // convert them.
    const bool are_floats = a.tensor.is_floating_point() && b.tensor.is_floating_point();
    if (!inner.empty() && !are_floats) detail::check_product_dtypes("einsum", a.tensor, b.tensor);
    a.sum_all_but(joined({needed, shared}));
    b.sum_all_but(joined({needed, shared}));
    const Labels batch = within(shared, needed);
    const Labels rows = without(a.labels, shared);
    const Labels columns = without(b.labels, shared);
    const Labels labels = joined({batch, rows, columns});
    if (inner.empty()) {
      const Labels order =
          joined({within(equation_.output, labels), without(labels, equation_.output)});
      return {aligned(a, order) * aligned(b, order), order};
    }
    Tensor left = grouped(a, {batch, rows, inner});
    Tensor right = grouped(b, {batch, inner, columns});
    if (!are_floats) {
      // The sums above make int64 of narrower integers.
      const DType dtype = promote_types(left.dtype(), right.dtype());
      left = left.to(dtype);
      right = right.to(dtype);
    }
    return {detail::matmul_as("einsum", left, right).view(shape_of(labels)), labels};
  }

  detail::Equation equation_;
  std::vector<Term> terms_;
};

}  // namespace

Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands) {
  const auto body = [text = std::string(equation)](const std::vector<Tensor>& tensors) {
    return std::vector{Contraction(text, tensors).run()};
  };
  return detail::composed_of_list<"einsum">(body, operands)[0];
}

void detail::register_einsum_ops() { OpFamily("products").add_composites({"einsum"}); }

}  // namespace retape
