#include "ties.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <tuple>

#include "retape/core/layout.h"
#include "retape/core/make.h"

namespace retape::detail {
namespace {

/// The memory from a tensor's first element to its last. It goes by addresses, since tensors from
/// other libraries can share memory without sharing a Storage.
struct Span {
  std::tuple<DeviceType, int, DType, uintptr_t> family;  ///< only these can be tied to each other
  int64_t begin;                                         ///< in elements from address 0
  int64_t end;
  const Value* value;
};

Span span_of(const Value& value) {
  const Tensor& tensor = value.tensor;
  const auto size = static_cast<uintptr_t>(tensor.element_size());
  const auto address = reinterpret_cast<uintptr_t>(tensor.impl().storage->data());
  const int64_t begin = static_cast<int64_t>(address / size) + tensor.storage_offset();
  return {{tensor.device().type(), tensor.device().index(), tensor.dtype(), address % size},
          begin,
          begin + extent(tensor.shape(), tensor.stride()),
          &value};
}

/// Calls `run(offset, count)` for the runs of neighbouring elements that a tensor shows.
template <class Run>
void for_each_run(const Tensor& tensor, const Run& run, int64_t dim = 0, int64_t offset = 0) {
  if (dim == 0 && is_dense(tensor)) return run(0, tensor.numel());
  if (dim == tensor.dim()) return run(offset, 1);
  const int64_t stride = tensor.stride()[dim];
  if (dim == tensor.dim() - 1 && stride == 1) return run(offset, tensor.size(dim));
  for (int64_t i = 0; i < (stride == 0 ? 1 : tensor.size(dim)); ++i) {
    for_each_run(tensor, run, dim + 1, offset + i * stride);
  }
}

/// Spans can overlap without that, as those of a table's columns do.
bool share_an_element(std::span<const Span> group, int64_t size) {
  std::vector<bool> shown(size);
  bool found = false;
  for (const Span& span : group) {
    const auto first = shown.begin() + (span.begin - group[0].begin);
    for_each_run(span.value->tensor, [&](int64_t offset, int64_t count) {
      found = found ||
              std::find(first + offset, first + offset + count, true) != first + offset + count;
    });
    if (found) return true;
    for_each_run(span.value->tensor,
                 [&](int64_t offset, int64_t count) { std::fill_n(first + offset, count, true); });
  }
  return false;
}

Tensor elements_in(const Span& span) {
  const Tensor& tensor = span.value->tensor;
  return alias(tensor, span.end - span.begin, 1, tensor.storage_offset());
}

/// Nothing if the tensors have no element in common.
std::optional<Ties::Block> block_for(std::span<const Span> group, int64_t size) {
  std::optional<Ties::Block> covering;
  for (const Span& span : group) {
    const Tensor& tensor = span.value->tensor;
    if (span.end - span.begin != size || !is_dense(tensor)) continue;
    if (tensor.is_contiguous()) return Ties::Block{elements_in(span), span.value};
    covering = {elements_in(span)};
  }
  if (covering || !share_an_element(group, size)) return covering;

  const Tensor block = make_empty(size, group[0].value->tensor.dtype(), Device());
  const int64_t width = block.element_size();
  std::memset(block.data_ptr(), 0, size * width);
  for (const Span& span : group) {
    const Tensor on_host = read_on_host(elements_in(span));
    const auto* from = static_cast<const char*>(on_host.data_ptr());
    char* to = static_cast<char*>(block.data_ptr()) + (span.begin - group[0].begin) * width;
    for_each_run(span.value->tensor, [&](int64_t offset, int64_t count) {
      std::memcpy(to + offset * width, from + offset * width, count * width);
    });
  }
  return Ties::Block{block};
}

}  // namespace

Ties::Ties(const Document& document) {
  std::vector<Span> spans;
  for (const Value& value : document.values) {
    if (value.kind == Kind::tensor && value.tensor.numel() > 0) spans.push_back(span_of(value));
  }
  std::ranges::sort(spans, {}, [](const Span& s) { return std::pair(s.family, s.begin); });

  for (auto first = spans.begin(), last = first; first != spans.end(); first = last) {
    int64_t end = first->end;
    for (; last != spans.end() && last->family == first->family && last->begin < end; ++last) {
      end = std::max(end, last->end);
    }
    if (last - first == 1) continue;
    std::optional<Block> block = block_for({first, last}, end - first->begin);
    if (!block) continue;
    for (const Span& span : std::span(first, last)) {
      places[span.value] = {blocks.size(), span.begin - first->begin};
    }
    blocks.push_back(std::move(*block));
  }
}

}  // namespace retape::detail
