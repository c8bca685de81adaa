#pragma once

#include <array>
#include <compare>
#include <string>
#include <vector>

#include "dnn.h"

namespace retape::cuda_backend {

/// cuDNN's three directions, which write the output, the input's gradient and the weight's
/// gradient.
enum class Direction { forward, backward_data, backward_filter };

/// All that decides which kernel convolves. Entries past the rank are zero.
struct ConvolutionProblem {
  Direction direction;
  DType dtype;
  bool channels_last;
  bool allows_tf32;
  bool is_deterministic;
  int rank;  ///< of the tensors: 4 or 5
  int groups;
  std::array<int, 5> input;
  std::array<int, 5> weight;
  std::array<int, 5> output;
  std::array<int, 3> stride;
  std::array<int, 3> padding;
  std::array<int, 3> dilation;

  auto operator<=>(const ConvolutionProblem&) const = default;
};

struct ConvolutionData {
  void* input;
  void* weight;
  void* output;
};

/// cuDNN's description of one problem, and its algorithms for it, best first.
class ConvolutionPlan {
 public:
  ConvolutionPlan(const OnDevice& on, const ConvolutionProblem& problem);

  bool has_candidates() const { return !candidates_.empty(); }

  /// Returns false if no algorithm runs.
  bool run(const OnDevice& on, const ConvolutionData& data);

  /// Why cuDNN last refused an algorithm.
  const std::string& refusal() const { return refusal_; }

 private:
  struct Candidate {
    int algorithm;
    cudnnMathType_t math;
    size_t workspace_bytes = 0;
  };

  cudnnMathType_t preferred_math() const;
  void set_math(cudnnMathType_t math);
  std::vector<Candidate> suggestions(cudnnHandle_t handle);
  std::vector<Candidate> last_resorts() const;
  cudnnStatus_t measure_workspace(cudnnHandle_t handle, Candidate& candidate);
  cudnnStatus_t launch(const OnDevice& on, const Candidate& candidate, const ConvolutionData& data);

  ConvolutionProblem problem_;
  dnn::TensorDescriptor input_;
  dnn::TensorDescriptor output_;
  Owned<cudnnFilterDescriptor_t, cudnnDestroyFilterDescriptor> weight_;
  Owned<cudnnConvolutionDescriptor_t, cudnnDestroyConvolutionDescriptor> convolution_;
  std::vector<Candidate> candidates_;
  std::string refusal_;
};

}  // namespace retape::cuda_backend
