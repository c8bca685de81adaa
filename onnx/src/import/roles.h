#pragma once

#include <string>
#include <vector>

#include "format/proto.h"
#include "import/linker.h"
#include "retape/onnx/detail/program.h"

// Which of a file's tensors become parameters, buffers and constants, and under what names.

namespace retape::onnx {

/// It is never `unknown`. A constant is small or is read on the host, and so stays there.
proto::Role role_of(const Stored& stored, const proto::Model& model);

/// Replaces the names that a tree of modules cannot hold.
void make_names_fit(std::vector<detail::OnnxWeight>& weights);

}  // namespace retape::onnx
