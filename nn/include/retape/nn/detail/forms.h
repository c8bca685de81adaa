#pragma once

// What modules and layers do, as functions of their tensors. Python's classes call these too.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "retape/nn/attention.h"
#include "retape/nn/module.h"
#include "retape/nn/recurrent.h"
#include "retape/ops/resample.h"

namespace retape::detail {

// ---- State

/// Module::load_state_dict, for a module whose state dict is `target`.
RETAPE_API nn::IncompatibleKeys load_state(const StateDict& target, const StateDict& source,
                                           const nn::LoadOptions& options);

struct Conversion {
  std::optional<Device> device = {};
  std::optional<DType> dtype = {};
  MemoryFormat format = MemoryFormat::preserve;
  bool to_complex = false;  ///< whether real tensors take a complex dtype
};

/// Whether Module::to makes a module with these parameters and buffers complex, which a complex
/// dtype can only mean for a wholly real one. Throws for a dtype that is not inexact.
RETAPE_API bool turns_complex(const std::vector<Tensor>& tensors, DType dtype);

/// What Module::to makes of one tensor, which is that tensor if nothing changes. A dtype gives only
/// the precision: real stays real, complex stays complex, and integers stay as they are.
RETAPE_API Tensor converted_member(const Tensor& tensor, const Conversion& to);

// ---- First values

/// For a linear layer or a convolution: uniform within 1 / sqrt(fan in) of zero.
RETAPE_API void reset_dense(const Tensor& weight, const Tensor& bias);

RETAPE_API void reset_embedding(const Tensor& weight, std::optional<int64_t> padding_idx);

// ---- Convolutions. Each list has one size for each spatial dim.

struct ConvolutionSettings {
  bool transposed;
  int64_t in_channels;
  int64_t out_channels;
  Shape kernel_size;
  Shape stride;
  std::optional<Shape> padding;  ///< none stands for "same"
  Shape dilation;
  Shape output_padding;
  int64_t groups;
};

/// Throws if the settings make no sense.
RETAPE_API Shape convolution_weight_shape(const ConvolutionSettings& settings);

/// What a convolution with a padding mode pads its input to. No `padding` stands for "same".
RETAPE_API Tensor pad_for_convolution(const Tensor& input, const Tensor& weight,
                                      const std::optional<Shape>& padding, const Shape& dilation,
                                      PadMode mode);

/// The output padding that gives a transposed convolution's result these last sizes.
RETAPE_API Shape output_padding_for(const Shape& output_size, const Tensor& input,
                                    const Tensor& weight, const Shape& stride, const Shape& padding,
                                    const Shape& dilation);

// ---- Norms

/// The parameters and buffers of a batch or instance norm. Any may be undefined.
struct NormTensors {
  Tensor weight;
  Tensor bias;
  Tensor running_mean;
  Tensor running_var;
  Tensor num_batches_tracked;
};

/// BatchNorm's forward. Training updates the running statistics and counts the batch. Without a
/// momentum, all batches weigh the same in the statistics.
RETAPE_API Tensor batch_norm_layer(const Tensor& input, const NormTensors& tensors, bool training,
                                   std::optional<double> momentum, double eps);

/// InstanceNorm's forward. Unless `batched`, the input is a single sample.
RETAPE_API Tensor instance_norm_layer(const Tensor& input, bool batched, const NormTensors& tensors,
                                      bool use_input_stats, std::optional<double> momentum,
                                      double eps);

// ---- Attention

RETAPE_API void reset_attention(const AttentionWeights& weights, const Tensor& out_bias);

/// MultiheadAttention, short of its last projection.
RETAPE_API nn::AttentionResult attend(const Tensor& query, const Tensor& key, const Tensor& value,
                                      const AttentionWeights& weights,
                                      const AttentionSettings& settings, bool training,
                                      const nn::AttendOptions& options);

/// Draws a Transformer's matrices anew.
RETAPE_API void reset_transformer(const std::vector<Tensor>& parameters);

// ---- Recurrences

/// Unset parameters for each layer and direction.
RETAPE_API std::vector<nn::RecurrentWeights> make_recurrent(const RecurrentSettings& settings,
                                                            const TensorOptions& type);

/// Uniform within 1 / sqrt(hidden size) of zero.
RETAPE_API void reset_recurrent(const nn::RecurrentWeights& weights, int64_t hidden_size);

/// One step of a cell. Only an LSTM has `c`. An undefined state stands for zeros.
RETAPE_API nn::LSTMState step_cell(CellKind kind, const Tensor& input, const nn::LSTMState& state,
                                   const nn::RecurrentWeights& weights);

/// All steps of all layers.
RETAPE_API nn::LSTMResult recur(const Tensor& input, const nn::LSTMState& state,
                                const std::vector<nn::RecurrentWeights>& weights,
                                const RecurrentSettings& settings, bool training);

/// The same for packed sequences. Each one's state is that after its own last step.
RETAPE_API nn::PackedLSTMResult recur(const nn::PackedSequence& input, const nn::LSTMState& state,
                                      const std::vector<nn::RecurrentWeights>& weights,
                                      const RecurrentSettings& settings, bool training);

}  // namespace retape::detail
