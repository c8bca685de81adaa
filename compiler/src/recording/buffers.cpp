// How a Tracer turns storages into buffers.

#include <cstring>

#include "recording/tracer.h"
#include "retape/core/make.h"

namespace retape::compiler {

Tracer::Known& Tracer::known(Storage& storage) {
  const auto [entry, is_older] = storages.try_emplace(&storage);
  if (is_older) entry->second.older = Ref<Storage>::share(&storage);
  return entry->second;
}

bool Tracer::is_made(const Storage& storage) const {
  const auto entry = storages.find(&storage);
  return entry != storages.end() && entry->second.is_made;
}

int Tracer::add_buffer(Buffer::Role role, Storage& storage) {
  storage_of_buffer.push_back(&storage);
  return program.add({role, storage.device(), static_cast<int64_t>(storage.bytes())});
}

int Tracer::add_seed(const Tensor& seed) {
  Storage& storage = *seed.impl().storage;
  const int buffer = add_buffer(Buffer::Role::temporary, storage);
  storages[&storage] = {.is_made = true, .is_written = true, .buffer = buffer};
  return buffer;
}

int Tracer::constant_for(const Storage& storage) {
  const auto text_of = [](const Storage& of) {
    return std::string_view(reinterpret_cast<const char*>(of.data()), of.bytes());
  };
  if (const auto same = constants_.find(text_of(storage)); same != constants_.end())
    return same->second;
  const detail::HiddenRecorder hidden;
  const Ref<Storage> copy = Storage::allocate(storage.bytes(), Device());
  std::ranges::copy(text_of(storage), reinterpret_cast<char*>(copy->data()));
  storage_of_buffer.push_back(nullptr);
  const int buffer = program.add(
      {Buffer::Role::constant, Device(), static_cast<int64_t>(copy->bytes()), -1, copy});
  return constants_[text_of(*copy)] = buffer;
}

int Tracer::writable_copy(Storage& storage, int constant) {
  const int buffer = add_buffer(Buffer::Role::temporary, storage);
  if (storage.bytes() == 0) return buffer;
  const int bytes = program.layouts.add({uint8, storage.bytes(), 1});
  // The attribute counts the operands of the Plan.
  add({.kernel = find_kernel(&kernels::copy),
       .operands = {{buffer, bytes, 0, Access::write}, {constant, bytes, 0, Access::read}},
       .attributes = {{2}}});
  return buffer;
}

Operand Tracer::locate(Storage& storage, const std::byte* data, const Layout& layout) {
  if (next_use_) return locate(storage, data, layout, (next_use_++)->access);
  return locate(storage, data, layout, known(storage).access);
}

Operand Tracer::locate(const Tensor& tensor, Access access) {
  return locate(*tensor.impl().storage, tensor.impl().data(), layout_of(tensor), access);
}

Operand Tracer::locate(Storage& storage, const std::byte* data, const Layout& layout,
                       Access access) {
  Known& state = known(storage);
  const bool writes = access != Access::read;
  const std::byte* start = storage.data();
  if (state.is_from_host) {
    if (state.buffer < 0) state.buffer = constant_for(storage);
    if (writes) {
      state.buffer = writable_copy(storage, state.buffer);
      state.is_from_host = false;
    }
  } else if (state.is_made) {
    if (state.buffer < 0) state.buffer = add_buffer(Buffer::Role::temporary, storage);
    if (storage.is_borrowed() && !state.is_written) {
      refuse("borrows memory, as from_blob does; make that tensor outside the function");
    } else if (!writes && !state.is_written && !state.is_exposed) {
      refuse("reads elements that none of its kernels has written");
    }
  } else {
    if (state.buffer < 0) state.buffer = add_buffer(Buffer::Role::input, storage);
    if (state.tensor >= 0) {
      const Tensor& watched = reached_.handles()[state.tensor];
      start = state.start;
      // Whether wider elements fit depends on where the tensor starts.
      if (element_size(layout.dtype) > watched.element_size()) reached_.add_placement();
    }
  }
  state.is_written = state.is_written || writes;
  return {state.buffer, program.layouts.add(layout), data - start, access};
}

}  // namespace retape::compiler
