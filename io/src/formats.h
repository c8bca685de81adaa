#pragma once

#include "retape/core/function_ref.h"
#include "retape/io/detail/document.h"
#include "retape/io/detail/source.h"
#include "sink.h"

// The readers and writers behind load and save. A writer is given names and metadata in valid
// UTF-8. Where a document is called `flat`, its entries are tensors and arrays.

namespace retape::detail {

class ZipReader;

Document read_safetensors(const Source& source);
void write_safetensors(const Document& flat, Sink& sink);

Document read_npy(const Source& source);
void write_npy(const Document& document, Sink& sink);

Document read_npz(ZipReader& archive);
void write_npz(const Document& flat, Sink& sink, bool compress);

bool is_pytorch(const ZipReader& archive);
Document read_pytorch(ZipReader& archive);
void write_pytorch(const Document& document, Sink& sink);

/// The format before PyTorch 1.6. `front` is the start of the file.
bool is_legacy_pytorch(std::string_view front);
Document read_legacy_pytorch(const Source& source);

/// The entries of all the files that an index.json at `path` lists, each read by `read_shard`.
Document read_shards(const Source& index, const std::string& path,
                     FunctionRef<Document(const std::string& path)> read_shard);

/// For the formats of flat names: the same document with its structure as metadata, and back. A
/// document without that metadata stays as it is.
Document with_flat_names(const Document& nested);
Document with_nesting(Document flat);

}  // namespace retape::detail
