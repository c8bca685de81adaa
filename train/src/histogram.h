#pragma once

#include "proto.h"
#include "retape/train/summary_writer.h"

namespace retape::detail {

/// TensorBoard's HistogramProto of the finite values.
Proto histogram_proto(std::string_view tag, const Tensor& tensor,
                      const train::HistogramOptions& options);

}  // namespace retape::detail
