#include "bucket.h"

#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "world.h"

namespace retape::detail {
namespace {

/// As the tape lays out a gradient.
Strides gradient_strides(const Tensor& parameter) {
  return is_dense(parameter) && !parameter.is_contiguous() ? parameter.stride()
                                                           : contiguous_strides(parameter.shape());
}

}  // namespace

bool Bucket::suits(const Tensor& parameter) const {
  return parameter.dtype() == parameters_[0].dtype() &&
         parameter.device() == parameters_[0].device();
}

void Bucket::add(const Tensor& parameter, int64_t number) {
  parameters_.push_back(parameter);
  numbers_.push_back(number);
  offsets_.push_back(count_);
  count_ += parameter.numel();
}

std::string Bucket::layout() const {
  const Device device = parameters_[0].device();
  std::string bytes = {static_cast<char>(parameters_[0].dtype()), static_cast<char>(device.type()),
                       static_cast<char>(World::current()->has_transport_for(device))};
  const auto append = [&](int64_t number) {
    bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
  };
  for (const int64_t number : numbers_) append(number);
  for (const Tensor& parameter : parameters_) {
    append(parameter.numel());
    for (const int64_t stride : gradient_strides(parameter)) append(stride);
  }
  return bytes;
}

Tensor Bucket::part_of(const Tensor& flat, int64_t position) const {
  const Tensor& parameter = parameters_[position];
  return alias(flat, parameter.shape(), gradient_strides(parameter), offsets_[position]);
}

void Bucket::send() {
  const Tensor& first = parameters_[0];
  const bool is_widened =
      first.device().is_cpu() || !World::current()->has_transport_for(first.device());
  const Tensor flat =
      make_empty({count_}, is_widened ? widened(first.dtype()) : first.dtype(), first.device());
  for (int64_t i = 0; i < std::ssize(parameters_); ++i) {
    const Tensor grad = parameters_[i].grad();
    grad.defined() ? part_of(flat, i).copy_(grad) : part_of(flat, i).zero_();
  }
  const Tensor reals = flat.is_complex() ? flat.view_as_real() : flat;
  // Divided first, since the sum of 16-bit numbers may overflow.
  reals.mul_(1.0 / distributed::world_size());
  transfer_.emplace(Transfer::all_reduce(reals, distributed::ReduceOp::sum));
}

void Bucket::wait(std::string_view call) {
  const Tensor& first = parameters_[0];
  const Tensor reals = transfer_->finish(call);
  average_ =
      (first.is_complex() ? reals.view_as_complex() : reals).to(first.device(), first.dtype());
}

void Bucket::assign_grad(int64_t position, bool in_place) const {
  const Tensor& parameter = parameters_[position];
  if (in_place) {
    parameter.grad().detach().copy_(part_of(average_, position));
  } else {
    parameter.set_grad(part_of(average_, position));
  }
}

}  // namespace retape::detail
