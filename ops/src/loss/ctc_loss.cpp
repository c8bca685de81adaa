// Connectionist temporal classification. No length is read on the host, so all targets lie in one
// array, as ctc/lattice.h describes.

#include <cmath>
#include <vector>

#include "composition.h"
#include "families.h"
#include "loss/loss_reduction.h"
#include "retape/kernels/ctc.h"
#include "retape/ops/check_values.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "shapes_fit.h"

namespace retape {
namespace {

using kernels::CtcInputs;

/// For each time and state, the logarithm of the weight of the paths that arrive there. A path
/// enters where `enters`, and comes from the state before or the one before that where allowed.
Tensor ctc_arrivals(const Tensor& emissions, const Tensor& enters, const Tensor& may_step,
                    const Tensor& may_skip) {
  std::vector<Tensor> arrivals;
  Tensor last = full_like(emissions[0], -HUGE_VAL);
  for (int64_t time = 0; time < emissions.size(0); ++time) {
    const Tensor ways = stack(
        {last, where(may_step, last.roll(1), -HUGE_VAL), where(may_skip, last.roll(2), -HUGE_VAL)});
    arrivals.push_back(where(enters[time], 0, ways.logsumexp(0)));
    last = arrivals.back() + emissions[time];
  }
  return stack(arrivals);
}

/// The slope of each sample's loss by its log-probabilities, in recorded ops and in float64. The
/// states of all samples lie side by side.
Tensor ctc_slopes(const CtcInputs& in, const Tensor& losses) {
  const Tensor& x = in.log_probs;
  if (x.numel() == 0) return zeros_like(x, {.dtype = float64});
  const TensorOptions integers = in.starts.options();
  const Tensor firsts = in.starts * 2 + arange(x.size(1), integers);
  const Tensor place = arange(2 * in.labels.numel() + x.size(1), integers);
  const Tensor sample = searchsorted(firsts, place, {.right = true}) - 1;
  const auto per_state = [&](const Tensor& values) { return values.index_select(0, sample); };
  const Tensor state = place - per_state(firsts);
  const Tensor last_state = per_state(in.target_lengths) * 2;
  const Tensor last_time = per_state(in.input_lengths) - 1;
  const Tensor time = arange(x.size(0), integers).unsqueeze(1);

  // The blank follows the labels, so that each state has one place to read.
  const Tensor is_label = (state % 2 == 1) & (state < last_state);
  const Tensor label =
      cat({in.labels, in.starts.new_full(1, in.blank)})
          .index_select(
              0, where(is_label, per_state(in.starts) + state.floor_divide(2), in.labels.numel()));
  const Tensor column = sample * x.size(2) + label;
  const Tensor emissions = where((state <= last_state) & (time <= last_time),
                                 x.flatten(1).index_select(1, column).to(float64), -HUGE_VAL);

  const Tensor may_step = state > 0;
  const Tensor may_skip = (state > 1) & (label != label.roll(2));
  const Tensor before = ctc_arrivals(emissions, (time == 0) & (state < 2), may_step, may_skip);
  const Tensor leaves = (time == last_time) & (state >= last_state - 1);
  const Tensor after = ctc_arrivals(emissions.flip({0, 1}), leaves.flip({0, 1}),
                                    may_step.roll(-1).flip(0), may_skip.roll(-2).flip(0))
                           .flip({0, 1});
  const Tensor shares =
      (before + emissions + after + per_state(where(losses == HUGE_VAL, 0, losses))).exp();
  return shares.new_zeros({x.size(0), x.size(1) * x.size(2)})
      .index_add(1, column, -shares)
      .view(x.shape());
}

/// Each sample's loss in float64, from the tensors of CtcInputs. The second result is the alphas.
struct Ctc {
  static constexpr const char* name = "ctc_loss";
  static constexpr int statistics = 1;
  static constexpr int input_count = 5;
  int64_t blank;

  /// `input(i)` gives the op's input i.
  CtcInputs inputs_from(const auto& input) const {
    return {input(0).contiguous(), input(1).contiguous(), input(2).contiguous(),
            input(3).contiguous(), input(4).contiguous(), blank};
  }

  TensorList forward(Inputs inputs) const {
    const Tensor& x = inputs[0];
    bool fit = inputs.size() == input_count && x.dim() == 3 && blank >= 0 && blank < x.size(2) &&
               (x.dtype() == float32 || x.dtype() == float64);
    for (int i = 1; fit && i < input_count; ++i) {
      fit = inputs[i].dtype() == int64 && inputs[i].dim() == 1 &&
            (i == 1 || inputs[i].size(0) == x.size(1));
    }
    detail::check_shapes_fit(name, fit);
    const Tensor losses = x.new_empty(x.size(1), {.dtype = float64});
    const Tensor alphas = losses.new_zeros({x.size(0), 2 * inputs[1].numel() + x.size(1)});
    if (x.size(1) > 0)
      kernels::ctc_forward.on(x)(losses, alphas, inputs_from([&](int i) { return inputs[i]; }));
    return {losses, alphas};
  }
  static void save(Saver& saver) {
    for (int i = 0; i < input_count; ++i) saver.input(i);
    saver.output(0);
    saver.output(1);
  }
  TensorList backward(const Context& c) const {
    const CtcInputs inputs = inputs_from([&](int i) { return c.input(i); });
    Tensor grad;
    if (c.recording() || inputs.log_probs.numel() == 0) {
      grad = ctc_slopes(inputs, c.output(0)) * c.grad().unsqueeze(1);
    } else {
      const Tensor alphas = c.output(1).contiguous();
      grad = inputs.log_probs.new_zeros(c.shape(0));
      kernels::ctc_backward.on(grad)(grad, alphas.new_zeros(alphas.shape()), c.grad().contiguous(),
                                     c.output(0).contiguous(), alphas, inputs);
    }
    return {std::move(grad), Tensor(), Tensor(), Tensor(), Tensor()};
  }

  TensorList tangent(const TangentContext& t) const {
    const Tensor slopes = ctc_slopes(inputs_from([&](int i) { return t.input(i); }), t.output(0));
    // A time beyond a sample's length may hold anything, even NaN.
    return (slopes * where(slopes == 0, 0, t.of())).sum({0, 2});
  }

  /// The samples of all batches make one batch, whose alphas are theirs one after another.
  TensorList batch(const BatchContext& b) const {
    const Tensor starts = b.batched(2);
    const int64_t label_count = b.sample(1).numel();
    const Tensor shifts = arange(b.size(), starts.options()).unsqueeze(1) * label_count;
    const Tensor x = b.batched(0).transpose(0, 1).flatten(1, 2);
    const TensorList all = call_all(
        *this, InputList(x, b.folded(1), (starts + shifts).flatten(), b.folded(3), b.folded(4)));
    return {all[0].view(starts.shape()),
            all[1].view({b.size(), x.size(0), 2 * label_count + starts.size(1)})};
  }
};

struct CtcLossCall {
  static constexpr const char* name = "ctc_loss";
  static constexpr AutocastRule autocast = AutocastRule::float32;
  CtcLossOptions options;

  static Tensor as_lengths(const char* what, const Tensor& lengths, int64_t samples) {
    RETAPE_CHECK(is_integer(lengths.dtype()), DTypeError, "{}: {} must hold integers, got {}", name,
                 what, lengths.dtype());
    RETAPE_CHECK(lengths.numel() == samples, ShapeError,
                 "{}: {} needs a length for each of {} samples, got shape {}", name, what, samples,
                 lengths.shape());
    return lengths.flatten().to(int64);
  }

  /// Checks the targets, and tells where each starts among their flattened labels.
  Tensor starts_of(const Tensor& targets, const Tensor& labels, const Tensor& lengths,
                   int64_t classes) const {
    const int64_t room = targets.size(-1);
    detail::check_values(
        (lengths >= 0) & (lengths <= room),
        "ctc_loss: target_lengths must lie between 0 and the length of the targets");
    const char* complaint = "ctc_loss: each label of a target must be a class other than the blank";
    const Tensor is_label =
        (labels == targets) & (labels >= 0) & (labels < classes) & (labels != options.blank);
    if (targets.dim() == 2) {
      detail::check_values(is_label | (arange(room, lengths.options()) >= lengths.unsqueeze(1)),
                           complaint);
      return arange(lengths.size(0), lengths.options()) * room;
    }
    detail::check_values(lengths.sum() == room,
                         "ctc_loss: 1-d targets must be as long as the sum of target_lengths");
    detail::check_values(is_label, complaint);
    return lengths.cumsum(0) - lengths;
  }

  Tensor compose(const Tensor& log_probs, const Tensor& given_targets, const Tensor& input_lengths,
                 const Tensor& target_lengths) const {
    detail::check_reduction(name, options.reduction);
    const DType dtype = log_probs.dtype();
    RETAPE_CHECK(dtype == float32 || dtype == float64, DTypeError,
                 "{}: log_probs must be float32 or float64, got {}", name, dtype);
    RETAPE_CHECK(
        log_probs.dim() == 2 || log_probs.dim() == 3, ShapeError,
        "{}: expected log_probs of (time, batch, classes) or (time, classes), got shape {}", name,
        log_probs.shape());
    const bool is_single = log_probs.dim() == 2;
    const Tensor x = is_single ? log_probs.unsqueeze(1) : log_probs;
    const Tensor targets =
        is_single && given_targets.dim() == 1 ? given_targets.unsqueeze(0) : given_targets;
    RETAPE_CHECK(options.blank >= 0 && options.blank < x.size(2), IndexError,
                 "{}: blank {} is out of range for {} classes", name, options.blank, x.size(2));
    RETAPE_CHECK(!targets.is_complex(), DTypeError, "{}: the targets hold class numbers, got {}",
                 name, targets.dtype());
    RETAPE_CHECK(targets.dim() == 1 || (targets.dim() == 2 && targets.size(0) == x.size(1)),
                 ShapeError,
                 "{}: expected 1-d targets, or a row for each of {} samples, got shape {}", name,
                 x.size(1), given_targets.shape());
    const Tensor steps = as_lengths("input_lengths", input_lengths, x.size(1));
    const Tensor lengths = as_lengths("target_lengths", target_lengths, x.size(1));
    detail::check_values(
        (steps >= 0) & (steps <= x.size(0)),
        "ctc_loss: input_lengths must lie between 0 and the first size of log_probs");
    const Tensor labels = targets.to(int64);
    const Tensor starts = starts_of(targets, labels, lengths, x.size(2));

    Tensor losses = call(Ctc{options.blank}, x, labels.flatten(), starts, steps, lengths);
    if (options.zero_infinity) losses = where(losses == HUGE_VAL, 0, losses);
    if (options.reduction == Reduction::mean) losses = losses / lengths.clamp_min(1);
    return detail::reduce_losses(is_single ? losses.squeeze(0) : losses, options.reduction)
        .to(dtype);
  }
};

}  // namespace

Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                const Tensor& target_lengths, const CtcLossOptions& options) {
  const Device device = log_probs.device();
  return detail::call_composition(CtcLossCall{options}, log_probs, targets.to(device),
                                  input_lengths.to(device), target_lengths.to(device));
}

void detail::register_ctc_ops() { OpFamily("losses").add<Ctc>(); }

}  // namespace retape
