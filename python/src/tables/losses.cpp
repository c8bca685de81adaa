#include <string>

#include "table.h"

namespace retape::python {

template <>
const Choices choices<Reduction> = {"reduction", {"none", "mean", "sum", "batchmean"}};

namespace {

/// PyTorch's two older ways to name a reduction, and the present one, which they override.
struct Reducing {
  MaybeBool size_average = {};
  MaybeBool reduce = {};
  Reduction reduction = Reduction::mean;

  Reduction operator*() const {
    if (!size_average && !reduce) return reduction;
    if (!reduce.value_or(true)) return Reduction::none;
    return size_average.value_or(true) ? Reduction::mean : Reduction::sum;
  }
};

/// The same, for the losses that have another parameter after `size_average`.
struct LaterReducing {
  MaybeBool reduce = {};
  Reduction reduction = Reduction::mean;

  Reduction with(MaybeBool size_average) const {
    return *Reducing{size_average, reduce, reduction};
  }
};

using OptionalWeight = const MaybeTensor&;

template <auto loss>
Tensor weighted_last(In x, In target, const Reducing& by, OptionalWeight weight) {
  return loss(x, target, {*by, weight});
}

template <auto loss>
Tensor with_margin(In x1, In x2, In target, double margin, const Reducing& by) {
  return loss(x1, x2, target, {margin, *by});
}

void add_class_losses(const Table& nn) {
  nn.function(
      "cross_entropy(input, target, weight=None, size_average=None, ignore_index=-100, reduce, "
      "reduction, label_smoothing=0.0)",
      [](In x, In target, OptionalWeight weight, MaybeBool average, int64_t ignored,
         const LaterReducing& by, double smoothing) {
        return cross_entropy(x, target, {weight, ignored, by.with(average), smoothing});
      });
  nn.function(
      "nll_loss(input, target, weight=None, size_average=None, ignore_index=-100, reduce, "
      "reduction)",
      [](In x, In target, OptionalWeight weight, MaybeBool average, int64_t ignored,
         const LaterReducing& by) {
        return nll_loss(x, target, {weight, ignored, by.with(average)});
      });
  constexpr const char* ctc =
      "ctc_loss(log_probs, targets, input_lengths, target_lengths, blank, reduction, "
      "zero_infinity)";
  nn.function(ctc, ctc_loss);
  nn.function(ctc, [](In x, In targets, const IntList& steps, const IntList& lengths,
                      const CtcLossOptions& options) {
    const auto on_device = [&](const Shape& list) {
      return tensor(std::vector<int64_t>(list.begin(), list.end()),
                    TensorOptions{.device = x.device()});
    };
    return ctc_loss(x, targets, on_device(steps), on_device(lengths), options);
  });
}

void add_element_losses(const Table& nn) {
  nn.function("mse_loss(input, target, size_average, reduce, reduction, weight=None)",
              weighted_last<mse_loss>);
  nn.function("l1_loss(input, target, size_average, reduce, reduction, weight=None)",
              weighted_last<l1_loss>);
  nn.function("smooth_l1_loss(input, target, size_average, reduce, reduction, beta=1.0)",
              [](In x, In target, const Reducing& by, double beta) {
                return smooth_l1_loss(x, target, {*by, beta});
              });
  nn.function("huber_loss(input, target, reduction, delta, weight)", huber_loss);
  nn.function("binary_cross_entropy(input, target, weight=None, size_average, reduce, reduction)",
              [](In x, In target, OptionalWeight weight, const Reducing& by) {
                return binary_cross_entropy(x, target, {weight, *by});
              });
  nn.function(
      "binary_cross_entropy_with_logits(input, target, weight=None, size_average, reduce, "
      "reduction, pos_weight=None)",
      [](In x, In target, OptionalWeight weight, const Reducing& by, OptionalWeight pos_weight) {
        return binary_cross_entropy_with_logits(x, target, {weight, *by, pos_weight});
      });
  nn.function("kl_div(input, target, size_average, reduce, reduction, log_target=False)",
              [](In x, In target, const Reducing& by, bool log_target) {
                // Here PyTorch applies both: the older arguments, and then the division by the
                // batch's size.
                const bool by_batch = by.reduction == Reduction::batchmean;
                RETAPE_CHECK(!by_batch || *by == by.reduction || *by == Reduction::sum, ValueError,
                             "kl_div: batchmean divides a sum, but size_average and reduce ask for "
                             "another reduction");
                return kl_div(x, target, {by_batch ? by.reduction : *by, log_target});
              });
  nn.function("gaussian_nll_loss(input, target, var, full, eps, reduction)", gaussian_nll_loss);
  nn.function(
      "poisson_nll_loss(input, target, log_input=True, full=False, size_average=None, eps=1e-08, "
      "reduce, reduction)",
      [](In x, In target, bool log_input, bool full, MaybeBool average, double eps,
         const LaterReducing& by) {
        return poisson_nll_loss(x, target, {log_input, full, eps, by.with(average)});
      });
}

void add_margin_losses(const Table& nn) {
  nn.function(
      "cosine_embedding_loss(input1, input2, target, margin=0.0, size_average, reduce, reduction)",
      with_margin<cosine_embedding_loss>);
  nn.function(
      "margin_ranking_loss(input1, input2, target, margin=0.0, size_average, reduce, reduction)",
      with_margin<margin_ranking_loss>);
  nn.function(
      "triplet_margin_loss(anchor, positive, negative, margin=1.0, p=2.0, eps=1e-06, swap=False, "
      "size_average, reduce, reduction)",
      [](In anchor, In positive, In negative, double margin, double p, double eps, bool swap,
         const Reducing& by) {
        return triplet_margin_loss(anchor, positive, negative, {margin, p, eps, swap, *by});
      });
}

}  // namespace

void bind_losses(const Table& table) {
  const Table nn = table.submodule("_functional");
  add_class_losses(nn);
  add_element_losses(nn);
  add_margin_losses(nn);
  table.submodule("_nn").function(
      "reduction_of(size_average, reduce, reduction)", [](const Reducing& by) {
        return std::string(choices<Reduction>.names.begin()[static_cast<int>(*by)]);
      });
}

}  // namespace retape::python
