#include "shared_buffers.h"

#include <algorithm>

#include "retape/autograd/grad_mode.h"
#include "retape/distributed.h"
#include "retape/ops/creation.h"
#include "retape/ops/shaping.h"

namespace retape::detail {
namespace {

uint64_t version_of(const Tensor& tensor) { return tensor.impl().storage->version(); }

/// In one transfer. They are of one dtype and device.
void broadcast_together(const std::vector<Tensor>& tensors) {
  std::vector<Tensor> rows;
  rows.reserve(tensors.size());
  for (const Tensor& tensor : tensors) rows.push_back(tensor.flatten());
  const Tensor joined = cat(rows);
  distributed::broadcast(joined);
  // Rank 0 writes too, so that the buffers' versions change on all ranks. A tape that has saved a
  // buffer then behaves the same everywhere.
  int64_t start = 0;
  for (const Tensor& tensor : tensors) {
    tensor.copy_(joined.slice(0, start, start + tensor.numel()).view(tensor.shape()));
    start += tensor.numel();
  }
}

}  // namespace

SharedBuffers::SharedBuffers(std::vector<Tensor> buffers)
    : buffers_(std::move(buffers)), versions_(buffers_.size(), UINT64_MAX) {}

void SharedBuffers::share() {
  if (buffers_.empty()) return;
  const NoGrad off;
  const Tensor flags = zeros({std::ssize(buffers_)}, {int64, Device()});
  for (size_t i = 0; i < buffers_.size(); ++i) {
    flags.data_ptr<int64_t>()[i] = version_of(buffers_[i]) == versions_[i] ? 0 : 1;
  }
  distributed::all_reduce(flags);

  std::vector<std::vector<Tensor>> kinds;
  for (size_t i = 0; i < buffers_.size(); ++i) {
    if (flags.data_ptr<int64_t>()[i] == 0) continue;
    const Tensor& buffer = buffers_[i];
    const auto kind = std::ranges::find_if(kinds, [&](const std::vector<Tensor>& others) {
      return others[0].dtype() == buffer.dtype() && others[0].device() == buffer.device();
    });
    (kind == kinds.end() ? kinds.emplace_back() : *kind).push_back(buffer.detach());
  }
  for (const std::vector<Tensor>& kind : kinds) broadcast_together(kind);
  std::ranges::transform(buffers_, versions_.begin(), version_of);
}

}  // namespace retape::detail
