#include "zip/writer.h"

#include "elements.h"
#include "formats.h"
#include "pytorch/opcodes.h"
#include "pytorch/tensors.h"
#include "retape/core/layout.h"

// Writes what torch.save would for one tensor, or for a flat dict of tensors and strings.

namespace retape::detail {
namespace {

using pickle::Opcode;

class Pickler {
 public:
  Pickler() { put(Opcode::proto, "\2"); }

  std::string finish() {
    put(Opcode::stop);
    return std::move(bytes_);
  }

  void put(Opcode opcode, std::string_view argument = "") {
    bytes_ += static_cast<char>(opcode);
    bytes_ += argument;
  }

  void text(std::string_view value) {
    RETAPE_CHECK(value.size() <= UINT32_MAX, ValueError, "save: a string is longer than 4 GiB");
    put(Opcode::binunicode, to_little_endian(value.size(), 4) + std::string(value));
  }

  /// Over the whole of the storage named `key`.
  void tensor(const Tensor& value, const std::string& key) {
    global(pytorch::rebuild_tensor);
    put(Opcode::mark);
    storage(value, key);
    integer(0);
    tuple(value.shape());
    tuple(contiguous_strides(value.shape()));
    put(Opcode::newfalse);  // requires_grad
    global("collections.OrderedDict");
    put(Opcode::empty_tuple);
    put(Opcode::reduce);  // no hooks
    put(Opcode::tuple);
    put(Opcode::reduce);
  }

 private:
  void integer(int64_t value) { put(Opcode::long1, "\x08" + to_little_endian(value, 8)); }

  void tuple(const Shape& values) {
    put(Opcode::mark);
    for (const int64_t value : values) integer(value);
    put(Opcode::tuple);
  }

  void global(std::string_view path) {
    const size_t dot = path.rfind('.');
    put(Opcode::global, fmt::format("{}\n{}\n", path.substr(0, dot), path.substr(dot + 1)));
  }

  void storage(const Tensor& value, const std::string& key) {
    put(Opcode::mark);
    text("storage");
    global(pytorch::storage_type(value.dtype()));
    text(key);
    text("cpu");
    integer(value.numel());
    put(Opcode::tuple);
    put(Opcode::binpersid);
  }

  std::string bytes_;
};

std::string pickled(const StateDict& state) {
  Pickler pickler;
  if (state.size() == 1 && state.contains("") && state.metadata().empty()) {
    pickler.tensor(state[""], "0");
    return pickler.finish();
  }
  pickler.put(Opcode::empty_dict);
  pickler.put(Opcode::mark);
  for (int64_t key = 0; const auto& [name, tensor] : state) {
    pickler.text(name);
    pickler.tensor(tensor, std::to_string(key++));
  }
  for (const auto& [key, text] : state.metadata()) {
    pickler.text(key);
    pickler.text(text);
  }
  pickler.put(Opcode::setitems);
  return pickler.finish();
}

}  // namespace

void write_pytorch(const StateDict& state, Sink& sink) {
  ZipWriter archive(sink, /*compress=*/false);
  archive.add("archive/data.pkl", pickled(state));
  archive.add("archive/byteorder", "little");
  for (int64_t key = 0; const auto& [name, tensor] : state) {
    archive.add(fmt::format("archive/data/{}", key++), "", tensor);
  }
  archive.add("archive/version", "3\n");
  archive.finish();
}

}  // namespace retape::detail
