// Packing and unpacking each pick rows by one index, which is worked out on the host.

#include "retape/nn/packed_sequence.h"

#include <algorithm>
#include <numeric>

#include "packing.h"
#include "retape/core/function_ref.h"
#include "retape/ops/creation.h"
#include "retape/ops/shaping.h"

namespace retape {
namespace {

using Counts = std::vector<int64_t>;

/// The shape of a tensor with other sizes in the place of its dim 0.
Shape with_leading(Shape leading, const Tensor& rows) {
  leading.append(rows.shape().begin() + 1, rows.shape().end());
  return leading;
}

Counts lengths_in(std::string_view caller, const Tensor& lengths) {
  RETAPE_CHECK(lengths.dim() == 1, ShapeError, "{}: expected lengths of 1 dim, got shape {}",
               caller, lengths.shape());
  return lengths.to_vector<int64_t>();
}

void check_padded(std::string_view caller, const Tensor& padded, const Counts& lengths,
                  bool batch_first) {
  RETAPE_CHECK(padded.dim() >= 2 && padded.size(batch_first ? 0 : 1) == std::ssize(lengths),
               ShapeError, "{}: expected ({}, ...) with a batch of {} as in lengths, got shape {}",
               caller, batch_first ? "batch, steps" : "steps, batch", lengths.size(),
               padded.shape());
  const int64_t steps = padded.size(batch_first ? 1 : 0);
  for (const int64_t length : lengths) {
    RETAPE_CHECK(length >= 0 && length <= steps, ValueError,
                 "{}: a length of {} does not fit a batch of {} steps", caller, length, steps);
  }
}

/// The sequences as the first one's dtype and device, and their lengths.
std::pair<std::vector<Tensor>, Counts> like_the_first(std::string_view caller,
                                                      const std::vector<Tensor>& sequences) {
  RETAPE_CHECK(!sequences.empty(), ValueError, "{}: there are no sequences", caller);
  std::vector<Tensor> alike;
  Counts lengths;
  for (const Tensor& sequence : sequences) {
    RETAPE_CHECK(sequence.dim() > 0 && with_leading({}, sequence) == with_leading({}, sequences[0]),
                 ShapeError,
                 "{}: each sequence needs a dim of steps, and may differ from the others only in "
                 "that; the first has shape {} and number {} has {}",
                 caller, sequences[0].shape(), lengths.size(), sequence.shape());
    alike.push_back(sequence.type_as(sequences[0]));
    lengths.push_back(sequence.size(0));
  }
  return {std::move(alike), std::move(lengths)};
}

/// `row_of(sequence, step)` tells where each step lies in `rows`.
nn::PackedSequence pack_rows(std::string_view caller, const Tensor& rows, const Counts& lengths,
                             bool enforce_sorted, FunctionRef<int64_t(int64_t, int64_t)> row_of) {
  RETAPE_CHECK(!lengths.empty() && std::ranges::min(lengths) > 0, ValueError,
               "{}: it needs at least one sequence, and at least one step in each", caller);
  RETAPE_CHECK(!enforce_sorted || std::is_sorted(lengths.rbegin(), lengths.rend()), ValueError,
               "{}: the sequences must come longest first; turn enforce_sorted off to have them "
               "sorted",
               caller);
  // Sorting by counting keeps sequences of one length in their order. Those of length n go behind
  // the batch_sizes[n] longer ones.
  Counts batch_sizes(std::ranges::max(lengths) + 1);
  for (const int64_t length : lengths) ++batch_sizes[length - 1];
  std::partial_sum(batch_sizes.rbegin(), batch_sizes.rend(), batch_sizes.rbegin());
  Counts next_place = batch_sizes;
  batch_sizes.pop_back();
  Counts sorted(lengths.size());
  Counts unsorted(lengths.size());
  for (int64_t sequence = 0; sequence < std::ssize(lengths); ++sequence) {
    unsorted[sequence] = next_place[lengths[sequence]]++;
    sorted[unsorted[sequence]] = sequence;
  }

  Counts picked;
  for (int64_t step = 0; step < std::ssize(batch_sizes); ++step) {
    for (int64_t i = 0; i < batch_sizes[step]; ++i) picked.push_back(row_of(sorted[i], step));
  }
  const TensorOptions there{.device = rows.device()};
  const Tensor data = rows.index_select(0, tensor(picked, there));
  if (enforce_sorted) return {data, std::move(batch_sizes)};
  return {data, std::move(batch_sizes), tensor(sorted, there), tensor(unsorted, there)};
}

}  // namespace

void detail::check_packed(std::string_view caller, const nn::PackedSequence& packed) {
  const auto& [data, sizes, sorted, unsorted] = packed;
  RETAPE_CHECK(!sizes.empty() && sizes.back() > 0 && std::is_sorted(sizes.rbegin(), sizes.rend()),
               ValueError,
               "{}: a packed sequence needs batch_sizes that are positive and never rise", caller);
  int64_t rows_left = data.dim() > 0 ? data.size(0) : -1;
  for (const int64_t size : sizes) rows_left = rows_left < 0 ? rows_left : rows_left - size;
  RETAPE_CHECK(rows_left == 0, ShapeError,
               "{}: the batch_sizes do not add up to the rows of packed data of shape {}", caller,
               data.shape());
  const auto fits = [batch = Shape(sizes[0])](const Tensor& order) {
    return order.defined() && order.shape() == batch;
  };
  RETAPE_CHECK((!sorted.defined() && !unsorted.defined()) || (fits(sorted) && fits(unsorted)),
               ShapeError,
               "{}: expected sorted_indices and unsorted_indices for {} sequences, or neither",
               caller, sizes[0]);
}

namespace nn {

PackedSequence PackedSequence::to(Device device) const {
  const auto moved = [&](const Tensor& part) { return part.defined() ? part.to(device) : part; };
  return {moved(data), batch_sizes, moved(sorted_indices), moved(unsorted_indices)};
}

Tensor pad_sequence(const std::vector<Tensor>& sequences, const PadSequenceOptions& options) {
  const auto [alike, lengths] = like_the_first("pad_sequence", sequences);
  const int64_t steps = std::ranges::max(lengths);
  const int64_t batch = std::ssize(alike);
  const Shape leading = options.batch_first ? Shape{batch, steps} : Shape{steps, batch};
  Tensor padded = alike[0].new_full(with_leading(leading, alike[0]), options.padding_value);
  for (int64_t i = 0; i < batch; ++i) {
    const int64_t start = options.padding_side == PaddingSide::left ? steps - lengths[i] : 0;
    padded.select(options.batch_first ? 0 : 1, i).narrow(0, start, lengths[i]).copy_(alike[i]);
  }
  return padded;
}

std::vector<Tensor> unpad_sequence(const Tensor& padded_sequences, const Tensor& lengths,
                                   const UnpadSequenceOptions& options) {
  const Counts steps = lengths_in("unpad_sequence", lengths);
  check_padded("unpad_sequence", padded_sequences, steps, options.batch_first);
  std::vector<Tensor> sequences = padded_sequences.unbind(options.batch_first ? 0 : 1);
  for (size_t i = 0; i < steps.size(); ++i) {
    sequences[i] = sequences[i].narrow(0, 0, steps[i]).clone(MemoryFormat::contiguous);
  }
  return sequences;
}

PackedSequence pack_padded_sequence(const Tensor& input, const Counts& lengths,
                                    const PackPaddedOptions& options) {
  check_padded("pack_padded_sequence", input, lengths, options.batch_first);
  const int64_t inner = input.size(1);
  return pack_rows("pack_padded_sequence", input.flatten(0, 1), lengths, options.enforce_sorted,
                   [&](int64_t sequence, int64_t step) {
                     return options.batch_first ? sequence * inner + step : step * inner + sequence;
                   });
}

PackedSequence pack_padded_sequence(const Tensor& input, const Tensor& lengths,
                                    const PackPaddedOptions& options) {
  return pack_padded_sequence(input, lengths_in("pack_padded_sequence", lengths), options);
}

PaddedSequences pad_packed_sequence(const PackedSequence& sequence,
                                    const PadPackedOptions& options) {
  detail::check_packed("pad_packed_sequence", sequence);
  const auto& [data, batch_sizes, sorted, unsorted] = sequence;
  const int64_t longest = std::ssize(batch_sizes);
  const int64_t steps = options.total_length.value_or(longest);
  RETAPE_CHECK(steps >= longest, ValueError,
               "pad_packed_sequence: total_length is {}, but a sequence has {} steps", steps,
               longest);

  // The padding is one more row behind the data.
  const int64_t batch = batch_sizes[0];
  Counts picked;
  Counts lengths(batch);
  for (int64_t step = 0, row = 0; step < longest; ++step) {
    for (int64_t i = 0; i < batch; ++i) {
      const bool is_present = i < batch_sizes[step];
      picked.push_back(is_present ? row++ : data.size(0));
      lengths[i] += is_present ? 1 : 0;
    }
  }
  Tensor index = tensor(picked, {longest, batch}, {.device = data.device()});
  if (steps > longest) index = cat({index, index.new_full({steps - longest, batch}, data.size(0))});
  Tensor own_lengths = tensor(lengths, {.device = Device()});
  if (unsorted.defined()) {
    index = index.index_select(1, unsorted);
    own_lengths = own_lengths.index_select(0, unsorted.cpu());
  }
  if (options.batch_first) index = index.t();
  const Tensor rows = cat({data, data.new_full(with_leading(1, data), options.padding_value)});
  return {rows.index_select(0, index.flatten()).unflatten(0, index.shape()), own_lengths};
}

PackedSequence pack_sequence(const std::vector<Tensor>& sequences,
                             const PackSequenceOptions& options) {
  const auto [alike, lengths] = like_the_first("pack_sequence", sequences);
  Counts starts(lengths.size());
  std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), int64_t{0});
  return pack_rows("pack_sequence", cat(alike), lengths, options.enforce_sorted,
                   [&](int64_t sequence, int64_t step) { return starts[sequence] + step; });
}

std::vector<Tensor> unpack_sequence(const PackedSequence& packed_sequences) {
  detail::check_packed("unpack_sequence", packed_sequences);
  const auto& [data, batch_sizes, sorted, unsorted] = packed_sequences;
  Counts starts(batch_sizes.size());
  std::exclusive_scan(batch_sizes.begin(), batch_sizes.end(), starts.begin(), int64_t{0});
  const int64_t batch = batch_sizes[0];
  Counts places(batch);
  std::iota(places.begin(), places.end(), 0);
  if (unsorted.defined()) places = unsorted.to_vector<int64_t>();
  Counts picked;
  Shape lengths;
  for (const int64_t place : places) {
    RETAPE_CHECK(place >= 0 && place < batch, IndexError,
                 "unpack_sequence: unsorted_indices holds {}, but there are {} sequences", place,
                 batch);
    int64_t step = 0;
    for (; step < std::ssize(starts) && place < batch_sizes[step]; ++step) {
      picked.push_back(starts[step] + place);
    }
    lengths.push_back(step);
  }
  return data.index_select(0, tensor(picked, {.device = data.device()})).split(lengths);
}

}  // namespace nn
}  // namespace retape
