// Each step of a recurrence, forward or back, is a product with the same weight and then the cells.
// A thread packs the part of the weight that it needs once, and keeps it in its cache.

#include "retape/kernels/recurrence.h"

#include <algorithm>

#include "isa.h"
#include "kernels/widen.h"
#include "loops/recurrence.h"
#include "retape/core/memory.h"
#include "retape/core/threads.h"

namespace retape::cpu_backend {
namespace {

using recurrence::Buffer;

/// How a sequence is divided among threads. Samples do not depend on each other, so threads that
/// own samples never wait. Threads that own hidden units wait for each other at every step, but
/// each reads only its part of the weight.
class SequenceSplit {
 public:
  /// Shares of the units begin at multiples of this, and so have cache lines of their own.
  static constexpr int64_t granule = 16;

  SequenceSplit(const kernels::Sequence& sequence, int64_t gates)
      : batch_(sequence.h.size(1)), hidden_(sequence.h.size(2)) {
    const int64_t threads = detail::available_threads();
    const int64_t weights = sequence.steps() > 1 ? gates * hidden_ * hidden_ : 0;
    const bool fits_cache = weights * sequence.h.element_size() <= cached_bytes;
    if (!fits_cache || batch_ < fewest_samples * threads) {
      const int64_t work = weights * std::max(batch_, fewest_samples);
      unit_shares_ =
          std::clamp<int64_t>(std::min(work / least_work, hidden_ / (2 * granule)), 1, threads);
    }
    const int64_t work = batch_ * (weights + cell_work * gates * hidden_) / unit_shares_ *
                         (waits() ? 1 : sequence.steps());
    sample_shares_ =
        std::clamp<int64_t>(std::min(work / least_work, batch_), 1, threads / unit_shares_);
  }

  int64_t shares() const { return unit_shares_ * sample_shares_; }
  bool waits() const { return unit_shares_ > 1; }
  int64_t most_units() const { return (granules() + unit_shares_ - 1) / unit_shares_ * granule; }

  UnitBlock block(int64_t share) const {
    const auto sample = [&](int64_t i) { return batch_ * i / sample_shares_; };
    const auto unit = [&](int64_t i) {
      return std::min(granules() * i / unit_shares_ * granule, hidden_);
    };
    const int64_t row = share / unit_shares_;
    const int64_t column = share % unit_shares_;
    return {sample(row), sample(row + 1) - sample(row), unit(column),
            unit(column + 1) - unit(column)};
  }

 private:
  /// A weight of this size leaves room for a step's buffers in a core's L2 cache.
  static constexpr int64_t cached_bytes = int64_t{512} << 10;
  /// With fewer rows, a product takes as long as reading its weight does.
  static constexpr int64_t fewest_samples = 4;
  /// In multiply-adds: what repays waking a thread, and what one gate of a cell costs.
  static constexpr int64_t least_work = int64_t{1} << 18;
  static constexpr int64_t cell_work = 32;

  int64_t granules() const { return (hidden_ + granule - 1) / granule; }

  int64_t batch_;
  int64_t hidden_;
  int64_t unit_shares_ = 1;
  int64_t sample_shares_ = 1;
};

/// One pass through a sequence. The forward has `products`, and the backward `grads`.
template <class T>
class SequencePass {
 public:
  SequencePass(const kernels::Sequence& sequence, const Tensor& products,
               const kernels::SequenceGrads& grads)
      : sequence_(sequence), products_(products), grads_(grads) {}

  void run() const {
    const int64_t steps = sequence_.steps();
    const int64_t turns = split_.waits() ? 1 : steps;
    for (int64_t first = 0; first < steps; first += turns) {
      parallel_for(split_.shares(), 1, [&](int64_t begin, int64_t end) {
        for (int64_t share = begin; share < end; ++share) {
          for (int64_t turn = first; turn < first + turns; ++turn) take_turn(share, turn);
        }
      });
    }
  }

 private:
  /// The cells of so many samples follow their product, which is then still in the cache.
  static constexpr int64_t most_samples = 96;
  /// So many steps of one sample do not repay packing the weight.
  static constexpr int64_t few_steps = 12;
  /// The elements in a cache line.
  static constexpr int64_t line = 64 / sizeof(T);

  recurrence::Step step_of(int64_t turn) const {
    const int64_t time = sequence_.time_of(is_forward_ ? turn : sequence_.steps() - 1 - turn);
    return kernels::step_at(time, sequence_, products_, grads_);
  }

  /// The product that a block's cells read. A forward over some of the units has a piece for each
  /// gate. `last` is the step of the turn before.
  MatrixProduct<T> product_for(const UnitBlock& block, int64_t piece, const recurrence::Step& step,
                               const recurrence::Step& last) const {
    const auto at = [&](const recurrence::Step& of, Buffer buffer, int64_t stride) {
      return static_cast<T*>(of.buffers[buffer]) + block.first_sample * stride;
    };
    const int64_t width = gates_ * hidden_;
    const int64_t column = piece * hidden_ + block.first_unit;
    if (!is_forward_) {
      return {.out = {at(step, Buffer::h_grad, hidden_) + column, hidden_},
              .a = {at(last, Buffer::product_grads, width), width, 1},
              .b = {weight_ + column, hidden_, 1},
              .addend = {},
              .rows = block.samples,
              .columns = block.units,
              .depth = width};
    }
    return {.out = {at(step, Buffer::products, width) + column, width},
            .a = {at(step, Buffer::old_h, hidden_), hidden_, 1},
            .b = {weight_ + column * hidden_, 1, hidden_},
            .addend = {bias_ ? bias_ + column : nullptr, 0},
            .rows = block.samples,
            .columns = split_.waits() ? block.units : width,
            .depth = hidden_};
  }

  /// Lists at `list` the lines that a block's cells need and that no earlier step has touched.
  Prefetch lines_of(const recurrence::Step& step, const UnitBlock& block,
                    Prefetch::Line* list) const {
    Prefetch::Line* end = list;
    const auto add = [&](Buffer buffer, int64_t gates) {
      if (!step.buffers[buffer]) return;
      const T* first = static_cast<T*>(step.buffers[buffer]) +
                       block.first_sample * gates * hidden_ + block.first_unit;
      // Whole rows follow each other without gaps.
      const int64_t runs = split_.waits() ? block.samples * gates : 1;
      const int64_t lines = (block.samples * gates / runs * block.units + line - 1) / line;
      for (int64_t run = 0; run < runs; ++run, first += hidden_, end += lines) {
#pragma omp simd
        for (int64_t i = 0; i < lines; ++i) end[i].address = first + i * line;
      }
    };
    const bool is_gru = sequence_.cell == recurrence::Cell::gru;
    add(Buffer::gates, gates_);
    if (is_forward_ || gates_ == 1) add(Buffer::new_h, 1);
    if (is_forward_ || is_gru) add(Buffer::new_c, 1);
    if (!is_forward_) add(is_gru ? Buffer::old_h : Buffer::old_c, 1);
    add(Buffer::output_grad, 1);
    add(Buffer::gate_grads, gates_);
    if (is_gru) add(Buffer::product_grads, gates_);
    return {list, end};
  }

  /// A product of one row, with the weight where it lies.
  void multiply_row(const MatrixProduct<T>& product) const {
    const auto& [out, a, b, bias, rows, columns, depth] = product;
    bias.first ? std::copy_n(bias.first, columns, out.first) : std::fill_n(out.first, columns, 0);
    if (is_forward_) {
      float_loops<T>().add_dots(out.first, {b.first, b.column_stride, columns, depth}, a.first);
    } else {
      float_loops<T>().add_multiples(out.first, {b.first, b.row_stride, depth, columns}, a.first);
    }
  }

  void take_turn(int64_t share, int64_t turn) const {
    const CellLoop cells =
        (is_forward_ ? loops_.forward : loops_.backward)[static_cast<int>(sequence_.cell)];
    const recurrence::Step step = step_of(turn);
    const UnitBlock whole = split_.block(share);
    if (turn == 0) return cells(step, whole);

    const recurrence::Step last = step_of(turn - 1);
    // A share with all units has all gates side by side.
    const int64_t pieces = is_forward_ && split_.waits() ? gates_ : 1;
    // A weight that outgrows the cache is read back and forth, so that its ends are found there.
    const bool from_last = turn % 2 == 1;
    for (int64_t done = 0; done < whole.samples; done += most_samples) {
      const UnitBlock block{whole.first_sample + done, std::min(most_samples, whole.samples - done),
                            whole.first_unit, whole.units};
      Prefetch prefetch = lines_of(step, block, &lines_[share * most_lines_]);
      for (int64_t i = 0; i < pieces; ++i) {
        const int64_t piece = from_last ? pieces - 1 - i : i;
        const MatrixProduct<T> product = product_for(block, piece, step, last);
        if (!packs_) {
          multiply_row(product);
          continue;
        }
        T* packed = &packed_[share * share_size_ + piece * (share_size_ / pieces)];
        if (turn == 1 && done == 0) loops_.pack(product, packed);
        loops_.multiply(product, packed, from_last, prefetch);
      }
      cells(step, block);
    }
  }

  const kernels::Sequence& sequence_;
  const Tensor& products_;
  const kernels::SequenceGrads& grads_;
  const RecurrenceLoops<T>& loops_ = *float_loops<T>().recurrence;
  bool is_forward_ = products_.defined();
  const T* weight_ = data_or_null<T>(sequence_.weight);
  const T* bias_ = data_or_null<T>(sequence_.bias);
  int64_t gates_ = recurrence::gate_counts[static_cast<int>(sequence_.cell)];
  int64_t hidden_ = sequence_.h.size(2);
  SequenceSplit split_{sequence_, gates_};
  bool packs_ = sequence_.steps() > (sequence_.h.size(1) == 1 ? few_steps : 1);
  int64_t share_size_ = packs_ ? gates_ * hidden_ * split_.most_units() : 0;
  detail::Scratch<T> packed_{static_cast<size_t>(split_.shares() * share_size_)};
  /// lines_of lists at most three buffers of gates, and three others.
  int64_t most_lines_ =
      3 * (gates_ + 1) * std::min(sequence_.h.size(1), most_samples) * split_.most_units() / line;
  detail::Scratch<Prefetch::Line> lines_{static_cast<size_t>(split_.shares() * most_lines_)};
};

void recur(const kernels::Sequence& sequence, const Tensor& products) {
  switch_float(products.dtype(), [&]<class T>() { SequencePass<T>(sequence, products, {}).run(); });
}

void recur_backward(const kernels::SequenceGrads& grads, const kernels::Sequence& sequence) {
  switch_float(grads.h.dtype(), [&]<class T>() { SequencePass<T>(sequence, {}, grads).run(); });
}

}  // namespace

void install_recurrence() {
  kernels::recur.set(DeviceType::cpu, recur);
  kernels::recur_backward.set(DeviceType::cpu, recur_backward);
}

}  // namespace retape::cpu_backend
