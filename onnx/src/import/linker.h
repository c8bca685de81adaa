#pragma once

#include <memory>
#include <string>
#include <vector>

#include "format/proto.h"
#include "import/block.h"
#include "retape/io/detail/source.h"

namespace retape::onnx {

/// How the nodes use a value directly.
struct Uses {
  bool on_host = false;
  bool as_weight = false;
  bool as_statistic = false;
  bool to_normalize = false;  ///< it is subtracted, or divided by
};

/// A tensor that the file holds: an initializer, or the value of a Constant node.
struct Stored : proto::Initializer {
  int slot = absent;
  bool is_initializer = true;
  Uses uses = {};
};

struct Linked {
  std::shared_ptr<const Block> main;
  std::vector<Stored> stored;
  int slot_count = 0;
};

/// Prepares every node of a model. Throws one IoError that lists all that is not supported.
Linked link(const proto::Model& model, const detail::Source& source);

}  // namespace retape::onnx
