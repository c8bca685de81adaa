#include "zip/writer.h"

#include "formats.h"
#include "pytorch/archive.h"
#include "pytorch/pickler.h"
#include "values.h"

namespace retape::detail {

void write_pytorch(const Document& document, Sink& sink) {
  pickle::Pickled pickled = pickle::dump(document);
  ZipWriter archive(sink, /*compress=*/false);
  archive.add("archive/data.pkl", std::move(pickled.bytes));
  archive.add("archive/byteorder", "little");
  for (size_t key = 0; key < pickled.storages.size(); ++key) {
    archive.add(fmt::format("archive/data/{}", key), "", pickled.storages[key]);
  }
  if (!document.is_flat && !document.metadata.empty()) {
    Document metadata = flat_document();
    metadata.metadata = document.metadata;
    MemorySink file;
    write_safetensors(metadata, file);
    archive.add(fmt::format("archive/{}", pytorch::metadata_file), file.take());
  }
  archive.add("archive/version", "3\n");
  archive.finish();
}

}  // namespace retape::detail
