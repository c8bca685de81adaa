#pragma once

// The forward and backward recursions of connectionist temporal classification (Graves et al.,
// 2006), written once for all backends. It includes nothing, so that a device compiler can take it
// as it is.
//
// A target of L labels has 2 L + 1 states: a blank before, between and after its labels. All sums
// are in the log domain and in double precision, since a float's rounding at the size of a long
// sequence's loss would show in every gradient.

namespace retape::ctc {

using Count = long long;

/// A batch, in contiguous arrays.
struct Batch {
  const void* log_probs;  ///< (steps, samples, classes)
  const Count* labels;    ///< (label_count), in which each target is a run
  const Count* starts;    ///< where each sample's run starts; this and the next two are (samples)
  const Count* input_lengths;
  const Count* target_lengths;
  Count steps;
  Count samples;
  Count classes;
  Count label_count;
  Count blank;

  // The next two have steps * (2 * label_count + samples) elements, a block for each sample.
  double* alphas;        ///< of the paths up to and including a state at a time
  double* betas;         ///< of the paths from there on; only for the backward
  double* losses;        ///< (samples), which the backward reads
  const double* grad;    ///< (samples)
  void* log_probs_grad;  ///< holds zeros before the backward
};

/// One sample. `Team` is the threads that work on it: `for_each(count, body)` shares out the
/// numbers below `count` and waits for all. It also has `exp`, `log1p` and `infinity()`.
template <class T, class Team>
class Lattice {
 public:
  Lattice(const Batch& batch, Count sample)
      : batch_(batch),
        sample_(sample),
        start_(batch.starts[sample]),
        steps_(batch.input_lengths[sample]) {
    // The op checks these too, but a card reports a failed check only later.
    const Count length = batch.target_lengths[sample];
    const bool fits = start_ >= 0 && length >= 0 && length <= batch.label_count - start_ &&
                      steps_ >= 0 && steps_ <= batch.steps;
    states_ = fits ? 2 * length + 1 : 0;
    block_ = fits ? batch.steps * (2 * start_ + sample) : 0;
  }

  void forward() const {
    const double never = -Team::infinity();
    if (states_ == 0 || steps_ == 0) {
      Team::for_each(1, [&](Count) { batch_.losses[sample_] = states_ == 1 ? 0 : -never; });
      return;
    }
    double* now = batch_.alphas + block_;
    Team::for_each(states_, [&](Count s) { now[s] = s < 2 ? emission(0, s) : never; });
    for (Count time = 1; time < steps_; ++time) {
      const double* before = now;
      now += states_;
      Team::for_each(states_, [&](Count s) {
        now[s] = emission(time, s) + log_sum(before[s], s > 0 ? before[s - 1] : never,
                                             is_skipped_to(s) ? before[s - 2] : never);
      });
    }
    Team::for_each(1, [&](Count) {
      batch_.losses[sample_] =
          -log_sum(now[states_ - 1], states_ > 1 ? now[states_ - 2] : never, never);
    });
  }

  /// The slope of the loss by a log-probability is minus the share of the paths that go through it.
  void backward() const {
    const double never = -Team::infinity();
    const double loss = batch_.losses[sample_];
    if (states_ == 0 || steps_ == 0 || loss == -never) return;
    double* now = batch_.betas + block_ + (steps_ - 1) * states_;
    Team::for_each(states_, [&](Count s) { now[s] = s + 2 >= states_ ? 0 : never; });
    for (Count time = steps_ - 1; time > 0; --time) {
      const double* after = now;
      now -= states_;
      const auto through = [&](Count s) { return after[s] + emission(time, s); };
      Team::for_each(states_, [&](Count s) {
        now[s] = log_sum(through(s), s + 1 < states_ ? through(s + 1) : never,
                         s + 2 < states_ && is_skipped_to(s + 2) ? through(s + 2) : never);
      });
    }
    // One thread takes all states of a time, so those of one label are added in order.
    const double grad = batch_.grad[sample_];
    Team::for_each(steps_, [&](Count time) {
      T* row = static_cast<T*>(batch_.log_probs_grad) + row_at(time);
      const Count first = block_ + time * states_;
      for (Count s = 0; s < states_; ++s) {
        const double paths = batch_.alphas[first + s] + batch_.betas[first + s];
        if (paths != never) row[label(s)] -= static_cast<T>(grad * Team::exp(paths + loss));
      }
    });
  }

 private:
  /// `log(exp(a) + exp(b) + exp(c))`, and NaN if one of them is.
  static double log_sum(double a, double b, double c) {
    const double never = -Team::infinity();
    const double high = b > a ? b : a;
    const double low = b > a ? a : b;
    const double top = c > high ? c : high;
    const double other = c > high ? high : c;
    if (low == never && other == never) return top;
    return top + Team::log1p(Team::exp(low - top) + (other == never ? 0 : Team::exp(other - top)));
  }

  Count label(Count state) const {
    if (state % 2 == 0) return batch_.blank;
    const Count given = batch_.labels[start_ + state / 2];
    return given >= 0 && given < batch_.classes ? given : batch_.blank;
  }

  /// A path may leave out the blank between two labels that differ.
  bool is_skipped_to(Count state) const { return state > 1 && label(state) != label(state - 2); }

  Count row_at(Count time) const { return (time * batch_.samples + sample_) * batch_.classes; }

  double emission(Count time, Count state) const {
    return static_cast<const T*>(batch_.log_probs)[row_at(time) + label(state)];
  }

  const Batch& batch_;
  Count sample_;
  Count start_;
  Count steps_;
  Count states_;
  Count block_;
};

}  // namespace retape::ctc
