#include "import/call.h"

#include <algorithm>

#include "retape/core/kernel_recorder.h"
#include "retape/core/make.h"
#include "retape/ops/creation.h"
#include "retape/ops/interceptor.h"

namespace retape::onnx {
namespace {

/// Hides work on the host's values from rt::compile, which watches the shapes that they come from.
class HostWork {
 public:
  explicit HostWork(bool on_host) {
    if (!on_host) return;
    ops_.emplace();
    kernels_.emplace();
  }

 private:
  std::optional<detail::WithoutInterceptors> ops_;
  std::optional<detail::HiddenRecorder> kernels_;
};

const Tensor& checked_tensor(const Value& value) {
  RETAPE_CHECK(value.tensor.defined(), ValueError, "expected a tensor, got a sequence");
  return value.tensor;
}

template <class E>
[[noreturn]] void throw_in(const Step& step, const E& error) {
  throw E(fmt::format("{}: {}", step.label, error.what()));
}

void run_step(Frame& frame, const Step& step) {
  const auto is_on_host = [&](int slot) { return slot == absent || frame.slots[slot].on_host; };
  const bool on_host = step.serves_host && std::ranges::all_of(step.inputs, is_on_host);
  const HostWork hidden(on_host);
  Call call(frame, step, on_host);
  try {
    TensorList results = step.kernel(call);
    for (int64_t k = 0; k < results.size(); ++k) call.set(k, {std::move(results[k]), on_host});
    for (const int slot : step.outputs) {
      RETAPE_CHECK(slot == absent || frame.slots[slot].defined(), ValueError,
                   "it has more outputs than the operator gives");
    }
  } catch (const ShapeError& error) {
    throw_in(step, error);
  } catch (const DTypeError& error) {
    throw_in(step, error);
  } catch (const IndexError& error) {
    throw_in(step, error);
  } catch (const ValueError& error) {
    throw_in(step, error);
  }
}

}  // namespace

std::vector<Value> Frame::run(const Block& block, std::vector<Value> inputs) {
  RETAPE_CHECK(inputs.size() == block.inputs.size(), ValueError,
               "its graph takes {} inputs, but gets {}", block.inputs.size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) slots[block.inputs[i]] = std::move(inputs[i]);
  for (const Step& step : block.steps) {
    run_step(*this, step);
    for (const int slot : step.last_uses) slots[slot] = {};
  }
  std::vector<Value> outputs;
  for (const int slot : block.outputs) outputs.push_back(slots[slot]);
  for (const int slot : block.own_outputs) slots[slot] = {};
  return outputs;
}

Tensor Frame::tensor_of(const Value& value) const {
  Tensor values = checked_tensor(value);
  if (!value.on_host) return values;
  if (!values.is_contiguous()) {
    const HostWork hidden(true);
    values = values.contiguous();
  }
  // Without a kernel, so that a recorder takes the copy for a constant of the program's own.
  const Tensor copy = detail::make_empty(values.numel(), values.dtype(), Device());
  std::copy_n(values.impl().data(), values.numel() * values.element_size(), copy.impl().data());
  return detail::adopt_values(copy, values.shape(),
                              {dtypes[static_cast<int>(values.dtype())], device}, false);
}

const Value& Call::value(int64_t i) const {
  RETAPE_CHECK(has(i), ValueError, "it lacks input {}", i);
  return frame_.slots[step_.inputs[i]];
}

Value Call::take(int64_t i) const {
  const Value& held = value(i);
  const int slot = step_.inputs[i];
  const bool is_last = !step_.has_blocks && std::ranges::count(step_.last_uses, slot) > 0 &&
                       std::ranges::count(step_.inputs, slot) == 1;
  return is_last ? std::exchange(frame_.slots[slot], {}) : held;
}

std::vector<Tensor> Call::all() const {
  std::vector<Tensor> tensors = {(*this)[0]};
  for (int64_t i = 1; i < size(); ++i) tensors.push_back((*this)[i]);
  return tensors;
}

Shape Call::integers(int64_t i) const {
  const HostWork hidden(value(i).on_host);
  return checked_tensor(value(i)).to_vector<int64_t>();
}

std::vector<double> Call::reals(int64_t i) const {
  const HostWork hidden(value(i).on_host);
  return checked_tensor(value(i)).to_vector<double>();
}

Scalar Call::scalar_of(const Value& value) {
  const HostWork hidden(value.on_host);
  return checked_tensor(value).item();
}

std::optional<Scalar> Call::number(int64_t i) const {
  if (!value(i).on_host || checked_tensor(value(i)).dim() > 0) return std::nullopt;
  return scalar(i);
}

void Call::set(int64_t k, Value value) const {
  if (wants(k)) frame_.slots[step_.outputs[k]] = std::move(value);
}

TensorOptions Call::options(DType in_file) const {
  if (on_host_) return {in_file, Device()};
  return {frame_.dtypes[static_cast<int>(in_file)], frame_.device};
}

Tensor Call::tensor_of(const Value& value) const {
  return on_host_ ? checked_tensor(value) : frame_.tensor_of(value);
}

Value Call::host_value(const Shape& elements, bool is_scalar, DType dtype) {
  const HostWork hidden(true);
  Tensor values = detail::make_empty(is_scalar ? Shape() : Shape(elements.size()), dtype, Device());
  for (int64_t i = 0; i < elements.size(); ++i) {
    Scalar(elements[i]).store(dtype, values.impl().data() + i * element_size(dtype));
  }
  return {std::move(values), true};
}

}  // namespace retape::onnx
