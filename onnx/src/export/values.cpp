#include "export/values.h"

#include "export/layouts.h"
#include "retape/core/make.h"
#include "retape/ops/interceptor.h"

namespace retape::onnx {

void refuse(std::string_view reason) {
  detail::fail<ValueError>("onnx::save: the model {}", reason);
}

Values::Values(Builder& graph, const detail::OnnxNames& names) : graph_(graph) {
  const auto add = [&](const std::vector<NamedTensor>& entries, proto::Role role) {
    for (const NamedTensor& entry : entries) {
      weights_[entry.tensor.impl().storage.get()].try_emplace(layout_of(entry.tensor), entry, role);
    }
  };
  add(names.parameters, proto::Role::parameter);
  add(names.buffers, proto::Role::buffer);
}

Values::Layout Values::layout_of(const Tensor& x) {
  Layout layout = {x.impl().offset, static_cast<int64_t>(x.dtype())};
  layout.insert(layout.end(), x.shape().begin(), x.shape().end());
  layout.insert(layout.end(), x.stride().begin(), x.stride().end());
  return layout;
}

std::string Values::name_of(const detail::Storage& storage) const {
  if (const auto named = weights_.find(&storage); named != weights_.end()) {
    return '"' + named->second.begin()->second.entry.name + '"';
  }
  const auto found = memories_.find(&storage);
  const bool is_older = found == memories_.end() || found->second.owner == Owner::model;
  return is_older ? "a tensor from before the call" : found->second.source;
}

Symbol Values::as_initializer(const Tensor& x) {
  if (const auto named = weights_.find(x.impl().storage.get()); named != weights_.end()) {
    if (const auto found = named->second.find(layout_of(x)); found != named->second.end()) {
      return graph_.initializer(found->second.entry.name, detail::alias(x), found->second.role);
    }
  }
  return graph_.initializer("", detail::alias(x),
                            x.requires_grad() ? proto::Role::parameter : proto::Role::buffer);
}

Symbol Values::as_constant(const Tensor& x) {
  const char* user = graph_.current_op();
  graph_.begin("constant");
  Symbol value = graph_.constant(x.detach().clone());
  graph_.begin(user);
  return value;
}

Values::Memory& Values::memory_of(const Tensor& x) {
  const detail::Storage* storage = x.impl().storage.get();
  if (const auto found = memories_.find(storage); found != memories_.end()) return found->second;
  const auto made = is_computed_.find(storage);
  if (made == is_computed_.end()) {
    const Symbol value = as_initializer(x);
    return memories_[storage] = {detail::alias(x),       value, Owner::model,
                                 storage->version(),     "",    ++generations_,
                                 {{layout_of(x), value}}};
  }
  if (made->second) {
    refuse(fmt::format(
        "gives {} a tensor that no op has returned, such as one from inside a custom op",
        graph_.current_op()));
  }
  define_from_host(x);
  return memories_.at(storage);
}

Symbol Values::of(const Tensor& x, std::optional<DType> dtype) {
  if (x.impl().is_number) return graph_.number(x.item(), dtype.value_or(x.dtype()));
  Memory& memory = memory_of(x);
  if (memory.owner == Owner::host) return as_constant(x);
  check_unchanged(x, memory);
  const Layout layout = layout_of(x);
  if (const auto found = handles_.find(&x.impl()); found != handles_.end()) {
    const Handle& handle = found->second;
    if (handle.generation == memory.generation && handle.layout == layout) return handle.value;
  }
  if (const auto found = memory.views.find(layout); found != memory.views.end())
    return found->second;
  if (memory.owner == Owner::model) return memory.views[layout] = as_initializer(x);
  if (!lies_in(x, memory.base))
    return graph_.untranslated("a view beyond " + memory.source, x.dtype());
  return memory.views[layout] = read_view(x, memory.base, memory.value);
}

void Values::define(const Tensor& x, const Symbol& value, const std::string& source) {
  const detail::Storage* storage = x.impl().storage.get();
  if (!memories_.contains(storage)) {
    memories_[storage] = {detail::alias(x),   value,  Owner::graph,
                          storage->version(), source, ++generations_};
  }
  Memory& memory = memories_.at(storage);
  memory.views[layout_of(x)] = value;
  handles_[&x.impl()] = {x, layout_of(x), memory.generation, value};
}

void Values::define_from_host(const Tensor& x) {
  const detail::Storage* storage = x.impl().storage.get();
  const Symbol value = as_constant(x);
  memories_[storage] = {
      detail::alias(x),       value,        storage->is_borrowed() ? Owner::host : Owner::graph,
      storage->version(),     "a constant", ++generations_,
      {{layout_of(x), value}}};
}

void Values::check_writable(const char* op, const Tensor& x) {
  const Memory& memory = memory_of(x);
  if (memory.owner == Owner::model) {
    refuse(fmt::format(
        "changes {} in place with {}, but an ONNX file keeps no state; call eval() first, or "
        "pass the state in and return it",
        name_of(*x.impl().storage), op));
  }
  if (memory.owner == Owner::host) {
    refuse(fmt::format(
        "writes with {} to memory that the program has a pointer to; clone the tensor first", op));
  }
  check_unchanged(x, memory);
  written_ = &memory;
}

void Values::check_unchanged(const Tensor& x, const Memory& memory) const {
  if (memory.version == x.impl().storage->version() || &memory == written_) return;
  refuse(fmt::format("changes {} without an op", name_of(*x.impl().storage)));
}

void Values::write(const Tensor& x, const Symbol& value, const std::string& source) {
  Memory& memory = memory_of(x);
  memory.value = lies_in(x, memory.base)
                     ? write_view(x, value, memory.base, memory.value)
                     : graph_.untranslated("a view beyond " + memory.source, x.dtype());
  memory.source = source;
  memory.version = x.impl().storage->version();
  memory.generation = ++generations_;
  memory.views.clear();
  written_ = nullptr;
  define(x, value, source);
}

void Values::note_kernel_write(const detail::Storage& storage) {
  if (const auto made = is_computed_.find(&storage); made != is_computed_.end())
    made->second = true;
}

void Values::note_host_write(const detail::Storage& storage) {
  const auto known = memories_.find(&storage);
  if (known == memories_.end()) return;
  const detail::WithoutInterceptors unseen;
  define_from_host(Tensor(known->second.base));
}

void Values::note_host_access(const detail::Storage& storage, bool by_pointer) {
  const auto known = memories_.find(&storage);
  const auto made = is_computed_.find(&storage);
  const bool is_fixed = known != memories_.end() ? !known->second.value.varies
                                                 : made != is_computed_.end() && !made->second;
  if (!is_fixed) {
    refuse(fmt::format(
        "reads {} on the host, and the file would keep that one value. {}", name_of(storage),
        by_pointer ? "A pointer, an accessor, numpy() or DLPack does that; compute with tensors"
                   : "item(), a branch, printing, a packed sequence or a 0-d index does that; "
                     "compute with tensors, choose with `where`, and index with a 1-d tensor"));
  }
  if (by_pointer && known != memories_.end()) known->second.owner = Owner::host;
}

}  // namespace retape::onnx
