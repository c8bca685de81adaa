#pragma once

#include "retape/io/state_dict.h"
#include "sink.h"
#include "source.h"

// The readers and writers behind load and save. A writer is given names and notes in valid UTF-8.

namespace retape::detail {

class ZipReader;

StateDict read_safetensors(const Source& source);
void write_safetensors(const StateDict& state, Sink& sink);

StateDict read_npy(const Source& source);
void write_npy(const StateDict& state, Sink& sink);

StateDict read_npz(ZipReader& archive);
void write_npz(const StateDict& state, Sink& sink, bool compress);

bool is_pytorch(const ZipReader& archive);
StateDict read_pytorch(ZipReader& archive);
void write_pytorch(const StateDict& state, Sink& sink);

}  // namespace retape::detail
