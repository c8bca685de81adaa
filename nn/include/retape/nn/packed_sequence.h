#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

// Batches of sequences of uneven length. A sequence has its steps along dim 0. A padded batch is
// (steps, batch, ...), or (batch, steps, ...) with batch_first.

namespace retape::nn {

/// Sequences without padding, which RNN, GRU and LSTM take in the place of a tensor.
struct RETAPE_API PackedSequence {
  /// The same sequences on another device.
  PackedSequence to(Device device) const;

  Tensor data;  ///< the first step of all sequences, longest first, then the second, and so on
  std::vector<int64_t> batch_sizes;  ///< how many sequences have each step
  Tensor sorted_indices = {};        ///< where each stood in the batch, unless they came sorted
  Tensor unsorted_indices = {};      ///< the inverse of that order
};

/// A padded batch, and how long its sequences are.
struct PaddedSequences {
  Tensor padded;
  Tensor lengths;  ///< int64, on the CPU
};

/// The end of a short sequence at which its padding goes.
enum class PaddingSide : uint8_t { right, left };

struct PadSequenceOptions {
  bool batch_first = false;
  Scalar padding_value = 0;
  PaddingSide padding_side = PaddingSide::right;
};

struct UnpadSequenceOptions {
  bool batch_first = false;
};

struct PackPaddedOptions {
  bool batch_first = false;
  bool enforce_sorted = true;  ///< whether the sequences must come longest first
};

struct PackSequenceOptions {
  bool enforce_sorted = true;  ///< whether the sequences must come longest first
};

struct PadPackedOptions {
  bool batch_first = false;
  Scalar padding_value = 0;
  std::optional<int64_t> total_length = {};  ///< that of the longest sequence if not given
};

/// Pads the sequences to the longest and stacks them, in the dtype and on the device of the first.
RETAPE_API Tensor pad_sequence(const std::vector<Tensor>& sequences,
                               const PadSequenceOptions& options = {});

/// Copies of the sequences of a batch that is padded on the right.
RETAPE_API std::vector<Tensor> unpad_sequence(const Tensor& padded_sequences, const Tensor& lengths,
                                              const UnpadSequenceOptions& options = {});

/// Packs a batch that is padded on the right. Each sequence has at least one step.
RETAPE_API PackedSequence pack_padded_sequence(const Tensor& input,
                                               const std::vector<int64_t>& lengths,
                                               const PackPaddedOptions& options = {});
/// The same for lengths in a tensor, which it reads on the host.
RETAPE_API PackedSequence pack_padded_sequence(const Tensor& input, const Tensor& lengths,
                                               const PackPaddedOptions& options = {});

/// The reverse, with the sequences in the order in which they were given.
RETAPE_API PaddedSequences pad_packed_sequence(const PackedSequence& sequence,
                                               const PadPackedOptions& options = {});

/// Packs a list of sequences, each of at least one step.
RETAPE_API PackedSequence pack_sequence(const std::vector<Tensor>& sequences,
                                        const PackSequenceOptions& options = {});

/// The reverse, with the sequences in the order in which they were given.
RETAPE_API std::vector<Tensor> unpack_sequence(const PackedSequence& packed_sequences);

}  // namespace retape::nn
