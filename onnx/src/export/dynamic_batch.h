#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "format/proto.h"

// A program takes sizes as plain integers, so a trace cannot see which of them is the batch. They
// are found by comparing traces at several batch sizes instead.

namespace retape::onnx {

/// How two traces differ other than in the elements of their constants, in words that follow "the
/// model". It is empty if they do not.
std::string difference_in_form(const proto::Graph& a, const proto::Graph& b);

/// How two traces differ in any way.
std::string difference(const proto::Graph& a, const proto::Graph& b);

/// Throws ValueError for such a difference.
[[noreturn]] void refuse_dynamic_batch(const std::string& difference, int64_t batch);

/// A graph whose constants may be polynomials of the batch size, up to its square.
class BatchedGraph {
 public:
  /// From traces at the batch sizes `first`, `first + 1` and `first + 2`. Throws ValueError if no
  /// such graph gives all three.
  BatchedGraph(std::array<proto::Graph, 3> traces, int64_t first);

  /// How a trace at another batch size differs from what this graph does there.
  std::string difference_at(const proto::Graph& trace, int64_t batch) const;

  /// The graph that takes the batch size from its inputs. One of them has a batch dim.
  proto::Graph with_dynamic_batch(const std::vector<std::optional<int64_t>>& batch_dims) const;

 private:
  /// Each element of a constant is `fixed + (linear * n + square * n * n) / 2`.
  struct Polynomials {
    Shape fixed;
    Shape linear;
    Shape square;
  };

  void fit(size_t position, const std::array<Tensor, 3>& values);
  static void compute(const Polynomials& terms, const proto::Node& constant,
                      const std::string& batch, std::vector<proto::Node>& nodes);

  proto::Graph graph_;
  int64_t first_;
  std::map<size_t, Polynomials> varying_;  ///< by the position of the Constant node
};

}  // namespace retape::onnx
