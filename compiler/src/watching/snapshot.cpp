#include "watching/snapshot.h"

#include <algorithm>
#include <bit>
#include <mutex>

#include "program/program.h"
#include "retape/autograd/grad_mode.h"
#include "retape/autograd/history.h"
#include "retape/autograd/tape.h"
#include "retape/autograd/thread_state.h"
#include "retape/compiler/detail/state.h"
#include "retape/core/cuda.h"
#include "retape/core/fork.h"
#include "retape/core/layout.h"
#include "retape/core/threads.h"
#include "retape/ops/autocast.h"

namespace retape {

void detail::watch_optimizer(Watch& watch, const optim::Optimizer& optimizer, const void* start,
                             size_t bytes) {
  const char* refusal = watch.refusal;
  optimizer.show_state(watch);
  if (bytes == 0 || is_library_type(typeid(optimizer))) return;
  watch.refusal = refusal;
  watch.bytes(start, bytes);
}

namespace compiler {
namespace {

using detail::TensorImpl;
using detail::Watch;

/// Among so few tensors, a search is quicker than a hash table.
constexpr size_t most_searched = 12;

/// Packs small values into one word, a byte each.
uint64_t packed(auto... values) {
  static_assert(sizeof...(values) <= 8);
  uint64_t word = 0;
  ((word = word << 8U | static_cast<uint8_t>(values)), ...);
  return word;
}

uint8_t flags(auto... bits) {
  unsigned all = 0;
  ((all = all << 1U | (bits ? 1U : 0U)), ...);
  return static_cast<uint8_t>(all);
}

void show_modes(Watch& watch) {
  watch.mark("the thread's modes or the defaults", -1);
  const Device device = get_default_device();
  const cuda::Tf32 tf32 = cuda::get_allow_tf32();
  watch.word(packed(flags(is_grad_enabled(), is_inference_mode_enabled(), tf32.matmul,
                          tf32.convolution, cuda::is_deterministic()),
                    get_default_dtype(), device.type(), device.index(), cuda::current_device()));
  watch.word(get_num_threads());
  const auto autocast = [](DeviceType type) {
    return detail::autocast_in_effect(type).value_or(bool_);
  };
  watch.word(detail::thread_state.interceptor
                 ? packed(autocast(DeviceType::cpu), autocast(DeviceType::cuda),
                          autocast(DeviceType::external))
                 : 0);
}

uint64_t type_of(const TensorImpl& tensor) {
  const detail::History& history = tensor.history;
  const Storage& storage = *tensor.storage;
  return packed(tensor.dtype, tensor.device.type(), tensor.device.index(), tensor.shape.size(),
                flags(tensor.is_number, storage.is_read_only(), storage.is_inference()),
                flags(detail::requires_grad(tensor), history.node && !history.owns_node,
                      history.untracked, history.root && history.root->history.requires_grad,
                      history.node && detail::has_hooks(tensor)));
}

std::string name_of(const Watch::Mark& mark) {
  if (!mark.name.empty()) return fmt::format("{}, {}", mark.name, mark.kind);
  return mark.argument < 0 ? mark.kind
                           : fmt::format("argument {}, {}", mark.argument + 1, mark.kind);
}

std::string name_at(const Watch& watch, size_t position, size_t Watch::Mark::* first) {
  return name_of(*std::prev(std::ranges::upper_bound(watch.marks, position, {}, first)));
}

}  // namespace

[[gnu::flatten]] void Snapshot::take(detail::CompiledCall& call, bool trusts_captures) {
  watch_.clear();
  watch_.trusts_captures = trusts_captures;
  described_.clear();
  grads_.clear();
  has_overlap_ = false;
  show_modes(watch_);
  watch_.generators.push_back(&default_generator());
  call.show_arguments(watch_);
  if (!watch_.tensors.empty()) describe_tensors(0);
  end_of_arguments_ = {watch_.words.size(), watch_.tensors.size(), watch_.generators.size(),
                       watch_.objects.size(), watch_.marks.size()};
  refusal_of_arguments_ = watch_.refusal;
  arguments_overlap_ = has_overlap_;
}

[[gnu::flatten]] void Snapshot::take(const Captures& captures) {
  const auto [words, tensors, generators, objects, marks] = end_of_arguments_;
  watch_.words.resize(words);
  watch_.tensors.resize(tensors);
  watch_.generators.resize(generators);
  watch_.objects.resize(objects);
  watch_.marks.resize(marks);
  watch_.refusal = refusal_of_arguments_;
  has_overlap_ = arguments_overlap_;
  described_.resize(tensors);
  grads_.clear();

  for (const auto& lifetime : captures.objects) {
    watch_.mark("a module or optimiser that is not an argument", -1);
    const detail::Watchable* object = lifetime->object;
    object ? object->show_state(watch_) : watch_.word(0);
  }
  for (const auto& tensor : captures.tensors) {
    watch_.mark("a tensor that is not an argument", -1);
    watch_.word(tensor->is_dropped() ? 1 : 0);
    watch_.tensor(tensor->handle());
  }
  if (watch_.tensors.size() > tensors) describe_tensors(tensors);
  if (captures.placement) show_placement();
  words_before_grads_ = watch_.words.size();

  const size_t leaves = watch_.tensors.size();
  for (const int leaf : captures.grads) {
    if (std::cmp_greater_equal(leaf, leaves)) continue;
    Tensor& grad = grads_.emplace_back(Grad{leaf, {}}).value;
    if (const detail::GradSlot slot = detail::grad_slot_of(*watch_.tensors[leaf]); slot.grad) {
      std::unique_lock lock(*slot.mutex, std::defer_lock);
      if (captures.shares_grads) lock.lock();
      grad = *slot.grad;
    }
    watch_.mark("a gradient", -1);
    watch_.tensor(grad);
  }
  if (watch_.tensors.size() == leaves) return;
  describe_tensors(leaves);
  if (captures.placement) show_placement();
}

void Snapshot::show_placement() {
  watch_.mark("the place of a tensor in its storage", -1);
  for (const TensorImpl* tensor : watch_.tensors) {
    watch_.word(tensor->offset);
    watch_.word(tensor->storage->bytes());
  }
}

size_t Snapshot::first_with_storage(size_t tensor) {
  const Storage* storage = watch_.tensors[tensor]->storage.get();
  if (by_storage_.empty()) {
    size_t first = 0;
    while (watch_.tensors[first]->storage.get() != storage) ++first;
    return first;
  }
  for (size_t slot = mixed(0, reinterpret_cast<uintptr_t>(storage));; ++slot) {
    uint32_t& entry = by_storage_[slot & (by_storage_.size() - 1)];
    if (entry == 0) entry = static_cast<uint32_t>(tensor) + 1;
    if (watch_.tensors[entry - 1]->storage.get() == storage) return entry - 1;
  }
}

[[gnu::flatten, gnu::noinline]] void Snapshot::describe_tensors(size_t first) {
  const std::vector<TensorImpl*>& tensors = watch_.tensors;
  by_storage_.clear();
  if (tensors.size() > most_searched) by_storage_.resize(std::bit_ceil(2 * tensors.size()));
  bool has_borrowed = false;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const TensorImpl& tensor = *tensors[i];
    const size_t sharer = first_with_storage(i);
    has_borrowed = has_borrowed || tensor.storage->is_borrowed();
    if (i < first) continue;
    const size_t start = watch_.words.size();
    const size_t same =
        std::find(tensors.data() + sharer, tensors.data() + i, &tensor) - tensors.data();
    watch_.word(sharer << 32U | same);
    if (same == i) {
      watch_.word(type_of(tensor));
      for (const int64_t size : tensor.shape) watch_.word(size);
      for (const int64_t stride : tensor.strides) watch_.word(stride);
      if (tensor.is_number) watch_.bytes(tensor.data(), element_size(tensor.dtype));
      // Where a tensor starts is data, but not how far that is from another in the same storage.
      if (sharer != i) watch_.word(tensor.data() - tensors[sharer]->data());
    }
    described_.emplace_back(start, watch_.words.size());
  }
  has_overlap_ = has_borrowed && find_overlap();
  watch_.word(has_overlap_ ? 1 : 0);
}

[[gnu::noinline]] bool Snapshot::find_overlap() {
  spans_.clear();
  for (const TensorImpl* tensor : watch_.tensors) {
    if (tensor->numel == 0) continue;
    const int64_t bytes =
        detail::extent(tensor->shape, tensor->strides) * element_size(tensor->dtype);
    spans_.push_back({tensor->data(), tensor->data() + bytes, tensor->storage.get()});
  }
  std::ranges::sort(spans_, {}, &Span::begin);
  const Span* furthest = nullptr;
  for (const Span& span : spans_) {
    if (furthest && span.begin < furthest->end && span.storage != furthest->storage) return true;
    if (!furthest || span.end > furthest->end) furthest = &span;
  }
  return false;
}

const Tensor* Snapshot::grad_of(int tensor) const {
  const auto found = std::ranges::lower_bound(grads_, tensor, {}, &Grad::of);
  return found != grads_.end() && found->of == tensor ? &found->value : nullptr;
}

std::string Snapshot::first_difference(Words arguments, Words captured) const {
  const auto at = [](Words own, Words other) {
    return std::ranges::mismatch(own, other).in1 - own.begin();
  };
  const size_t position = std::ranges::equal(argument_words(), arguments)
                              ? arguments.size() + at(captured_words(), captured)
                              : at(argument_words(), arguments);
  for (size_t i = 0; i < described_.size(); ++i) {
    if (position >= described_[i].first && position < described_[i].second)
      return "the shape, dtype or requires_grad of a tensor in " + name_of_tensor(i);
  }
  return name_at(watch_, position, &Watch::Mark::first_word);
}

std::string Snapshot::change_since(const Snapshot& before,
                                   std::span<std::byte* const> starts) const {
  const Words captured = Words(before.watch_.words)
                             .first(before.words_before_grads_)
                             .subspan(before.end_of_arguments_.words);
  if (!std::ranges::equal(argument_words(), before.argument_words()) ||
      !std::ranges::equal(captured_words(), captured)) {
    return first_difference(before.argument_words(), captured);
  }
  for (size_t i = 0; i < watch_.tensors.size(); ++i) {
    const TensorImpl& tensor = *watch_.tensors[i];
    if (&tensor != before.watch_.tensors[i] || tensor.data() != starts[i]) return name_of_tensor(i);
  }
  return "";
}

std::string Snapshot::name_of_tensor(size_t tensor) const {
  return name_at(watch_, tensor, &Watch::Mark::first_tensor);
}

}  // namespace compiler
}  // namespace retape
