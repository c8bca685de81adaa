#pragma once

// The arithmetic of recurrent cells, written once for a backend's numbers and for Tensors. It
// includes nothing, so that a device compiler can take it as it is. Its vocabulary is that of
// pointwise/function.h, and `at` supplies the rest: `load(buffer, gate)`, `store(buffer, value,
// gate)`, `sigmoid` and `relu`.

namespace retape::recurrence {

enum class Cell : int { tanh, relu, gru, lstm };
inline constexpr int cell_count = 4;

/// The gates are in PyTorch's order: reset, update and new for a GRU; input, forget, cell and
/// output for an LSTM.
inline constexpr int gate_counts[cell_count] = {1, 1, 3, 4};
inline constexpr int max_gates = 4;

/// What a step reads and writes. The first four have a number for each gate of a hidden unit, and
/// the others have one for the unit.
enum Buffer : int {
  gates,          ///< the input's projection, which the forward replaces by the gates' values
  products,       ///< the projection of the old h
  gate_grads,     ///< the gradient of the input's projection
  product_grads,  ///< that of `products`, which is written only for a GRU, where it differs
  old_h,
  new_h,
  old_c,
  new_c,         ///< a GRU keeps here what its reset gate has scaled
  output_grad,   ///< what the new h gets as an output
  h_grad,        ///< what it gets through the next step's product
  carried_grad,  ///< what passes from step to step beside that: c's gradient, or part of a GRU's
                 ///< h's
  buffer_count
};

/// Where each buffer of one step lies, as a contiguous matrix with a row for each sample.
struct Step {
  void* buffers[buffer_count];
  long long batch;
  long long hidden;
};

/// One hidden unit of one sample in a Step. An `at` for memory adds loads and stores to this.
template <Cell C, class T>
struct Unit {
  T* address(Buffer buffer, int gate) const {
    constexpr int count = gate_counts[static_cast<int>(C)];
    const long long row = buffer < old_h ? sample * count + gate : sample;
    return static_cast<T*>(step.buffers[buffer]) + row * step.hidden + unit;
  }

  const Step& step;
  long long sample;
  long long unit;
};

template <Cell C, class At>
void forward(At& at) {
  const auto sum = [&](int gate) { return at.load(gates, gate) + at.load(products, gate); };
  if constexpr (C == Cell::lstm) {
    const auto input = at.sigmoid(sum(0));
    const auto forget = at.sigmoid(sum(1));
    const auto cell = tanh(sum(2));
    const auto output = at.sigmoid(sum(3));
    const auto c = forget * at.load(old_c) + input * cell;
    at.store(gates, input, 0);
    at.store(gates, forget, 1);
    at.store(gates, cell, 2);
    at.store(gates, output, 3);
    at.store(new_c, c);
    at.store(new_h, output * tanh(c));
  } else if constexpr (C == Cell::gru) {
    const auto reset = at.sigmoid(sum(0));
    const auto update = at.sigmoid(sum(1));
    const auto recalled = at.load(products, 2);
    const auto fresh = tanh(at.load(gates, 2) + reset * recalled);
    at.store(gates, reset, 0);
    at.store(gates, update, 1);
    at.store(gates, fresh, 2);
    at.store(new_c, recalled);
    at.store(new_h, fresh + update * (at.load(old_h) - fresh));
  } else if constexpr (C == Cell::tanh) {
    at.store(new_h, tanh(sum(0)));
  } else {
    at.store(new_h, at.relu(sum(0)));
  }
}

template <Cell C, class At>
void backward(At& at) {
  // The slopes of the two activations, from their results.
  const auto by_sigmoid = [](auto grad, auto y) { return grad * ((1 - y) * y); };
  const auto by_tanh = [](auto grad, auto y) { return grad * (1 - y * y); };
  const auto g = at.load(output_grad) + at.load(h_grad);
  if constexpr (C == Cell::lstm) {
    const auto input = at.load(gates, 0);
    const auto forget = at.load(gates, 1);
    const auto cell = at.load(gates, 2);
    const auto output = at.load(gates, 3);
    const auto squashed = tanh(at.load(new_c));
    const auto c_grad = at.load(carried_grad) + by_tanh(g * output, squashed);
    at.store(gate_grads, by_sigmoid(c_grad * cell, input), 0);
    at.store(gate_grads, by_sigmoid(c_grad * at.load(old_c), forget), 1);
    at.store(gate_grads, by_tanh(c_grad * input, cell), 2);
    at.store(gate_grads, by_sigmoid(g * squashed, output), 3);
    at.store(carried_grad, c_grad * forget);
  } else if constexpr (C == Cell::gru) {
    const auto reset = at.load(gates, 0);
    const auto update = at.load(gates, 1);
    const auto fresh = at.load(gates, 2);
    const auto whole = g + at.load(carried_grad);
    const auto fresh_grad = by_tanh(whole * (1 - update), fresh);
    const auto reset_grad = by_sigmoid(fresh_grad * at.load(new_c), reset);
    const auto update_grad = by_sigmoid(whole * (at.load(old_h) - fresh), update);
    at.store(gate_grads, reset_grad, 0);
    at.store(gate_grads, update_grad, 1);
    at.store(gate_grads, fresh_grad, 2);
    at.store(product_grads, reset_grad, 0);
    at.store(product_grads, update_grad, 1);
    at.store(product_grads, fresh_grad * reset, 2);
    at.store(carried_grad, whole * update);
  } else if constexpr (C == Cell::tanh) {
    at.store(gate_grads, by_tanh(g, at.load(new_h)));
  } else {
    at.store(gate_grads, where(at.load(new_h) <= 0, 0, g));
  }
}

}  // namespace retape::recurrence
