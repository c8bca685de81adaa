#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "retape/nn/clone.h"
#include "retape/nn/detail/with_call.h"
#include "retape/nn/init.h"
#include "retape/nn/packed_sequence.h"
#include "retape/ops/recurrence.h"

namespace retape {
namespace nn {

struct RNNOptions {
  int64_t num_layers = 1;
  Nonlinearity nonlinearity = Nonlinearity::tanh;  ///< or relu
  bool bias = true;
  bool batch_first = false;
  double dropout = 0;  ///< between layers
  bool bidirectional = false;
  std::optional<Device> device = {};
  std::optional<DType> dtype = {};
};

struct GRUOptions {
  int64_t num_layers = 1;
  bool bias = true;
  bool batch_first = false;
  double dropout = 0;  ///< between layers
  bool bidirectional = false;
  std::optional<Device> device = {};
  std::optional<DType> dtype = {};
};

struct LSTMOptions {
  int64_t num_layers = 1;
  bool bias = true;
  bool batch_first = false;
  double dropout = 0;  ///< between layers
  bool bidirectional = false;
  int64_t proj_size = 0;  ///< if not 0, each h is projected to this size
  std::optional<Device> device = {};
  std::optional<DType> dtype = {};
};

struct RNNCellOptions {
  bool bias = true;
  Nonlinearity nonlinearity = Nonlinearity::tanh;  ///< or relu
  std::optional<Device> device = {};
  std::optional<DType> dtype = {};
};

struct CellOptions {
  bool bias = true;
  std::optional<Device> device = {};
  std::optional<DType> dtype = {};
};

/// The parameters of a cell, or of one direction of one layer. The gates are stacked in PyTorch's
/// order: reset, update and new for a GRU; input, forget, cell and output for an LSTM.
struct RecurrentWeights {
  Tensor weight_ih;  ///< (gates * hidden size, input size)
  Tensor weight_hh;  ///< (gates * hidden size, size of h)
  Tensor bias_ih;    ///< (gates * hidden size), or undefined
  Tensor bias_hh;    ///< likewise
  Tensor weight_hr;  ///< (proj_size, hidden size), or undefined
};

struct LSTMState {
  Tensor h = {};
  Tensor c = {};
};

struct RNNResult {
  Tensor output;  ///< the last layer's h at each step, with the two directions side by side
  Tensor state;   ///< each layer's last h
};

struct LSTMResult {
  Tensor output;  ///< the last layer's h at each step, with the two directions side by side
  LSTMState state;
};

/// RNNResult for a packed input.
struct PackedRNNResult {
  PackedSequence output;
  Tensor state;
};

/// LSTMResult for a packed input.
struct PackedLSTMResult {
  PackedSequence output;
  LSTMState state;
};

}  // namespace nn

namespace detail {

struct RecurrentSettings {
  CellKind kind = CellKind::tanh;
  int64_t input_size = 0;
  int64_t hidden_size = 0;
  bool bias = true;
  int64_t num_layers = 1;
  bool batch_first = false;
  double dropout = 0;
  bool bidirectional = false;
  int64_t proj_size = 0;
};

class RETAPE_API Cell : public ClonableModule, public nn::RecurrentWeights {
 public:
  void members(nn::Visitor& visitor) override;
  std::string extra_repr() const override;
  void reset_parameters();

 protected:
  Cell(const RecurrentSettings& settings, const TensorOptions& type);

  CellKind kind_;
};

class RETAPE_API Recurrent : public ClonableModule {
 public:
  void members(nn::Visitor& visitor) override;
  std::string extra_repr() const override;
  void reset_parameters();

  /// Layer by layer, each forward direction before its reverse.
  std::vector<nn::RecurrentWeights> all_weights;

 protected:
  Recurrent(const RecurrentSettings& settings, const TensorOptions& type);

  RecurrentSettings settings_;
};

}  // namespace detail

namespace nn {

// A layer's input is (steps, batch, features), (batch, steps, features) with batch_first, or
// (steps, features). Its state is (layers * directions, batch, size), without the batch if the
// input has none. An absent state stands for zeros. With a PackedSequence the states are in the
// order of the batch before it was packed, and the last is that after each sequence's own end.

struct RETAPE_API RNN : detail::Recurrent, detail::WithClone<RNN>, detail::WithCall<RNN, Tensor> {
  RNN(int64_t input_size, int64_t hidden_size, const RNNOptions& options = {});
  RNNResult forward(const Tensor& input, const Tensor& hx = {}) const;
  PackedRNNResult forward(const PackedSequence& input, const Tensor& hx = {}) const;
  PackedRNNResult operator()(const PackedSequence& input, const Tensor& hx = {}) const;
  using WithCall::operator();
};

struct RETAPE_API GRU : detail::Recurrent, detail::WithClone<GRU>, detail::WithCall<GRU, Tensor> {
  GRU(int64_t input_size, int64_t hidden_size, const GRUOptions& options = {});
  RNNResult forward(const Tensor& input, const Tensor& hx = {}) const;
  PackedRNNResult forward(const PackedSequence& input, const Tensor& hx = {}) const;
  PackedRNNResult operator()(const PackedSequence& input, const Tensor& hx = {}) const;
  using WithCall::operator();
};

struct RETAPE_API LSTM : detail::Recurrent,
                         detail::WithClone<LSTM>,
                         detail::WithCall<LSTM, LSTMState> {
  LSTM(int64_t input_size, int64_t hidden_size, const LSTMOptions& options = {});
  LSTMResult forward(const Tensor& input, const LSTMState& hx = {}) const;
  PackedLSTMResult forward(const PackedSequence& input, const LSTMState& hx = {}) const;
  PackedLSTMResult operator()(const PackedSequence& input, const LSTMState& hx = {}) const;
  using WithCall::operator();
};

// A cell takes one step. Its input and state are (batch, size) or (size).

struct RETAPE_API RNNCell : detail::Cell,
                            detail::WithClone<RNNCell>,
                            detail::WithCall<RNNCell, Tensor> {
  RNNCell(int64_t input_size, int64_t hidden_size, const RNNCellOptions& options = {});
  Tensor forward(const Tensor& input, const Tensor& hx = {}) const;
  using WithCall::operator();
};

struct RETAPE_API GRUCell : detail::Cell,
                            detail::WithClone<GRUCell>,
                            detail::WithCall<GRUCell, Tensor> {
  GRUCell(int64_t input_size, int64_t hidden_size, const CellOptions& options = {});
  Tensor forward(const Tensor& input, const Tensor& hx = {}) const;
  using WithCall::operator();
};

struct RETAPE_API LSTMCell : detail::Cell,
                             detail::WithClone<LSTMCell>,
                             detail::WithCall<LSTMCell, LSTMState> {
  LSTMCell(int64_t input_size, int64_t hidden_size, const CellOptions& options = {});
  LSTMState forward(const Tensor& input, const LSTMState& hx = {}) const;
  using WithCall::operator();
};

}  // namespace nn
}  // namespace retape
