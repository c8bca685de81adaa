#include "retape/io/files.h"

#include <algorithm>

#include "formats.h"
#include "pytorch/advice.h"
#include "text.h"
#include "zip/reader.h"

namespace retape {
namespace {

using detail::quote;
using detail::Source;

StateDict read_any(const Source& source) {
  const std::string front = source.text(0, std::min<int64_t>(source.size(), 32), "its header");
  // This comes first, since the length before the brace can spell the start of another format.
  if (front.size() > 8 && front[7] == '\0' && front[8] == '{') return read_safetensors(source);
  if (front.starts_with("\x93NUMPY")) return read_npy(source);
  if (front.starts_with("PK\3\4") || front.starts_with("PK\5\6")) {
    detail::ZipReader archive(source);
    return is_pytorch(archive) ? read_pytorch(archive) : read_npz(archive);
  }

  if (front.size() <= 8) source.reject("the file is truncated: it has {} bytes", front.size());
  if (front.starts_with("\x80\2\x8a\x0a\x6c\xfc")) {
    source.reject("it is in the format of PyTorch before 1.6; {}", detail::resave_advice);
  }
  if (front.starts_with("version https://git-lfs")) {
    source.reject("it is a Git LFS pointer; `git lfs pull` fetches the file that it stands for");
  }
  source.reject("it is not a safetensors, NumPy or PyTorch file: it starts with {}", quote(front));
}

FileFormat format_for(std::string_view path) {
  if (path.ends_with(".npy")) return FileFormat::npy;
  if (path.ends_with(".npz")) return FileFormat::npz;
  if (path.ends_with(".pt") || path.ends_with(".pth")) return FileFormat::pytorch;
  return FileFormat::safetensors;
}

void check_text(const std::string& text) {
  RETAPE_CHECK(detail::is_utf8(text), ValueError, "save: names and metadata must be UTF-8, got {}",
               quote(text));
}

void write_any(const StateDict& state, detail::Sink& sink, FileFormat format, bool compress) {
  RETAPE_CHECK(!compress || format == FileFormat::npz, ValueError,
               "save: only .npz files can be compressed");
  for (const auto& [name, tensor] : state) check_text(name);
  for (const auto& [key, text] : state.metadata()) {
    check_text(key);
    check_text(text);
    RETAPE_CHECK(format == FileFormat::safetensors || !state.contains(key), ValueError,
                 "save: {} names both a tensor and metadata, which only safetensors keeps apart",
                 quote(key));
  }
  switch (format) {
    case FileFormat::safetensors: return write_safetensors(state, sink);
    case FileFormat::npy: return write_npy(state, sink);
    case FileFormat::npz: return write_npz(state, sink, compress);
    case FileFormat::pytorch: return write_pytorch(state, sink);
  }
  detail::fail<ValueError>("save: {} is no FileFormat", static_cast<int>(format));
}

}  // namespace

void save(const StateDict& state, const std::string& path, const SaveOptions& options) {
  detail::AtomicFile file("save", path);
  write_any(state, file, options.format.value_or(format_for(detail::lowercase(path))),
            options.compress);
  file.commit();
}

void save(const Tensor& tensor, const std::string& path, const SaveOptions& options) {
  RETAPE_CHECK(tensor.defined(), ValueError, "save: the tensor is undefined");
  save(StateDict{{"", tensor}}, path, options);
}

StateDict load(const std::string& path, const LoadOptions& options) {
  Source source = Source::file("load", path);
  if (options.mmap) source.map();
  return read_any(source);
}

Tensor load_tensor(const std::string& path) {
  const Source source = Source::file("load_tensor", path);
  const StateDict state = read_any(source);
  if (state.size() != 1) source.reject("it has {} tensors, not one; use load", state.size());
  return state.begin()->tensor;
}

std::string save_to_bytes(const StateDict& state, const SaveOptions& options) {
  detail::MemorySink memory;
  write_any(state, memory, options.format.value_or(FileFormat::safetensors), options.compress);
  return memory.take();
}

StateDict load_from_bytes(std::string_view bytes) {
  return read_any(Source::memory("load_from_bytes", bytes));
}

}  // namespace retape
