#include "retape/nn/recurrent.h"

#include "parameter.h"
#include "probability.h"
#include "repr.h"
#include "retape/core/layout.h"
#include "retape/nn/detail/forms.h"

namespace retape {
namespace {

using detail::CellKind;

void list(nn::Visitor& visitor, nn::RecurrentWeights& weights, const std::string& suffix) {
  visitor("weight_ih" + suffix, weights.weight_ih);
  visitor("weight_hh" + suffix, weights.weight_hh);
  visitor("bias_ih" + suffix, weights.bias_ih);
  visitor("bias_hh" + suffix, weights.bias_hh);
  visitor("weight_hr" + suffix, weights.weight_hr);
}

CellKind kind_with(nn::Nonlinearity nonlinearity) {
  RETAPE_CHECK(nonlinearity == nn::Nonlinearity::tanh || nonlinearity == nn::Nonlinearity::relu,
               ValueError, "RNN: the nonlinearity must be tanh or relu");
  return nonlinearity == nn::Nonlinearity::tanh ? CellKind::tanh : CellKind::relu;
}

template <class Options>
detail::RecurrentSettings settings_of(CellKind kind, int64_t input_size, int64_t hidden_size,
                                      const Options& o, int64_t proj_size = 0) {
  return {kind,          input_size, hidden_size,     o.bias,   o.num_layers,
          o.batch_first, o.dropout,  o.bidirectional, proj_size};
}

}  // namespace

namespace detail {

std::vector<nn::RecurrentWeights> make_recurrent(const RecurrentSettings& s,
                                                 const TensorOptions& type) {
  const char* layer = layer_name(s.kind);
  RETAPE_CHECK(s.input_size > 0 && s.hidden_size > 0 && s.num_layers > 0, ValueError,
               "{}: input_size, hidden_size and num_layers must be positive, got {}, {} and {}",
               layer, s.input_size, s.hidden_size, s.num_layers);
  RETAPE_CHECK(s.proj_size >= 0 && s.proj_size < s.hidden_size, ValueError,
               "{}: proj_size must be at least 0 and below hidden_size {}, got {}", layer,
               s.hidden_size, s.proj_size);
  checked_dropout(layer, s.dropout);

  const int64_t gates = checked_numel(layer, {gates_of(s.kind), s.hidden_size});
  const int64_t h_size = s.proj_size > 0 ? s.proj_size : s.hidden_size;
  const int64_t directions = s.bidirectional ? 2 : 1;
  const auto make = [&](bool wanted, const Shape& shape) {
    return wanted ? make_parameter(layer, shape, type) : Tensor();
  };
  std::vector<nn::RecurrentWeights> all;
  for (int64_t cell = 0; cell / directions < s.num_layers; ++cell) {
    all.push_back({make(true, {gates, cell < directions ? s.input_size : directions * h_size}),
                   make(true, {gates, h_size}), make(s.bias, gates), make(s.bias, gates),
                   make(s.proj_size > 0, {s.proj_size, s.hidden_size})});
  }
  return all;
}

void reset_recurrent(const nn::RecurrentWeights& w, int64_t hidden_size) {
  for (const Tensor& parameter : {w.weight_ih, w.weight_hh, w.bias_ih, w.bias_hh, w.weight_hr}) {
    reset_uniform(parameter, hidden_size);
  }
}

Cell::Cell(const RecurrentSettings& settings, const TensorOptions& type)
    : RecurrentWeights(make_recurrent(settings, type)[0]), kind_(settings.kind) {
  reset_parameters();
}

void Cell::members(nn::Visitor& visitor) { list(visitor, *this, ""); }

std::string Cell::extra_repr() const {
  return fmt::format("{}, {}", weight_ih.size(1), weight_hh.size(1)) +
         shown_if(!bias_ih.defined(), "bias", "False") +
         shown_if(kind_ == CellKind::relu, "nonlinearity", "relu");
}

void Cell::reset_parameters() { reset_recurrent(*this, weight_hh.size(1)); }

Recurrent::Recurrent(const RecurrentSettings& settings, const TensorOptions& type)
    : all_weights(make_recurrent(settings, type)), settings_(settings) {
  reset_parameters();
}

void Recurrent::members(nn::Visitor& visitor) {
  const size_t directions = settings_.bidirectional ? 2 : 1;
  for (size_t cell = 0; cell < all_weights.size(); ++cell) {
    list(visitor, all_weights[cell],
         fmt::format("_l{}{}", cell / directions, cell % directions == 1 ? "_reverse" : ""));
  }
}

std::string Recurrent::extra_repr() const {
  const RecurrentSettings& s = settings_;
  return fmt::format("{}, {}", s.input_size, s.hidden_size) +
         shown_if(s.proj_size != 0, "proj_size", s.proj_size) +
         shown_if(s.num_layers != 1, "num_layers", s.num_layers) +
         shown_if(!s.bias, "bias", "False") + shown_if(s.batch_first, "batch_first", "True") +
         shown_if(s.dropout != 0, "dropout", repr(s.dropout)) +
         shown_if(s.bidirectional, "bidirectional", "True");
}

void Recurrent::reset_parameters() {
  for (const nn::RecurrentWeights& cell : all_weights) reset_recurrent(cell, settings_.hidden_size);
}

}  // namespace detail

namespace nn {

RNN::RNN(int64_t input_size, int64_t hidden_size, const RNNOptions& options)
    : Recurrent(settings_of(kind_with(options.nonlinearity), input_size, hidden_size, options),
                {options.dtype, options.device}) {}

RNNResult RNN::forward(const Tensor& input, const Tensor& hx) const {
  const auto [output, state] = detail::recur(input, {hx}, all_weights, settings_, is_training());
  return {output, state.h};
}

PackedRNNResult RNN::forward(const PackedSequence& input, const Tensor& hx) const {
  const auto [output, state] = detail::recur(input, {hx}, all_weights, settings_, is_training());
  return {output, state.h};
}

PackedRNNResult RNN::operator()(const PackedSequence& input, const Tensor& hx) const {
  detail::check_callable(*this);
  return forward(input, hx);
}

GRU::GRU(int64_t input_size, int64_t hidden_size, const GRUOptions& options)
    : Recurrent(settings_of(CellKind::gru, input_size, hidden_size, options),
                {options.dtype, options.device}) {}

RNNResult GRU::forward(const Tensor& input, const Tensor& hx) const {
  const auto [output, state] = detail::recur(input, {hx}, all_weights, settings_, is_training());
  return {output, state.h};
}

PackedRNNResult GRU::forward(const PackedSequence& input, const Tensor& hx) const {
  const auto [output, state] = detail::recur(input, {hx}, all_weights, settings_, is_training());
  return {output, state.h};
}

PackedRNNResult GRU::operator()(const PackedSequence& input, const Tensor& hx) const {
  detail::check_callable(*this);
  return forward(input, hx);
}

LSTM::LSTM(int64_t input_size, int64_t hidden_size, const LSTMOptions& options)
    : Recurrent(settings_of(CellKind::lstm, input_size, hidden_size, options, options.proj_size),
                {options.dtype, options.device}) {}

LSTMResult LSTM::forward(const Tensor& input, const LSTMState& hx) const {
  return detail::recur(input, hx, all_weights, settings_, is_training());
}

PackedLSTMResult LSTM::forward(const PackedSequence& input, const LSTMState& hx) const {
  return detail::recur(input, hx, all_weights, settings_, is_training());
}

PackedLSTMResult LSTM::operator()(const PackedSequence& input, const LSTMState& hx) const {
  detail::check_callable(*this);
  return forward(input, hx);
}

RNNCell::RNNCell(int64_t input_size, int64_t hidden_size, const RNNCellOptions& options)
    : Cell({kind_with(options.nonlinearity), input_size, hidden_size, options.bias},
           {options.dtype, options.device}) {}

Tensor RNNCell::forward(const Tensor& input, const Tensor& hx) const {
  return detail::step_cell(kind_, input, {hx}, *this).h;
}

GRUCell::GRUCell(int64_t input_size, int64_t hidden_size, const CellOptions& options)
    : Cell({CellKind::gru, input_size, hidden_size, options.bias},
           {options.dtype, options.device}) {}

Tensor GRUCell::forward(const Tensor& input, const Tensor& hx) const {
  return detail::step_cell(kind_, input, {hx}, *this).h;
}

LSTMCell::LSTMCell(int64_t input_size, int64_t hidden_size, const CellOptions& options)
    : Cell({CellKind::lstm, input_size, hidden_size, options.bias},
           {options.dtype, options.device}) {}

LSTMState LSTMCell::forward(const Tensor& input, const LSTMState& hx) const {
  return detail::step_cell(kind_, input, hx, *this);
}

}  // namespace nn
}  // namespace retape
