#include "pytorch/tensors.h"

#include <algorithm>

#include "elements.h"
#include "retape/core/limits.h"
#include "retape/core/make.h"
#include "text.h"

namespace retape::detail::pytorch {
namespace {

using pickle::Kind;
using pickle::Object;

constexpr size_t longest_key = 255;

// In the order of DType.
constexpr std::string_view storage_types[dtype_count] = {
    "torch.BoolStorage",   "torch.ByteStorage",         "torch.CharStorage",
    "torch.ShortStorage",  "torch.IntStorage",          "torch.LongStorage",
    "torch.HalfStorage",   "torch.BFloat16Storage",     "torch.FloatStorage",
    "torch.DoubleStorage", "torch.ComplexFloatStorage", "torch.ComplexDoubleStorage"};

bool lies_inside(int64_t elements, const Shape& shape, const Strides& strides, int64_t offset) {
  // Even an empty tensor's offsets must not overflow in later ops.
  int64_t last = offset;
  for (int64_t d = 0; d < shape.size(); ++d) {
    int64_t reach = 0;
    if (__builtin_mul_overflow(std::max<int64_t>(shape[d] - 1, 0), strides[d], &reach) ||
        __builtin_add_overflow(last, reach, &last)) {
      return false;
    }
  }
  return last < elements || std::ranges::count(shape, 0) > 0;
}

}  // namespace

std::string storage_type(DType dtype) {
  return std::string(storage_types[static_cast<int>(dtype)]);
}

std::optional<DType> dtype_of_storage(std::string_view type) {
  const auto* found = std::ranges::find(storage_types, type);
  if (found == std::end(storage_types)) return std::nullopt;
  return static_cast<DType>(found - storage_types);
}

TensorReader::TensorReader(ZipReader& archive, std::string folder)
    : archive_(archive), folder_(std::move(folder)) {
  if (!archive.contains(folder_ + "byteorder")) return;
  const std::string order(bytes_of(*archive.read(folder_ + "byteorder", longest_key)));
  if (order != "little" && order != "big") {
    archive.source().reject("its byte order is {}", quote(order));
  }
  if (order == "big") order_ = std::endian::big;
}

void TensorReader::check(bool holds, const std::string& name, const char* fault) const {
  if (!holds) archive_.source().reject("tensor {} {}", quote(name), fault);
}

int64_t TensorReader::count(const Object& object, const std::string& name) const {
  check(object.kind == Kind::integer && object.integer >= 0, name,
        "has a size, stride or offset that is negative or no integer");
  return object.integer;
}

Shape TensorReader::counts(const Object& tuple, const std::string& name) const {
  check(tuple.kind == Kind::tuple && std::ssize(tuple.items) <= max_rank, name,
        "has sizes or strides that are no tuple of at most 64");
  Shape values;
  for (const Object* item : tuple.items) values.push_back(count(*item, name));
  return values;
}

// A reference is the tuple ("storage", type, key, device, element count).
Tensor TensorReader::storage(const Object& reference, const std::string& name) {
  check(reference.kind == Kind::persistent && reference.items[0]->items.size() == 5, name,
        "has no storage");
  const auto& fields = reference.items[0]->items;
  const std::optional<DType> dtype = dtype_of_storage(fields[1]->text);
  const std::string& key = fields[2]->text;
  check(fields[0]->text == "storage" && dtype && key.size() <= longest_key, name, "has no storage");
  const int64_t elements = count(*fields[4], name);

  Tensor& flat = storages_[key];
  if (!flat.defined()) {
    Ref<Storage> bytes = archive_.read(folder_ + "data/" + key);
    check(byte_count(*dtype, elements) == static_cast<int64_t>(bytes->bytes()), name,
          "has a storage whose size is not that of its bytes");
    make_native(*bytes, *dtype, order_);
    flat = make_over(std::move(bytes), *dtype, elements, 1, 0);
  }
  // PyTorch lets dtypes share a storage only if it is empty.
  if (elements == 0 && flat.numel() == 0) return make_empty(0, *dtype, Device());
  check(flat.dtype() == dtype && flat.numel() == elements, name,
        "disagrees with another tensor about their storage");
  return flat;
}

// PyTorch may put off conjugating or negating a tensor, and then saves it with a flag.
Tensor TensorReader::resolved(const Tensor& storage, const Object& flags, const std::string& name) {
  if (flags.kind == Kind::none) return storage;
  check(flags.kind == Kind::dict && flags.items.size() <= 4, name, "has unknown flags");
  bool conj = false;
  bool neg = false;
  for (size_t i = 0; i < flags.items.size(); i += 2) {
    const std::string& flag = flags.items[i]->text;
    check(flag == "conj" || (flag == "neg" && storage.dtype() != bool_), name, "has unknown flags");
    (flag == "conj" ? conj : neg) = flags.items[i + 1]->integer != 0;
  }
  if (storage.numel() == 0) return storage;
  Tensor& flat = resolved_[{storage.impl().storage.get(), int{conj} + 2 * int{neg}}];
  if (!flat.defined()) {
    flat = conj ? storage.conj() : storage;
    if (neg) flat = flat.neg();
  }
  return flat;
}

// The arguments are storage, offset, sizes, strides, requires_grad, hooks and perhaps flags.
Tensor TensorReader::read(const Object& arguments, const std::string& name) {
  const auto& items = arguments.items;
  check(items.size() == 6 || items.size() == 7, name, "has the wrong number of arguments");
  Tensor flat = storage(*items[0], name);
  if (items.size() == 7) flat = resolved(flat, *items[6], name);
  const int64_t offset = count(*items[1], name);
  const Shape shape = counts(*items[2], name);
  const Strides strides = counts(*items[3], name);
  check(shape.size() == strides.size(), name, "does not have a stride for each size");
  const std::optional<int64_t> bytes = byte_count(flat.dtype(), shape);
  check(bytes && *bytes / flat.element_size() <= max_numel, name, "is larger than a tensor can be");
  check(lies_inside(flat.numel(), shape, strides, offset), name, "reaches beyond its storage");
  if (bytes == 0) return make_empty(shape, flat.dtype(), Device());
  return make_over(flat.impl().storage, flat.dtype(), shape, strides, offset);
}

}  // namespace retape::detail::pytorch
